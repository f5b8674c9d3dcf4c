// Brings the runs, deltas and conversation entries of an earlier release up to date, as they are read.

import type { JsonObject } from "../base/json.js";
import { isObject, mapChildren, valueAt, withoutUndefined } from "../base/json.js";
import { assert } from "../base/misuse.js";
import { calling } from "../base/wording.js";
import { blocksOf, toolUses, usesOf } from "./content.js";
import { applyDelta } from "./delta.js";
import { fingerprintOf } from "./fingerprint.js";
import type {
  Call,
  CallDecision,
  CallOutcome,
  Checkpoint,
  Message,
  Open,
  OpenCall,
  OpenCalls,
  PendingCall,
  Progress,
} from "./run.js";
import { VERSION } from "./run.js";

/** In version 1, the state of a turn's calls was spread over these lists. For each id, the last entry counts. */
interface OpenCallsV1 {
  readonly kind: "calls";
  readonly started: readonly string[];
  readonly asked?: readonly string[];
  /** `after` is the number of entries that `approvals` had at that time. Only later ones answer the question. */
  readonly questions?: readonly (PendingCall & { edited?: true; revision?: number; after?: number })[];
  readonly answers: readonly CallOutcome[];
  readonly approvals: readonly { id: string; approval: true | { deny: string }; input?: unknown; decidedBy?: string }[];
  readonly children?: readonly { id: string; delta: DeltaV1 }[];
  readonly results?: readonly { id: string; result: unknown; shown?: unknown }[];
}

type RecordV1 = Omit<Checkpoint, "version" | "progress"> & {
  readonly pending?: readonly PendingCall[];
  readonly progress: Omit<Progress, "open" | "unfinished"> & {
    readonly open?: Exclude<Open, OpenCalls> | OpenCallsV1;
    readonly unfinished?: OpenCallsV1;
  };
};

/** `kept` counts the unchanged entries at the start of each list, and `checkpoint` holds only those that follow. */
interface DeltaV1 {
  readonly kept: { messages: number; turns: number; calls: number; open?: Record<string, number>; summary?: true };
  readonly checkpoint: RecordV1;
}

/** How the answer of a call that never ran began, before such a call had the field `notRun`. */
const NOT_RUN_V1 = [
  "This call was not approved, and was not run.",
  "The run stopped first: this call was not started.",
  "This call was not run, because the task ended in the same turn.",
  "Rejected:",
  "There is no tool",
];

/** How the answer of a call that was cut short began, before such a call had the field `outcomeUnknown`. */
const OUTCOME_UNKNOWN_V1 = /^(No result after [\d.]+ ms|The run stopped during this call): outcome unknown/;

/** The record in today's format. It has not been checked yet, so this may throw for one that is damaged. */
export function upgradeRecord(record: JsonObject): unknown {
  return record.version === 1 ? fromV1(record as unknown as RecordV1) : record;
}

/** Applies the delta that a line of a journal, a field of a job or an entry of a conversation holds. */
export function applyStoredDelta(before: unknown, entry: unknown): unknown {
  assert(isObject(entry) && ("delta" in entry || "kept" in entry), "It is not a checkpoint.");
  if ("delta" in entry) return applyDelta(before, entry.delta);
  return applyDeltaV1(before as RecordV1 | undefined, entry as unknown as DeltaV1);
}

/**
 * Takes apart an entry of a conversation. In version 1, a message was an entry of its own, and the first message and the
 * key of one that was given as a result stood in the entry of a record.
 */
export function messageInEntry(
  entry: JsonObject,
  isFirst: boolean,
): { received?: { message?: Message["content"] | undefined; key?: string | undefined }; entry?: JsonObject } {
  const { message, key, checkpoint } = entry as { message?: Message["content"]; key?: string; checkpoint?: RecordV1 };
  if (message !== undefined) return { received: { message, key } };
  if (!isFirst || !checkpoint) return key === undefined ? { entry } : { received: { key }, entry };
  return { received: { message: checkpoint.messages.at(-1)?.content, key }, entry: { ...entry, delivered: 1 } };
}

/**
 * A result of version 1 kept no approval of a call that its stop had cut short. This gives the result its last turn back,
 * so that a person is asked about such a call. It is a step of its own, because it must know the agent's tools.
 */
export function withApprovalsOfV1(record: Checkpoint, alwaysNeedsApproval: (tool: string) => boolean): Checkpoint {
  const { open, unfinished } = record.progress;
  const turn = record.turns.at(-1);
  if (open || unfinished || turn?.decision !== "stop" || turn.message !== record.messages.length - 2) return record;
  const calls = usesOf(record.messages, turn).map(({ id, name, input }): OpenCall => {
    const call = record.calls.findLast((other) => other.id === id);
    const { edited, decidedBy } = call ?? {};
    const key = keyOfV1(record, id, input);
    const wasApproved = edited || decidedBy !== undefined || alwaysNeedsApproval(name);
    if (call?.result !== calling.outcomeUnknown || !wasApproved) return { id, key, outcome: call };
    const question = { input: call.input, parsedInput: call.input, edited, times: 1 };
    return { id, key, question, decision: { kind: "approve", decidedBy }, started: true };
  });
  if (!calls.some(({ started }) => started)) return record;
  return { ...record, progress: { ...record.progress, unfinished: { kind: "calls", calls } } };
}

