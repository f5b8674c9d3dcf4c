// The one pipeline that every payload passes, whichever exit it came by: the schema, then `verify`.

import { deepCopy, deepFreeze, valueAt, withoutUndefined } from "../base/json.js";
import { isBlank, truncate } from "../base/text.js";
import { finishing } from "../base/wording.js";
import type { Ending, Rejected } from "../record/run.js";
import type { Checked, Contract } from "../schema/contract.js";
import type { Repair } from "../schema/standard.js";
import { callBack, decide, emit, type Session, stayAlive } from "./session.js";

export type Verdict = { ending: Ending; rejected?: undefined } | { rejected: Rejected };

/** Stands in for an input that could not be restored. */
export class LostInput extends Error {}

export async function judgePayload(session: Session, contract: Contract, input: unknown): Promise<Verdict> {
  const checked = await contract.check(input, session.plan.repair);
  stayAlive(session);
  if (checked.issues) return { rejected: { input, issues: checked.issues } };

  const payload = deepFreeze(deepCopy(checked.value));
  const objection = session.plan.verify && (await verify(session, payload));
  if (session.halted) stayAlive(session);
  if (objection) return rejectAs(input, objection);
  noteRepairs(session, checked);
  const answer = valueAt(payload, ["answer"]);
  const output = typeof answer === "string" ? answer : undefined;
  return { ending: withoutUndefined({ stop: "finish", payload, payloadInput: checked.input, output }) };
}

async function verify({ plan, state, input, context }: Session, payload: unknown): Promise<string | undefined> {
  const evidence = {
    calls: deepFreeze([...state.calls]),
    messages: deepFreeze([...state.messages]),
    context,
    get input(): unknown {
      if (input instanceof LostInput) throw input;
      return input;
    },
  };
  return callBack("verify", async () => {
    const verdict = await plan.verify?.(payload, evidence);
    if (verdict === undefined || verdict === null || verdict === true) return undefined;
    if (typeof verdict === "string" && !isBlank(verdict)) return truncate(verdict, 1500);
    if (typeof verdict === "string" || verdict === false) return finishing.unverified;
    // An Error or a list of problems that was returned and not thrown must never pass as approval.
    throw new TypeError("return a string or false to reject, and true or nothing to accept.");
  });
}

export function rejectAs(input: unknown, message: string): Verdict {
  return { rejected: { input, issues: [{ path: "", message }] } };
}

/** Closes the open turn with its verdict, and returns the ending if it is one. */
export function settle(session: Session, verdict: Verdict): Ending | undefined {
  const { progress } = session.state;
  progress.open = undefined;
  if (!verdict.rejected) {
    decide(session, { decision: "finish" });
    session.accepted = verdict.ending;
    return verdict.ending;
  }
  progress.rejections++;
  decide(session, { decision: "reject", rejected: verdict.rejected });
  emit(session, { type: "rejection", ...verdict.rejected });
  return undefined;
}

export function noteRepairs(session: Session, checked: Checked): void {
  if (checked.issues || checked.repairs.length === 0) return;
  const earlier: readonly Repair[] = session.state.turns.at(-1)?.repairs ?? [];
  decide(session, { repairs: [...earlier, ...checked.repairs] });
}
