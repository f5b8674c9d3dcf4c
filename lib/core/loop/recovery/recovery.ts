// What happens when a run is about to end without its answer. This is the one place where that is decided.
// A remedy that fails must leave the run no worse off than it would have been without it.

import { withoutUndefined } from "../../base/json.js";
import type { Failure } from "../../model/provider.js";
import { blocksOf, isThinking, textsOf, withoutBlocks } from "../../record/content.js";
import {
  inBytes,
  inWindow,
  withOlderResultShortened,
  withoutNewResults,
  withoutUnanswered,
  withUnansweredAsText,
  withUnansweredShortened,
} from "../../record/oversized.js";
import { withoutAttachment, withoutRefusedMedia } from "../../record/refused-media.js";
import type { Ending, Handover, Message, Withdrawn } from "../../record/run.js";
import { estimateTokens } from "../../record/size.js";
import { LOW_CONFIDENCE, OUTVOTED } from "../../record/withdrawal.js";
import { checkBudgets, mayAskAgain } from "../session/limits.js";
import { modelOf, nextFallback } from "../session/models.js";
import type { Session } from "../session/session.js";
import type { RunState } from "../session/state.js";
import { BROKEN_STREAM } from "../step/classify.js";
import type { Setback } from "../step/requests.js";
import { doubledCap, outputCap, type RequestKind } from "../step/requests.js";
import { setPayloadAside } from "../trust/payload.js";
import type { Winner } from "../trust/vote.js";
import { isSummaryRequest, NO_SUMMARY, possibleCuts, summaryRequest } from "./compaction.js";
import { firstUnusedHandover, handoverWithValidPayload } from "./fallback.js";

/** What the loop does after a remedy has changed the state. */
export interface Recovery {
  /** The next request. By default it is the one that the state calls for. */
  readonly request?: RequestKind | undefined;
  readonly needsCheckpoint?: true;
}

/** A remedy gives `undefined` if it does not apply, or cannot be carried out within the run's limits. */
type Remedy = (session: Session, setback: Setback) => Recovery | undefined;

/** The first remedy that applies is taken. Those that lose or cost the least come first. */
const REMEDIES: readonly Remedy[] = [
  askAgain,
  askWithSmallerCap,
  remind,
  dropRefusedContent,
  summarise,
  goOnWithoutSummary,
  changeModel,
  dropAttachment,
  shortenContent,
  dropFilteredContent,
  makeFinalCall,
  returnToEarlierModel,
];

const STREAM_RETRIES = 2;
/** A window that leaves fewer tokens than this for the reply counts as full. */
const SMALLEST_CAP = 256;
const ABOUT_CONTENT: readonly Failure["kind"][] = ["bad_media", "too_large", "too_long", "other"];
const OVERFLOW = "model_context_window_exceeded";

/** Takes the first remedy that applies. If none does, it ends the run. */
export function recover(session: Session, given: Setback): Recovery {
  const { state } = session;
  // A sample that fails gets no remedy, since each would change the request that the vote repeats.
  const isVoting = state.current.progress.vote !== undefined;
  const setback = isVoting ? given : withRootCause(session, given);
  const recovery = isVoting ? undefined : tryRemedies(REMEDIES, session, setback);
  if (!recovery) state.giveUp(withEarlierOutage(session, setback.ending));
  return recovery ?? {};
}

/** Ends the run with a vote's winner, unless its confidence is so low that another model takes over. */
export function concludeVote(session: Session, { ending, turn }: Winner): Recovery {
  const { state, emit } = session;
  const index = mayAskAgain(session) ? nextFallback(session, ending) : undefined;
  if (turn !== undefined || index !== undefined)
    emit({ type: "discarded", reason: index === undefined ? OUTVOTED : LOW_CONFIDENCE });
  const answer = state.closeVote(turn);
  if (index !== undefined)
    return handOver(session, index, setPayloadAside(ending), state.withdrawAnswer(answer, LOW_CONFIDENCE));
  state.end(ending);
  return {};
}

