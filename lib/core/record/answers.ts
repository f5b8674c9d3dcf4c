// The answers of calls whose tool did not run, or did not run to its end.

import { withoutUndefined } from "../base/json.js";
import { calling, finishing } from "../base/wording.js";
import { type CallState, callStates, nestedId, waitsForOutcome } from "./call-state.js";
import type { ToolUse } from "./content.js";
import type { Call, CallOutcome, Checkpoint, FailedCall } from "./run.js";
import { listCalls } from "./summary.js";
import { withoutShown } from "./tool-result.js";

/** How many characters the list of a child agent's calls may have. */
const MAX_LIST_LENGTH = 20_000;

export function failedCall({ id, name, input }: ToolUse, result: string): FailedCall {
  return { id, name, input, ok: false, result };
}

/** A call that was cut short, and may or may not have had its effect. */
export function unknownCall(use: ToolUse, why: string = calling.outcomeUnknown): FailedCall {
  return { ...failedCall(use, why), outcomeUnknown: true };
}

/** A call that has had no effect. */
export function refusedCall(use: ToolUse, why: string): FailedCall {
  return { ...failedCall(use, why), notRun: true };
}

export function acceptedFinish({ id, name, input }: ToolUse): Call {
  return { id, name, input, ok: true, result: finishing.accepted };
}

export function wasNotRun(call: Call): boolean {
  return !call.ok && call.notRun === true;
}

/** The answer that a call has already, without running anything: its tool's, a given result, or a denial. */
export function settledAnswer({ use, outcome, question, decision }: CallState): CallOutcome | undefined {
  if (outcome) return outcome;
  if (decision?.kind === "deny") {
    return question?.needs === "outcome"
      ? unknownCall(use, calling.leftUnknown(decision.reason))
      : refusedCall(use, calling.denied(decision.reason));
  }
  if (decision?.kind !== "result") return undefined;
  const { result, shown, error } = decision;
  const input = question?.input ?? use.input;
  return withoutUndefined({ id: use.id, name: use.name, input, ok: true, result, shown, error });
}

/**
 * The answer that a call gets when its turn is closed.
 *
 * @param otherwise Answers a call that never began.
 */
export function closingAnswer(call: CallState, otherwise: (call: CallState) => Call): CallOutcome {
  const { edit, decision, error } = call;
  const answer = answerWithoutRunning(call, otherwise);
  return {
    ...withChildCalls(answer, call),
    ...(edit !== undefined && !wasNotRun(answer) && { input: edit, edited: true }),
    ...(error && !answer.ok && { error }),
    ...(decision?.decidedBy !== undefined && { decidedBy: decision.decidedBy }),
  };
}

/** @param otherwise Answers a call that never began. */
export function answerWithoutRunning(call: CallState, otherwise: (call: CallState) => Call): CallOutcome {
  const settled = settledAnswer(call);
  if (settled) return settled;
  if (call.status !== "started" && !waitsForOutcome(call)) return otherwise(call);
  return unknownCall(call.use, call.child && calling.childAbandoned);
}

/** For a turn that will not be finished: the answer of a call that never began. */
export function abandonedCall(call: CallState, whyWaiting: string = calling.notApproved): Call {
  return refusedCall(call.use, call.status === "waiting" ? whyWaiting : calling.notStarted);
}

/** Adds the child's calls. If the child failed, the model is told what it had done by then. */
function withChildCalls(answer: CallOutcome, { use, child }: CallState): CallOutcome {
  if (!child) return answer;
  const childCalls = callsOf(child)
    .flatMap(({ childCalls = [], ...call }) => [call, ...childCalls])
    .map((call) => ({ ...withoutShown(call), id: nestedId(use.id, call.id) }));
  const kept = childCalls.length > 0 ? { ...answer, childCalls } : answer;
  if (kept.ok) return kept;
  // The list is not shortened by `maxResultChars`, since the model would repeat whatever it lost.
  const { shown, ...failed } = kept;
  const mayHaveRun = childCalls.filter((call) => !wasNotRun(call));
  return { ...failed, result: [failed.result, ...listCalls(mayHaveRun, MAX_LIST_LENGTH)].join("\n") };
}

function callsOf(record: Checkpoint): CallOutcome[] {
  // Nothing has happened yet to a ready call without a decision, such as the child's finish, so it is left out.
  const open = callStates(record).filter(({ status, decision }) => status !== "ready" || decision);
  return [...record.calls, ...open.map((call) => closingAnswer(call, abandonedCall))];
}
