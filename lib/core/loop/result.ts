// From the state of a run that has ended to its result.

import { withoutUndefined } from "../base/json.js";
import { withTimeout } from "../base/waiting.js";
import { type CallState, callStates, isApproved, openCallsOf } from "../record/call-state.js";
import type { Ending, Handover, Progress, Run } from "../record/run.js";
import { handoverWithValidPayload } from "./recovery/fallback.js";
import type { Plan } from "./session/plan.js";
import type { Session } from "./session/session.js";
import { RunState } from "./session/state.js";
import { withPayload } from "./trust/payload.js";

/** The run has ended already, so a schema that parses an earlier payload again gets only this long. */
const PARSE_MS = 1000;

/** The result, with a history that can be sent again. */
export async function toResult(session: Session): Promise<Run> {
  const { plan, state } = session;
  const stopped = state.ending;
  if (!stopped) throw new Error("The run has not ended.");
  // The work is done on a copy, since a state that has ended takes no more changes.
  const closing = new RunState(state.snapshot(), plan.finishName);
  const open = stopped.stop === "needs_approval" ? undefined : openCallsOf(closing.current);
  const calls = callStates(closing.current);
  // The turn is closed so that the history can be sent. If `resume` must reopen it, `unfinished` keeps its open form.
  if (open) {
    closing.abandonCalls();
    closing.annotateTurn({ decision: "stop", reason: stopped.stop });
  }
  const mustGoOn = open !== undefined && calls.some((call) => holdsDecision(plan, call));
  const earlier = mustGoOn ? undefined : await restoreEarlierPayload(session, closing, stopped);
  const unfinished = mustGoOn || (!earlier && isCheaperToGoOn(plan, calls)) ? open : undefined;
  const ending = earlier ?? stopped;

  const checkpoint = closing.toCheckpoint();
  const after = checkpoint.progress.finalCall?.after;
  const outcome = withEarlierOutput(after ? afterFinalCall(after, ending) : ending, checkpoint.progress);
  const progress = withoutUndefined({ ...progressToResume(checkpoint.progress, ending), unfinished });
  // Each stop is built with the fields that its member of `Run` requires. The stored format's tests hold it to that.
  return { ...checkpoint, progress, ...withoutUndefined(outcome) } as Run;
}

/** Whether closing the call for good would lose an open question, an approval, or a child agent's work. */
function holdsDecision({ tools }: Plan, call: CallState): boolean {
  const { use, status, child } = call;
  if (status === "answered") return false;
  const hasChild = status === "started" && (child !== undefined || tools.get(use.name)?.child !== undefined);
  return hasChild || status === "waiting" || isApproved(call);
}

/** Whether asking the model again would pay twice: for a finish that is not checked yet, or for a call under a new key. */
function isCheaperToGoOn({ tools, finishName }: Plan, calls: readonly CallState[]): boolean {
  const isRepeatable = ({ use, status }: CallState) => status === "started" && tools.get(use.name)?.idempotent;
  return calls.some(isRepeatable) || calls.every(({ use }) => use.name === finishName);
}

/** A fallback that took over for a low confidence has ended without a payload, so the earlier one may stand. */
async function restoreEarlierPayload(
  session: Session,
  closing: RunState,
  { stop }: Ending,
): Promise<Ending | undefined> {
  // In these two cases the fallback has only paused. A driver goes on with every run that it has interrupted.
  const isPaused = stop === "needs_approval" || (stop === "interrupted" && session.settings.driver !== undefined);
  const index = stop === "finish" || isPaused ? undefined : handoverWithValidPayload(closing.current);
  const handover = closing.current.progress.handovers?.[index ?? -1];
  const ending = handover && (await withTimeout(PARSE_MS, withPayload(session.plan, handover.ending)).catch(() => {}));
  if (index === undefined || !handover?.withdrawn || !ending) return undefined;
  closing.takeBack(index);
  closing.restoreAnswer(handover.withdrawn);
  session.emit({ type: "discarded", reason: stop });
  return ending;
}

/** Leaves out what would make `resume` end the same way again, though the cause may be gone by then. */
function progressToResume(before: Progress, ending: Ending): Progress {
  // A vote goes on with the very request that it began with.
  if (before.vote) return before;
  const progress = { ...before, loweredCap: undefined, summaryFailedAt: undefined, failedFallback: undefined };
  const { open, finalCall, rejections } = progress;
  if (finalCall?.after) {
    // `resume` continues the loop and not a final call that followed a stop, so that call's rejections must not count.
    const ownRejections = finalCall.attempts.filter(({ role }) => role === "user").length;
    return { ...progress, open: undefined, finalCall: undefined, rejections: Math.max(0, rejections - ownRejections) };
  }
  if (ending.stop === "finish") return { ...progress, finalCall: undefined };
  // A text reply that a halt left unhandled stays open, so that `resume` need not pay for it again.
  return open?.kind === "stop" || ending.output !== undefined ? { ...progress, open: undefined } : progress;
}

/** A fallback that took over from prose, and then failed, does not take that prose away. */
function withEarlierOutput(ending: Ending, { handovers = [] }: Progress): Ending {
  if (ending.stop === "finish" || ending.output !== undefined) return ending;
  const isFromProse = (handover: Handover): boolean => !handover.withdrawn && handover.ending.output !== undefined;
  return { ...ending, output: handovers.findLast(isFromProse)?.ending.output };
}

/** A final call leaves the stop that it followed, and adds its payload or the reason why it has none. */
function afterFinalCall(after: Ending, ending: Ending): Ending {
  const { stop, error, rejected } = ending;
  if (stop === "finish") return { ...after, ...ending, stop: after.stop, output: after.output };
  const issues = rejected?.issues.map(({ path, message }) => (path ? `${path}: ${message}` : message));
  const detail = error?.message ?? issues?.join("\n");
  const message = `The final call ended with ${stop}${detail ? `: ${detail}` : "."}`;
  return { ...after, error: { name: stop, retryable: stop === "interrupted", ...error, message } };
}
