// One row's run: its requests pass the job's throttle, its checkpoints are stored, and it is suspended if the job stops.

import type { Definition } from "../agent/definition.js";
import { resume } from "../agent/resume.js";
import { start, type Task } from "../agent/start.js";
import { sleep } from "../base/waiting.js";
import type { Driver, PendingRequest } from "../loop/driver.js";
import { batchingOf, type Client } from "../model/client.js";
import { isFailure, type Outcome } from "../model/provider.js";
import type { Delta } from "../record/delta.js";
import { type Checkpoint, isTransient, type Run } from "../record/run.js";
import type { Checkpoints, Unfinished } from "../store/checkpoints.js";
import type { Throttle } from "./throttle.js";

/** What the rows of a job share. */
export interface JobContext {
  readonly definition: Definition;
  readonly client: Client;
  readonly context: unknown;
  readonly throttle: Throttle;
  readonly checkpoints: Checkpoints;
  /** Cuts off what is still in flight. */
  readonly signal: AbortSignal;
  /** Aborts as soon as the job is interrupted or fails. */
  readonly stopping: AbortSignal;
  fail(error: unknown): void;
  onPause(): void;
}

type RowKey = Omit<Unfinished, "checkpoint">;

const SDK_RETRIES = 2;

/** Resolves to nothing if the row was suspended: its last checkpoint then stands for it, and it gets no line. */
export async function runRow(job: JobContext, row: RowKey, task: Task, from?: Checkpoint): Promise<Run | undefined> {
  const { definition, client, context, signal } = job;
  const options = { client, context, signal };
  const driver = new RowDriver(job, row);
  const run = await (from
    ? resume(definition, from, options, { driver }, task)
    : start(definition, task, options, { driver }));
  if (driver.hasSuspended || (signal.aborted && isTransient(run))) return undefined;

  // Time spent waiting for the throttle is not the row's fault, so it goes on with its time limit started anew.
  const ranOutOfTime = run.stop === "deadline" || run.error?.name === "deadline";
  if (!ranOutOfTime || driver.waitedMs <= (definition.limits.timeMs ?? Infinity) / 10) return run;
  return runRow(job, row, task, driver.hasSaved ? job.checkpoints.rows.get(row.id)?.checkpoint : from);
}

class RowDriver implements Driver {
  hasSuspended = false;
  hasSaved = false;
  waitedMs = 0;

  constructor(
    private readonly job: JobContext,
    private readonly row: RowKey,
  ) {}

  /** Retries in the SDK's place, because a rate limit that the SDK absorbed would slow no other row. */
  async send(request: PendingRequest): Promise<Outcome | undefined> {
    const { throttle, stopping } = this.job;
    const { client, signal } = request;
    const batching = batchingOf(client);
    const worstCase = throttle.worstCase(request);
    const requestKey = JSON.stringify([this.row.id, this.row.attempt, request.step]);
    // A batch is found again at the next start, so a job that is stopping does not wait for it.
    const options = { requestKey, maxRetries: 0, signal: batching ? stopping : signal };
    for (let failures = 0; ; ) {
      const since = performance.now();
      const isAdmitted = await throttle.enter(worstCase, signal);
      this.waitedMs += performance.now() - since;
      if (!isAdmitted) return signal.aborted ? undefined : this.#suspend();

      const outcome = await request.send(options).catch((misuse) => {
        throttle.leave(worstCase, 0);
        throw misuse;
      });
      if (!isFailure(outcome)) {
        throttle.speedUp();
        throttle.leave(worstCase, outcome.costUsd ?? 0);
        return outcome;
      }
      const { kind, error } = outcome;
      const isRowsOwn = batching?.isRequestError(outcome.cause);
      const mustWait = kind === "rate_limit" && !isRowsOwn;
      if (mustWait) throttle.slowDown(outcome.retryAfterMs, batching !== undefined);
      if (batching && stopping.aborted) this.#suspend();
      else if (kind === "account") this.#halt(`every row would fail: ${error.message}`);
      else if (batching && !isRowsOwn && !mustWait) this.#halt(`a batch could not be sent or read: ${error.message}`);
      throttle.leave(worstCase, 0);

      if (this.hasSuspended) return undefined;
      if (mustWait) this.job.onPause();
      else if (!error.retryable || failures >= (client.maxRetries ?? SDK_RETRIES)) return outcome;
      else await sleep(500 * 2 ** Math.min(failures++, 4), signal);
    }
  }

  /** A tool that began while the job is stopping might be cut off, and leave its outcome unknown. */
  mayStartCalls(): boolean {
    if (this.job.stopping.aborted) this.#suspend();
    return !this.hasSuspended;
  }

  save(delta: Delta): boolean {
    try {
      this.job.checkpoints.save(this.row, delta);
      this.hasSaved = true;
      return true;
    } catch (thrown) {
      this.job.fail(thrown);
      this.#suspend();
      return false;
    }
  }

  #halt(why: string): void {
    this.job.fail(new Error(`The job was halted, since ${why}`));
    this.#suspend();
  }

  #suspend(): undefined {
    this.hasSuspended = true;
  }
}
