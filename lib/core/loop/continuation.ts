// The state that a run starts in: a new run, a stored one that goes on, or a follow-up.

import { calling, finalCall } from "../base/wording.js";
import { batchingOf } from "../model/client.js";
import { priceOf } from "../model/prices.js";
import { hasUnknownOutcome, openCallsOf, pendingCalls, reopened } from "../record/call-state.js";
import { blocksOf, isBoundThinking, systemBlocks, unansweredServerCalls, withoutBlocks } from "../record/content.js";
import { fingerprintOf } from "../record/fingerprint.js";
import { type Checkpoint, type Ending, type Message, type Progress, type Run, VERSION } from "../record/run.js";
import { sendable } from "../record/sendable.js";
import { NO_USAGE } from "../record/usage.js";
import { firstUnusedHandover } from "./recovery/fallback.js";
import type { Plan } from "./session/plan.js";
import type { Settings } from "./session/session.js";
import { RunState } from "./session/state.js";

/** What the caller may say about a run's record. */
interface Naming {
  readonly id?: string | undefined;
  readonly labels?: Checkpoint["labels"] | undefined;
}

/** A stored checkpoint or result. */
type Stored = Checkpoint & Partial<Ending>;

/** What a run begins with. `inputMessages` is set if its input was a list of messages. */
interface Beginning
  extends Pick<Checkpoint, "messages" | "input">,
    Pick<Progress, "typedInput" | "inputMessages" | "needsContext"> {}

export function newState(plan: Plan, settings: Settings, naming: Naming, beginning: Beginning): RunState {
  return new RunState(firstCheckpoint(plan, settings, naming, beginning), plan.finishName);
}

function firstCheckpoint(
  plan: Plan,
  { system, own, models: [model] }: Settings,
  { id, labels }: Naming,
  { messages, input, ...aboutInput }: Beginning,
): Checkpoint {
  return {
    version: VERSION,
    id: id ?? crypto.randomUUID(),
    labels: { ...labels },
    agent: plan.name,
    model: model.name,
    startedAt: new Date().toISOString(),
    fingerprint: fingerprintOf([systemBlocks(system), model.tools]),
    input,
    messages,
    usage: NO_USAGE,
    costUsd: priceOf(model.name, plan.prices) ? 0 : undefined,
    turns: [],
    calls: [],
    progress: {
      rejections: 0,
      reminders: 0,
      cutOffs: 0,
      ...aboutInput,
      own: Object.keys(own).length > 0 ? own : undefined,
      open: undefined,
    },
    steps: 0,
    apiStopReason: null,
  };
}

/** @param isModelGiven Whether the caller has named a model in place of the agent's own. */
export function continuedState(
  plan: Plan,
  settings: Settings,
  naming: Naming,
  record: Stored,
  isModelGiven: boolean,
): RunState {
  const labels = { ...record.labels, ...naming.labels };
  const fresh = firstCheckpoint(
    plan,
    settings,
    { id: naming.id ?? record.id, labels },
    { input: record.input, messages: [] },
  );
  const { startedAt, usage, costUsd, turns, calls, progress } = record;
  const fallback = keptFallback(record, settings, isModelGiven);
  const model = settings.models[fallback?.index ?? 0];
  const state = new RunState(
    {
      ...fresh,
      ...{ model: record.model, startedAt, usage, costUsd, turns, calls },
      messages: historyUnder(fresh, record),
      progress: {
        ...progress,
        own: fresh.progress.own,
        fallback,
        handovers: fallback && progress.handovers,
        finalCall: model?.format ? progress.finalCall : undefined,
      },
    },
    plan.finishName,
  );
  if (record.stop === "end_turn_without_finish" && plan.finishName && !progress.vote) state.remind(plan.finishName);
  if (model?.name !== record.model) state.changeModel(fallback, state.current.progress.handovers);
  // A job that starts again goes back to a model that had an outage, if no fallback has answered since. Otherwise a
  // fallback with a bad key would halt it at every start. In a batch, the fallback's request may be paid for already.
  const unused = firstUnusedHandover(state.current);
  if (unused !== undefined && settings.driver && !batchingOf(settings.models[0].client)) state.takeBack(unused);
  return state;
}

/** Thinking is bound to the system prompt and tools that it was written under, so it goes if those have changed. */
function historyUnder({ fingerprint }: Checkpoint, { messages, fingerprint: earlier }: Checkpoint): Message[] {
  return sendable(fingerprint === earlier ? messages : withoutBlocks(messages, isBoundThinking));
}

