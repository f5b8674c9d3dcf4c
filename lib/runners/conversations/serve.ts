// What a worker does with one conversation that it has claimed: at most one run, and one call of `onResult`.

import { workerLimits } from "../../core/agent/definition.js";
import { assert } from "../../core/base/misuse.js";
import { messageOf } from "../../core/base/text.js";
import { withTimeout } from "../../core/base/waiting.js";
import { emitter } from "../../core/loop/session/events.js";
import type { Run } from "../../core/record/run.js";
import { whileDelivering } from "./deliveries.js";
import type { Desk } from "./desk.js";
import { DEFAULT_RETRY_MS, failureAfter, isGivenUp, MOST_TAKEOVERS, NoRetry } from "./failure.js";
import { digestOf } from "./inbox.js";
import type { LeasedConversation } from "./leased.js";
import { EMPTY_LOG, type Entry, type StoredResult } from "./log.js";
import { type NextStep, nextStep } from "./next.js";
import { runOptionsIn, WORKER_OPTIONS } from "./options.js";
import { typedOrFailed } from "./results.js";
import { ConversationRunner, type Unstored } from "./runner.js";
import { reservedForMs, runsInLastHour } from "./schedule.js";
import type { AnyWorkOptions } from "./types.js";

const DEFAULT_RUNS_PER_HOUR = 50;
/** A call of `context` or `onResult` that hangs would take up one of the worker's places for ever. */
const CALLBACK_TIMEOUT_MS = 5 * 60_000;
/** Beyond this many, the oldest result that could not be stored is forgotten. */
const MOST_UNSTORED = 1000;

/** A worker, as each of its conversations sees it. */
export interface WorkerContext {
  readonly desk: Desk;
  readonly options: AnyWorkOptions;
  /** Aborts when the grace has passed. */
  readonly cutOff: AbortSignal;
  tell(error: unknown, id?: string): void;
}

export class Service {
  /** Set once the store has shown that it takes other writes, but not this conversation's result. */
  #unstoredAt: number | undefined;

  constructor(
    private readonly worker: WorkerContext,
    private readonly conversation: LeasedConversation,
  ) {}

  /** Never rejects, so that no conversation can stop the others. */
  async serve(takeovers: number): Promise<void> {
    const { conversation } = this;
    try {
      await conversation.open();
      if (takeovers >= MOST_TAKEOVERS)
        throw new NoRetry("worker_died", `${takeovers} workers in a row have died or frozen while they had it.`);
      await conversation.release(await this.#work());
    } catch (thrown) {
      if (!conversation.isDeleted) await this.#fail(thrown);
    }
  }

  /** Resolves to the entry that notes a delivery, if there was one. */
  async #work(): Promise<Entry | undefined> {
    const { conversation, worker } = this;
    const { log } = conversation;
    const first = nextStep(log);
    const mayRun = log.assignee === worker.desk.name && reservedForMs(log) === 0 && !worker.options.signal?.aborted;
    if (mayRun && (first.kind === "start" || first.kind === "resume")) await this.#advance(first);
    const step = nextStep(conversation.log);
    if (step.kind !== "report" || step.agent !== worker.desk.name) return undefined;
    await this.#report(step.result);
    return { reported: step.result.position };
  }

  async #advance(step: Extract<NextStep, { kind: "start" | "resume" }>): Promise<void> {
    const { id, log } = this.conversation;
    const { desk, options } = this.worker;
    const unstored = desk.unstored.get(id);
    desk.unstored.delete(id);
    if (unstored?.position === log.length) return this.#storeAgain(unstored);
    // Another process has paid for a result that the store refuses. A second one would fare no better.
    if (log.failure?.unstoredAt === log.length) throw Object.assign(new Error(), log.failure.error);

