// Checks the model's result, whether it came in a call or as text. No other code can accept a payload.

import { deepCopy, isTooDeep, tryParseJson, valueAt, withoutUndefined } from "../../base/json.js";
import { isBlank } from "../../base/text.js";
import { finishing, rejection } from "../../base/wording.js";
import { INVALID_ARGUMENTS } from "../../record/content.js";
import type { Ending, Message, Rejected } from "../../record/run.js";
import type { Checked, Contract } from "../../schema/contract.js";
import { preview } from "../../schema/describe.js";
import { checkNonJson } from "../../schema/embedded-json.js";
import { rejectionText } from "../../schema/explain.js";
import type { Repair } from "../../schema/standard.js";
import type { Plan } from "../session/plan.js";
import type { Session } from "../session/session.js";
import type { Setback } from "../step/requests.js";
import type { Check } from "./check.js";
import { runChecks } from "./check.js";
import { checkQuotes } from "./quotes.js";
import { checkWithVerify } from "./verify.js";

/** Quotes are checked first, so that a payload with a false quote costs no call of a judge. */
export const ALL_CHECKS: readonly Check[] = [checkQuotes, checkWithVerify];
/** What a vote's sample must pass to be counted. Only a winner is put to `verify`. */
export const SAMPLE_CHECKS: readonly Check[] = [checkQuotes];

export type CheckResult = Accepted | { readonly rejected: Rejected };

interface Accepted {
  readonly ending: Ending;
  readonly repairs: readonly Repair[];
  readonly rejected?: undefined;
}

/** What the model sent as its result, and what the schema makes of it. */
export interface Attempt {
  readonly sent: unknown;
  readonly checked: Checked;
}

/** Arguments that were no JSON object never reach the schema, which might take or repair them. */
export function checkInput(contract: Contract, input: unknown, repair: boolean): Checked | Promise<Checked> {
  const text = valueAt(input, [INVALID_ARGUMENTS]);
  if (typeof text !== "string") return contract.check(input, repair);
  return { issues: [{ path: "", message: finishing.notJson(preview(text)) }] };
}

export async function attemptInCall(contract: Contract, input: unknown, repair: boolean): Promise<Attempt> {
  return { sent: input, checked: await checkInput(contract, input, repair) };
}

export async function attemptInText(contract: Contract, text: string, repair: boolean): Promise<Attempt> {
  const input = tryParseJson(text);
  if (input === undefined) return { sent: text, checked: await checkNonJson(contract, text, repair) };
  // What is too deep to accept may be too deep to store, so its text stands in.
  return { sent: isTooDeep(input) ? text : input, checked: await checkInput(contract, input, repair) };
}

/** Accepts or rejects an attempt. One that fits the schema must still pass `checks`. */
export async function checkPayload(
  session: Session,
  { sent, checked }: Attempt,
  checks: readonly Check[] = ALL_CHECKS,
  messages: readonly Message[] = session.state.current.messages,
): Promise<CheckResult> {
  session.halting.throwIfHalted();
  if (checked.issues) return { rejected: { input: sent, issues: checked.issues } };
  const payload = deepCopy(checked.value);
  const { issues, quotes } = await runChecks(checks, session, { input: checked.input, payload, messages });
  if (issues.length > 0) return { rejected: { input: sent, issues } };
  const answer = valueAt(payload, ["answer"]);
  const output = typeof answer === "string" ? answer : undefined;
  const ending = withoutUndefined({ stop: "finish" as const, payload, payloadInput: checked.input, quotes, output });
  return { ending, repairs: checked.repairs };
}

export function rejectWith(input: unknown, message: string): CheckResult {
  return { rejected: { input, issues: [{ path: "", message }] } };
}

export function applyCheckResult({ plan, state, emit }: Session, result: CheckResult, feedback?: Message[]): void {
  if (result.rejected) {
    state.rejectPayload(result.rejected, feedback);
    emit({ type: "rejection", ...result.rejected });
    return;
  }
  state.noteRepairs(result.repairs);
  state.acceptPayload();
  if (plan.vote) state.startVote(setPayloadAside(result.ending));
  else state.end(result.ending);
}

const payloads = new WeakMap<Ending, unknown>();

/** An ending that can be stored while the run goes on. A transform may make a payload that JSON cannot hold. */
export function setPayloadAside({ payload, ...ending }: Ending): Ending {
  payloads.set(ending, payload);
  return ending;
}

/** The ending with its payload again. In another process, that is parsed anew. Undefined if it no longer fits. */
export async function withPayload({ finish }: Plan, ending: Ending): Promise<Ending | undefined> {
  if (payloads.has(ending)) return { ...ending, payload: payloads.get(ending) };
  const checked = await finish?.parseStored(ending.payloadInput);
  return checked && !checked.issues ? { ...ending, payload: deepCopy(checked.value) } : undefined;
}

export async function actOnText(session: Session, text: string): Promise<Setback | undefined> {
  const { plan, state } = session;
  if (plan.finish && takesTextAsPayload(session)) {
    await actOnJson(session, plan.finish, text);
  } else if (plan.exit === "final_call") {
    state.annotateTurn({ decision: "final_call" });
    state.startFinalCall();
  } else {
    const stop = plan.finish ? "end_turn_without_finish" : "end_turn";
    state.annotateTurn({ decision: "stop", reason: stop });
    return { ending: { stop, output: text } };
  }
  return undefined;
}

export function takesTextAsPayload({ plan, state }: Session): boolean {
  return plan.exit === "format" || state.current.progress.finalCall !== undefined;
}

async function actOnJson(session: Session, contract: Contract, text: string): Promise<void> {
  const result = await checkPayload(session, await attemptInText(contract, text, session.plan.repair));
  if (!result.rejected) return applyCheckResult(session, result);
  const objection: Message = { role: "user", content: rejectionText(result.rejected.issues, rejection.answerAgain) };
  // The final call's replies are not in the history, so the next attempt needs a copy of this one.
  const needsCopy = session.state.current.progress.finalCall && !isBlank(text);
  applyCheckResult(session, result, needsCopy ? [{ role: "assistant", content: text }, objection] : [objection]);
}
