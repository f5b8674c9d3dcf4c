// Checks what a person has decided about a record's calls. Whatever cannot be honoured throws, before anything runs.

import { deepEqual, isObject, type JsonObject, jsonClone, valueAt } from "../base/json.js";
import { assert, Misuse, withErrorPrefix } from "../base/misuse.js";
import { isError } from "../base/shared.js";
import { whatModelReads } from "../loop/calls/execute.js";
import { checkCall } from "../loop/calls/prepare.js";
import type { Plan } from "../loop/session/plan.js";
import { abandonedCall, closingAnswer, wasNotRun } from "../record/answers.js";
import { type CallState, callStates, nestedId, pendingCalls, splitRevision } from "../record/call-state.js";
import type { Call, CallDecision, Checkpoint } from "../record/run.js";
import { toStoredResult } from "../record/tool-result.js";
import type { Issue } from "../schema/standard.js";
import type { ResumeOptions } from "./types.js";

/** What `resume` may add to a run. */
export type ResumeInput = Pick<ResumeOptions, "message" | "approvals" | "results" | "decidedBy">;

export interface NewDecision {
  /** As the caller gave it. */
  readonly id: string;
  /** The call's own id, after the ids of the calls that lead to its agent. */
  readonly path: readonly string[];
  readonly decision: CallDecision;
}

/** A call that can still be decided, with the plan of the agent that made it. There is none if that agent is gone. */
interface DecidableCall {
  readonly plan: Plan | undefined;
  readonly path: readonly string[];
  /** The names of the tools that lead to that agent. */
  readonly via: readonly string[];
  readonly call: CallState;
}

/** One entry of `approvals` or `results`. */
interface Given {
  readonly decision: CallDecision;
  readonly isRetry: boolean;
  /** Which of the questions about the call it answers. */
  readonly revision: number | undefined;
  /** Names the entry in an error. */
  readonly owner: string;
}

/**
 * Resolves to the decisions that are new. One that was honoured before is left out, so repeating it does no harm.
 *
 * @param plan Without it, a call can only be denied, or given the outcome that it has had.
 */
export async function validateResumeInput(
  plan: Plan | undefined,
  record: Checkpoint,
  { message, approvals, results, decidedBy }: ResumeInput,
): Promise<NewDecision[]> {
  const decisions: NewDecision[] = [];
  const calls = approvals || results ? new Map(callsIn(plan, record)) : undefined;
  for (const [option, entries] of Object.entries({ approvals, results })) {
    if (!entries) continue;
    assert(
      message === undefined,
      `Give \`${option}\` or \`message\`, not both: a message answers pending calls as not approved.`,
      "invalid_input",
    );
    for (const [id, given] of Object.entries(entries)) {
      const owner = `\`${option}["${id}"]\``;
      const { id: callId, revision } = splitRevision(id);
      const found = calls?.get(callId);
      if (!found) {
        const message = `\`${option}\` names ${id}, which is not an open call. Pending: ${openIds(record)}.`;
        throw new Misuse(message, { code: "unknown_call" });
      }
      assert(
        option === "approvals" || !Object.hasOwn(approvals ?? {}, id),
        `${owner}: that call is in \`approvals\` too. Give it a result, or deny it.`,
        "invalid_input",
      );
      const decision = option === "approvals" ? readApproval(given, owner) : readResult(given, owner);
      const isRetry = valueAt(given, ["retry"]) === true && option === "approvals";
      const answer = { decision, isRetry, revision, owner };
      if (!("call" in found)) assertHonoured(answer, found);
      else if (isNew(answer, found.call))
        decisions.push({ id, path: found.path, decision: { ...(await fitToCall(found, decision, owner)), decidedBy } });
    }
  }
  return decisions;
}

/** Every call of the record and of its child agents, by id: as it is if it can still be decided, or else as it ended. */
function* callsIn(
  plan: Plan | undefined,
  record: Checkpoint,
  above: readonly string[] = [],
  via: readonly string[] = [],
): Generator<[string, DecidableCall | Call]> {
  const idOf = (call: { id: string }): string => [...above, call.id].reduce(nestedId);
  const past = (call: Call): [string, Call][] => [call, ...(call.childCalls ?? [])].map((each) => [idOf(each), each]);
  for (const call of record.calls) yield* past(call);
  for (const call of callStates(record).filter(({ use }) => use.name !== plan?.finishName)) {
    const { use, status, decision, child } = call;
    const path = [...above, use.id];
    const isPast = status === "started" || status === "answered" || decision?.kind === "result";
    // Nobody has been asked about the outcome of a call that has only started, so it counts as one that has run.
    const asRun = status === "started" && { outcomeUnknown: undefined };
    yield* isPast
      ? past({ ...closingAnswer(call, abandonedCall), ...asRun } as Call)
      : [[idOf(call), { plan, path, via, call }]];
    if (child && status === "started")
      yield* callsIn(plan?.tools.get(use.name)?.child?.plan, child, path, [...via, use.name]);
  }
}

function openIds(record: Checkpoint): string {
  return (
    pendingCalls(record)
      .map(({ id }) => id)
      .join(", ") || "none"
  );
}

function readApproval(given: unknown, owner: string): CallDecision {
  if (given === true) return { kind: "approve" };
  const { deny, input, retry }: JsonObject = isObject(given) ? given : {};
  const isOneAnswer = [deny, input, retry].filter((field) => field !== undefined).length === 1;
  if (isOneAnswer && typeof deny === "string") return { kind: "deny", reason: deny };
  if (isOneAnswer && retry === true) return { kind: "approve" };
  assert(
    isOneAnswer && input !== undefined,
    `${owner} must be \`true\` or \`{ deny: reason }\`, or \`{ input }\` for an edit, or \`{ retry: true }\` for an unknown outcome.`,
    "invalid_input",
  );
  return { kind: "approve", edit: asJson(owner, () => jsonClone(input)) };
}

