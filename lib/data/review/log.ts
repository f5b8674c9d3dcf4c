// The file of plans and decisions beside the results. It is only appended to, and any number of processes may share it.

import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { isObject, tryParseJson } from "../../core/base/json.js";
import { isBlank, messageOf } from "../../core/base/text.js";
import { syncFile, syncFolderOf } from "../../runners/journal/disk.js";
import { isTorn } from "../../runners/journal/journal.js";
import type { Field } from "../scoring/fields.js";

export interface Plan extends Stamped {
  /** A digest of the ids, cells and payloads that the plan was made for, and one of their attachments. */
  readonly results: string;
  readonly files?: string | undefined;
  /** The share of the rows that must end up right, or `MEASURE`. */
  readonly accuracy: number;
  /** The fields that must be right. */
  readonly by: readonly Field[];
  /** Whether people answer without seeing the model's answers. */
  readonly isBlind: boolean;
  /** The values of each enum in those fields, as JSON. */
  readonly choices?: Record<string, string[]> | undefined;
  /** Those of the fields that are or hold a tuple. In any other list, the order makes no difference. */
  readonly tuples?: readonly Field[] | undefined;
  /** The agent's file, relative to the folder of the results. A review that was opened from code may have none. */
  readonly agent?: string | undefined;
  readonly confidence?: string | undefined;
  readonly seed: number;
  /** The size of the sample, if the user chose it. */
  readonly sampleSize?: number | undefined;
  /** The rows that an earlier plan found doubtful. People decide them whatever the new sample shows. */
  readonly doubtful?: readonly string[] | undefined;
}

/** The accuracy of a plan that promises none, and only measures the agent's. */
export const MEASURE = 0;

export function isMeasure({ accuracy }: Plan): boolean {
  return accuracy === MEASURE;
}

export interface Draw {
  /** The ids of the rows whose answers may stand, safest first. People decide, or have decided, all the others. */
  readonly order: readonly string[];
  /** The ids of the sample, in the order of the draw. */
  readonly sample: readonly string[];
}

interface Stamped {
  /** When the entry was written. */
  readonly at?: string;
  /** Set on an entry that 0.1.0 wrote. Its plans drew the sample first, asked no row twice, and knew no twins. */
  readonly isLegacy?: true;
}

/** What a person says that a row's payload should be. */
export interface Answer {
  readonly payload: unknown;
  /** The schema's input, if that differs from its output. */
  readonly input?: unknown;
  /** The fields that the person was asked about, or changed. The others are the model's. */
  readonly fields: readonly Field[];
}

export interface Decision extends Stamped {
  readonly id: string;
  /** Digests of the row's cells and of its attachments. If either changes, the decision no longer applies. */
  readonly cells: string;
  readonly files?: string | undefined;
  /** It begins at 0. An answer that was given with the earlier answers in view has a higher round, and overrules them. */
  readonly round: number;
  readonly reviewer?: string | undefined;
  /** The file that the decision was read from. */
  readonly sheet?: string | undefined;
  /** It is absent if the reviewer was unsure. */
  readonly answer?: Answer | undefined;
  /** Whether the answer was the model's at the time. */
  readonly confirms?: boolean | undefined;
  /** Set if the row was decided already, and was asked for a second time. */
  readonly isRepeat?: boolean | undefined;
  /** Set if the answer is a label that the team already had. */
  readonly isGold?: boolean | undefined;
  /** For a sheet: how many entries the log had when the sheet was written. */
  readonly seen?: number | undefined;
}

export type LogEntry =
  | ({ readonly type: "plan"; readonly draw?: Draw } & Plan)
  /** The frozen order and the sample. `plan` counts the log's different plans from 0. */
  | ({ readonly type: "draw"; readonly plan: number } & Draw)
  /** The sample is complete, and these of its rows are wrong. They hold the cut even if their answers change. */
  | { readonly type: "cut"; readonly plan: number; readonly wrong: readonly string[] }
  | ({ readonly type: "decision" } & Decision)
  | { readonly type: "undo"; readonly id: string; readonly reviewer: string }
  /** The agent's schema no longer accepts the row's answer, so its decisions up to here do not count. */
  | { readonly type: "reopen"; readonly id: string }
  /** This reviewer's decisions up to here do not count. */
  | { readonly type: "drop"; readonly reviewer: string }
  /** An enum has gained a value, so the decisions up to here are no longer settled. */
  | { readonly type: "outdate" };

