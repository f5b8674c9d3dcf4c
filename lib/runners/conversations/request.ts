// `desk.run`: stores a message or decisions as `send` and `decide` do, and then runs the conversation itself.

import { assertSystemHasContext } from "../../core/agent/resume.js";
import { type Mode, toSettings } from "../../core/agent/start.js";
import type { Task } from "../../core/agent/task.js";
import { assert } from "../../core/base/misuse.js";
import { unlessAborted } from "../../core/base/waiting.js";
import { emitter } from "../../core/loop/session/events.js";
import { hasUnknownOutcome, reopened } from "../../core/record/call-state.js";
import { hasAnswer, isTransient, type Run, type Stop } from "../../core/record/run.js";
import { storeDecisions } from "./decide.js";
import type { Desk } from "./desk.js";
import { LONGEST_RETRY_MS } from "./failure.js";
import { assignedError, assigneeOf } from "./handover.js";
import { checkMessage, isRepeatedInput, storeKey, storeMessage } from "./inbox.js";
import { acquire, DEFAULT_WAIT_MS } from "./lease.js";
import { LeasedConversation } from "./leased.js";
import { type Log, latestResults, NO_RUN, type Received, type StoredResult } from "./log.js";
import { hasKey, heldIn, messagesOf, ownOptionsOf } from "./messages.js";
import { type NextRun, nextRun } from "./next.js";
import { CALLER_OPTIONS, runOptionsIn } from "./options.js";
import { typedRun } from "./results.js";
import { ConversationRunner } from "./runner.js";
import { notFound } from "./store-calls.js";
import type { Request } from "./types.js";

/** The caller's message, once it is stored. */
interface OwnMessage {
  /** Its place in the log's `inbox`. */
  readonly index: number;
  /** Set if it has begun the conversation. */
  readonly task?: Task | undefined;
}

/** Stops that say nothing about the task, so a call with nothing to add goes on from them. */
const RESUMABLE: readonly Stop[] = [
  "deadline",
  "api_error",
  "callback_error",
  "max_steps",
  "token_budget",
  "cost_budget",
];

const MESSAGE_IS_STORED = "Any message that came with this call is stored for them.";

export async function runRequest(desk: Desk, id: string, given: Request, { streaming }: Mode): Promise<Run> {
  const { definition, store, leaseOptions } = desk;
  const { leaseMs = leaseOptions.leaseMs, waitMs = leaseOptions.waitMs ?? DEFAULT_WAIT_MS, signal } = given;
  const options = runOptionsIn(given, CALLER_OPTIONS);
  const caller = {
    own: toSettings(definition, options, {}).own,
    until: Date.now() + Math.min(waitMs, LONGEST_RETRY_MS),
  };
  const hasMessage = given.message !== undefined || given.input !== undefined;
  const storing = hasMessage ? desk.arrivals.run(id, () => receive(desk, id, given, caller)) : undefined;
  const stored = storing && (await unlessAborted(signal, storing));

  const lease = await acquire(store, id, { leaseMs, waitMs, signal });
  if (!lease) throw notFound(id);
  const conversation = new LeasedConversation(lease, definition);
  try {
    await conversation.open();
    const own = stored ?? repeatedKey(conversation, given);
    const decidedAt = await takeDecisions(desk, conversation, given);
    const runner = new ConversationRunner(definition, conversation, options, { streaming, task: own?.task });
    const isAssignee = (): boolean => conversation.log.assignee === desk.name;
    if (isAssignee()) await (own ? answer(conversation, runner, own, given) : goOn(conversation, runner, given));

    const { log } = conversation;
    const left = own && heldIn(log).some((held) => held === log.inbox[own.index]) ? own.index : undefined;
    const ownResult = own && resultFor(log, own);
    const result = isAssignee() ? (ownResult ?? log.results.at(-1)) : undefined;
    const run = result ? await typedRun(definition, result) : NO_RUN;
    // Any other result is still to be sent to the customer, whoever else has looked at it.
    const isForCaller = result && (result === ownResult || result.position >= decidedAt);
    const reported = isForCaller && log.unreported.includes(result) ? result.position : undefined;
    // The caller has paid for the result, and gets it also if this note cannot be stored.
    await conversation.release((reported ?? left) === undefined ? undefined : { reported, left }).catch(() => {});
    if (log.assignee !== desk.name) throw assignedError(id, log.assignee, MESSAGE_IS_STORED);
    emitter({ onEvent: given.onEvent, events: given.events })({ type: "stop", stop: run.stop, run });
    return run;
  } finally {
    await lease.abandon();
  }
}

/** Options that the conversation's run could not go on with must throw before anything is stored. */
function assertCanRun({ definition }: Desk, log: Log, given: Request): void {
  if (!log.record) return;
  assertSystemHasContext(definition, log.record, given);
  toSettings(definition, given, {}, undefined, ownOptionsOf(log));
}

