// Ties a run to its conversation while the loop is at work. It stores the checkpoints, hands over new messages, and
// stops the run once the conversation is no longer this process's or this agent's.

import { deepEqual } from "../../core/base/json.js";
import type { Driver, Guard, PendingRequest } from "../../core/loop/session/driver.js";
import type { Inbox } from "../../core/loop/session/session.js";
import { isFailure, type Outcome } from "../../core/model/provider.js";
import type { Checkpoint, Message, OwnOptions, Run } from "../../core/record/run.js";
import { MOST_TAKEOVERS } from "./failure.js";
import type { LeasedConversation } from "./leased.js";
import { type Addition, type Entry, type Log, type Received, toAddition } from "./log.js";
import { messagesOf, toMessage } from "./messages.js";
import { isHandedOver } from "./next.js";

/** What a worker adds to a run, and a caller of `desk.run` does not. */
export interface WorkerTies {
  /** Once this aborts, no request or tool starts, and the run stays at its last checkpoint. */
  readonly closing: AbortSignal | undefined;
  onError(error: Error): void;
}

export class ConversationDriver implements Driver, Guard, Inbox {
  readonly guard: Guard = this;
  /** The options that the run has in place of its agent's. */
  own: OwnOptions = {};
  /** How many of all messages have joined the run in memory. The store learns of that with the next record. */
  joined: number;
  failedWrite: { error: unknown } | undefined;
  isAccountFailure = false;
  /** Whether the run has been suspended because its worker is closing. */
  isClosing = false;
  /** Whether a request has been sent or a tool has run. */
  hasSpent = false;
  /** How many messages there were when the run's options were chosen. */
  readonly #known: number;
  /** The time at which a worker has begun this run, until that is stored. */
  #begun: number | undefined;
  /** Set while the last write has told of every message, and none of the user's code has run since. */
  #isUpToDate = false;

  constructor(
    private readonly conversation: LeasedConversation,
    private readonly worker: WorkerTies | undefined,
    isNewRun: boolean,
  ) {
    this.joined = conversation.log.delivered;
    this.#known = messagesOf(conversation.log).length;
    this.#begun = worker && isNewRun ? Date.now() : undefined;
  }

  async refresh(): Promise<void> {
    if (!this.#isUpToDate) await this.#write(this.conversation.refresh());
    this.#isUpToDate = true;
  }

  take(): Message[] {
    const messages = this.joinable();
    this.joined += messages.length;
    return messages.map(toMessage);
  }

  /** The messages that have yet to join the run, up to the first that must have a run with its own options. */
  joinable(): Received[] {
    const { log } = this.conversation;
    const fits = (own: OwnOptions = {}): boolean =>
      Object.keys(own).length === 0 || (!this.worker && deepEqual(own, this.own));
    const messages = isHandedOver(log) ? [] : messagesOf(log);
    const end = messages.findIndex(({ caller }, at) => at >= this.#known && !fits(caller?.own));
    return messages.slice(this.joined, end < 0 ? undefined : end);
  }

  async send(request: PendingRequest): Promise<Outcome | undefined> {
    // A child agent belongs to a call that is running already, so it may go on while the worker closes.
    if (!request.parentCallId && !this.mayStartCalls()) return undefined;
    await this.refresh();
    this.#isUpToDate = false;
    if (!this.mayInvoke()) return undefined;
    this.hasSpent = true;
    const outcome = await request.send();
    this.isAccountFailure = isFailure(outcome) && outcome.kind === "account";
    return outcome;
  }

  mayStartCalls(): boolean {
    this.isClosing ||= this.worker?.closing?.aborted === true;
    return !this.isClosing;
  }

  async save(checkpoint: Checkpoint): Promise<boolean> {
    await this.#write(this.conversation.append(this.toAddition(checkpoint)));
    if (!this.failedWrite) this.#begun = undefined;
    this.#isUpToDate = isReadyToAsk(checkpoint);
    return !this.failedWrite;
  }

  toAddition(record: Checkpoint | Run, next?: Entry["next"]): (log: Log) => Addition {
    const { joined } = this;
    return (log) => toAddition(log, record, { delivered: joined - log.delivered, next, begun: this.#begun });
  }

  mayInvoke(): boolean {
    this.checkClock();
    return !this.failedWrite && this.conversation.lease.isValid && !isHandedOver(this.conversation.log);
  }

  async mayInvokeAgain(): Promise<boolean> {
    await this.#write(this.conversation.refresh());
    return this.mayInvoke();
  }

  checkClock(): void {
    const { lease } = this.conversation;
    if (!lease.isValid) lease.lose();
  }

  onReturned(tool: string): void {
    const { lease, isDeleted, log } = this.conversation;
    this.hasSpent = true;
    // The run has got further, so earlier deaths of its workers are forgiven, unless they keep coming inside its tools.
    if (this.worker && callsCutShort(log) < MOST_TAKEOVERS) lease.claims = 1;
    if (lease.isValid || isDeleted) return;
    const advice = "It may have had an effect that is not on record. Check it against what a person has decided.";
    this.worker?.onError(new Error(`The tool ${tool} has returned after its worker's lease had ended. ${advice}`));
  }

  async #write(writing: Promise<void>): Promise<void> {
    await writing.catch((error) => {
      this.failedWrite ??= { error };
    });
  }
}

function callsCutShort({ record }: Log): number {
  return (
    record?.calls.slice(record.progress.earlierCalls).filter((call) => !call.ok && call.outcomeUnknown).length ?? 0
  );
}

/** Whether the loop goes straight from this checkpoint to its next request. */
function isReadyToAsk({ messages, progress: { open, vote } }: Checkpoint): boolean {
  const isAnswered = !open || (open.kind === "calls" && open.calls.every(({ outcome }) => outcome));
  return messages.length > 0 && isAnswered && !vote;
}