function readResult(given: unknown, owner: string): CallDecision {
  assert(given !== undefined, `${owner} is undefined. Give the call's result.`, "invalid_input");
  assert(
    !isError(given),
    `${owner} is an Error, and a result counts as a success. Deny the call with the reason.`,
    "invalid_input",
  );
  return { kind: "result", result: asJson(owner, () => toStoredResult(given)) };
}

function asJson(owner: string, convert: () => unknown): unknown {
  return withErrorPrefix(`${owner} cannot be stored as JSON:`, convert, "invalid_input");
}

/** Whether the decision changes a call that is still open. It throws if the call cannot take it any more. */
function isNew({ decision, isRetry, revision, owner }: Given, call: CallState): boolean {
  const isAboutOutcome = call.question?.needs === "outcome";
  const isCurrent = revision === call.question?.revision;
  if (isAboutOutcome && !isCurrent) {
    assert(
      decision.kind === "approve",
      `${owner} comes too late: the call has begun, and may have had its effect.`,
      "too_late",
    );
    return false;
  }
  if (call.decision?.kind === "deny") {
    assert(decision.kind === "deny", `${owner} comes too late: the call has been denied.`, "too_late");
    return false;
  }
  if (decision.kind !== "approve") return true;
  // An approval of the call's earlier values, such as a second click, does not approve the values that it has now.
  if (!isCurrent) return false;
  assert(
    isRetry === isAboutOutcome,
    isRetry
      ? `${owner}: \`{ retry: true }\` is for a call whose outcome is unknown, and this call has not run.`
      : `${owner}: this call may have had its effect already. If it did, give its result in \`results\`. If not, answer \`{ retry: true }\`, or deny it.`,
    "invalid_input",
  );
  return true;
}

/** A decision on a call that is past may only repeat what became of it. */
function assertHonoured(given: Given, past: Call): void {
  const fate = wasNotRun(past) ? "was answered as not run" : "has run";
  const why = given.decision.kind === "result" || given.isRetry ? "has had another answer" : fate;
  assert(wasHonoured(given, past), `${given.owner} comes too late: the call ${why}.`, "too_late");
}

function wasHonoured({ decision, isRetry, revision }: Given, past: Call): boolean {
  const wasLeftUnknown = !past.ok && past.outcomeUnknown === true && revision !== undefined;
  switch (decision.kind) {
    case "result":
      return past.ok && deepEqual(past.result, decision.result);
    case "deny":
      return wasNotRun(past) || wasLeftUnknown;
    case "approve":
      if (wasNotRun(past) || (isRetry && wasLeftUnknown)) return false;
      // A call that had to be asked again was shown with its edit, so a plain approval of it covers that edit.
      return decision.edit === undefined
        ? !past.edited || revision !== undefined
        : deepEqual(decision.edit, past.input);
  }
}

/** Checks that the call's tool, as it is now, can take the decision, and adds what must be stored with it. */
async function fitToCall(found: DecidableCall, decision: CallDecision, owner: string): Promise<CallDecision> {
  const { plan, call } = found;
  if (decision.kind === "deny") return decision;
  const { name } = call.use;
  const tool = plan?.tools.get(name);
  // What has happened can be reported whatever has become of the tool.
  if (decision.kind === "result" && call.question?.needs === "outcome")
    return plan && tool
      ? { ...decision, ...(await whatModelReads(plan, tool, decision.result, decision.result)) }
      : decision;
  assert(
    plan && tool,
    `${owner}: ${whatIsGone(found)}. Deny the call, or resume with an agent that has it.`,
    "agent_changed",
  );
  // If the person gave the kind of decision that they were asked for, the agent has changed, and their input is not at
  // fault.
  const wasAskedFor =
    call.question !== undefined && (decision.kind === "result") === (call.question.needs === "result");
  const code = wasAskedFor ? "agent_changed" : "invalid_input";
  if (decision.kind === "result") {
    assert(tool.external, `${owner}: ${name} is not an external tool. Decide on it with \`approvals\`.`, code);
    return { ...decision, ...(await whatModelReads(plan, tool, decision.result, decision.result)) };
  }
  assert(
    !tool.external,
    `${owner}: ${name} is external, so it wants a result. Give one in \`results\`, or deny it.`,
    code,
  );
  if (decision.edit !== undefined) {
    const { issues } = await tool.contract.check(tool.contract.wrap(decision.edit), false);
    assert(
      !issues,
      `${owner}: the edited input does not fit the schema of ${name}.\n${listIssues(issues)}`,
      "invalid_input",
    );
    return decision;
  }

  assert(
    call.decision?.kind !== "approve" || call.decision.edit === undefined,
    `${owner} comes too late: the call has been approved with an edit. To change that, give another edit, or deny it.`,
    "too_late",
  );
  const { issues } = await checkCall(plan, tool, call);
  assert(
    !issues || !call.question,
    `${owner}: the input no longer fits the schema of ${name}. Edit the call, or deny it.\n${listIssues(issues)}`,
    "agent_changed",
  );
  return decision;
}

function whatIsGone({ plan, via, call: { use } }: DecidableCall): string {
  const agent = via.length > 0 ? `the child agent ${via.join(" > ")}` : "this agent";
  return plan ? `the tool ${use.name} is gone from ${agent}` : `${agent}, which has called ${use.name}, is gone`;
}

export function listIssues(issues: readonly Issue[] = []): string {
  return issues.map(({ path, message }) => `${path}: ${message}`).join("\n");
}
