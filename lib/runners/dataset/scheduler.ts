// Runs a dataset's rows concurrently, and writes each result to the results file.

import { setImmediate as nextTick } from "node:timers/promises";
import type { Definition } from "../../core/agent/definition.js";
import { BadInput } from "../../core/agent/task.js";
import { messageOf } from "../../core/base/text.js";
import { Notifier, onAbort, setTimer } from "../../core/base/waiting.js";
import type { Batching } from "../../core/model/client.js";
import { priceOf } from "../../core/model/prices.js";
import { isTransient, type Run, type Stop } from "../../core/record/run.js";
import type { Checkpoints } from "../journal/checkpoints.js";
import type { Redo } from "../journal/redo.js";
import type { ResultLine, Results } from "../journal/results.js";
import { readStatus, writeStatus } from "../journal/status.js";
import { matchInput } from "./deleted-rows.js";
import { Health } from "./health.js";
import { RateLimits } from "./rate-limits.js";
import { type EndedRow, RepeatedErrors } from "./repeated-errors.js";
import { costOutsideResults, type ReaderOptions, type Row, RowReader } from "./row-reader.js";
import { haltError, type JobContext, runRow } from "./row-run.js";
import { type Selected, type Sources, select } from "./sources.js";
import { fileBytesOf } from "./task.js";
import { Throttle } from "./throttle.js";
import type { DatasetOptions, DatasetProgress, DatasetResult } from "./types.js";

export type JobOptions = ReaderOptions & Required<Pick<DatasetOptions, "onProblem">> & Pick<ResultLine, "inputRows">;

interface Stores {
  readonly results: Results;
  readonly checkpoints: Checkpoints;
  readonly redo: Redo;
}

type Ended = EndedRow & { readonly row: Row };

const DEFAULT_CONCURRENCY = 8;
const DEFAULT_GRACE_MS = 5000;
const YIELD_INTERVAL_MS = 5;
/** How far a job reads ahead in search of rows whose requests are in an open batch. */
const MAX_DEFERRED_ROWS = 100_000;
/** Limits the attached files that are in memory at once, since a batch job runs thousands of rows side by side. */
const MAX_FILE_BYTES = 200e6;

export class Scheduler {
  readonly #counts = { ran: 0, skipped: 0, problems: 0, running: 0 };
  readonly #stops: Partial<Record<Stop, number>> = {};
  readonly #notifier = new Notifier();
  readonly #stopping = new AbortController();
  readonly #cutOff = new AbortController();
  readonly #context: JobContext;
  readonly #reader: RowReader;
  readonly #repeatedErrors = new RepeatedErrors<Ended>();
  #stopped: Exclude<DatasetResult["ended"], "complete"> | undefined;
  #failure: { error: unknown } | undefined;
  #hasRowsLeft = false;
  #lastApiError: string | undefined;
  /** Rows that wait until the open batches have been collected. */
  readonly #deferred: Row[] = [];
  readonly #fileBytes = { running: 0, deferred: 0 };
  #yieldedAt = performance.now();
  #cancelGrace = (): void => {};

