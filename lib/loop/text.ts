// What happens when the model ends its turn in text.

import { isTooDeep, tryParseJson } from "../base/json.js";
import { isBlank } from "../base/text.js";
import { finishing, rejection } from "../base/wording.js";
import type { Ending, Message } from "../record/run.js";
import type { Contract } from "../schema/contract.js";
import { preview } from "../schema/describe.js";
import { rejectionText } from "../schema/explain.js";
import { judgePayload, rejectAs, settle } from "./payload.js";
import { decide, type Session, type State } from "./session.js";

export function actOnText(session: Session, text: string): Promise<Ending | undefined> | Ending | undefined {
  const { plan, state } = session;
  const { progress } = state;
  if (plan.finish && (progress.finalCall || plan.exit === "format")) return actOnJson(session, plan.finish, text);

  if (plan.exit === "final_call") {
    decide(session, { decision: "final_call" });
    startFinalCall(state);
    return undefined;
  }
  if (plan.finishName && progress.reminders < plan.reminders) {
    decide(session, { decision: "remind" });
    remind(state, plan.finishName);
    return undefined;
  }
  const stop = plan.finish ? "end_turn_without_finish" : "end_turn";
  decide(session, { decision: "stop", reason: stop });
  return { stop, output: text };
}

/** `after` is the ending that the call stands in for, if it is not the agent's declared exit. */
export function startFinalCall({ progress }: State, after?: Ending): void {
  progress.open = undefined;
  progress.finalCall = after ? { after, attempts: [] } : { attempts: [] };
}

export function remind(state: State, finishName: string): void {
  state.progress.open = undefined;
  state.progress.reminders++;
  state.messages.push({ role: "user", content: finishing.reminder(finishName) });
}

async function actOnJson(session: Session, contract: Contract, text: string): Promise<Ending | undefined> {
  const { messages, progress } = session.state;
  const input = tryParseJson(text);
  let verdict =
    input === undefined
      ? rejectAs(text, finishing.notJson(preview(text)))
      : await judgePayload(session, contract, input);
  // What is too deep to accept may be too deep to store, so its text stands in.
  if (verdict.rejected && isTooDeep(input)) verdict = { rejected: { ...verdict.rejected, input: text } };
  if (verdict.rejected) {
    const objection: Message = { role: "user", content: rejectionText(verdict.rejected.issues, rejection.answerAgain) };
    const attempt: Message[] = isBlank(text) ? [objection] : [{ role: "assistant", content: text }, objection];
    const { finalCall } = progress;
    if (finalCall) progress.finalCall = { ...finalCall, attempts: [...finalCall.attempts, ...attempt] };
    else messages.push(objection);
  }
  return settle(session, verdict);
}
