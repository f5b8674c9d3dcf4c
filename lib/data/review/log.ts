// The file of plans and decisions beside the results. It is only appended to, and any number of processes may share it.

import * as fs from "node:fs";
import { isObject, tryParseJson } from "../../core/base/json.js";
import { isBlank, messageOf } from "../../core/base/text.js";
import { syncFolderOf } from "../../runners/journal/journal.js";
import type { Field } from "../scoring/fields.js";

export interface Plan {
  /** A digest of the ids, cells and payloads that the plan was made for. */
  readonly results: string;
  readonly accuracy: number;
  /** The fields that must be right. */
  readonly by: readonly Field[];
  /** Whether people answer the sample without seeing the model's answers. */
  readonly isBlind: boolean;
  /** The agent's file, relative to the folder of the results. */
  readonly agent: string;
  readonly confidence?: string | undefined;
  readonly seed: number;
  /** The size of the sample, if the user chose it. */
  readonly sampleSize?: number | undefined;
  /** The ids of the rows whose answers may stand, safest first. People decide, or have decided, all the others. */
  readonly order: readonly string[];
  /** The ids of the sample, in the order of the draw. */
  readonly sample: readonly string[];
}

/** What a person says that a row's payload should be. */
export interface Answer {
  readonly payload: unknown;
  /** The schema's input, if that differs from its output. */
  readonly input?: unknown;
  /** The fields that the person was asked about, or changed. The others are the model's. */
  readonly fields: readonly Field[];
}

export interface Decision {
  readonly id: string;
  /** A digest of the row's cells. If they change, the decision no longer applies. */
  readonly cells: string;
  /** It begins at 0. An answer that was given with the earlier answers in view has a higher round, and overrules them. */
  readonly round: number;
  readonly reviewer?: string | undefined;
  /** The file that the decision was read from. */
  readonly sheet?: string | undefined;
  /** It is absent if the reviewer was unsure. */
  readonly answer?: Answer | undefined;
}

export type LogEntry =
  | ({ readonly type: "plan" } & Plan)
  | ({ readonly type: "decision" } & Decision)
  | { readonly type: "undo"; readonly id: string; readonly reviewer: string }
  /** The agent's schema no longer accepts the row's answer, so its decisions up to here do not count. */
  | { readonly type: "reopen"; readonly id: string };

const VERSION = 1;
const OPENING = '{"finialReview":';
const NEWLINE = 0x0a;

export class Log {
  readonly path: string;
  #bytesRead = 0;
  #linesRead = 0;

  constructor(results: string) {
    this.path = `${results.replace(/\.jsonl$/i, "")}.decisions.jsonl`;
  }

  /** The entries that any process has appended since the last call. */
  readNew(): LogEntry[] {
    const size = fs.statSync(this.path, { throwIfNoEntry: false })?.size ?? 0;
    if (size < this.#bytesRead) throw new Error(`Another program has deleted or shortened ${this.path}.`);
    if (size === this.#bytesRead) return [];
    const bytes = Buffer.alloc(size - this.#bytesRead);
    withFile(this.path, "r", (fd) => fs.readSync(fd, bytes, 0, bytes.length, this.#bytesRead));
    // A last line that is not whole yet may be one that another process is still writing, so it is left for later.
    const lastLine = bytes.lastIndexOf(NEWLINE) + 1;
    const end = tryParseJson(bytes.toString("utf8", lastLine)) === undefined ? lastLine : bytes.length;
    const lines = bytes.toString("utf8", 0, end).split("\n");
    const entries = lines.flatMap((line, at) => this.#parse(line, this.#linesRead + at + 1));
    this.#bytesRead += end;
    this.#linesRead += lines.length - 1;
    return entries;
  }

  /** A process that is killed can leave the start of a line, and the next entry then follows on the same line. */
  #parse(line: string, number: number): LogEntry[] {
    if (isBlank(line)) return [];
    const entry = tryParseJson(line) ?? tryParseJson(line.slice(line.lastIndexOf(OPENING)));
    if (entry === undefined && OPENING.startsWith(line.slice(0, OPENING.length))) return [];
    const version = isObject(entry) ? entry.finialReview : undefined;
    // The cast is safe, because only finial writes a line that has this version.
    if (version === VERSION) return [entry as LogEntry];
    const fault = version === undefined ? "is damaged, or is not finial's" : "was written by a newer version of finial";
    throw new Error(`${this.path}, line ${number}: The line ${fault}.`);
  }

  /** The entries are on the disk when this returns. They go in one write, so that two processes' lines cannot mix. */
  append(entries: readonly LogEntry[]): void {
    if (entries.length === 0) return;
    const at = new Date().toISOString();
    const lines = entries.map((entry) => `${JSON.stringify({ finialReview: VERSION, at, ...entry })}\n`);
    try {
      withFile(this.path, "a+", (fd) => {
        const [{ size }, last] = [fs.fstatSync(fd), Buffer.of(NEWLINE)];
        if (size > 0) fs.readSync(fd, last, 0, 1, size - 1);
        fs.writeFileSync(fd, (last[0] === NEWLINE ? "" : "\n") + lines.join(""));
        fs.fsyncSync(fd);
        if (size === 0) syncFolderOf(this.path);
      });
    } catch (cause) {
      throw new Error(`Cannot write to ${this.path} (${messageOf(cause)}). Its earlier decisions are intact.`, {
        cause,
      });
    }
  }
}

function withFile(path: string, flags: string, use: (fd: number) => void): void {
  const fd = fs.openSync(path, flags);
  try {
    use(fd);
  } finally {
    fs.closeSync(fd);
  }
}