function applyDeltaV1(before: RecordV1 | undefined, { kept, checkpoint }: DeltaV1): RecordV1 {
  const join = (old: unknown, count: number, added: readonly unknown[]): unknown[] => {
    const start = Array.isArray(old) ? old : [];
    assert(start.length >= count, "It continues a checkpoint that is missing.");
    return [...start.slice(0, count), ...added];
  };
  const { open, summary } = checkpoint.progress;
  const joinOpen = (field: unknown, name: string): unknown =>
    Array.isArray(field) ? join(valueAt(before, ["progress", "open", name]), kept.open?.[name] ?? 0, field) : field;
  return withoutUndefined({
    ...checkpoint,
    input: kept.messages === 0 ? checkpoint.input : before?.input,
    messages: join(before?.messages, kept.messages, checkpoint.messages),
    turns: join(before?.turns, kept.turns, checkpoint.turns),
    calls: join(before?.calls, kept.calls, checkpoint.calls),
    progress: withoutUndefined({
      ...checkpoint.progress,
      summary: kept.summary ? before?.progress.summary : summary,
      open: open && mapChildren(open, joinOpen),
    }),
  }) as RecordV1;
}

function fromV1(record: RecordV1): Checkpoint {
  const { open, unfinished, fallback, handovers } = record.progress;
  const ownIds = new Set(record.turns.flatMap((turn) => usesOf(record.messages, turn).map(({ id }) => id)));
  const progress: Progress = {
    ...record.progress,
    earlierCalls: record.calls.filter(({ id }) => !ownIds.has(id)).length || undefined,
    open: open?.kind === "calls" ? openCallsFromV1(record, open, record.messages.at(-1)) : open,
    unfinished: unfinished && openCallsFromV1(record, unfinished, record.messages.at(-2)),
    // The first releases did not store how a run came to its fallback. Such a run can go back to its first model.
    handovers: handovers ?? (fallback && [{ from: 0, ending: { stop: "api_error" }, tokens: 0 }]),
  };
  return { ...record, version: VERSION, calls: record.calls.map(callFromV1), progress: withoutUndefined(progress) };
}

function callFromV1<C extends Call>(call: C): C {
  const childCalls = call.childCalls?.map(callFromV1);
  const wasNotRun = !call.ok && NOT_RUN_V1.some((opening) => call.result.startsWith(opening));
  const isUnknown = !call.ok && OUTCOME_UNKNOWN_V1.test(call.result);
  const flags = { ...(wasNotRun && { notRun: true }), ...(isUnknown && { outcomeUnknown: true }) };
  return withoutUndefined({ ...call, childCalls, ...flags });
}

function openCallsFromV1(record: RecordV1, open: OpenCallsV1, reply: Message | undefined): OpenCalls {
  const calls = toolUses(blocksOf(reply)).map((use): OpenCall => {
    const isOwn = ({ id }: { id: string }): boolean => id === use.id;
    // The first releases kept a question only in a result's `pending`, and in a checkpoint only its id.
    const questions: OpenCallsV1["questions"] = (open.questions ?? record.pending)?.filter(isOwn);
    const asked = questions?.at(-1) ?? (open.asked?.includes(use.id) ? { input: use.input } : undefined);
    const { id, name, after = 0, ...question } = { id: use.id, name: use.name, after: 0, ...asked };
    const outcome = open.answers.find(isOwn);
    const deltas = (open.children ?? []).filter(isOwn).map(({ delta }) => delta);
    const child = deltas.reduce<RecordV1 | undefined>(applyDeltaV1, undefined);
    return withoutUndefined({
      id,
      key: keyOfV1(record, id, use.input),
      question: asked && { ...question, input: asked.input, times: questions?.length || 1 },
      decision: decisionFromV1(open, id, after),
      started: open.started.includes(id) || undefined,
      child: child && fromV1(child),
      outcome: outcome && callFromV1(outcome),
    });
  });
  return { kind: "calls", calls };
}

function decisionFromV1({ approvals, results }: OpenCallsV1, id: string, from: number): CallDecision | undefined {
  const entry = approvals.findLast((entry, at) => entry.id === id && at >= from);
  if (!entry) return undefined;
  const { approval, input, decidedBy } = entry;
  if (approval !== true) return withoutUndefined({ kind: "deny", reason: approval.deny, decidedBy });
  const given = results?.findLast((result) => result.id === id);
  if (given) return withoutUndefined({ kind: "result", result: given.result, shown: given.shown, decidedBy });
  return withoutUndefined({ kind: "approve", edit: input, decidedBy });
}

/** A call's idempotency key is derived, so that every process that opens the record finds the same one. */
function keyOfV1(record: Pick<Checkpoint, "id" | "startedAt">, callId: string, input: unknown): string {
  return fingerprintOf([record.id, record.startedAt, callId, input]);
}
