// Decides what happens next to one call: it runs, it waits for a person, or it is answered without running.

import { invokeCallback } from "../../base/callback.js";
import { truncate } from "../../base/text.js";
import { calling, rejection } from "../../base/wording.js";
import { refusedCall, settledAnswer, unknownCall } from "../../record/answers.js";
import { type CallState, isApproved, outcomeQuestion, pendingIn, waitsForOutcome } from "../../record/call-state.js";
import type { ToolUse } from "../../record/content.js";
import type { CallOutcome, Checkpoint, Question } from "../../record/run.js";
import type { Accepted, Checked } from "../../schema/contract.js";
import { listNames } from "../../schema/describe.js";
import { rejectionText } from "../../schema/explain.js";
import { callIdOf, withAncestors } from "../session/parent.js";
import type { Plan, PlannedTool } from "../session/plan.js";
import type { Session } from "../session/session.js";
import { checkInput } from "../trust/payload.js";
import { approvedValues, toParsedInput } from "./approved-values.js";

export interface ReadyCall {
  readonly action: "run";
  /** With a person's edit in place of the model's input. */
  readonly use: ToolUse;
  /** The call as it was stored before this attempt. */
  readonly call: CallState;
  readonly tool: PlannedTool;
  readonly checked: Accepted;
  /** The checkpoint from which the tool's agent goes on, if it has begun before. */
  readonly child?: Checkpoint;
}

export interface SettledCall {
  readonly action: "answer";
  readonly answer: CallOutcome;
}

interface WaitingCall {
  readonly action: "wait";
  /** Absent if the person has been asked already. */
  readonly question?: Omit<Question, "times">;
}

export type PreparedCall = ReadyCall | SettledCall | WaitingCall;

/** After this many approvals whose values could not be restored, the call is refused, so that it cannot wait for ever. */
const MOST_APPROVALS = 5;

export async function prepareCall(session: Session, call: CallState): Promise<PreparedCall> {
  const { plan, halting } = session;
  const { status, question, decision } = call;
  const tool = plan.tools.get(call.use.name);
  const settled = settledAnswer(call);
  if (settled) return { action: "answer", answer: settled };
  if (waitsForOutcome(call)) return { action: "wait" };
  if (call.child) return continueChild(session, call, call.child, tool);
  // A child agent that has no checkpoint has done nothing yet, so it is safe to start again.
  if (status === "started" && !tool?.idempotent && !tool?.child) return outcomeUnknown(call);
  // Once a person has been asked, only a person decides, whatever `needsApproval` would say now.
  if (status === "waiting" && question && (!tool || Boolean(tool.external) === Boolean(question.needs)))
    return { action: "wait" };

  const checked = tool && (await checkCall(plan, tool, call));
  halting.throwIfHalted();
  if (!tool || !checked || checked.issues) {
    if (status === "started") return outcomeUnknown(call);
    // The agent has changed under a call that a person was asked about. That person must learn of it, not the model.
    if (status === "waiting" || decision) return { action: "wait", question: question ?? toQuestion(call) };
    return { action: "answer", answer: refusedCall(call.use, whyRefused(plan, call.use, checked)) };
  }

  return prepareValidCall(session, call, tool, checked);
}

/** For a call whose tool exists, and whose input fits that tool's schema. */
async function prepareValidCall(
  session: Session,
  call: CallState,
  tool: PlannedTool,
  checked: Accepted,
): Promise<PreparedCall> {
  const askPerson = (approvedBefore?: unknown): WaitingCall => ({
    action: "wait",
    question: { ...toQuestion(call, tool, checked), revision: nextRevision(session, call), approvedBefore },
  });
  const approved = await approvedValues(tool.contract, call, checked.value);
  if (!approved) {
    if (call.status === "started") return outcomeUnknown(call);
    if ((call.question?.times ?? 0) < MOST_APPROVALS)
      return askPerson(isApproved(call) ? call.question?.parsedInput : undefined);
    return { action: "answer", answer: refusedCall(call.use, calling.cannotBeApproved) };
  }
  if (call.status === "waiting" || tool.external) return askPerson();
  const isCleared = call.status === "started" || call.decision !== undefined;
  if (!isCleared && (await needsApproval(session, call, tool, checked))) return askPerson();

  const use = call.edit === undefined ? call.use : { ...call.use, input: call.edit };
  return { action: "run", use, call, tool, checked: { ...checked, value: approved.value } };
}

/** Continues a child agent. If its tool has been removed, the child is given up, unless it waits for a person. */
function continueChild(
  { state }: Session,
  call: CallState,
  child: Checkpoint,
  tool: PlannedTool | undefined,
): PreparedCall {
  const { use } = call;
  const input = call.edit ?? tool?.contract.unwrap(use.input);
  if (tool?.child) return { action: "run", use, call, tool, checked: { input, value: input, repairs: [] }, child };
  if (state.askAboutChild(call.id) || pendingIn(call).length > 0) return { action: "wait" };
  return { action: "answer", answer: unknownCall(use, calling.childAbandoned) };
}

/** Checks the input that the call has now: a person's edit, or else the model's own. */
export function checkCall(plan: Plan, { contract }: PlannedTool, { use, edit }: CallState): Checked | Promise<Checked> {
  return checkInput(contract, edit === undefined ? use.input : contract.wrap(edit), plan.repair);
}

function outcomeUnknown(call: CallState): PreparedCall {
  if (isApproved(call)) return { action: "wait", question: outcomeQuestion(call) };
  return { action: "answer", answer: unknownCall(call.use) };
}

function whyRefused({ tools, finishName }: Plan, { name }: ToolUse, checked: Checked | undefined): string {
  if (checked?.issues) return rejectionText(checked.issues, rejection.callAgain(name));
  const names = [...tools.keys(), ...(finishName ? [finishName] : [])];
  return calling.unknown(truncate(name, 130), listNames(names, name));
}

function toQuestion({ use, edit }: CallState, tool?: PlannedTool, checked?: Accepted): Omit<Question, "times"> {
  return {
    input: checked ? checked.input : (edit ?? use.input),
    parsedInput: checked && toParsedInput(checked.value),
    needs: tool?.external ? "result" : undefined,
    edited: edit === undefined ? undefined : true,
  };
}

/**
 * The caller of `agent.resume` passes the very record that was shown. A conversation or a queue applies a decision to
 * its latest record, so there new values need a new id, or a second click on the old ones would approve them unseen.
 */
function nextRevision(session: Session, { question }: CallState): number | undefined {
  const { driver } = (withAncestors(session).at(-1) ?? session).settings;
  const needsNewId = driver !== undefined || question?.revision !== undefined;
  return question && needsNewId ? (question.revision ?? 1) + 1 : undefined;
}

function needsApproval(
  session: Session,
  { id, key }: CallState,
  { needsApproval: rule }: PlannedTool,
  { value }: Accepted,
): boolean | Promise<unknown> {
  if (typeof rule !== "function") return Boolean(rule);
  const about = { context: session.settings.context, callId: callIdOf(session, id), idempotencyKey: key };
  return invokeCallback("needsApproval", () => rule(value, about));
}