function tryRemedies(remedies: readonly Remedy[], session: Session, setback: Setback): Recovery | undefined {
  for (const remedy of remedies) {
    const recovery = remedy(session, setback);
    if (recovery) return recovery;
  }
  return undefined;
}

/**
 * An earlier remedy can cause the next setback. This reports what is behind it, so that the other remedies get their
 * turn.
 */
function withRootCause({ state }: Session, setback: Setback): Setback {
  const { progress, turns } = state.current;
  const { ending, failure } = setback;
  // The cap was lowered to fit the window, so a reply that is cut off has run out of window.
  if (ending.stop === "max_tokens" && progress.loweredCap) return { ...setback, ending: { ...ending, stop: OVERFLOW } };
  if (failure?.kind === "max_tokens_too_high" && progress.loweredCap) {
    // The model refuses the lowered cap, as it does one below its budget for thinking, so the window is still full.
    state.lowerCap(undefined);
    return { ...setback, ending: { ...ending, stop: OVERFLOW }, failure: { ...failure, kind: "too_long" } };
  }
  if (failure?.kind === "max_tokens_too_high" && progress.cutOffs > 0) {
    // The model refuses the doubled cap, so the reply before stays cut off.
    state.undoDoubling();
    const partial = textsOf(turns.at(-1)?.discarded ?? []).join("") || undefined;
    return { ...setback, ending: withoutUndefined({ stop: "max_tokens", error: failure.error, partial }) };
  }
  return setback;
}

/**
 * A fallback that cannot answer at all, as with a bad key, must not make an outage permanent. `resume` asks the earlier
 * model.
 */
function withEarlierOutage({ state }: Session, ending: Ending): Ending {
  const index = firstUnusedHandover(state.current);
  const outage = state.current.progress.handovers?.[index ?? -1]?.ending.error;
  if (index === undefined || !outage?.retryable || ending.stop !== "api_error" || ending.error?.retryable !== false)
    return ending;
  state.takeBack(index);
  return { ...ending, error: { ...ending.error, retryable: true } };
}

/** Sends the same request again after a reply that could not be used. A reply that was cut off gets twice the cap. */
function askAgain({ plan, state }: Session, { ending, request }: Setback): Recovery | undefined {
  const { progress, turns } = state.current;
  if (progress.open?.kind !== "stop") return undefined;
  const reason = turns.at(-1)?.reason;
  const earlierReasons = state.retryReasons(turns.length - 1);
  const isWorthAnotherTry =
    (reason === BROKEN_STREAM && earlierReasons.filter((earlier) => earlier === reason).length < STREAM_RETRIES) ||
    (ending.stop === "max_tokens" && doubledCap(plan, progress.cutOffs - 1) < plan.maxTokensCeiling) ||
    ((reason === "schema_enforcement_failed" || reason === NO_SUMMARY) && earlierReasons.at(-1) !== reason);
  if (!isWorthAnotherTry) return undefined;
  state.retryTurn();
  return { request };
}

/** Some servers refuse a request whose input and output cap together pass the window, though the input fits. */
function askWithSmallerCap(session: Session, { failure, request }: Setback): Recovery | undefined {
  if (failure?.room === undefined) return undefined;
  // A server's count of the input can be too low, so the cap always falls by a quarter at least.
  const cap = Math.min(failure.room || Infinity, Math.floor(outputCap(session) * 0.75));
  if (cap < SMALLEST_CAP) return undefined;
  session.state.lowerCap(cap);
  return { request };
}

/** Answers prose with a request to call the finish tool. */
function remind(session: Session, { ending }: Setback): Recovery | undefined {
  const { plan, state } = session;
  const hasReminderLeft = state.current.progress.reminders < plan.reminders;
  if (ending.stop !== "end_turn_without_finish" || !plan.finishName || !hasReminderLeft) return undefined;
  if (!mayGoOn(session)) return undefined;
  state.annotateTurn({ decision: "remind", reason: undefined });
  state.remind(plan.finishName);
  return {};
}

