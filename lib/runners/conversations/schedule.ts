// When a conversation is due, and for whom.

import { callStates, holdsApproval, reopened } from "../../core/record/call-state.js";
import { type Checkpoint, hasAnswer, isTransient, type Run } from "../../core/record/run.js";
import { type Failure, hasTimeLeft, isGivenUp, retryDelay, serialiseFailure } from "./failure.js";
import { type Entry, isWaiting, type Log, resultOf } from "./log.js";
import { assignmentsIn, handoversIn, heldIn } from "./messages.js";
import { type NextStep, nextRun, nextStep } from "./next.js";
import type { ConversationEntry } from "./store.js";

const HOUR_MS = 3_600_000;

/** How much longer workers must leave the conversation to a caller of `desk.run`, who waits to answer its own message. */
export function reservedForMs(log: Log): number {
  const left = new Set(log.left.map((index) => log.inbox[index]));
  const ends = heldIn(log).map((held) => (left.has(held) ? 0 : (held.caller?.until ?? 0)));
  return ends.reduce((longest, end) => Math.max(longest, end - Date.now()), 0);
}

/** How many runs workers have begun in the last hour, leaving out those from before the conversation was revived. */
export function runsInLastHour({ inbox, begun }: Log): number {
  const { revivedAt = 0 } = assignmentsIn(inbox).findLast((each) => each.revivedAt !== undefined) ?? {};
  return begun.filter(({ position, at }) => position >= revivedAt && at > Date.now() - HOUR_MS).length;
}

/**
 * What is to become of a new result.
 *
 * @param isAccountFailure Whether its last request failed for a bad key or an unpaid bill, which someone can put right.
 */
export function fateOf(log: Log, run: Run, isAccountFailure: boolean): Entry["next"] {
  if (run.stop === "needs_approval") return hasNewQuestion(log, run) ? "report" : undefined;
  const isOutage = !hasAnswer(run) && (isTransient(run) || (isAccountFailure && run.error !== undefined));
  // A deadline starts anew on resume, so the approval that it has cut short can still be used or settled.
  const mayRecover = isOutage || (run.stop === "deadline" && holdsApproval(reopened(run)));
  return mayRecover && hasTimeLeft(log.outage?.since ?? Date.now()) ? "retry" : "report";
}

/** A run that waits again only for answers that it had waited for already has nothing new to report. */
function hasNewQuestion({ results }: Log, run: Run): boolean {
  const before = results.findLast(isWaiting);
  const known = new Set(before && questionsIn(resultOf(before)));
  return questionsIn(run).some((question) => !known.has(question));
}

/** A call that is put to a person a second time may keep its id, so the count is part of a question's name. */
function questionsIn(record: Checkpoint): string[] {
  return callStates(record).flatMap(({ key, status, question, child }) => {
    if (status === "started" && child) return questionsIn(child);
    return status === "waiting" ? `${key} ${question?.times}` : [];
  });
}

/**
 * What is stored beside each entry. A conversation that still has work is `running`, and so `stalled` without a lease.
 *
 * @param writer The name of the desk that stores this, and its first wait after a failure.
 */
export function standingOf(
  log: Log,
  writer: { readonly name: string; readonly retryMs: number },
  newFailure?: Failure,
): Omit<ConversationEntry, "position" | "text"> {
  const { assignee, received } = log;
  const step = nextStep(log);
  const workInMs = waitBefore(step, log, writer.retryMs);
  const failure = newFailure ?? (workInMs !== undefined || step.kind === "failed" ? log.failure : undefined);
  const dueFor = step.kind === "close" ? "" : step.kind === "report" ? step.agent : assignee;
  const isOffered = dueFor === assignee && assignee !== writer.name && handoversIn(heldIn(log)).length > 0;
  const retryInMs = failure?.retryAt && Math.max(failure.retryAt - Date.now(), workInMs ?? 0);
  // Only an agent's worker can tell that the new assignee is an agent. Until one has, it counts among people's.
  const dueMs = isGivenUp(failure) ? undefined : (retryInMs ?? workInMs ?? (isOffered ? 0 : undefined));
  const state = stateOf(log, failure);
  return { state, assignee, received, dueMs, dueFor, isOffered, failure: serialiseFailure(failure) };
}

function stateOf(log: Log, failure: Failure | undefined): ConversationEntry["state"] {
  if (isGivenUp(failure)) return "failed";
  const { kind } = nextRun(log);
  if (kind === "wait") return "waiting";
  return kind === "idle" && !failure ? "idle" : "running";
}

/** Undefined if the step is nothing that a worker does. */
function waitBefore(step: NextStep, log: Log, retryMs: number): number | undefined {
  switch (step.kind) {
    case "close":
    case "report":
      return 0;
    case "start":
    case "resume": {
      const { outage, results } = log;
      const retryAt = outage ? (results.at(-1)?.at ?? 0) + retryDelay(retryMs, outage.count) : 0;
      return Math.max(retryAt - Date.now(), reservedForMs(log));
    }
    case "wait":
    case "blocked":
    case "idle":
    case "failed":
      return undefined;
  }
}
