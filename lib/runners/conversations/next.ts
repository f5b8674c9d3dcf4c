// What a conversation needs next. Workers, callers and the stored state all go by this.

import { holdsApproval, reopened } from "../../core/record/call-state.js";
import { type Checkpoint, hasAnswer, type Run } from "../../core/record/run.js";
import { isGivenUp } from "./failure.js";
import { isWithdrawn, type Log, type StoredResult } from "./log.js";
import { assignmentsIn, handoversIn, heldIn, messagesOf } from "./messages.js";

/** What is to become of the conversation's run. */
export type NextRun =
  /** The conversation has been handed over, and the former assignee's run must be ended. */
  | { readonly kind: "close" }
  /** The latest run has not come to its end, or has ended in an outage. */
  | { readonly kind: "resume"; readonly record: Checkpoint | Run }
  /** Its calls wait for a person. */
  | { readonly kind: "wait"; readonly record: Extract<Run, { stop: "needs_approval" }> }
  /** It has ended with an approval in hand. A new run would throw that away, so messages are held. */
  | { readonly kind: "blocked"; readonly record: Run }
  /** The assignee owes the customer a reply. */
  | { readonly kind: "start" }
  | { readonly kind: "idle" };

/** What a worker is to do. A caller of `desk.run` is held up by neither of the two that are added here. */
export type NextStep =
  | NextRun
  | { readonly kind: "failed" }
  /** No more replies are bought until this one is delivered, by a worker of the agent that gave it. */
  | { readonly kind: "report"; readonly result: StoredResult; readonly agent: string };

export function nextRun(log: Log): NextRun {
  const { record } = log;
  if (isHandedOver(log)) return { kind: "close" };
  if (record && (!("stop" in record) || log.outage)) return { kind: "resume", record };
  if (record && "stop" in record) {
    if (record.stop === "needs_approval") return { kind: "wait", record };
    if (holdsApproval(reopened(record))) return { kind: "blocked", record };
  }
  return { kind: owesReply(log) ? "start" : "idle" };
}

export function nextStep(log: Log): NextStep {
  if (isGivenUp(log.failure)) return { kind: "failed" };
  const [result] = log.unreported;
  return result && !isHandedOver(log) ? { kind: "report", result, agent: agentOf(log, result) } : nextRun(log);
}

/** Whether there is a handover whose former run has not been closed yet. */
export function isHandedOver(log: Log): boolean {
  return handoversIn(log.inbox).length > log.closed;
}

function owesReply(log: Log): boolean {
  const messages = messagesOf(log);
  const latest = messages.findLastIndex(({ message }) => message !== undefined);
  if (heldIn(log).length === 0 || messages.slice(latest).some(({ reply }) => reply !== undefined)) return false;
  if (latest >= log.delivered) return true;

  // An assignment is all that is new. Only a record that has a `stop` is among the results.
  const answers = log.results.filter(
    (result) => result.delivered > latest && hasAnswer(result.stored as Run) && !isWithdrawn(log, result),
  );
  if (!answers.some((result) => agentOf(log, result) === log.assignee)) return true;
  // A result that only passed the conversation on is no reply, so a person who hands it back gets a new run. An agent
  // that hands it back does not, since it may have replied first, and two agents could otherwise go on for ever.
  const madeDuring = assignmentsIn(log.inbox).map(({ during }) => during);
  return madeDuring.at(-1) === undefined && answers.every(({ position }) => madeDuring.includes(position));
}

/** The name of the agent whose result this is. */
export function agentOf(log: Log, { closed }: StoredResult): string {
  return handoversIn(log.inbox)[closed]?.from ?? log.assignee;
}