/** Whether the work can lead anywhere from here: to another step, or at least to the final call after `max_steps`. */
function mayGoOn(session: Session): boolean {
  return mayAskAgain(session) || (session.plan.finalCallAfter.includes("max_steps") && !checkBudgets(session));
}

/** Takes out of the conversation what the API will not accept, whatever the model's window. */
function dropRefusedContent({ state }: Session, { failure }: Setback): Recovery | undefined {
  const { current } = state;
  switch (failure?.kind) {
    case "thinking_unbound": {
      const hasThinking = current.messages.flatMap(blocksOf).some(isThinking);
      return hasThinking ? replaceMessages(state, withoutBlocks(current.messages, isThinking)) : undefined;
    }
    case "too_large":
      return replaceMessages(state, withUnansweredShortened(current, inBytes) ?? withoutNewResults(current, inBytes));
    case "bad_media":
      return replaceMessages(state, withoutRefusedMedia(current, failure.error.message, failure.media));
    case "other":
      return replaceMessages(state, withUnansweredAsText(current));
    default:
      return undefined;
  }
}

function replaceMessages(state: RunState, messages: Message[] | undefined): Recovery | undefined {
  if (!messages) return undefined;
  state.replaceMessages(messages);
  return {};
}

/** Has the older turns summarised. If they are too long even for that, it starts with the older half of them. */
function summarise(session: Session, setback: Setback): Recovery | undefined {
  const { state } = session;
  const { ending, failure, request } = setback;
  if (ending.stop !== OVERFLOW || !mayAskAgain(session)) return undefined;
  const isRetry = isSummaryRequest(request);
  // A summary that ran out of window while it was being written has been paid for, and is not tried again.
  if (isRetry && !failure) return undefined;
  const cuts = isRetry ? request.cuts.slice(0, request.cuts.length / 2) : possibleCuts(session);
  if (cuts.length === 0) return undefined;
  state.dismissStop();
  return { request: summaryRequest(cuts, isRetry ? request.cause : setback) };
}

/** After a summary has failed, the work goes on without it, or the overflow gets the other remedies. */
function goOnWithoutSummary(session: Session, { failure, request }: Setback): Recovery | undefined {
  // If the older turns fit no request, the remedies below must make room for the summary itself.
  if (!isSummaryRequest(request) || (request.cause && failure?.kind === "too_long")) return undefined;
  session.state.skipSummary();
  const others = REMEDIES.filter((remedy) => remedy !== summarise);
  return request.cause ? tryRemedies(others, session, request.cause) : {};
}

/** Hands the run to the next model in `fallback` that takes this ending. */
function changeModel(session: Session, { ending }: Setback): Recovery | undefined {
  const { plan, state } = session;
  const index = nextFallback(session, ending);
  if (index === undefined || !mayAskAgain(session)) return undefined;
  if (ending.stop === "end_turn_without_finish" && plan.finishName) state.remind(plan.finishName);
  return handOver(session, index, ending);
}

function handOver(session: Session, index: number, ending: Ending, withdrawn?: Withdrawn): Recovery {
  const from = modelOf(session).name;
  session.state.handOver({ index, from: session.settings.models[0].name }, ending, withdrawn);
  session.emit({ type: "fallback", from, to: modelOf(session).name, stop: ending.stop });
  return { needsCheckpoint: true };
}

/** A customer cannot be asked to send a mail again, so it is answered without an attachment that the API refuses. */
function dropAttachment({ state, settings }: Session, { failure }: Setback): Recovery | undefined {
  if (!settings.inbox || !failure || !ABOUT_CONTENT.includes(failure.kind)) return undefined;
  return replaceMessages(state, withoutAttachment(state.current, failure.error.message, failure.media));
}

