// What becomes of a turn that calls tools: its finish is checked, and its other calls are prepared and run.

import { deepEqual, withoutUndefined } from "../../base/json.js";
import { allWhenSettled } from "../../base/waiting.js";
import { calling, finishing, rejection } from "../../base/wording.js";
import { acceptedFinish, refusedCall } from "../../record/answers.js";
import { type CallState, callStates, pendingCalls } from "../../record/call-state.js";
import { type ToolUse, usesOf } from "../../record/content.js";
import type { Call, Ending } from "../../record/run.js";
import { withoutShown } from "../../record/tool-result.js";
import { rejectionText } from "../../schema/explain.js";
import { checkBudgets } from "../session/limits.js";
import type { Session } from "../session/session.js";
import type { Setback } from "../step/requests.js";
import { applyCheckResult, attemptInCall, type CheckResult, checkPayload, rejectWith } from "../trust/payload.js";
import { toParsedInput } from "./approved-values.js";
import { runToAnswer } from "./attempts.js";
import { prepareCall, type ReadyCall, type SettledCall } from "./prepare.js";

export async function actOnCalls(session: Session): Promise<Setback | undefined> {
  const { plan, state, halting } = session;
  const calls = callStates(state.current);
  const finishes = calls.map(({ use }) => use).filter(({ name }) => name === plan.finishName);
  const others = calls.filter(({ use }) => use.name !== plan.finishName);

  const result = finishes.length > 0 ? await checkFinishes(session, finishes, others) : undefined;
  if (!result || result.rejected) {
    const isAnswered = await answerCalls(session, others);
    if (halting.isSuspended) return undefined;
    if (!isAnswered) return { ending: await pause(session) };
  }

  state.closeCalls(({ use }) =>
    use.name === plan.finishName ? answerFinish(use, result) : refusedCall(use, calling.notRun),
  );
  if (result) applyCheckResult(session, result);
  else state.annotateTurn({ decision: finishes.length > 0 ? "defer" : "tools" });
  return undefined;
}

/** A turn is left unfinished for a person, or because a child agent has met this run's budget. */
async function pause(session: Session): Promise<Ending> {
  const { state, checkpointer } = session;
  const pending = pendingCalls(state.current);
  // A caller may resume the last checkpoint in place of the result, so it too must hold the values that were shown.
  if (pending.length > 0) await checkpointer.save();
  return (pending.length === 0 && checkBudgets(session)) || { stop: "needs_approval", pending };
}

/** Resolves to `undefined` if the finish is deferred, because the model must first see its other calls' results. */
async function checkFinishes(
  session: Session,
  finishes: ToolUse[],
  others: readonly CallState[],
): Promise<CheckResult | undefined> {
  const { finish, finishName, finishWithOthers, repair } = session.plan;
  const { turns, messages, progress } = session.state.current;
  const [first] = finishes;
  if (!first || !finish) return undefined;
  if (finishes.some(({ input }) => !deepEqual(input, first.input)))
    return rejectWith(first.input, finishing.conflicting);
  if (others.length === 0 || finishWithOthers === "accept") {
    const result = await checkPayload(session, await attemptInCall(finish, first.input, repair));
    // If a person was asked about another call, this finish failed earlier. To accept it now would drop their decision.
    return !result.rejected && others.some(({ question, child }) => question ?? child) ? undefined : result;
  }
  const previous = turns
    .slice(progress.earlierTurns)
    .findLast(({ decision }) => !["open", "retry", "continue"].includes(decision));
  const names = usesOf(messages, previous).map(({ name }) => name);
  const didSoBefore = names.some((name) => name === finishName) && names.some((name) => name !== finishName);
  return didSoBefore ? rejectWith(first.input, finishing.withOthers) : undefined;
}

