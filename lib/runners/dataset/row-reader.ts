// Decides what is left to do for a row of the input, given what earlier starts of the job have stored.

import type { Definition } from "../../core/agent/definition.js";
import { BadInput, type Task } from "../../core/agent/task.js";
import { plural } from "../../core/base/text.js";
import { callStates } from "../../core/record/call-state.js";
import { blocksOf } from "../../core/record/content.js";
import { fingerprintOf } from "../../core/record/fingerprint.js";
import type { Checkpoint, Stop } from "../../core/record/run.js";
import { knownCostOf } from "../../core/record/usage.js";
import type { Checkpoints } from "../journal/checkpoints.js";
import type { Redo } from "../journal/redo.js";
import type { AgentLabel, Results } from "../journal/results.js";
import { findColumn } from "./columns.js";
import { beginsWith, Identity } from "./identity.js";
import type { RowToRun } from "./row-run.js";
import { idOf, rowToJson } from "./rows.js";
import type { RowSource, Selected, Selection } from "./sources.js";
import { includesBlock, taskMaker } from "./task.js";
import type { DatasetOptions } from "./types.js";

export interface Stored {
  readonly results: Pick<Results, "entries" | "entryOf" | "read" | "digestOf" | "counted" | "nextAttempt">;
  readonly checkpoints: Pick<Checkpoints, "rows">;
  readonly redo: Redo;
}

export interface Row extends RowToRun {
  readonly json: string;
  readonly position: number;
  readonly agent: AgentLabel;
}

export type ReaderOptions = DatasetOptions & Selection & { onNotice?(text: string): void };

export class RowReader {
  readonly identity: Identity;
  /** The ids of lines that proved to be this agent's although their label differs, as after a prompt was reformatted. */
  readonly mislabelled: string[] = [];
  /** Where each id was first seen. */
  readonly seen = new Map<string, string>();
  readonly #toTask: ReturnType<typeof taskMaker>;
  /** The column that holds the ids, or `null` if there is none. Unless `id` is given, the first row decides. */
  #idColumn: string | null | undefined;
  /** The first position that has a result. If the row there now has an unknown id, the ids may all have changed. */
  #firstStored = Infinity;

  constructor(
    private readonly definition: Definition,
    private readonly options: ReaderOptions,
    private readonly stored: Stored,
  ) {
    this.identity = new Identity(definition, options);
    this.#toTask = taskMaker(definition, options);
    this.#idColumn = options.id;
    for (const entry of stored.results.entries.values()) {
      this.#firstStored = Math.min(this.#firstStored, entry.position ?? 1);
    }
    const others = this.countOthersRows();
    if (others > 0 && !options.redo?.includes("changed")) {
      options.onNotice?.(
        `${options.out} holds ${plural(others, "row")} of another agent: its model, prompt or schema differs. They stay as they are. Run them again with \`--redo changed\`, or choose another file and compare the two.`,
      );
    }
  }

  /** How many rows have a result that another agent seems to have made. */
  countOthersRows(): number {
    const { results } = this.stored;
    return [...results.entries.values()].filter((entry) => !this.identity.seemsOwn(results.digestOf(entry))).length;
  }

