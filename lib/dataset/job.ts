// Feeds a dataset's rows to the loop, some at a time, and writes down how each ended.

import { existsSync } from "node:fs";
import { setImmediate as nextTick } from "node:timers/promises";
import type { Definition } from "../agent/definition.js";
import { BadInput, type Task } from "../agent/start.js";
import { assert } from "../base/misuse.js";
import { messageOf } from "../base/text.js";
import { Notifier, onAbort, setTimer } from "../base/waiting.js";
import { batchingOf } from "../model/client.js";
import { priceOf } from "../model/prices.js";
import { fingerprintOf } from "../record/fingerprint.js";
import type { Checkpoint, Stop } from "../record/run.js";
import { Checkpoints } from "../store/checkpoints.js";
import { Redo } from "../store/redo.js";
import { Results } from "../store/results.js";
import { findColumn } from "./columns.js";
import { type JobContext, runRow } from "./row-run.js";
import { type Stores, statusOf } from "./row-status.js";
import { idOf, rowToJson, taskMaker } from "./rows.js";
import { Throttle } from "./throttle.js";
import type { DatasetOptions, DatasetProgress, DatasetResult } from "./types.js";

/** A row, or why there is none, and where it stands: "row 3", or "line 4" of a file. */
export type Source = { where: string; row: unknown } | { where: string; fault: string };
type Sources = Iterable<Source> | AsyncIterable<Source>;
type Options = DatasetOptions & Required<Pick<DatasetOptions, "onProblem">> & { onNotice?(text: string): void };

const DEFAULT_CONCURRENCY = 8;
const DEFAULT_GRACE_MS = 5000;
const LONGEST_STRETCH_MS = 5;

export async function runJob(definition: Definition, sources: Sources, options: Options): Promise<DatasetResult> {
  assert(
    !Number.isFinite(definition.limits.timeMs) || !batchingOf(options.client ?? definition.client()),
    "`limits.timeMs` would end runs while their batches, which are paid for, are still waiting. Remove it, and give slow tools a `timeoutMs`.",
  );
  const { out } = options;
  assert(
    existsSync(out) || !existsSync(`${out}.checkpoints`),
    `${out} is gone, but its unfinished rows are still in ${out}.checkpoints. Put it back to continue, or delete that too.`,
  );
  const results = await Results.open(out, "write");
  let checkpoints: Checkpoints | undefined;
  try {
    checkpoints = await Checkpoints.open(`${out}.checkpoints`, results);
    const redo = new Redo(`${out}.redo`, options.redo ?? [], results);
    const result = await new Job(definition, options, { results, checkpoints, redo }).run(sources);
    if (result.ended === "complete") redo.end();
    return result;
  } finally {
    checkpoints?.close();
    await results.close();
  }
}

class Job {
  readonly #counts = { ran: 0, skipped: 0, problems: 0, running: 0 };
  readonly #stops: Partial<Record<Stop, number>> = {};
  /** Where each id was first seen. */
  readonly #seen = new Map<string, string>();
  readonly #notifier = new Notifier();
  readonly #stopping = new AbortController();
  readonly #cutOff = new AbortController();
  readonly #context: JobContext;
  readonly #toTask: ReturnType<typeof taskMaker>;
  /** Settled by the first row. `null` if rows go by their numbers. */
  #idColumn: string | null | undefined;
  #stopped: Exclude<DatasetResult["ended"], "complete"> | undefined;
  #failure: { error: unknown } | undefined;
  #hasRowsLeft = false;
  #cancelGrace = (): void => {};

  constructor(
    definition: Definition,
    private readonly options: Options,
    private readonly stores: Stores,
  ) {
    const { results, checkpoints } = stores;
    let spent = results.costUsd;
    for (const { id, checkpoint } of checkpoints.rows.values()) {
      spent += (checkpoint.costUsd ?? 0) - results.counted(id, checkpoint.id);
    }
    this.#idColumn = options.id;
    this.#toTask = taskMaker(definition, options.prompt);
    this.#context = {
      definition,
      client: options.client ?? definition.client(),
      context: options.context,
      throttle: new Throttle(spent, options.maxCost ?? Infinity, () => this.#stop("max_cost")),
      checkpoints,
      signal: this.#cutOff.signal,
      stopping: this.#stopping.signal,
      fail: (error) => this.#fail(error),
      onPause: () => this.#report(),
    };
  }