function answerFinish(use: ToolUse, result: CheckResult | undefined): Call {
  if (!result) return refusedCall(use, finishing.deferred(use.name));
  if (result.rejected) return refusedCall(use, rejectionText(result.rejected.issues, rejection.finishAgain(use.name)));
  return acceptedFinish(use);
}

/** Resolves to whether every call has its answer. No tool runs while any call waits for a person. */
async function answerCalls(session: Session, calls: readonly CallState[]): Promise<boolean> {
  const { plan, state, halting } = session;
  const [given, rest]: [SettledCall[], (ReadyCall | SettledCall)[]] = [[], []];
  let isAnyWaiting = false;
  for (const call of calls.filter(({ status }) => status !== "answered")) {
    const prepared = await prepareCall(session, call);
    if (prepared.action === "wait") {
      isAnyWaiting = true;
      if (prepared.question) state.askPerson(call.id, prepared.question);
    } else if (prepared.action === "answer" && prepared.answer.ok) given.push(prepared);
    else rest.push(prepared);
  }

  // An external call with a result has had its effect, so it is answered whatever becomes of the others.
  if (given.length > 0) await runGroup(session, given);
  if (isAnyWaiting) return false;
  // A turn that is taken up again has had its repairs noted.
  const isFirstTime = calls.every(
    ({ status, question, decision }) =>
      question?.needs !== "outcome" && (status === "ready" || decision?.kind === "result"),
  );
  for (const call of rest) if (isFirstTime && call.action === "run") state.noteRepairs(call.checked.repairs);
  for (const group of plan.parallelTools ? [rest] : rest.map((call) => [call])) {
    if (halting.isSuspended || !(await runGroup(session, group))) return false;
  }
  return true;
}

/** Runs the calls at once, and resolves to whether all have their answers. */
async function runGroup(session: Session, group: readonly (ReadyCall | SettledCall)[]): Promise<boolean> {
  const { state, settings, halting, checkpointer } = session;
  const ids = group.flatMap((call) => (call.action === "run" ? call.use.id : []));
  if (ids.length > 0) {
    if (settings.driver?.mayStartCalls() === false) halting.suspend();
    if (halting.isSuspended) return false;
    for (const call of group) if (call.action === "run") keepApprovedValues(session, call);
    state.startCalls(ids);
    await checkpointer.save();
    if (settings.driver?.guard?.mayInvoke() === false) halting.suspend();
    if (halting.isSuspended) return false;
  }
  // A failed checkpoint ends the run, but only once the calls that are underway have their results.
  return (await allWhenSettled(group.map((call) => runCall(session, call)))).every(Boolean);
}

/** A second attempt must get the values of the first, and so must the person who is asked what became of it. */
function keepApprovedValues({ state }: Session, { call: { id, question, decision }, checked, child }: ReadyCall): void {
  if (decision?.kind !== "approve" || child || (question && decision.edit === undefined)) return;
  state.updateCall(id, { decision: withoutUndefined({ ...decision, parsedInput: toParsedInput(checked.value) }) });
}

async function runCall(session: Session, call: ReadyCall | SettledCall): Promise<boolean> {
  const { state, settings, halting, checkpointer } = session;
  const { id, name, input } = call.action === "run" ? call.use : call.answer;
  // With `events: "all"` this event is typed by its tool, so only a call that has passed its schema may be one.
  if (settings.events !== "all") session.emit({ type: "tool_call", id, name, input });
  else if (call.action === "run") session.emit({ type: "tool_call", id, name, input: call.checked.input });
  else if (call.answer.ok) session.emit({ type: "tool_call", id, name, input });
  halting.throwIfHalted();
  // Even a ready answer is awaited, so that the whole group has begun before any answer is checkpointed.
  const answer = await (call.action === "run" ? runToAnswer(session, call) : call.answer);
  if (!answer) return false;
  state.updateCall(id, { outcome: answer });
  session.emit({ type: "tool_result", ...withoutShown(answer) });
  await checkpointer.save();
  return true;
}
