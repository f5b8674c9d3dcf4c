// Checks a person's decisions and stores them. That runs no tool, and asks no model.

import { type NewDecision, validateResumeInput } from "../../core/agent/decisions.js";
import type { ResumeOptions } from "../../core/agent/types.js";
import { assert } from "../../core/base/misuse.js";
import { plural } from "../../core/base/text.js";
import { cancelledRun, decidedCheckpoint } from "../../core/loop/continuation.js";
import { pendingCalls, reopened, waitsForPerson } from "../../core/record/call-state.js";
import type { Call, Checkpoint, Run } from "../../core/record/run.js";
import type { Desk } from "./desk.js";
import { assignedError, closingOf, ownerOfRun } from "./handover.js";
import type { LeasedConversation } from "./leased.js";
import { type Log, toAddition, withAddition } from "./log.js";
import { unreadIn } from "./messages.js";
import { isHandedOver, nextRun } from "./next.js";

/** What `decide` takes. */
export interface Deciding<C extends Call = Call>
  extends Pick<ResumeOptions<unknown, unknown, C>, "approvals" | "results" | "decidedBy"> {
  /** How many held messages the reviewer saw. If there are more by now, any decision but a denial throws `too_late`. @default 0 */
  seen?: number | undefined;
}

export async function decide(desk: Desk, id: string, given: Deciding): Promise<void> {
  // A second click comes while the first is being carried out, and must not have to wait for that run's lease.
  const log = await desk.find(id);
  const closed = isHandedOver(log) ? withAddition(log, closingOf(log, desk.definition)) : log;
  if ((await newDecisions(desk, id, closed, given)).length === 0) return;
  await desk.withLease(id, (conversation) => storeDecisions(desk, conversation, given));
  desk.wakeWorkers();
}

/** Resolves to whether any of the decisions was new. */
export async function storeDecisions(desk: Desk, conversation: LeasedConversation, given: Deciding): Promise<boolean> {
  for (;;) {
    await conversation.closeFormerRun();
    const { id, log } = conversation;
    const decisions = await newDecisions(desk, id, log, given);
    if (!log.record || decisions.length === 0) return false;
    const record = afterDecisions(desk, log, decidedCheckpoint(log.record, decisions));
    if (await conversation.appendUnlessChanged(log, toAddition(log, record))) return true;
  }
}

function afterDecisions({ definition }: Desk, log: Log, checkpoint: Checkpoint): Checkpoint | Run {
  if (ownerOfRun(log) !== log.assignee) return cancelledRun(checkpoint, definition.plan.finishName);
  // Until the run can go on, it stays a result, so that the next reviewer finds the calls that are left.
  const stillWaits = nextRun(log).kind === "wait" && waitsForPerson(checkpoint);
  return stillWaits ? { ...checkpoint, stop: "needs_approval", pending: pendingCalls(checkpoint) } : checkpoint;
}

/** The decisions that would change the conversation. Whatever cannot be honoured throws. */
async function newDecisions(desk: Desk, id: string, log: Log, given: Deciding): Promise<NewDecision[]> {
  const { approvals, results, decidedBy, seen = 0 } = given;
  const [callId] = Object.keys({ ...approvals, ...results });
  if (callId === undefined) return [];
  assert(log.record, `The decision names ${callId}, but this conversation has made no call yet.`, "unknown_call");

  // Only the agent that made a call can tell whether its tool takes an approval, and only the assignee may run it.
  const owner = ownerOfRun(log);
  const plan = owner === desk.name && log.assignee === desk.name ? desk.definition.plan : undefined;
  const checking = validateResumeInput(plan, reopened(log.record), { approvals, results, decidedBy });
  const decisions = await checking.catch((thrown) => {
    if (plan || thrown?.code !== "agent_changed") throw thrown;
    const advice = `Only the desk of ${JSON.stringify(owner)} can let its call run, while it has the conversation.`;
    throw assignedError(id, log.assignee, advice);
  });

  const held = unreadIn(log).length;
  assert(
    held <= seen || decisions.every(({ decision }) => decision.kind === "deny"),
    `The decision comes too late: the conversation holds ${plural(held, "message")}, and \`seen\` is ${seen}. Show the new ones, and ask again.`,
    "too_late",
  );
  return decisions;
}
