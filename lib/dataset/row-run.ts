// One row's run: through the job's gate, with its checkpoints stored, and set aside if the job stops.

import type { Definition } from "../agent/definition.js";
import { resume } from "../agent/resume.js";
import { start, type Task } from "../agent/start.js";
import { sleep } from "../base/waiting.js";
import { batchingOf, type Client, intercept, type Request, type RequestOptions } from "../model/client.js";
import { isFatal, isRateLimit, retryAfterMs, toRunError } from "../model/errors.js";
import { type Checkpoint, isTransient, type Run, startsCalls } from "../record/run.js";
import type { Checkpoints, Unfinished } from "../store/checkpoints.js";
import type { Gate } from "./gate.js";

/** What the rows of a job share. */
export interface Shared {
  readonly definition: Definition;
  readonly client: Client;
  readonly context: unknown;
  readonly gate: Gate;
  readonly checkpoints: Checkpoints;
  /** Cuts off what is still in flight. */
  readonly signal: AbortSignal;
  /** Aborts as soon as the job is interrupted or fails. */
  readonly stopping: AbortSignal;
  fail(error: unknown): void;
  onPause(): void;
}

const SDK_RETRIES = 2;
const SET_ASIDE = new Error("The job is stopping.");

/** Resolves to nothing if the row was set aside: its last checkpoint then stands for it, and it gets no line. */
export async function runRow(
  shared: Shared,
  row: Omit<Unfinished, "checkpoint">,
  task: Task,
  from: Checkpoint | undefined,
): Promise<Run | undefined> {
  const { definition, client, context, gate, checkpoints, signal, stopping } = shared;
  const batching = batchingOf(client);
  let latest = from;
  let counted = latest?.costUsd ?? 0;
  let reserved: number | undefined;
  let heldMs = 0;
  let isSetAside = false;

  function setAside(): never {
    isSetAside = true;
    throw SET_ASIDE;
  }

  /** A reservation lasts until the reply's cost is known, so that no other row slips in between. */
  function account(costUsd: number = counted): void {
    gate.spent += costUsd - counted;
    counted = costUsd;
    const worstCase = reserved;
    reserved = undefined;
    if (worstCase !== undefined) gate.leave(worstCase);
  }

  /** Retries in the SDK's place, because a rate limit that the SDK absorbed would slow no other row. */
  async function create(request: Request, options: RequestOptions = {}): Promise<unknown> {
    const worstCase = gate.worstCase(request, batching !== undefined);
    const runSignal = options.signal ?? undefined;
    const requestKey = JSON.stringify([row.id, row.attempt, latest?.steps ?? 0]);
    // A batch is found again at the next start, so a job that is stopping does not wait for it.
    const own = { requestKey, ...options, maxRetries: 0, signal: batching ? stopping : runSignal };
    for (let failures = 0; ; ) {
      const since = performance.now();
      const isAdmitted = await gate.enter(worstCase, runSignal);
      heldMs += performance.now() - since;
      if (!isAdmitted) return runSignal?.aborted ? undefined : setAside();
      reserved = worstCase;
      try {
        const reply = await client.messages.create(request, own);
        gate.speedUp();
        return reply;
      } catch (thrown) {
        if (batching && stopping.aborted) setAside();
        if (runSignal?.aborted) throw thrown;
        const error = toRunError(thrown, client);
        const isRowsOwn = batching?.isVerdict(thrown);
        const mustWait = isRateLimit(error) && !isRowsOwn;
        if (isFatal(error, thrown)) halt(`every row would fail alike: ${error.message}`);
        if (batching && !isRowsOwn && !mustWait) halt(`a batch could not be sent or read: ${error.message}`);
        if (mustWait) gate.slowDown(retryAfterMs(thrown), batching !== undefined);
        account();
        if (mustWait) shared.onPause();
        else if (error.retryable && failures < (client.maxRetries ?? SDK_RETRIES)) {
          await sleep(500 * 2 ** Math.min(failures++, 4), runSignal);
        } else throw thrown;
      }
    }
  }

  function halt(why: string): never {
    shared.fail(new Error(`The job was halted, since ${why}`));
    setAside();
  }

  function onCheckpoint(checkpoint: Checkpoint): void {
    // A tool that began now might be cut off, and leave its outcome unknown.
    if (stopping.aborted && startsCalls(latest, checkpoint)) setAside();
    try {
      checkpoints.save({ checkpoint, ...row });
    } catch (thrown) {
      shared.fail(thrown);
      setAside();
    }
    latest = checkpoint;
    account(checkpoint.costUsd);
  }

  const options = { client: intercept(client, create), context, signal, onCheckpoint };
  try {
    for (;;) {
      heldMs = 0;
      const run = await (latest ? resume(definition, latest, options, task) : start(definition, task, options));
      account(run.costUsd);
      if (isSetAside || (signal.aborted && isTransient(run))) return undefined;
      // Time lost at the gate is not the row's fault, so it goes on with its time limit started anew.
      const ranOutOfTime = run.stop === "deadline" || run.error?.name === "deadline";
      if (!ranOutOfTime || heldMs <= (definition.limits.timeMs ?? Infinity) / 10) return run;
      counted = latest?.costUsd ?? 0;
    }
  } finally {
    account();
  }
}