  constructor(
    private readonly definition: Definition,
    private readonly options: JobOptions,
    private readonly stores: Stores,
    batchings: ReadonlySet<Batching>,
  ) {
    const { results, checkpoints } = stores;
    const spend = { knownUsd: results.costUsd, isPartial: results.hasUnknownCost };
    for (const [id, { checkpoint }] of checkpoints.rows) {
      spend.knownUsd += costOutsideResults(stores, id);
      spend.isPartial ||= checkpoint.costUsd === undefined;
    }
    this.#reader = new RowReader(definition, options, stores);
    this.#context = {
      definition,
      client: options.client,
      batchings,
      model: options.model,
      context: options.context,
      throttle: new Throttle(spend, options.maxCost ?? Infinity, () => this.#stop("max_cost")),
      health: new Health(),
      rateLimits: new RateLimits(),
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
    let hasReadAllRows = false;
    this.#feed(sources)
      .catch((error) => this.#fail(error))
      .finally(() => {
        hasReadAllRows = true;
        this.#notifier.notify();
      });
    // A job that has stopped does not wait for a source that is slow to give its next row.
    while (this.#counts.running > 0 || !(hasReadAllRows || this.#stopped)) await this.#notifier.wait();
    for (const batching of this.#context.batchings) await batching.uploads();
    stopWatching();
    this.#writeHeldRows();
    this.#cancelGrace();
    const ended = (this.#hasRowsLeft || !hasReadAllRows ? this.#stopped : undefined) ?? "complete";
    try {
      this.#writeStatus(ended);
    } catch (error) {
      this.#failure ??= { error };
    }
    if (this.#failure) throw this.#failure.error;
    if (this.#context.health.wasNeverAnswered) throw haltError("the API is not answering", this.#lastApiError);
    const { running, pausedUntil, ...totals } = this.#progress();
    return { ended, ...totals };
  }

  #writeStatus(ended: DatasetResult["ended"]): void {
    const { out, inputRows, limit = Infinity, sample = Infinity } = this.options;
    const { results } = this.stores;
    results.lock?.assertHeld();
    for (const id of this.#reader.mislabelled) results.relabel(id, { inputRows, agent: this.#reader.identity.label });
    const { ran, skipped, problems } = this.#counts;
    const isWhole = ended === "complete" && !this.#failure && ran + skipped + problems < Math.min(limit, sample);
    const hasSeenAll = isWhole && problems === 0 && !this.options.matches;
    matchInput(this.stores, this.#reader.seen, hasSeenAll, this.options);
    // A start that only passed over rows that were done has learnt nothing about the rest of the input.
    const isKnownPartial = ran > 0 || readStatus(out).hasRowsLeft;
    writeStatus(out, {
      hasRowsLeft: inputRows === undefined && (isWhole ? problems > 0 : isKnownPartial),
      isOutdated: this.#reader.countOthersRows() > 0,
    });
  }

  async #feed(sources: Sources): Promise<void> {
    const { maxCost = Infinity } = this.options;
    // An earlier start's batches count towards `maxCost`, so their replies are collected before anything is sent.
    for (const batching of maxCost < Infinity ? this.#context.batchings : [])
      this.#context.isCollecting ||= await batching.hasSubmitted();
    for await (const source of select(sources, this.options)) {
      const isFull = this.#deferred.length >= MAX_DEFERRED_ROWS || this.#fileBytes.deferred >= MAX_FILE_BYTES;
      if (isFull) await this.#endCollecting();
      if (!(await this.#waitForRoom())) return;
      await this.#admit(source);
    }
    if (this.#context.isCollecting) await this.#endCollecting();
  }

  /** Resolves to whether another row may start. */
  async #waitForRoom(): Promise<boolean> {
    const { concurrency = DEFAULT_CONCURRENCY } = this.options;
    const room = (): number => (this.#repeatedErrors.isSuspicious ? 1 : concurrency);
    const isFull = (): boolean => this.#counts.running >= room() || this.#fileBytes.running >= MAX_FILE_BYTES;
    while (isFull() && !this.#stopped) await this.#notifier.wait();
    if (this.#repeatedErrors.isSuspicious && !this.#stopped) this.#writeHeldRows();
    // Yields to the event loop. Rows that do no I/O would otherwise block the lock's renewal and garbage collection.
    if (performance.now() - this.#yieldedAt > YIELD_INTERVAL_MS) this.#yieldedAt = await nextTick(performance.now());
    if (this.#stopped) this.#hasRowsLeft = true;
    return !this.#stopped;
  }

  async #endCollecting(): Promise<void> {
    while (this.#counts.running > 0) await this.#notifier.wait();
    this.#context.isCollecting = false;
    this.#fileBytes.deferred = 0;
    for (const row of this.#deferred.splice(0)) if (await this.#waitForRoom()) this.#start(row);
  }

  /** Starts a row. If it is already done it is skipped, and if it is invalid it is reported as a problem. */
  async #admit(source: Selected): Promise<void> {
    try {
      const row = await this.#reader.read(source);
      if (typeof row === "string") this.#count("skipped", row);
      else this.#start(row);
    } catch (thrown) {
      if (!(thrown instanceof BadInput)) throw thrown;
      this.options.onProblem({ where: source.where, message: messageOf(thrown) });
      this.#count("problems");
    }
  }

  #start(row: Row): void {
    if (this.#stopped) {
      this.#hasRowsLeft = true;
      return;
    }
    const fileBytes = fileBytesOf(row.task);
    this.#counts.running++;
    this.#fileBytes.running += fileBytes;
    const finish = async (): Promise<void> => {
      const startedAt = performance.now();
      const run = await runRow(this.#context, row);
      if (run) this.#record(row, run, startedAt);
      else if (this.#context.isCollecting) {
        this.#deferred.push(row);
        this.#fileBytes.deferred += fileBytes;
      } else this.#hasRowsLeft = true;
    };
    finish()
      .catch((error) => this.#fail(error))
      .finally(() => {
        this.#counts.running--;
        this.#fileBytes.running -= fileBytes;
        this.#notifier.notify();
      });
  }

  #record(row: Row, run: Run, startedAt: number): void {
    const { health } = this.#context;
    const failedBefore = this.stores.results.entries.get(row.id)?.isTransient ?? false;
    const decided = this.#repeatedErrors.add({ row, run, failedBefore, startedAt, endedAt: performance.now() });
    for (const ended of decided) this.#write(ended);
    if (!isTransient(run)) return;
    this.#lastApiError = run.error?.message;
    health.onRowFailed(failedBefore);
    if (health.isOutage) this.#fail(haltError("the API is not answering", this.#lastApiError));
  }

  /**
   * Writes the failed rows that `RepeatedErrors` has held back. Call it only when no row is running, because a running
   * row could still show whether the error affects every row.
   */
  #writeHeldRows(): void {
    const { rows, haltingError } = this.#repeatedErrors.end(this.#stopped !== undefined);
    if (haltingError) this.#fail(haltError("row after row fails with the same error", haltingError));
    try {
      for (const ended of rows) this.#write(ended);
    } catch (thrown) {
      this.#fail(thrown);
    }
  }

  #write({ row: { id, json, position, agent, earlierCostUsd }, run }: Ended): void {
    const { results, checkpoints } = this.stores;
    results.add(id, json, run, {
      position,
      inputRows: this.options.inputRows,
      agent,
      schema: results.schemas.has(agent.digest) ? undefined : this.definition.plan.finish?.wire,
      earlierCostUsd,
    });
    checkpoints.rows.delete(id);
    this.#count("ran", run.stop);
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
      costUsd:
        knownUsd > 0 || priceOf(this.#reader.identity.label.model, definition.plan.prices) ? knownUsd : undefined,
      ...(isPartial && { hasUnknownCost: true }),
      pausedUntil: throttle.pausedUntil > Date.now() ? throttle.pausedUntil : undefined,
    };
  }

  /** Stops the job from starting requests. Requests in flight are already paid for, so they get time to finish. */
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
