// What happens when the model calls tools.

import { equal } from "../base/json.js";
import { clip } from "../base/text.js";
import { calling, finishing, rejection } from "../base/wording.js";
import type { ToolUse } from "../record/content.js";
import type { Call, Ending, OpenCalls, PendingCall } from "../record/run.js";
import { listNames } from "../schema/describe.js";
import { rejectionText } from "../schema/explain.js";
import { closeCalls, failed, openUses } from "./answers.js";
import { execute, type ReadyCall } from "./execute.js";
import { judgePayload, noteRepairs, rejectAs, settle, type Verdict } from "./payload.js";
import { callBack, checkpoint, decide, emit, type Session, stayAlive } from "./session.js";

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
  if (twins.some(({ input }) => !equal(input, first.input))) return rejectAs(first.input, finishing.conflicting);
  if (!hasOthers || plan.finishWithOthers === "accept") return judgePayload(session, plan.finish, first.input);
  const previous = state.turns.findLast(({ decision }) => !["open", "retry", "continue"].includes(decision));
  const wasDeferred = previous?.decision === "defer" || previous?.rejected?.issues[0]?.message === finishing.withOthers;
  return wasDeferred ? rejectAs(first.input, finishing.withOthers) : undefined;
}

function answerFinish(use: ToolUse, verdict: Verdict | undefined): Call {
  if (!verdict) return failed(use, finishing.deferred(use.name));
  if (verdict.rejected) return failed(use, rejectionText(verdict.rejected.issues, rejection.finishAgain(use.name)));
  return { id: use.id, name: use.name, input: use.input, ok: true, result: finishing.accepted };
}

/** Answers every call that has no answer yet; or, if any waits for approval, runs none and returns those. */
async function runCalls(session: Session, uses: ToolUse[]): Promise<PendingCall[]> {
  const { progress } = session.state;
  // `progress.open` is replaced with each change, and holds calls until this function returns.
  const open = (): OpenCalls => progress.open as OpenCalls;
  const answer = (call: Call): void => {
    const { kind, started, answers, approvals } = open();
    progress.open = { kind, started, answers: [...answers, call], approvals };
    if (session.onEvent) emit(session, { type: "tool_result", ...call });
  };

  const unanswered = uses.filter(({ id }) => !open().answers.some((call) => call.id === id));
  const prepared: (ReadyCall | Call)[] = [];
  const pending: PendingCall[] = [];
  for (const use of unanswered) {
    const next = await prepare(session, use, open());
    prepared.push(next);
    if ("tool" in next && next.tool.needsApproval && (await awaitsApproval(session, next, open()))) {
      pending.push({ id: use.id, name: use.name, input: next.checked.input });
    }
  }
  if (pending.length > 0) return pending;

  const run = async (next: ReadyCall | Call): Promise<void> => {
    const { id, name, input } = "tool" in next ? next.use : next;
    emit(session, { type: "tool_call", id, name, input });
    stayAlive(session);
    if ("tool" in next) {
      noteRepairs(session, next.checked);
      progress.open = starting(open(), [id]);
    }
    // Awaited either way, so that the whole group is marked as started before any answer is checkpointed.
    const call = await ("tool" in next ? execute(session, next) : next);
    if (session.halted) return;
    answer(call);
    return checkpoint(session);
  };
  for (const group of session.plan.parallelTools ? [prepared] : prepared.map((next) => [next])) {
    // Stored as started before it starts: after a crash, a call may be taken for begun, but never for not begun.
    const ids = session.onCheckpoint ? group.flatMap((next) => ("tool" in next ? next.use.id : [])) : [];
    if (ids.length > 0) await checkpoint(session, starting(open(), ids));
    // A failed checkpoint ends the run, but only once the calls that are underway have their results.
    const runs = group.map(run);
    if (runs.length > 1) await Promise.allSettled(runs);
    for (const each of runs) await each;
  }
  return [];
}

function starting({ kind, started, answers, approvals }: OpenCalls, ids: string[]): OpenCalls {
  return { kind, started: [...started, ...ids.filter((id) => !started.includes(id))], answers, approvals };
}

/** A call that is ready to run, or the answer of one that will not. */
async function prepare({ plan }: Session, use: ToolUse, open: OpenCalls): Promise<ReadyCall | Call> {
  const tool = plan.tools.get(use.name);
  if (open.started.includes(use.id) && !tool?.idempotent) return failed(use, calling.outcomeUnknown);
  if (!tool) {
    const names = [...plan.tools.keys(), ...(plan.finishName ? [plan.finishName] : [])];
    return failed(use, calling.unknown(clip(use.name, 130), listNames(names)));
  }
  const approval = open.approvals.findLast(({ id }) => id === use.id)?.approval;
  if (approval && approval !== true) return failed(use, calling.denied(approval.deny));
  const checked = await tool.contract.check(use.input, plan.repair);
  return checked.issues
    ? failed(use, rejectionText(checked.issues, rejection.callAgain(use.name)))
    : { use, tool, checked };
}

async function awaitsApproval(
  { context }: Session,
  { use, tool, checked }: ReadyCall,
  open: OpenCalls,
): Promise<boolean> {
  const { needsApproval } = tool;
  if (open.started.includes(use.id) || open.approvals.some(({ id }) => id === use.id)) return false;
  if (typeof needsApproval !== "function") return true;
  return Boolean(await callBack("needsApproval", () => needsApproval(checked.value, { context, callId: use.id })));
}
