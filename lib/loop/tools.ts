// Takes a turn's calls of the user's tools through their checks and approvals, and runs them.

import { extend } from "../base/json.js";
import { truncate } from "../base/text.js";
import { calling, rejection } from "../base/wording.js";
import type { ToolUse } from "../record/content.js";
import type { FailedCall, OpenCalls, PendingCall } from "../record/run.js";
import { listNames } from "../schema/describe.js";
import { rejectionText } from "../schema/explain.js";
import { failed } from "./answers.js";
import { execute, type ReadyCall } from "./execute.js";
import { noteRepairs } from "./payload.js";
import { callBack, checkpoint, emit, type Session, stayAlive } from "./session.js";

/** A call that is ready to run, or the answer of one that will not. */
type Prepared = ReadyCall | FailedCall;

/** Answers every call that has no answer yet; or, if any waits for approval, runs none and returns those. */
export async function runCalls(session: Session, uses: ToolUse[]): Promise<PendingCall[]> {
  const prepared: Prepared[] = [];
  const pending: PendingCall[] = [];
  for (const use of uses) {
    if (openCalls(session).answers.some(({ id }) => id === use.id)) continue;
    const call = await prepare(session, use);
    prepared.push(call);
    if (!isReady(call)) continue;
    const waits = awaitsApproval(session, call);
    if (waits && (await waits)) pending.push({ id: use.id, name: use.name, input: call.checked.input });
  }
  if (pending.length > 0) {
    session.state.progress.open = extend(openCalls(session), { asked: pending.map(({ id }) => id) });
    return pending;
  }

  for (const group of session.plan.parallelTools ? [prepared] : prepared.map((call) => [call])) {
    // Stored as started before it starts: after a crash, a call may be taken for begun, but never for not begun.
    const ready = session.onCheckpoint ? group.filter(isReady) : [];
    if (ready.length > 0) await checkpoint(session, withStarted(openCalls(session), ready));
    // A failed checkpoint ends the run, but only once the calls that are underway have their results.
    const runs = group.map((call) => run(session, call));
    if (runs.length > 1) await Promise.allSettled(runs);
    for (const each of runs) await each;
  }
  return [];
}

async function prepare(session: Session, use: ToolUse): Promise<Prepared> {
  const { tools, finishName, repair } = session.plan;
  const { started, approvals } = openCalls(session);
  const tool = tools.get(use.name);
  const hasBegun = started.includes(use.id);
  const refuse = (why: string): FailedCall => failed(use, hasBegun ? calling.outcomeUnknown : why);

  if (!tool) {
    const names = [...tools.keys(), ...(finishName ? [finishName] : [])];
    return refuse(calling.unknown(truncate(use.name, 130), listNames(names)));
  }
  if (hasBegun && !tool.idempotent) return refuse(calling.outcomeUnknown);
  const approval = approvals.findLast(({ id }) => id === use.id)?.approval;
  if (approval && approval !== true) return refuse(calling.denied(approval.deny));
  const checked = await tool.contract.check(use.input, repair);
  return checked.issues ? refuse(rejectionText(checked.issues, rejection.callAgain(use.name))) : { use, tool, checked };
}

function awaitsApproval(session: Session, { use, tool, checked }: ReadyCall): boolean | Promise<unknown> {
  const { started, asked, approvals } = openCalls(session);
  const { needsApproval = false } = tool;
  if (started.includes(use.id) || approvals.some(({ id }) => id === use.id)) return false;
  // Once a person has been asked, only a person decides, whatever the rule would say now.
  if (asked?.includes(use.id)) return true;
  if (typeof needsApproval !== "function") return needsApproval;
  return callBack("needsApproval", () => needsApproval(checked.value, { context: session.context, callId: use.id }));
}

async function run(session: Session, call: Prepared): Promise<void> {
  const { progress } = session.state;
  const { id, name, input } = isReady(call) ? call.use : call;
  emit(session, { type: "tool_call", id, name, input });
  stayAlive(session);
  if (isReady(call)) {
    noteRepairs(session, call.checked);
    progress.open = withStarted(openCalls(session), [call]);
  }
  // Awaited either way, so that the whole group is marked as started before any answer is checkpointed.
  const answer = await (isReady(call) ? execute(session, call) : call);
  if (session.halted) return;
  const open = openCalls(session);
  progress.open = extend(open, { answers: [...open.answers, answer] });
  if (session.onEvent) emit(session, { type: "tool_result", ...answer });
  return checkpoint(session);
}

function isReady(call: Prepared): call is ReadyCall {
  return "tool" in call;
}

/** `progress.open` is replaced with each change, and holds calls until `runCalls` returns or the run is halted. */
function openCalls(session: Session): OpenCalls {
  if (session.halted) stayAlive(session);
  return session.state.progress.open as OpenCalls;
}

function withStarted(open: OpenCalls, calls: ReadyCall[]): OpenCalls {
  const ids = calls.map(({ use }) => use.id).filter((id) => !open.started.includes(id));
  return extend(open, { started: [...open.started, ...ids] });
}
