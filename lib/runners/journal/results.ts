import { isObject, type JsonObject } from "../../core/base/json.js";
import { assert } from "../../core/base/misuse.js";
import { checkResult, serialise } from "../../core/record/parse.js";
import { hasAnswer, isTransient, type Run, type Stop } from "../../core/record/run.js";
import { upgradeRecord } from "../../core/record/upgrade.js";
import { knownCostOf } from "../../core/record/usage.js";
import { Journal, type Place } from "./journal.js";
import { type Lock, lock } from "./lock.js";

/** Identifies the agent that produced a line. The digest changes if the model, prompt or schema changes. */
export interface AgentLabel {
  readonly model: string;
  readonly digest: string;
}

/** One line of a results file. If several lines have the same id, the last one is the row's result. */
export interface ResultLine {
  readonly id: string;
  /** The number of this line among the lines with the same id, from 1. */
  readonly attempt: number;
  /** The row's position in the input, from 1. This and `agent` are absent from a queue's lines and from older files. */
  readonly position?: number;
  /** How many rows the whole input had, if that was known. The report uses it to tell whether the job is complete. */
  readonly inputRows?: number | undefined;
  readonly agent?: AgentLabel;
  /** The JSON Schema of the payload, as the model saw it. Only the first line of each agent has it. */
  readonly schema?: JsonObject | undefined;
  /** What earlier runs of this id have cost that have no line of their own, such as one that started over. */
  readonly earlierCostUsd?: number | undefined;
  /** Set if the row has left the job. Readers then pass over its id, until a later line brings it back. */
  readonly removed?: true;
  readonly row: unknown;
  readonly run: Run;
}

/** The part of an id's last line that is kept in memory. */
export interface Entry extends Place {
  readonly attempt: number;
  readonly stop: Stop;
  readonly position: number | undefined;
  /** The agent's digest. If the line has none, this holds the run's model and fingerprint. */
  readonly agent: string;
  readonly hasAnswer: boolean;
  readonly isTransient: boolean;
}

/** A results file. Runs stay on disk, so memory grows with the number of ids alone. */
export class Results {
  readonly entries = new Map<string, Entry>();
  /** The rows that have left the job. Their runs are kept, so that one that comes back is not paid for again. */
  readonly removed = new Map<string, Entry>();
  /** The total known cost of all lines, including those that a later line has replaced. */
  costUsd = 0;
  hasUnknownCost = false;
  /** Held while the file is open for writing. It covers the files beside it too. */
  lock: Lock | undefined;
  /** The schema of each agent whose first line has one, by the agent's digest. */
  readonly schemas = new Map<string, JsonObject>();
  #journal!: Journal;
  #lastAgent = "";
  /** For a digest that lacks its part for child agents: the first digest in the file that adds such a part to it. */
  readonly #fullDigests = new Map<string, string>();

  static async open(path: string, purpose: "read" | "write"): Promise<Results> {
    const results = new Results();
    if (purpose === "write") results.lock = await lock(path);
    try {
      results.#journal = new Journal(path, purpose === "write" ? "a+" : "r", results.lock);
      await results.#journal.scan('{"id":', (value, place) => results.#index(checkLine(value), place));
      return results;
    } catch (thrown) {
      await results.lock?.release();
      throw thrown;
    }
  }

  get path(): string {
    return this.#journal.path;
  }

  get size(): number {
    return this.#journal.size;
  }

  get wasTorn(): boolean {
    return this.#journal.wasTorn;
  }

  read(entry: Entry): ResultLine {
    // The line was checked when the file was opened.
    const line = this.#journal.read(entry) as ResultLine & { run: JsonObject };
    const agent = line.agent && { agent: { ...line.agent, digest: this.digestOf(entry) } };
    return { ...line, ...agent, run: upgradeRecord(line.run) as Run };
  }

  /** Older lines have no digest of child agents. They count as lines of the agent that first continued their job. */
  digestOf({ agent }: Entry): string {
    return this.#fullDigests.get(agent) ?? agent;
  }

  /** The id's last line, even if its row has left the job. */
  entryOf(id: string): Entry | undefined {
    return this.entries.get(id) ?? this.removed.get(id);
  }

  /** The row whose line was written last. */
  newest(): [id: string, Entry] | undefined {
    let newest: [string, Entry] | undefined;
    for (const pair of this.entries) if (pair[1].offset >= (newest?.[1].offset ?? 0)) newest = pair;
    return newest;
  }

  nextAttempt(id: string): number {
    return (this.entryOf(id)?.attempt ?? 0) + 1;
  }

  add(id: string, rowJson: string, run: Run, origin: Omit<ResultLine, "id" | "attempt" | "row" | "run">): void {
    const attempt = this.nextAttempt(id);
    const head = { id, attempt, ...origin };
    const json = `${JSON.stringify(head).slice(0, -1)},"row":${rowJson},"run":${serialise(run)}}`;
    this.#index({ ...head, run }, this.#journal.append(json));
  }

  /** Appends an id's last line again, with these of its labels changed. */
  relabel(id: string, origin: Pick<ResultLine, "inputRows" | "agent" | "removed">): void {
    const entry = this.entryOf(id);
    if (!entry) return;
    const { position, agent, row, run } = this.read(entry);
    this.add(id, JSON.stringify(row ?? null), run, {
      ...(position && { position }),
      ...(agent && { agent }),
      ...origin,
    });
  }

  /** How much of this run's cost is already in `costUsd`. A resumed run's cost includes its earlier cost. */
  counted(id: string, runId: string): number {
    const entry = this.entryOf(id);
    const earlier = entry && this.read(entry).run;
    return earlier?.id === runId ? knownCostOf(earlier) : 0;
  }

  #index(line: Omit<ResultLine, "row">, { offset, length }: Place): void {
    const { id, attempt, position, agent, earlierCostUsd = 0, run } = line;
    this.costUsd += earlierCostUsd + knownCostOf(run) - this.counted(id, run.id);
    this.hasUnknownCost ||= run.costUsd === undefined;
    const digest = agent?.digest ?? `${run.model} ${run.fingerprint}`;
    // Reuses the previous line's string if it is equal, so that 100,000 entries do not hold 100,000 copies.
    if (digest !== this.#lastAgent) this.#lastAgent = digest;
    if (line.schema) this.schemas.set(digest, line.schema);
    const [setup, prompt, children] = agent?.digest.split("-") ?? [];
    if (children && !this.#fullDigests.has(`${setup}-${prompt}`)) this.#fullDigests.set(`${setup}-${prompt}`, digest);
    (line.removed ? this.entries : this.removed).delete(id);
    (line.removed ? this.removed : this.entries).set(id, {
      offset,
      length,
      attempt,
      position,
      agent: this.#lastAgent,
      stop: run.stop,
      hasAnswer: hasAnswer(run),
      isTransient: isTransient(run),
    });
  }

  sync(): void {
    this.#journal.sync();
  }

  async close(): Promise<void> {
    this.#journal.close();
    await this.lock?.release();
  }
}

function checkLine(line: unknown): ResultLine {
  assert(
    isObject(line) && typeof line.id === "string" && typeof line.attempt === "number" && "run" in line,
    "It is not a line of results, which has `id`, `attempt`, `row` and `run`.",
  );
  return { ...line, id: line.id, attempt: line.attempt, row: line.row, run: checkResult(line.run) };
}