async function receive(desk: Desk, id: string, given: Request, caller: Received["caller"]): Promise<OwnMessage> {
  const { key, ifWaiting, signal } = given;
  const checked = await checkMessage(desk.definition, id, given);
  const log = await desk.read(id, signal);
  const isRepeat = hasKey(log, key) || isRepeatedInput(id, log, checked);
  const assignee = assigneeOf(log, desk.definition);
  if (assignee !== desk.name) {
    if (!isRepeat) await storeMessage(desk, id, checked, signal);
    throw assignedError(id, assignee, MESSAGE_IS_STORED);
  }
  if (isRepeat) return repeated(id, log, hasKey(log, key) ? key : undefined);

  assertCanRun(desk, log, given);
  const next = nextRun(log);
  const pending = next.kind === "wait" ? next.record.pending : undefined;
  assert(
    ifWaiting === "cancel" || !pending?.every(({ needs }) => needs === "result"),
    `Conversation ${JSON.stringify(id)} waits for the result of ${pending?.map(({ name, id }) => `${name} (${id})`).join(", ")}. If this message is the answer, give it in \`results\`. To drop the question, set \`ifWaiting: "cancel"\`.`,
    "waiting",
  );
  const { position } = await storeMessage(desk, id, { ...checked, received: { ...checked.received, caller } }, signal);
  if (position === undefined) return repeated(id, await desk.read(id, signal), key);
  const index = log.inbox.length - log.received + position;
  return { index, task: index === 0 && "messages" in checked.start ? checked.start : undefined };
}

/** @param key Without one, it is the conversation's input that has come again. */
function repeated(id: string, { inbox }: Log, key: string | undefined): OwnMessage {
  const index = key === undefined ? 0 : inbox.findLastIndex((received) => received.key === key);
  const isLater = (received: Received): boolean => (received.message ?? (key && received.key)) !== undefined;
  assert(
    index >= 0 && !inbox.slice(index + 1).some(isLater),
    `Conversation ${JSON.stringify(id)} has had this message already, and later ones have followed, or it has been deleted since.`,
    "duplicate",
  );
  return { index };
}

/** A known `key` that comes alone stands for its message. */
function repeatedKey({ id, log }: LeasedConversation, { key, approvals, results }: Request): OwnMessage | undefined {
  if (key === undefined || approvals || results) return undefined;
  assert(hasKey(log, key), "This `key` is new, but no `message` came with it.", "invalid_input");
  return repeated(id, log, key);
}

/** Stores any decisions, and resolves to the position of their entry. That is infinite if none was new. */
async function takeDecisions(desk: Desk, conversation: LeasedConversation, given: Request): Promise<number> {
  const { id, log } = conversation;
  const { key, approvals, results } = given;
  if (!approvals && !results) return Infinity;
  if (log.assignee === desk.name && ["resume", "wait"].includes(nextRun(log).kind)) assertCanRun(desk, log, given);
  const isNew = await storeDecisions(desk, conversation, given);
  // A customer's answer may be given in `results`. Its key is stored too, in case it comes again as a message.
  if (results && key !== undefined && !hasKey(log, key)) await storeKey(desk, id, key);
  return isNew ? log.length : Infinity;
}

/** How many messages must have joined the conversation for this one to be among them. */
function countUpTo({ inbox }: Log, { index }: OwnMessage): number {
  return messagesOf({ inbox: inbox.slice(0, index + 1) }).length;
}

/** The result of the run that has read the message. */
function resultFor(log: Log, own: OwnMessage): StoredResult | undefined {
  const count = countUpTo(log, own);
  return latestResults(log).find(({ delivered }) => delivered >= count);
}

/** Runs until the message has been read and answered, or cannot be for now. */
async function answer(
  conversation: LeasedConversation,
  runner: ConversationRunner,
  own: OwnMessage,
  { ifWaiting }: Request,
): Promise<void> {
  const { log } = conversation;
  const isRead = (): boolean => conversation.log.delivered >= countUpTo(log, own);
  const first = nextRun(log);
  const ownResult = resultFor(log, own);
  const hasLaterRun = ownResult !== undefined && ownResult !== log.results.at(-1);
  if (first.kind === "resume" && !hasLaterRun) await runner.resume(first.record);
  if (first.kind === "blocked" && !isRead() && !mayStart(first, ifWaiting)) await runner.resume(first.record);
  const isStillOurs = conversation.log.assignee === log.assignee;
  if (!isRead() && isStillOurs && mayStart(nextRun(conversation.log), ifWaiting)) await runner.start();
}

function mayStart(next: NextRun, ifWaiting: Request["ifWaiting"]): boolean {
  switch (next.kind) {
    case "start":
    case "idle":
      return true;
    case "wait":
    case "blocked":
      // No message can cancel the question of what became of a call.
      return ifWaiting === "cancel" && !hasUnknownOutcome(reopened(next.record));
    case "close":
    case "resume":
      return false;
  }
}

/** For decisions, and for a call with nothing to add. */
async function goOn(conversation: LeasedConversation, runner: ConversationRunner, given: Request): Promise<void> {
  const { log } = conversation;
  const { record } = log;
  const next = nextRun(log);
  const isBare = !given.approvals && !given.results && heldIn(log).length === 0;
  const isResumable =
    record && "stop" in record && !hasAnswer(record) && (isTransient(record) || RESUMABLE.includes(record.stop));
  if (next.kind === "resume" || next.kind === "blocked") await runner.resume(next.record);
  else if (isBare && isResumable) await runner.resume(record);
  const isStillOurs = conversation.log.assignee === log.assignee;
  if (isStillOurs && nextRun(conversation.log).kind === "start") await runner.start();
}
