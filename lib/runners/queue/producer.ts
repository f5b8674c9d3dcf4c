import { ErrorCode, Queue } from "bullmq";
import { definitionOf } from "../../core/agent/agent.js";
import { type ResumeInput, validateResumeInput } from "../../core/agent/decisions.js";
import { checkFollowUp, checkMessages } from "../../core/agent/input.js";
import { RESUME_INPUT_OPTIONS, RUN_OPTIONS } from "../../core/agent/options.js";
import { restore } from "../../core/agent/resume.js";
import { toTask } from "../../core/agent/task.js";
import type { Agent } from "../../core/agent/types.js";
import { deepEqual, jsonClone } from "../../core/base/json.js";
import { assert } from "../../core/base/misuse.js";
import { checkOptions, is } from "../../core/base/options.js";
import { sleep, unlessAborted } from "../../core/base/waiting.js";
import { reopened } from "../../core/record/call-state.js";
import { checkResult } from "../../core/record/parse.js";
import { type Call, type Run, VERSION } from "../../core/record/run.js";
import { knownCostOf } from "../../core/record/usage.js";
import { Results } from "../journal/results.js";
import { writeStatus } from "../journal/status.js";
import { close } from "./close.js";
import { dataOf, type JobData, type RunJob, replaceData, toJobId } from "./job.js";
import { PRODUCER_OPTIONS, type Producer, type ProducerOptions } from "./options.js";

const DEFAULT_RETRIES = 5;
const FIRST_RETRY_MS = 1000;
const REMOVE_AT_ONCE = 100;
const SLOWEST_POLL_MS = 1000;

/**
 * Creates a producer, which enqueues an agent's runs, collects their results and resumes them. It calls no model.
 *
 * @example
 * const tickets = createProducer(triage, { queue: "tickets", connection: { host: "localhost" } });
 * await tickets.enqueue("T-1", "Where is order A1?");
 * const run = await tickets.result("T-1");
 */
