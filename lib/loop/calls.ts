// What happens when the model calls tools.

import { deepEqual } from "../base/json.js";
import { calling, finishing, rejection } from "../base/wording.js";
import type { ToolUse } from "../record/content.js";
import type { Call, Ending } from "../record/run.js";
import { rejectionText } from "../schema/explain.js";
import { closeCalls, failed, openUses, usesOf } from "./answers.js";
import { judgePayload, rejectAs, settle, type Verdict } from "./payload.js";
import { decide, type Session } from "./session.js";
import { runCalls } from "./tools.js";

export async function actOnCalls(session: Session): Promise<Ending | undefined> {
  const { plan, state } = session;
  const uses = openUses(state);
  const finishes = uses.filter(({ name }) => name === plan.finishName);
  const others = uses.filter(({ name }) => name !== plan.finishName);

  const verdict = finishes.length > 0 ? await judgeFinishes(session, finishes, others.length > 0) : undefined;
  if (others.length > 0 && (!verdict || verdict.rejected)) {
    const pending = await runCalls(session, others);
    if (pending.length > 0) return { stop: "needs_approval", pending };
  }

  if (session.halted) return undefined;
  closeCalls(state, plan.finishName, (use) =>
    use.name === plan.finishName ? answerFinish(use, verdict) : failed(use, calling.notRun),
  );
  if (verdict) return settle(session, verdict);
  decide(session, { decision: finishes.length > 0 ? "defer" : "tools" });
  return undefined;
}

/** No verdict means that the finish is deferred. */
async function judgeFinishes(
  session: Session,
  [first, ...twins]: ToolUse[],
  hasOthers: boolean,
): Promise<Verdict | undefined> {
  const { plan, state } = session;
  if (!first || !plan.finish) return undefined;
  if (twins.some(({ input }) => !deepEqual(input, first.input))) return rejectAs(first.input, finishing.conflicting);
  if (!hasOthers || plan.finishWithOthers === "accept") return judgePayload(session, plan.finish, first.input);
  const previous = state.turns.findLast(({ decision }) => !["open", "retry", "continue"].includes(decision));
  const wasFinish = usesOf(state, previous).map(({ name }) => name === plan.finishName);
  return wasFinish.includes(true) && wasFinish.includes(false)
    ? rejectAs(first.input, finishing.withOthers)
    : undefined;
}

function answerFinish(use: ToolUse, verdict: Verdict | undefined): Call {
  if (!verdict) return failed(use, finishing.deferred(use.name));
  if (verdict.rejected) return failed(use, rejectionText(verdict.rejected.issues, rejection.finishAgain(use.name)));
  return { id: use.id, name: use.name, input: use.input, ok: true, result: finishing.accepted };
}
