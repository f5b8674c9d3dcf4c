// Runs one row. Its requests go through the job's throttle, its checkpoints are saved, and it pauses if the job stops.

import type { Definition } from "../../core/agent/definition.js";
import { resume } from "../../core/agent/resume.js";
import { start } from "../../core/agent/start.js";
import type { Task } from "../../core/agent/task.js";
import { valueAt } from "../../core/base/json.js";
import { sleep } from "../../core/base/waiting.js";
import type { Driver, PendingRequest } from "../../core/loop/session/driver.js";
import { STEP_TIMEOUT } from "../../core/loop/step/timeout.js";
import { type Batching, batchingOf, type Client } from "../../core/model/client.js";
import { type Failure, isFailure, type Outcome } from "../../core/model/provider.js";
import { type CallState, callStates, openCallsOf } from "../../core/record/call-state.js";
import { type Checkpoint, isTransient, type Run } from "../../core/record/run.js";
import { NO_USAGE } from "../../core/record/usage.js";
import type { Checkpoints, RowKey } from "../journal/checkpoints.js";
import type { Health } from "./health.js";
import type { RateLimit, RateLimits } from "./rate-limits.js";
import type { Throttle } from "./throttle.js";

/** What the rows of a job share. */
export interface JobContext {
  readonly definition: Definition;
  /** Absent if the job uses the agent's own, so that a row which began on another client is not moved to it. */
  readonly client: Client | undefined;
  /** The batch clients whose open batches the job can find when it starts again. */
  readonly batchings: ReadonlySet<Batching>;
  readonly model: string | undefined;
  readonly context: unknown;
  readonly throttle: Throttle;
  readonly health: Health;
  readonly rateLimits: RateLimits;
  readonly checkpoints: Checkpoints;
  /** Aborts the requests and tools that are still running when `graceMs` has passed. */
  readonly signal: AbortSignal;
  /** Aborts as soon as the job is interrupted or fails. */
  readonly stopping: AbortSignal;
  /** While this is true, rows send nothing new. They only fetch batch replies that an earlier start has paid for. */
  isCollecting: boolean;
  fail(error: unknown): void;
  onPause(): void;
}

export interface RowToRun extends RowKey {
  readonly task: Task;
  /** The checkpoint that the row continues from. Each new checkpoint replaces it. */
  from: Checkpoint | undefined;
}

const SDK_RETRIES = 2;
/** How many times to retry a request that keeps being rate-limited while other requests succeed. */
const LONE_RETRIES = 6;

/** Resolves to `undefined` if the row was suspended. It then keeps its last checkpoint, and gets no line of results. */
export async function runRow(job: JobContext, row: RowToRun): Promise<Run | undefined> {
  const { definition, client, model, context, signal } = job;
  const options = { client, model, context, signal };
  const driver = new RowDriver(job, row);
  const run = await (row.from
    ? resume(definition, row.from, options, { driver }, row.task)
    : start(definition, row.task, options, { driver }));
  if (driver.hasSuspended || (signal.aborted && isTransient(run))) return undefined;

  // If the row ran out of time after a long wait in the throttle, it is resumed with a new time limit.
  const ranOutOfTime = run.stop === "deadline" || run.error?.name === "deadline";
  return ranOutOfTime && driver.waitedMs > (definition.limits.timeMs ?? Infinity) / 10 ? runRow(job, row) : run;
}

class RowDriver implements Driver {
  hasSuspended = false;
  #saved: Checkpoint | undefined;
  #isStartingCalls = false;
  #waitedMs = 0;
  #waitingSince: number | undefined;

  constructor(
    private readonly job: JobContext,
    private readonly row: RowToRun,
  ) {}

  get waitedMs(): number {
    return this.#waitedMs + performance.now() - (this.#waitingSince ?? performance.now());
  }