  async run(sources: Sources): Promise<DatasetResult> {
    const stopWatching = onAbort(this.options.signal, () => this.#stop("interrupted"));
    let isFed = false;
    this.#feed(sources)
      .catch((error) => this.#fail(error))
      .finally(() => {
        isFed = true;
        this.#notifier.notify();
      });
    // A job that has stopped does not wait for a source that is slow to give its next row.
    while (this.#counts.running > 0 || !(isFed || this.#stopped)) await this.#notifier.wait();
    await batchingOf(this.#context.client)?.uploads();
    stopWatching();
    this.#cancelGrace();
    if (this.#failure) throw this.#failure.error;
    const { running, pausedUntil, ...totals } = this.#progress();
    return { ended: (this.#hasRowsLeft || !isFed ? this.#stopped : undefined) ?? "complete", ...totals };
  }

  async #feed(sources: Sources): Promise<void> {
    const { concurrency = DEFAULT_CONCURRENCY, limit = Infinity } = this.options;
    let number = 0;
    let yieldedAt = performance.now();
    for await (const source of sources) {
      while (this.#counts.running >= concurrency && !this.#stopped) await this.#notifier.wait();
      // Rows that never wait on the outside would starve the lock's timer and the garbage collector's tasks.
      if (performance.now() - yieldedAt > LONGEST_STRETCH_MS) yieldedAt = await nextTick(performance.now());
      if (this.#stopped) this.#hasRowsLeft = true;
      if (this.#stopped) return;
      await this.#admit(source, ++number);
      if (number >= limit) return;
    }
  }

  /** Reports the row, skips it or starts it. */
  async #admit(source: Source, number: number): Promise<void> {
    try {
      if ("fault" in source) throw new BadInput(source.fault);
      const json = rowToJson(source.row);
      const id = this.#identify(source.row, source.where, number);
      const [digest, isNumbered] = [fingerprintOf(json), this.#idColumn === null];
      const toTask = (): Promise<Task> => this.#toTask(source.row);
      const status = await statusOf(this.stores, { id, digest, isNumbered, where: source.where, toTask });
      if (number === 1) this.#warnOfOtherIds(id);
      if (typeof status === "string") this.#count("skipped", status);
      else this.#start(id, json, digest, status.task, status.from);
    } catch (thrown) {
      if (!(thrown instanceof BadInput)) throw thrown;
      this.options.onProblem({ where: source.where, message: messageOf(thrown) });
      this.#count("problems");
    }
  }

  #identify(row: unknown, where: string, number: number): string {
    if (this.#idColumn === undefined) this.#idColumn = findColumn(row, "id") ?? null;
    if (this.#idColumn === null) return String(number);
    const id = idOf(row, this.#idColumn);
    const first = this.#seen.get(id);
    if (first) throw new BadInput(`The id ${JSON.stringify(id)} is a duplicate: ${first} has it too.`);
    this.#seen.set(id, where);
    return id;
  }

  #warnOfOtherIds(firstId: string): void {
    const { results, checkpoints } = this.stores;
    if (results.entries.size === 0 || results.entries.has(firstId) || checkpoints.rows.has(firstId)) return;
    this.options.onNotice?.(
      `${this.options.out} has results, but none with the id ${JSON.stringify(firstId)}. If its rows had other ids, stop now, or they are paid for again.`,
    );
  }

  #start(id: string, json: string, digest: string, task: Task, from: Checkpoint | undefined): void {
    const { results, checkpoints } = this.stores;
    if (this.#stopped) {
      this.#hasRowsLeft = true;
      return;
    }
    this.#counts.running++;
    const finish = async (): Promise<void> => {
      const run = await runRow(this.#context, { id, attempt: results.nextAttempt(id), row: digest }, task, from);
      if (!run) this.#hasRowsLeft = true;
      if (!run) return;
      results.add(id, json, run);
      checkpoints.rows.delete(id);
      this.#count("ran", run.stop);
    };
    finish()
      .catch((error) => this.#fail(error))
      .finally(() => {
        this.#counts.running--;
        this.#notifier.notify();
      });
  }

  #count(outcome: "ran" | "skipped" | "problems", stop?: Stop): void {
    this.#counts[outcome]++;
    if (stop) this.#stops[stop] = (this.#stops[stop] ?? 0) + 1;
    this.#report();
  }

  #report(): void {
    this.options.onProgress?.(this.#progress());
  }

  #progress(): DatasetProgress {
    const { throttle, definition } = this.#context;
    return {
      ...this.#counts,
      stops: { ...this.#stops },
      costUsd: priceOf(definition.plan.model, definition.plan.prices) && throttle.spent,
      pausedUntil: throttle.pausedUntil > Date.now() ? throttle.pausedUntil : undefined,
    };
  }

  /** No request starts after this. Those in flight are paid for, so they are given time to come back. */
  #stop(why: "interrupted" | "max_cost"): void {
    if (this.#stopped === "interrupted") return;
    this.#stopped = why;
    if (why === "interrupted") {
      this.#stopping.abort();
      this.#cancelGrace = setTimer(this.options.graceMs ?? DEFAULT_GRACE_MS, () => this.#cutOff.abort());
    }
    this.#context.throttle.close();
    this.#notifier.notify();
  }

  #fail(error: unknown): void {
    this.#failure ??= { error };
    this.#stop("interrupted");
  }
}