export function createProducer<P, Input, C extends Call, V>(
  agent: Pick<Agent<P, Input, unknown, C, P, V>, "parse"> & { run(input: Input, ...rest: never): unknown },
  options: ProducerOptions,
): Producer<P, Input, C, V>;
export function createProducer(agent: unknown, options: ProducerOptions): Producer {
  const definition = definitionOf(agent, "The first argument of createProducer()");
  checkOptions("createProducer()", options, PRODUCER_OPTIONS);
  const { connection, prefix, onError, retries = DEFAULT_RETRIES } = options;
  const queue = new Queue(options.queue, { connection, ...(prefix !== undefined && { prefix }) });
  if (onError) queue.on("error", onError);
  const closing = new AbortController();
  const resuming = new Set<string>();

  async function find(id: string): Promise<RunJob> {
    const job = await queue.getJob(toJobId(id));
    assert(job, `The queue ${queue.name} has no run with the id ${JSON.stringify(id)}.`);
    return job;
  }

  async function* completed(): AsyncGenerator<{ job: RunJob; run: Run }> {
    for (const jobId of await queue.getRanges(["completed"], 0, -1, true)) {
      const job = await queue.getJob(jobId);
      if (job && dataOf(job).done) yield { job, run: checkResult(job.data.state) };
    }
  }

  /** Removes jobs once their results are safely on the disk, except those that have been resumed since they were read. */
  async function remove(jobs: RunJob[], results: Results): Promise<void> {
    results.sync();
    for (const job of jobs) {
      const { round } = job.data;
      if (await replaceData(queue, job, { ...job.data, round: round + 1, drained: true }, round)) await job.remove();
    }
  }

  async function poll(id: string, signals: (AbortSignal | undefined)[]): Promise<Run> {
    const redis = await queue.getBackend().client;
    for (let wait = 20; ; wait = Math.min(wait * 1.5, SLOWEST_POLL_MS)) {
      for (const signal of signals) signal?.throwIfAborted();
      // The job's data can be large, so two small fields are polled until the job has finished.
      const [exists, finished] = await redis.hmget(queue.toKey(toJobId(id)), "timestamp", "finishedOn");
      const job = finished || !exists ? await find(id) : undefined;
      if (job && dataOf(job).done) return restore(definition, checkResult(job.data.state));
      if (job && (await job.isFailed())) throw new Error(`The job of run ${id} failed: ${job.failedReason}`);
      // The job is completed but not done, so a producer died in `resume` after storing the input. Requeue it now.
      if (job) await requeue(job, "completed");
      await sleep(wait, signals[0]);
    }
  }

  async function resume(id: string, order: ResumeInput): Promise<void> {
    const job = await find(id);
    const data = dataOf(job);
    const isBare = order.message === undefined && !order.approvals && !order.results;
    const hasFailed = await job.isFailed();
    assert(isBare || !hasFailed, `The job of run ${id} failed. Try it again first, with resume(id) alone.`);
    if (hasFailed) return requeue(job, "failed");
    assert(!data.drained, `Run ${id} has been drained. Resume its stored result with \`agent.resume\`.`);
    assert(data.done && data.state && job.finishedOn, notResumable(id));
    const run = checkResult(data.state);
    checkFollowUp(definition, { message: order.message, model: run.progress.own?.model });
    const decisions = await validateResumeInput(definition.plan, reopened(run), order);
    // The results are stored as they were checked, since plain JSON would write a Map as `{}`.
    const results = decisions.flatMap(({ id, decision }) =>
      decision.kind === "result" ? [[id, decision.result]] : [],
    );
    const stored = { ...order, results: order.results && Object.fromEntries(results) };
    const replaced =
      order.message === undefined
        ? data.replaced
        : [...(data.replaced ?? []), { id: run.id, costUsd: knownCostOf(run) }];
    assert(
      await replaceData(
        queue,
        job,
        { ...data, round: data.round + 1, replaced, order: stored, done: false },
        data.round,
      ),
      notResumable(id),
    );
    await requeue(job, "completed");
  }

  return {
    async enqueue(id, given, about = {}) {
      checkOptions("enqueue()", about, { labels: RUN_OPTIONS.labels, row: is.anything });
      // Validates the input as the worker will see it, after a round trip through JSON.
      const input = jsonClone(given);
      const task = toTask(definition, input);
      checkMessages(definition, task.messages);
      await task.input();
      const data: JobData = { round: 1, version: VERSION, id, input, ...about };
      const backoff = { type: "exponential", delay: FIRST_RETRY_MS, jitter: 0.5 };
      await queue.add("run", data, {
        jobId: toJobId(id),
        attempts: Math.min(retries + 1, Number.MAX_SAFE_INTEGER),
        backoff,
      });
      // BullMQ silently ignores a duplicate id. Without this check, the caller would get the result of another input.
      assert(deepEqual(dataOf(await find(id)).input, input), `The id ${JSON.stringify(id)} is taken by another input.`);
    },

    // `poll` cannot check the signals while a command waits for an unreachable Redis, so they are also raced here.
    result: (id, { signal } = {}) =>
      unlessAborted(signal, unlessAborted(closing.signal, poll(id, [signal, closing.signal]))),

    async resume(id, order = {}) {
      checkOptions("resume()", order, RESUME_INPUT_OPTIONS);
      // Decisions take different times to check. Of two that come together, the first must still be the one that counts.
      assert(!resuming.has(id), notResumable(id));
      resuming.add(id);
      await resume(id, order).finally(() => resuming.delete(id));
    },

    async *results() {
      for await (const { job, run } of completed()) yield { id: job.data.id, run: await restore(definition, run) };
    },

    async drain(out, drainOptions = {}) {
      checkOptions("drain()", drainOptions, { remove: is.boolean });
      const results = await Results.open(out, "write");
      let written = 0;
      try {
        const done: RunJob[] = [];
        for await (const { job, run } of completed()) {
          if (addLine(results, dataOf(job), run)) written++;
          if (drainOptions.remove && run.stop !== "needs_approval") done.push(job);
          if (done.length >= REMOVE_AT_ONCE) await remove(done.splice(0), results);
        }
        await remove(done, results);
        const { failed = 0, ...open } = await queue.getJobCounts("failed", "waiting", "active", "delayed");
        const unfinished = Object.values(open).reduce((sum, count) => sum + count, 0);
        writeStatus(out, { hasRowsLeft: unfinished + failed > 0 });
        return { written, unfinished, failed };
      } finally {
        await results.close();
      }
    },

    close() {
      closing.abort(new Error("The producer was closed."));
      return close(queue);
    },
  };
}

/** Returns false if the file has this result already. */
function addLine(results: Results, { id, input, row = input, replaced = [] }: JobData, run: Run): boolean {
  const entry = results.entries.get(id);
  const last = entry && results.read(entry).run;
  if (deepEqual(last, run)) return false;
  // The file already counts the cost of the runs before its last line's run, and some or all of that run's own cost.
  const from = last?.id === run.id ? replaced.length : replaced.findIndex((earlier) => earlier.id === last?.id);
  const uncounted = replaced
    .slice(Math.max(from, 0))
    .map(({ id: runId, costUsd }) => costUsd - results.counted(id, runId));
  results.add(id, JSON.stringify(row), run, {
    earlierCostUsd: uncounted.reduce((sum, cost) => sum + cost, 0) || undefined,
  });
  return true;
}

async function requeue(job: RunJob, from: "completed" | "failed"): Promise<void> {
  try {
    await job.retry(from, { resetAttemptsMade: true });
  } catch (thrown) {
    // This code means that another producer has just requeued the job, which is fine.
    if (Object(thrown).code !== ErrorCode.JobNotInState) throw thrown;
  }
}

function notResumable(id: string): string {
  return `Run ${id} has not stopped, or is being resumed already. Await its result first.`;
}