  /** The job does its own retries. If the SDK did them, a rate limit that one row met would slow no other row. */
  async send(request: PendingRequest): Promise<Outcome | undefined> {
    const { throttle, health, rateLimits, stopping } = this.job;
    const { client, signal, step, parentCallId } = request;
    const batching = batchingOf(client);
    const requestKey = JSON.stringify([this.row.id, this.row.attempt, step, ...(parentCallId ? [parentCallId] : [])]);
    const isPaid = await batching?.isSubmitted(request.body, requestKey);
    if (this.job.isCollecting && !isPaid) return this.#suspend();
    if (parentCallId && throttle.cap < Infinity) this.#checkCapCovers(request);
    // The next start picks up an open batch, so a job that is stopping does not wait for it.
    const options = { requestKey, maxRetries: 0, signal: batching ? stopping : signal };
    const isJobWide = health.watchRefusals();
    const limit = rateLimits.of(client, valueAt(request.body, ["model"]));
    let [failures, loneRefusals] = [0, 0];

    for (;;) {
      this.#waitingSince = performance.now();
      const slot = await throttle.enter(request, isPaid);
      [this.#waitedMs, this.#waitingSince] = [this.waitedMs, undefined];
      if (!slot) return signal?.aborted ? undefined : this.#suspend();

      let outcome: Outcome | undefined;
      let retryInMs: number | undefined;
      try {
        if (!this.#holdsLock()) return undefined;
        outcome = await limit.watch(request.send(options));
        if (!isFailure(outcome)) {
          if (!outcome.failure) health.onReply();
          return outcome;
        }
        // `limits.stepMs` covers the retries too, so a request that has used it up is not sent again.
        if (signal?.aborted || outcome.error.name === STEP_TIMEOUT) return outcome;
        const { kind, error, retryAfterMs } = outcome;
        if (!batching && !isWorthWaitingFor(outcome, limit) && request.hasFallback(outcome)) return outcome;
        if (this.#mustSuspend(outcome, request)) return this.#suspend();
        if (kind !== "rate_limit" || batching?.isRequestError(outcome.cause)) {
          if (!error.retryable || failures >= (client.maxRetries ?? SDK_RETRIES)) return outcome;
          retryInMs = 500 * 2 ** Math.min(failures++, 4);
        } else if (isJobWide() || batching) {
          throttle.slowDown(retryAfterMs, batching !== undefined);
          this.job.onPause();
        } else if (loneRefusals < LONE_RETRIES) retryInMs = Math.max(retryAfterMs ?? 0, 100 * 2 ** loneRefusals++);
        else return outcome;
      } finally {
        slot.leave(outcome);
      }
      if (retryInMs !== undefined) await sleep(retryInMs, signal);
    }
  }

  /**
   * Halts the job if the cap cannot count a child agent. One that a tool or `verify` runs is not known until its first
   * request. That request is still sent, because its call has begun and would be left with an unknown outcome.
   */
  #checkCapCovers({ client, parentCallId, costOf, body }: PendingRequest): void {
    const batching = batchingOf(client);
    const halt = (advice: string): void => this.job.fail(haltError("the cost cap cannot count a child agent", advice));
    const isLostOnRestart = (call: CallState): boolean => call.id === parentCallId && !this.#goesOnAfterRestart(call);
    if (costOf(NO_USAGE) === undefined) {
      halt(`Add the price of ${valueAt(body, ["model"])} to that agent's \`prices\`.`);
    } else if (batching && (!this.job.batchings.has(batching) || this.#runningCalls().some(isLostOnRestart))) {
      halt(
        "A restart would not find its open batches. Make it a tool with `asTool`, or give it a client without batches.",
      );
    }
  }

  #runningCalls(): CallState[] {
    return this.row.from ? callStates(this.row.from).filter(({ status }) => status === "started") : [];
  }

  #goesOnAfterRestart({ use }: CallState): boolean {
    const tool = this.job.definition.plan.tools.get(use.name);
    return Boolean(tool?.child ?? tool?.idempotent);
  }

  /** Whether the failure concerns the whole job. If so, this halts the job, unless it is stopping already. */
  #mustSuspend({ kind, error, cause }: Failure, { client }: PendingRequest): boolean {
    const { stopping, health } = this.job;
    const batching = batchingOf(client);
    if (batching && stopping.aborted) return true;
    const isBatchFailure = batching && !batching.isRequestError(cause) && kind !== "rate_limit";
    const why =
      (kind === "account" && "every row would fail") ||
      (isBatchFailure && "a batch could not be sent or read") ||
      (kind === "rate_limit" && !batching && health.isOutage && "the API is not answering");
    if (why) this.job.fail(haltError(why, error.message));
    return Boolean(why);
  }

  /** No tool starts while the job is stopping, because it could be aborted midway and leave its outcome unknown. */
  mayStartCalls(): boolean {
    const { isCollecting, stopping, throttle } = this.job;
    // A child agent that was underway may have a reply to collect.
    const mayCollect = (): boolean =>
      !stopping.aborted && this.#runningCalls().some((call) => this.#goesOnAfterRestart(call));
    if (!(isCollecting ? mayCollect() : throttle.isOpen())) this.#suspend();
    this.#isStartingCalls = true;
    return !this.hasSuspended;
  }

  /** A tool starts only once the disk has a record of it, or a power cut would let it run again. */
  async save(checkpoint: Checkpoint): Promise<boolean> {
    // A child agent starts its tools without asking this driver, so all of its checkpoints are synced.
    const mustSync = this.#isStartingCalls || openCallsOf(checkpoint)?.calls.some(({ child }) => child);
    this.#isStartingCalls = false;
    try {
      this.job.checkpoints.save(this.row, checkpoint, this.#saved);
      this.#saved = checkpoint;
      this.row.from = checkpoint;
      if (mustSync) await this.job.checkpoints.sync();
      return true;
    } catch (thrown) {
      this.#halt(thrown);
      return false;
    }
  }

  #holdsLock(): boolean {
    try {
      this.job.checkpoints.assertLocked();
      return true;
    } catch (thrown) {
      this.#halt(thrown);
      return false;
    }
  }

  #halt(error: unknown): undefined {
    this.job.fail(error);
    return this.#suspend();
  }

  #suspend(): undefined {
    this.hasSuspended = true;
  }
}

/** Whether to retry the same model even though a fallback is available. The fallback may cost more, or be worse. */
function isWorthWaitingFor({ kind, error, retryAfterMs }: Failure, limit: RateLimit): boolean {
  if (kind !== "rate_limit") return kind === "transient";
  // An overload is not caused by this job, so slowing the job down would not end it.
  const isOverload = error.status === 529 || /overloaded/i.test(error.message);
  return !isOverload && !limit.isLasting(retryAfterMs);
}

export function haltError(why: string, detail: string | undefined): Error {
  return new Error(`The job was halted, since ${why}: ${detail}\nOnce that is fixed, run it again to continue.`);
}
