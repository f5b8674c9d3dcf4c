import { UnrecoverableError, WaitingError, Worker } from "bullmq";
import { definitionOf } from "../../core/agent/agent.js";
import { assertContext, type Definition, workerLimits } from "../../core/agent/definition.js";
import { resume } from "../../core/agent/resume.js";
import { start } from "../../core/agent/start.js";
import { toTask } from "../../core/agent/task.js";
import type { Agent } from "../../core/agent/types.js";
import { Misuse } from "../../core/base/misuse.js";
import { checkOptions } from "../../core/base/options.js";
import { setTimer } from "../../core/base/waiting.js";
import type { Driver } from "../../core/loop/session/driver.js";
import { isFailure } from "../../core/model/provider.js";
import { deltaBetween } from "../../core/record/delta.js";
import { type Checkpoint, isTransient, type Run } from "../../core/record/run.js";
import { close } from "./close.js";
import { appendDelta, dataOf, type RunJob, replaceData, stateOf } from "./job.js";
import { type RunWorker, WORKER_OPTIONS, type WorkerOptions } from "./options.js";

const DEFAULT_CONCURRENCY = 8;
const DEFAULT_LOCK_MS = 15_000;
const DEFAULT_GRACE_MS = 5000;
/**
 * How many worker crashes a job survives. BullMQ's default of 1 would fail a job at the second crash. After this many
 * crashes, the run itself is probably the cause.
 */
const MAX_TAKEOVERS = 100;

interface WorkerContext {
  readonly definition: Definition;
  readonly options: WorkerOptions;
  readonly worker: Worker;
  /** Aborts the requests and tools that are still running when `graceMs` has passed. */
  readonly signal: AbortSignal;
  /** Set once the worker is closing, or the API has refused its account. It then hands its runs back to the queue. */
  isStopping: boolean;
}

/**
 * Starts taking an agent's runs from a queue. Each run is checkpointed in its job, so if this worker dies, another
 * continues the run.
 *
 * @example
 * const worker = createWorker(triage, { queue: "tickets", connection: { host: "localhost" } });
 * process.once("SIGTERM", () => worker.close());
 */
export function createWorker<Input, Context>(
  agent: Agent<unknown, Input, Context>,
  options: WorkerOptions<Input, Context> & (unknown extends Context ? unknown : { context: unknown }),
): RunWorker;
export function createWorker(agent: unknown, options: WorkerOptions): RunWorker {
  const definition = definitionOf(agent, "The first argument of createWorker()");
  checkOptions("createWorker()", options, WORKER_OPTIONS);
  assertContext(definition, options.context);
  const { queue, connection, prefix, onError, concurrency = DEFAULT_CONCURRENCY, lockMs = DEFAULT_LOCK_MS } = options;
  const worker: Worker = new Worker(queue, (job) => work(self, job), {
    connection,
    ...(prefix !== undefined && { prefix }),
    concurrency,
    lockDuration: lockMs,
    stalledInterval: Math.ceil(lockMs / 2),
    maxStalledCount: MAX_TAKEOVERS,
    runRetryDelay: 1000,
  });
  if (onError) worker.on("error", onError);
  const cutOff = new AbortController();
  const self: WorkerContext = { definition, options, worker, signal: cutOff.signal, isStopping: false };
  return {
    async close() {
      self.isStopping = true;
      const { graceMs = DEFAULT_GRACE_MS } = options;
      await close(worker, graceMs).finally(setTimer(graceMs, () => cutOff.abort()));
    },
  };
}

/** Processes one job. If this returns, the job is complete. If it throws, BullMQ retries the job. */
async function work(self: WorkerContext, job: RunJob): Promise<void> {
  try {
    const data = dataOf(job);
    if (data.done) return;
    const run = await runJob(self, job);
    if (!run) {
      await job.moveToWait(job.token);
      throw new WaitingError();
    }
    if (isTransient(run) && job.attemptsMade + 1 < (job.opts.attempts ?? 1)) throw new Error(run.error?.message);
    assertOwned(await replaceData(self.worker, job, { ...data, state: run, order: undefined, done: true }));
  } catch (thrown) {
    throw thrown instanceof Misuse ? new UnrecoverableError(thrown.message) : thrown;
  }
}

/** A bad key or an unpaid bill would fail every job that this worker took, while other workers may be fine. */
async function stopTakingJobs(self: WorkerContext, why: string): Promise<void> {
  if (self.isStopping) return;
  self.isStopping = true;
  await self.worker.pause(true);
  const advice = "Its runs are back in the queue. Once that is fixed, start the worker again.";
  self.worker.emit(
    "error",
    new Error(`This worker has stopped taking jobs, since every run would fail: ${why}\n${advice}`),
  );
}

function assertOwned(wasWritten: boolean): void {
  // Another worker has taken the job over. `WaitingError` tells BullMQ to leave the job as it is.
  if (!wasWritten) throw new WaitingError();
}

/** Resolves to `undefined` if the worker is stopping and the run should go back to the queue at its last checkpoint. */
async function runJob(self: WorkerContext, job: RunJob): Promise<Run | undefined> {
  const { definition, options, signal, worker } = self;
  const { id, input, labels = {}, order } = job.data;
  const state = await stateOf(worker, job);
  let deltas = 0;
  let saved: Checkpoint | undefined;
  let hasSuspended = false;
  let failure: unknown;

  const mayContinue = (): boolean => {
    hasSuspended ||= self.isStopping;
    return !hasSuspended;
  };
  const driver: Driver = {
    async send(request) {
      // A child agent belongs to a tool call that is already running, so it may continue while the worker stops.
      if (!request.parentCallId && !mayContinue()) return undefined;
      const outcome = await request.send();
      if (!isFailure(outcome) || outcome.kind !== "account" || request.hasFallback(outcome)) return outcome;
      await stopTakingJobs(self, outcome.error.message);
      hasSuspended = true;
      return undefined;
    },
    mayStartCalls: mayContinue,
    async save(checkpoint) {
      const delta = deltaBetween(saved, checkpoint);
      saved = checkpoint;
      await appendDelta(worker, job, deltas++, delta)
        .then(assertOwned)
        .catch((thrown) => {
          failure = thrown;
        });
      return !failure;
    },
  };
  const context =
    typeof options.context === "function" ? await options.context({ id, input, labels }) : options.context;
  const common = { signal, context, client: options.client, limits: workerLimits(definition, options.client) };
  const run = state
    ? await resume(definition, state, { ...common, ...order }, { driver })
    : await start(definition, toTask(definition, input), { ...common, id, labels }, { driver });
  // If a checkpoint could not be saved, the job fails and is retried. The run's stop is not stored as its result.
  if (failure) throw failure;
  return hasSuspended || (signal.aborted && isTransient(run)) ? undefined : run;
}
