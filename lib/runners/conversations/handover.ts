// What becomes of a conversation's run when it changes hands.

import type { Definition } from "../../core/agent/definition.js";
import { Misuse } from "../../core/base/misuse.js";
import { cancelledRun } from "../../core/loop/continuation.js";
import { reopened } from "../../core/record/call-state.js";
import { systemBlocks } from "../../core/record/content.js";
import { fingerprintOf } from "../../core/record/fingerprint.js";
import type { Checkpoint, Run } from "../../core/record/run.js";
import { type Addition, isWaiting, type Log, positionsOf, toAddition } from "./log.js";
import { handoversIn, heldIn } from "./messages.js";
import { nextStep } from "./next.js";

/** The name of a desk whose agent has none. */
const DEFAULT_NAME = "default";

/** The assignee that an agent's desk answers for. */
export function deskNameOf({ plan }: Definition): string {
  return plan.name ?? DEFAULT_NAME;
}

export function assignedError(id: string, assignee: string, advice: string): Misuse {
  const message = `Conversation ${JSON.stringify(id)} is assigned to ${JSON.stringify(assignee)}. ${advice}`;
  return new Misuse(message, { code: "assigned" });
}

/** The agent that has made the latest run. It is the assignee, unless there has been a handover since. */
export function ownerOfRun(log: Log): string {
  return handoversIn(heldIn(log))[0]?.from ?? log.assignee;
}

/**
 * The entry that ends the former assignee's run, and cancels its approvals. Any desk can store it.
 *
 * @param latest The run as it has ended in this process, with how many more messages have joined it.
 */
export function closingOf(log: Log, { plan }: Definition, latest?: { run: Run; delivered: number }): Addition {
  const withdrawn = positionsOf(log.unreported.filter(isWaiting));
  const entry = { closed: handoversIn(log.inbox).length, withdrawn };

  const record = latest?.run ?? log.record;
  const run = record && isUnderway(record) ? cancelledRun(record, plan.finishName) : latest?.run;
  if (!run) return { entry };
  return toAddition(log, run, { ...entry, delivered: latest?.delivered, next: run.pending && "report" });
}

function isUnderway(record: Checkpoint | Run): boolean {
  const { open, vote } = reopened(record).progress;
  return !("stop" in record) || open !== undefined || vote !== undefined;
}

/**
 * The assignee, also of a conversation that was stored before there were any. If that has work left, it is the agent
 * that made its latest run. An agent that has been given its name since is known by its prompt and tools.
 */
export function assigneeOf(log: Log, definition: Definition): string {
  const { assignee, record } = log;
  const name = deskNameOf(definition);
  if (assignee || !record || nextStep(log).kind === "idle") return assignee || name;
  return record.agent ?? (hasMade(definition, record) ? name : DEFAULT_NAME);
}

function hasMade(definition: Definition, { fingerprint }: Checkpoint): boolean {
  if (definition.systemReadsContext) return false;
  return fingerprint === fingerprintOf([systemBlocks(definition.system(undefined)), definition.models.tools]);
}