/** A resumed run stays with its fallback, unless it is given a model that it did not begin with. */
function keptFallback(
  { model, progress: { fallback } }: Checkpoint,
  { models }: Settings,
  isModelGiven: boolean,
): Progress["fallback"] {
  const entry = fallback && models[fallback.index];
  const isSameList = fallback?.from === models[0].name || (!isModelGiven && entry?.name === model);
  return entry && isSameList ? fallback : undefined;
}

/** The state of a record, for a caller that changes it and does not run it. */
function stateOf(record: Checkpoint, finishName: string | undefined): RunState {
  // A result has more fields than these, which tell of an end that no longer holds.
  const { version, id, labels, agent, model, startedAt, fingerprint, input, messages } = record;
  const { usage, costUsd, turns, calls, progress, steps, apiStopReason } = record;
  const identity = { version, id, labels, agent, model, startedAt, fingerprint, input };
  return new RunState(
    { ...identity, messages, usage, costUsd, turns, calls, progress, steps, apiStopReason },
    finishName,
  );
}

export function decidedCheckpoint(record: Checkpoint, decisions: Parameters<RunState["decideCalls"]>[0]): Checkpoint {
  const state = stateOf(reopened(record), undefined);
  state.decideCalls(decisions);
  return state.toCheckpoint();
}

/** The result of a run that is not to go on. It still waits if a person must settle a call whose outcome is unknown. */
export function cancelledRun(record: Checkpoint, finishName: string | undefined): Run {
  const state = stateOf(reopened(record), finishName);
  state.dropUnseenAnswer();
  state.dismissStop();
  const mustWait = cancelOpenCalls(state);
  if (!mustWait && state.current.turns.at(-1)?.decision === "open")
    state.annotateTurn({ decision: "stop", reason: "interrupted" });
  const checkpoint = state.toCheckpoint();
  return mustWait
    ? { ...checkpoint, stop: "needs_approval", pending: pendingCalls(checkpoint) }
    : { ...checkpoint, stop: "interrupted" };
}

/** Answers the open calls as not approved, and says whether the turn must wait for a person all the same. */
function cancelOpenCalls(state: RunState): boolean {
  state.askAboutOutcomes();
  // The model must not be asked before a person has settled these, or it would ask for the same refund again.
  const mustWait = hasUnknownOutcome(state.current);
  if (mustWait) state.cancelCalls();
  else if (openCallsOf(state.current)) state.abandonCalls(calling.notApproved);
  return mustWait;
}

/** A new run that has the earlier one's conversation and calls, and then the `added` messages. */
export function followUpState(
  plan: Plan,
  settings: Settings,
  naming: Naming,
  record: Stored,
  added: readonly Message[],
): RunState {
  const labels = { ...record.labels, ...naming.labels };
  const fresh = firstCheckpoint(plan, settings, { id: naming.id, labels }, { input: record.input, messages: [] });
  const earlier = new RunState({ ...record, messages: historyUnder(fresh, record) }, plan.finishName);
  const mustWait = cancelOpenCalls(earlier);

  const { messages, calls, progress } = earlier.current;
  const { container, typedInput, inputMessages, needsContext, summary, followUp, held = [] } = progress;
  // A run that ended without an answer has told the user of none of its calls, so the next answer may rest on them.
  const wasAnswered = record.payloadInput !== undefined || record.output !== undefined;
  const earlierCalls = (wasAnswered ? calls.length : progress.earlierCalls) || undefined;
  const kept = { container, typedInput, inputMessages, needsContext, summary, followUp, earlierCalls };
  const state = new RunState(
    {
      ...fresh,
      messages: mustWait ? messages : [...withoutUnansweredServerCalls(messages), ...finalPayloadOf(record)],
      calls,
      progress: { ...fresh.progress, ...kept, held: [...held, ...added], open: mustWait ? progress.open : undefined },
    },
    plan.finishName,
  );
  // If the earlier run ended before its prompt was rendered, the loop renders that first.
  if (!mustWait && messages.length > 0) state.addHeldMessages();
  return state;
}

/** Only the API can answer its own tools, and it takes no new user message until it has. */
function withoutUnansweredServerCalls(messages: readonly Message[]): readonly Message[] {
  const unanswered = unansweredServerCalls(messages.flatMap(blocksOf));
  if (unanswered.size === 0) return messages;
  return withoutBlocks(messages, (block) => unanswered.has(block) || isBoundThinking(block));
}

/** The final call is no part of the conversation, so the model has to be told what it answered there. */
function finalPayloadOf({ turns, payloadInput }: Stored): Message[] {
  const isFromFinalCall =
    payloadInput !== undefined && turns.findLast(({ decision }) => decision === "finish")?.finalCall;
  return isFromFinalCall ? [{ role: "assistant", content: finalCall.recorded(JSON.stringify(payloadInput)) }] : [];
}