const VERSION = 2;
const SUFFIX = ".decisions.jsonl";
const OPENING = '{"finialReview":';
const NEWLINE = 0x0a;

export class Log {
  readonly path: string;
  /** How many entries have been read. */
  size = 0;
  #bytesRead = 0;
  #linesRead = 0;

  constructor(private readonly results: string) {
    this.path = results.replace(/\.jsonl$/i, "") + SUFFIX;
  }

  /** If there is no log, names each one in its folder whose results are gone. These results may have been renamed. */
  warnings(): string[] {
    const folder = dirname(this.path);
    const names = fs.existsSync(this.path) ? [] : fs.readdirSync(folder);
    const stems = names.filter((name) => name.endsWith(SUFFIX)).map((name) => name.slice(0, -SUFFIX.length));
    return stems
      .filter((stem) => !names.includes(stem) && !names.includes(`${stem}.jsonl`))
      .map(
        (stem) =>
          `${join(folder, stem + SUFFIX)} holds decisions, but its results are gone. If they are these, rename it to ${this.path}.`,
      );
  }

  /** The entries that any process has appended since the last call. */
  readNew(): LogEntry[] {
    const size = fs.statSync(this.path, { throwIfNoEntry: false })?.size ?? 0;
    if (size < this.#bytesRead) throw new Error(`Another program has deleted or shortened ${this.path}.`);
    if (size === this.#bytesRead) return [];
    const bytes = Buffer.alloc(size - this.#bytesRead);
    this.#withFile("r", (fd) => fs.readSync(fd, bytes, 0, bytes.length, this.#bytesRead));
    // A last line that is not whole yet may be one that another process is still writing, so it is left for later.
    const lastLine = bytes.lastIndexOf(NEWLINE) + 1;
    const end = tryParseJson(bytes.toString("utf8", lastLine)) === undefined ? lastLine : bytes.length;
    const lines = bytes.toString("utf8", 0, end).split("\n");
    const entries = lines.flatMap((line, at) => this.#parse(line, this.#linesRead + at + 1));
    this.size += entries.length;
    this.#bytesRead += end;
    this.#linesRead += lines.length - 1;
    return entries;
  }

  /** A process that is killed can leave the start of a line, and the next entry then follows on the same line. */
  #parse(line: string, number: number): LogEntry[] {
    if (isBlank(line)) return [];
    const entry = tryParseJson(line) ?? tryParseJson(line.slice(line.lastIndexOf(OPENING)));
    if (entry === undefined && isTorn(line, OPENING)) return [];
    const version = isObject(entry) ? entry.finialReview : undefined;
    // The casts are safe, because only finial writes a line that has one of these versions.
    if (version === VERSION) return [entry as LogEntry];
    if (version === 1) return [upgrade(entry as LogEntry)];
    const fault = version === undefined ? "is damaged, or is not finial's" : "was written by a newer version of finial";
    throw new Error(`${this.path}, line ${number}: The line ${fault}.`);
  }

  /** The entries are on the disk when this returns. They go in one write, so that two processes' lines cannot mix. */
  append(entries: readonly LogEntry[]): void {
    if (entries.length === 0) return;
    const at = new Date().toISOString();
    const lines = entries.map((entry) => `${JSON.stringify({ finialReview: VERSION, at, ...entry })}\n`);
    try {
      this.#withFile("a+", (fd) => {
        const [{ size }, last] = [fs.fstatSync(fd), Buffer.of(NEWLINE)];
        if (size > 0) fs.readSync(fd, last, 0, 1, size - 1);
        fs.writeFileSync(fd, (last[0] === NEWLINE ? "" : "\n") + lines.join(""));
        syncFile(fd);
        if (size === 0) syncFolderOf(this.path);
      });
    } catch (cause) {
      throw new Error(`Cannot write to ${this.path} (${messageOf(cause)}). Its earlier decisions are intact.`, {
        cause,
      });
    }
  }

  #withFile(flags: string, use: (fd: number) => void): void {
    // Decisions hold payloads, so a new log is no more readable than the results.
    const fd = fs.openSync(this.path, flags, (fs.statSync(this.results, { throwIfNoEntry: false })?.mode ?? 0) | 0o600);
    try {
      use(fd);
    } finally {
      fs.closeSync(fd);
    }
  }
}

/** In format 1, a plan held its own order and sample. */
function upgrade(stored: LogEntry): LogEntry {
  const { finialReview, order, sample, ...entry } = Object(stored);
  return { ...entry, isLegacy: true, ...(order && { draw: { order, sample } }) };
}
