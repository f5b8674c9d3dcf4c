// Reads the calls of the open turn. A call of a child agent is known by the two ids joined with a dot, at any depth.

import { withoutUndefined } from "../base/json.js";
import type { ToolUse } from "./content.js";
import { asSent, blocksOf, toolUses } from "./content.js";
import type { Checkpoint, OpenCall, OpenCalls, PendingCall, Question } from "./run.js";

/** A stored call together with the model's request for it. */
export interface CallState extends OpenCall {
  readonly use: ToolUse;
  readonly status: "waiting" | "ready" | "started" | "answered";
  /** A person's input, in place of the model's. */
  readonly edit: unknown;
}

type Conversation = Pick<Checkpoint, "messages" | "progress">;

export function openCallsOf({ progress: { open } }: Pick<Checkpoint, "progress">): OpenCalls | undefined {
  return open?.kind === "calls" ? open : undefined;
}

/** The calls of the open turn, in order, finish calls included. There are none if no turn is open. */
export function callStates(record: Conversation): CallState[] {
  const calls = openCallsOf(record)?.calls;
  if (!calls) return [];
  const uses = toolUses(blocksOf(record.messages.at(-1)));
  return calls.flatMap((call, at) => (uses[at] ? toCallState(call, asSent(uses[at])) : []));
}

export function toCallState(call: OpenCall, use: ToolUse): CallState {
  // The fields are named, because V8 is slow to add fields to a spread copy, and every step comes here several times.
  const { id, key, question, decision, started, child, error, outcome } = call;
  const newEdit = decision?.kind === "approve" ? decision.edit : undefined;
  // An edit that had to be shown again stays in force when it is approved.
  const shownEdit = question?.edited ? question.input : undefined;
  const edit = newEdit === undefined ? shownEdit : newEdit;
  return { id, key, question, decision, started, child, error, outcome, use, status: statusOf(call), edit };
}

function statusOf({ outcome, started, question, decision }: OpenCall): CallState["status"] {
  if (outcome) return "answered";
  if (started) return "started";
  return question && !decision ? "waiting" : "ready";
}

export function waitsForOutcome({ status, question }: CallState): boolean {
  return status === "waiting" && question?.needs === "outcome";
}

/** Whether a person has approved this call. If it is cut short, only a person can then say what became of it. */
export function isApproved({ decision }: CallState): boolean {
  return decision?.kind === "approve";
}

/**
 * Asks what became of an approved call that was cut short. The question has a new id, so that a second click on Approve
 * cannot answer it.
 */
export function outcomeQuestion({ use, edit, question, decision }: CallState): Omit<Question, "times"> {
  const approval = decision?.kind === "approve" ? decision : undefined;
  return {
    input: edit ?? question?.input ?? use.input,
    parsedInput: approval?.parsedInput ?? approval?.edit ?? question?.parsedInput,
    needs: "outcome",
    edited: edit === undefined ? undefined : true,
    revision: (question?.revision ?? 1) + 1,
  };
}

export function nestedId(callId: string, childCallId: string): string {
  return `${callId}.${childCallId}`;
}

/** The calls that wait for a person, as that person is shown them. Those of child agents are among them. */
export function pendingCalls(record: Conversation): PendingCall[] {
  return callStates(record).flatMap(pendingIn);
}

export function pendingIn({ use, status, question, child, error }: CallState): PendingCall[] {
  if (status === "started" && child) {
    return pendingCalls(child).map((inner) => ({
      ...inner,
      id: nestedId(use.id, inner.id),
      via: [use.name, ...(inner.via ?? [])],
    }));
  }
  if (status !== "waiting" || !question) return [];
  const { edited, revision, approvedBefore, times, ...shown } = question;
  return [{ id: revision ? `${use.id}~${revision}` : use.id, name: use.name, ...shown, ...(error && { error }) }];
}

export function hasUnknownOutcome(record: Conversation): boolean {
  return pendingCalls(record).some(({ needs }) => needs === "outcome");
}

/** Splits an id from `pending` into the call's own id and the revision of the question, if it has one. */
export function splitRevision(pendingId: string): { id: string; revision: number | undefined } {
  const [, id = pendingId, revision] = /^(.*)~(\d+)$/.exec(pendingId) ?? [];
  return { id, revision: revision === undefined ? undefined : Number(revision) };
}

/** Whether a person has approved a call that has not started yet, in this run or in a child agent. */
export function hasUnusedApproval(record: Conversation): boolean {
  return callStates(record).some(({ status, decision, child }) =>
    status === "started" ? child && hasUnusedApproval(child) : status === "ready" && decision?.kind === "approve",
  );
}

/** Whether a call that has no answer yet has been approved or waits for a person, in this run or in a child agent. */
export function holdsApproval(record: Conversation): boolean {
  return callStates(record).some(
    (call) =>
      call.status !== "answered" &&
      (call.status === "waiting" || isApproved(call) || (call.child && holdsApproval(call.child))),
  );
}

/** Whether nothing can run before a person has decided. A child agent that has all its decisions need not wait for another. */
export function waitsForPerson(record: Conversation): boolean {
  const calls = callStates(record);
  const children = calls.flatMap(({ status, child }) => (status === "started" && child) || []);
  return calls.some(({ status }) => status === "waiting") || (children.length > 0 && children.every(waitsForPerson));
}

/** A stored record as the loop goes on with it. A result that had to close an unfinished turn gets that turn back. */
export function reopened<Stored extends Checkpoint>(record: Stored): Stored {
  const { unfinished, ...progress } = record.progress;
  if (!unfinished) return record;

  const ids = new Set(unfinished.calls.map(({ id }) => id));
  const turns = record.turns.map((turn, at) =>
    at < record.turns.length - 1 ? turn : withoutUndefined({ ...turn, decision: "open" as const, reason: undefined }),
  );
  const calls = record.calls.filter(({ id }) => !ids.has(id));
  return {
    ...record,
    messages: record.messages.slice(0, -1),
    turns,
    calls,
    progress: { ...progress, open: unfinished },
  };
}
