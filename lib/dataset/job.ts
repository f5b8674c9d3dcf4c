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
import { isTransient, type Run, type Stop } from "../record/run.js";
import { knownCostOf } from "../record/usage.js";
import { Checkpoints } from "../store/checkpoints.js";
import { Redo } from "../store/redo.js";
import { Results } from "../store/results.js";
import { findColumn } from "./columns.js";
import { Health } from "./health.js";
import { haltError, type JobContext, type RowToRun, runRow } from "./row-run.js";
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
/** How far a job reads ahead in search of rows whose requests are in an open batch. */
const MAX_DEFERRED_ROWS = 100_000;

type Row = RowToRun & { readonly json: string };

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
    results.lock?.assertHeld();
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
  #lastApiError: string | undefined;
  /** Rows that wait until the open batches have been collected. */
  readonly #deferred: Row[] = [];
  #yieldedAt = performance.now();
  #cancelGrace = (): void => {};

  constructor(
    definition: Definition,
    private readonly options: Options,
    private readonly stores: Stores,
  ) {
    const { results, checkpoints } = stores;
    const spend = { knownUsd: results.costUsd, isPartial: results.hasUnknownCost };
    for (const { id, checkpoint } of checkpoints.rows.values()) {
      spend.knownUsd += knownCostOf(checkpoint) - results.counted(id, checkpoint.id);
      spend.isPartial ||= checkpoint.costUsd === undefined;
    }
    this.#idColumn = options.id;
    this.#toTask = taskMaker(definition, options.prompt);
    this.#context = {
      definition,
      client: options.client ?? definition.client(),
      context: options.context,
      throttle: new Throttle(spend, options.maxCost ?? Infinity, () => this.#stop("max_cost")),
      health: new Health(),
      isCollecting: false,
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
    if (this.#context.health.wasNeverAnswered) throw haltError("the API is not answering", this.#lastApiError);
    const { running, pausedUntil, ...totals } = this.#progress();
    return { ended: (this.#hasRowsLeft || !isFed ? this.#stopped : undefined) ?? "complete", ...totals };
  }

  async #feed(sources: Sources): Promise<void> {
    const { limit = Infinity, maxCost = Infinity } = this.options;
    // What open batches cost counts against the cap, so it must be known before anything else is sent.
    this.#context.isCollecting = maxCost < Infinity && Boolean(await batchingOf(this.#context.client)?.hasSubmitted());
    let number = 0;
    for await (const source of sources) {
      if (this.#deferred.length >= MAX_DEFERRED_ROWS) await this.#endCollecting();
      if (!(await this.#waitForRoom())) return;
      await this.#admit(source, ++number);
      if (number >= limit) break;
    }
    if (this.#context.isCollecting) await this.#endCollecting();
  }

  /** Resolves to whether another row may start. */
  async #waitForRoom(): Promise<boolean> {
    const { concurrency = DEFAULT_CONCURRENCY } = this.options;
    while (this.#counts.running >= concurrency && !this.#stopped) await this.#notifier.wait();
    // Rows that never wait for I/O would starve the lock's timer and the garbage collector's tasks.
    if (performance.now() - this.#yieldedAt > LONGEST_STRETCH_MS) this.#yieldedAt = await nextTick(performance.now());
    if (this.#stopped) this.#hasRowsLeft = true;
    return !this.#stopped;
  }

  async #endCollecting(): Promise<void> {
    while (this.#counts.running > 0) await this.#notifier.wait();
    this.#context.isCollecting = false;
    for (const row of this.#deferred.splice(0)) if (await this.#waitForRoom()) this.#start(row);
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
      else
        this.#start({
          id,
          attempt: this.stores.results.nextAttempt(id),
          row: digest,
          json,
          task: status.task,
          from: status.from,
        });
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

  #start(row: Row): void {
    if (this.#stopped) {
      this.#hasRowsLeft = true;
      return;
    }
    this.#counts.running++;
    const finish = async (): Promise<void> => {
      const run = await runRow(this.#context, row);
      if (run) this.#record(row, run);
      else if (this.#context.isCollecting) this.#deferred.push(row);
      else this.#hasRowsLeft = true;
    };
    finish()
      .catch((error) => this.#fail(error))
      .finally(() => {
        this.#counts.running--;
        this.#notifier.notify();
      });
  }

  #record({ id, json }: Row, run: Run): void {
    const { results, checkpoints } = this.stores;
    const { health } = this.#context;
    const failedBefore = results.entries.get(id)?.isTransient ?? false;
    results.add(id, json, run);
    checkpoints.rows.delete(id);
    this.#count("ran", run.stop);
    if (!isTransient(run)) return;
    this.#lastApiError = run.error?.message;
    health.onRowFailed(failedBefore);
    if (health.isOutage) this.#fail(haltError("the API is not answering", this.#lastApiError));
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
    const { knownUsd, isPartial } = throttle.spend;
    return {
      ...this.#counts,
      stops: { ...this.#stops },
      costUsd: knownUsd > 0 || priceOf(definition.models.names[0], definition.plan.prices) ? knownUsd : undefined,
      ...(isPartial && { hasUnknownCost: true }),
      pausedUntil: throttle.pausedUntil > Date.now() ? throttle.pausedUntil : undefined,
    };
  }

  /** No request starts after this. Those in flight are paid for, so they are given time to come back. */
  #stop(why: "interrupted" | "max_cost"): void {
    if (this.#stopped === "interrupted" || this.#stopped === why) return;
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