  /**
   * Resolves to the row's stop if it is done.
   * @throws {BadInput} For a row that cannot be run.
   */
  async read(source: Selected): Promise<Row | Stop> {
    if ("fault" in source) throw new BadInput(source.fault);
    const { position } = source;
    const json = rowToJson(source);
    const [id, digest] = [this.#identify(source), fingerprintOf(json)];
    const status = await this.#statusOf(source, id, digest);
    if (position === this.#firstStored) this.#warnOfOtherIds(id);
    if (typeof status === "string") return status;
    return {
      id,
      attempt: this.stored.results.nextAttempt(id),
      row: digest,
      json,
      position,
      agent: this.#labelOf(status.from),
      from: undefined,
      earlierCostUsd:
        (status.from ? this.stored.checkpoints.rows.get(id)?.earlierCostUsd : costOutsideResults(this.stored, id)) ||
        undefined,
      ...status,
    };
  }

  /** A row that an earlier start began on another model stays on it, unless this start names one. */
  #labelOf(from: Checkpoint | undefined): AgentLabel {
    const model = this.options.model === undefined ? from?.progress.own?.model : undefined;
    return (model ? new Identity(this.definition, { ...this.options, model }) : this.identity).label;
  }

  #identify({ row, where, position, defaultId }: Selected & RowSource): string {
    if (this.#idColumn === undefined) this.#idColumn = findColumn(row, "id") ?? null;
    const id = this.#idColumn === null ? (defaultId ?? String(position)) : idOf(row, this.#idColumn);
    const first = this.seen.get(id);
    if (first && this.#idColumn !== null)
      throw new BadInput(`The id ${JSON.stringify(id)} is a duplicate: ${first} has it too.`);
    this.seen.set(id, where);
    return id;
  }

  async #statusOf(source: RowSource, id: string, digest: string): Promise<Stop | { task: Task; from?: Checkpoint }> {
    const { results, checkpoints, redo } = this.stored;
    const entry = results.entryOf(id);
    const unfinished = checkpoints.rows.get(id);
    const line = entry && !unfinished ? results.read(entry) : undefined;
    const record = unfinished?.checkpoint ?? line?.run;
    if (!record) return { task: await this.#toTask(source) };

    const isRedone = line && entry && redo.includes(entry);
    const doneWith = line && !entry?.isTransient && !isRedone ? line.run.stop : undefined;
    const storedDigest = unfinished?.row ?? fingerprintOf(JSON.stringify(line?.row ?? null));
    const isSameRow = digest === storedDigest && (await hasSameFiles(source, record));
    if (doneWith && isSameRow && !redo.includesChanged) return doneWith;

    const task = await this.#toTask(source);
    // The stored run is still valid if the model would not see the change, such as a corrected gold label.
    const isSameTask = isSameRow || beginsWith(record, task);
    if (!isSameTask && this.#idColumn === null) {
      throw new Error(
        `The input has changed: ${source.where} is not the row that the results know as number ${id}. Put the rows back in their order, or choose another output file.`,
      );
    }
    if (isRedone || (redo.includesChanged && !this.identity.made(record, line?.agent, task))) return { task };
    if (doneWith && isSameTask && redo.includesChanged && line?.agent?.digest !== this.identity.label.digest) {
      this.mislabelled.push(id);
    }
    if (isSameTask) return doneWith ?? { task, from: record };
    if (!doneWith && !hasBegunCalls(record)) return { task };
    throw new BadInput(
      `The row has changed since it was run as ${JSON.stringify(id)}. To run it, give it a new id, or redo the changed rows.`,
    );
  }

  #warnOfOtherIds(id: string): void {
    const { results, checkpoints } = this.stored;
    if (results.entryOf(id) || checkpoints.rows.has(id)) return;
    this.options.onNotice?.(
      `${this.options.out} has results, but none with the id ${JSON.stringify(id)}. If the rows' ids have changed, stop now, or those rows will be run and paid for again.`,
    );
  }
}

/** What an unfinished row has cost that no line of the results file counts yet. */
export function costOutsideResults({ results, checkpoints }: Stored, id: string): number {
  const { checkpoint, earlierCostUsd = 0 } = checkpoints.rows.get(id) ?? {};
  return checkpoint ? earlierCostUsd + knownCostOf(checkpoint) - results.counted(id, checkpoint.id) : 0;
}

/** Whether the row's files are unchanged since the run. A file that can no longer be read counts as unchanged. */
async function hasSameFiles({ attachments }: RowSource, { messages, progress }: Checkpoint): Promise<boolean> {
  const files = (await attachments?.().catch(() => undefined)) ?? [];
  const task = messages[(progress.inputMessages ?? 1) - 1];
  // An agent that reads its own files may have sent only text, which leaves no file to compare.
  const hasFile = blocksOf(task).some(({ type }) => type !== "text");
  return !hasFile || files.every((file) => includesBlock(task, file));
}

/** Whether any tool call has started. Restarting such a run would repeat its calls. */
function hasBegunCalls(record: Checkpoint): boolean {
  return record.calls.length > 0 || callStates(record).some(({ started, outcome }) => started ?? outcome?.ok);
}