    const { maxRunsPerHour = DEFAULT_RUNS_PER_HOUR } = options;
    if (step.kind === "start" && runsInLastHour(log) >= maxRunsPerHour) {
      const why = `It has had ${maxRunsPerHour} runs within an hour, as if an auto-responder were writing.`;
      throw new NoRetry("too_many_runs", `${why} The option \`maxRunsPerHour\` sets that limit.`);
    }
    const runner = await this.#runner();
    try {
      const run = await (step.kind === "start" ? runner.start() : runner.resume(step.record));
      emitter({ onEvent: options.onEvent, events: options.events })({ type: "stop", stop: run.stop, run });
      // A run that the worker's own end has cut short has not failed.
      if (this.conversation.log.outage && !options.signal?.aborted) this.worker.tell(outageError(run), id);
    } catch (thrown) {
      if (!runner.unstored || this.conversation.isDeleted) throw thrown;
      await this.#storeAgain(runner.unstored);
      this.worker.tell(thrown, id);
    }
  }

  async #runner(): Promise<ConversationRunner> {
    const { conversation } = this;
    const { desk, options, cutOff } = this.worker;
    const { context, client, limits, signal } = options;
    this.#assertLease();
    const runOptions = {
      ...runOptionsIn(options, WORKER_OPTIONS),
      context: typeof context === "function" ? await this.#call(() => context(conversation.id)) : context,
      limits: workerLimits(desk.definition, client ?? undefined, limits),
      signal: cutOff,
    };
    const onError = (error: Error): void => this.worker.tell(error, conversation.id);
    return new ConversationRunner(desk.definition, conversation, runOptions, { worker: { closing: signal, onError } });
  }

  /** Tries once more to store a result. The process keeps it until that works, so that it is not paid for again. */
  async #storeAgain(unstored: Unstored): Promise<void> {
    const { conversation } = this;
    const kept = this.worker.desk.unstored.set(conversation.id, unstored);
    for (const id of kept.keys()) if (kept.size > MOST_UNSTORED) kept.delete(id);
    await conversation.refresh();
    const { log } = conversation;
    this.#unstoredAt = unstored.position;
    const isMoot = log.length !== unstored.position || nextStep(log).kind === "close";
    if (isMoot || (await conversation.appendUnlessChanged(log, unstored.add(log)))) kept.delete(conversation.id);
    this.#unstoredAt = undefined;
  }

  async #report(result: StoredResult): Promise<void> {
    const { desk, options } = this.worker;
    const { id } = this.conversation;
    const run = await typedOrFailed(desk.definition, result);
    const key = await digestOf(id, `${run.id} ${run.startedAt} ${result.position}`);
    this.#assertLease();
    const deliver = (): Promise<unknown> => this.#call(() => options.onResult({ id, run, key }));
    const isLate = this.conversation.log.closed > result.closed;
    await whileDelivering(id, { result, isLate }, () => desk.lend(this.conversation, deliver));
  }

  async #fail(thrown: unknown): Promise<void> {
    const { id, log } = this.conversation;
    const after = failureAfter(log.failure, thrown, this.worker.options.retryMs ?? DEFAULT_RETRY_MS);
    const failure = { ...after, unstoredAt: this.#unstoredAt ?? after.unstoredAt };
    this.worker.tell(isGivenUp(failure) ? givenUpError(id, thrown) : thrown, id);
    // If the failure cannot be stored either, the conversation stays due, and a worker comes back to it.
    if (log !== EMPTY_LOG) await this.conversation.release(undefined, failure).catch(() => {});
  }

  #assertLease(): void {
    assert(
      this.conversation.lease.isValid,
      "The lease has run out. The store or this process is too slow for `leaseMs`.",
    );
  }

  #call(callback: () => unknown): Promise<unknown> {
    return withTimeout(CALLBACK_TIMEOUT_MS, Promise.resolve().then(callback), this.worker.cutOff);
  }
}

function outageError({ stop, error }: Run): Error {
  const message = `The run has ended with ${stop}, and will be tried again.${error ? ` ${error.message}` : ""}`;
  return Object.assign(new Error(message, { cause: error }), { status: error?.status });
}

function givenUpError(id: string, cause: unknown): Error {
  const what = `Conversation ${JSON.stringify(id)} has failed, and is left alone until it is assigned again.`;
  return new Error(`${what} ${messageOf(cause)}`, { cause });
}