/** A filter may answer with a refusal or with an error. Either way, the cause may be an earlier run's message. */
function dropFilteredContent(session: Session, { ending, failure }: Setback): Recovery | undefined {
  const { state } = session;
  const isRefusal = ending.stop === "refusal" && mayAskAgain(session);
  const messages = isRefusal || failure?.kind === "other" ? withoutUnanswered(state.current) : undefined;
  if (messages && isRefusal) state.retryTurn();
  return replaceMessages(state, messages);
}

/** Gives up content to fit the model's window. A summary or a larger model loses less, so those come first. */
function shortenContent({ plan, state }: Session, { failure, request }: Setback): Recovery | undefined {
  if (failure?.kind !== "too_long") return undefined;
  const { turns, progress } = state.current;
  // A conversation that has simply outgrown its model keeps its older results. That is what `compact` is for.
  const hasOutgrownModel =
    plan.compactAt === undefined &&
    !progress.finalCall &&
    turns.slice(progress.earlierTurns).some(({ message }) => message !== undefined);
  const summaryEnd = isSummaryRequest(request) ? request.cuts.at(-1) : undefined;
  return replaceMessages(state, shorterMessages(state, hasOutgrownModel, summaryEnd));
}

/** The conversation without the content that most likely overflowed the window. Undefined if nothing can go. */
function shorterMessages(
  { current }: RunState,
  keepsOlderResults: boolean,
  summaryEnd?: number,
): Message[] | undefined {
  return (
    withUnansweredShortened(current, inWindow) ??
    (keepsOlderResults ? undefined : withOlderResultShortened(current, summaryEnd)) ??
    withoutNewResults(current, inWindow) ??
    withUnansweredShortened(current, inWindow, 0)
  );
}

function makeFinalCall({ plan, state }: Session, { ending }: Setback): Recovery | undefined {
  const { messages, turns, progress } = state.current;
  if (progress.finalCall || !plan.finalCallAfter.includes(ending.stop)) return undefined;
  // A reminder that got no step must not take away the prose that it answered.
  const last = turns.at(-1);
  const prose = last?.decision === "remind" ? textsOf(blocksOf(messages[last.message ?? -1])).join("") : undefined;
  state.startFinalCall(withoutUndefined({ ...ending, output: ending.output ?? prose }));
  return {};
}

/** A fallback has failed, so a model before it gets the remedy that it would have had without that fallback. */
function returnToEarlierModel(session: Session, { ending }: Setback): Recovery | undefined {
  const { plan, state } = session;
  const { handovers = [], finalCall } = state.current.progress;
  if (ending.stop === "needs_approval" || ending.stop === "end_turn") return undefined;
  const index = handovers.findLastIndex((handover) => hasRemedyLeft(session, handover));
  const earlier = handovers[index]?.ending;
  if (!earlier || index < (handoverWithValidPayload(state.current) ?? 0)) return undefined;
  const failed = finalCall?.after ?? ending;
  state.markFallbackFailed();
  state.takeBack(index);
  if (earlier.stop !== OVERFLOW)
    state.startFinalCall(withoutUndefined({ ...earlier, output: failed.output ?? earlier.output }));
  else if (failed.stop === "end_turn_without_finish" && plan.finishName) state.remind(plan.finishName);
  return { needsCheckpoint: true };
}

/** The two remedies that come after a change of model: a shorter conversation after an overflow, or the final call. */
function hasRemedyLeft(session: Session, { ending, tokens }: Handover): boolean {
  const { plan, state } = session;
  if (ending.stop !== OVERFLOW) return plan.finalCallAfter.includes(ending.stop);
  const hasShrunk = estimateTokens(state.current.messages) < tokens;
  return mayGoOn(session) && (hasShrunk || shorterMessages(state, false) !== undefined);
}
