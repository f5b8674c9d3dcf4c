// A conversation as the sum of its messages and entries. They are a stored format: see docs/format.md.

import type { Content } from "../../core/agent/types.js";
import { deepFreeze, isObject, isTooDeep, type JsonObject, tryParseJson } from "../../core/base/json.js";
import { assert, Misuse } from "../../core/base/misuse.js";
import { messageOf } from "../../core/base/text.js";
import { pendingCalls } from "../../core/record/call-state.js";
import { type Delta, deltaBetween } from "../../core/record/delta.js";
import { MAX_RECORD_DEPTH, parseRecord, serialise } from "../../core/record/parse.js";
import { type Checkpoint, type Message, type OwnOptions, type Run, VERSION } from "../../core/record/run.js";
import { applyStoredDelta, messageInEntry } from "../../core/record/upgrade.js";
import { NO_USAGE } from "../../core/record/usage.js";
import { type Failure, parseFailure } from "./failure.js";
import type { Texts } from "./store.js";

/** A change of assignee, or with the same name twice, a note or a revival. */
export interface Assignment {
  readonly from: string;
  readonly to: string;
  readonly note?: string | undefined;
  /** Set if the conversation had failed: how many entries it had then. */
  readonly revivedAt?: number | undefined;
  /** Set if it was made from `onResult`: the position of that result. */
  readonly during?: number | undefined;
}

/** What was sent to a conversation: a customer's message, a colleague's reply, or an assignment. */
export interface Received {
  readonly reply?: string | undefined;
  readonly assignment?: Assignment | undefined;
  /** With either of those: the positions of undelivered results that it has overtaken, and that are never to be sent. */
  readonly withdrawn?: readonly number[] | undefined;
  /** Absent if only the key is kept, since the message itself was given as an external result. */
  readonly message?: Content | undefined;
  readonly key?: string | undefined;
  /** Set if it came with `desk.run`: the options that no run may read it without, and until when its caller waits for it. */
  readonly caller?: { readonly own: OwnOptions; readonly until: number } | undefined;
  /** Set if it was given as `input`. `message` is then the last message that the input was rendered to. */
  readonly start?: {
    readonly earlier: readonly Message[];
    readonly json?: unknown;
    readonly typedInput?: string | undefined;
  };
}

export interface Entry {
  /** Of the latest checkpoint or result. */
  readonly delta?: Delta | undefined;
  /** How many more of the messages have joined the conversation with that record. */
  readonly delivered?: number | undefined;
  /** For a result: when it was stored, in milliseconds since 1970. */
  readonly at?: number | undefined;
  /** For a result: whether its run is to be tried again, or whether it is for `onResult`. */
  readonly next?: "retry" | "report" | undefined;
  /** The position of a result that `onResult` or a caller has got. */
  readonly reported?: number | undefined;
  /** The place in the inbox of a held message whose caller no longer waits for it. */
  readonly left?: number | undefined;
  /** For the first record of a run that a worker has begun: when that was. */
  readonly begun?: number | undefined;
  /** Set if the former assignee's run has been closed: how many handovers there had been by then. */
  readonly closed?: number | undefined;
  /** With `closed`: the positions of undelivered results whose approvals it has cancelled. */
  readonly withdrawn?: readonly number[] | undefined;
}

export interface StoredResult {
  readonly position: number;
  /** In any version of the format. `resultOf` opens it. */
  readonly stored: unknown;
  /** Set if this process has stored it. */
  readonly record: Checkpoint | Run | undefined;
  readonly at: number | undefined;
  /** How many messages had joined the conversation by then. */
  readonly delivered: number;
  /** How many handovers had been closed by then, which tells whose result it is. */
  readonly closed: number;
}

/** Failures in a row. */
interface Streak {
  readonly count: number;
  readonly since: number;
}

export interface Log {
  /** Empty if the conversation was stored before there were assignees. */
  readonly assignee: string;
  /** Set while a worker has failed at the conversation, and nothing has gone forward since. */
  readonly failure: Failure | undefined;
  /** The latest checkpoint or result. */
  readonly record: Checkpoint | Run | undefined;
  /** The same as the entries give it, in any version of the format. The next delta is from this. */
  readonly stored: unknown;
  /** How many entries there are. */
  readonly length: number;
  /** All that was sent, oldest first. */
  readonly inbox: readonly Received[];
  /** How many of those the store counts. The first ones of an old conversation are among its entries instead. */
  readonly received: number;
  readonly delivered: number;
  readonly results: readonly StoredResult[];
  /** The results that are still to go to `onResult`. */
  readonly unreported: readonly StoredResult[];
  readonly left: readonly number[];
  /** Set from a result that is to be tried again, until one that is not. */
  readonly outage: Streak | undefined;
  readonly closed: number;
  /** The runs that workers have begun. */
  readonly begun: readonly { readonly position: number; readonly at: number }[];
}

/** An entry to store, with the record that its delta leads to. */
export interface Addition {
  readonly entry: Entry;
  readonly record?: Checkpoint | Run;
  readonly stored?: unknown;
}

export const EMPTY_LOG: Log = {
  assignee: "",
  failure: undefined,
  record: undefined,
  stored: undefined,
  length: 0,
  inbox: [],
  received: 0,
  delivered: 0,
  results: [],
  unreported: [],
  left: [],
  outage: undefined,
  closed: 0,
  begun: [],
};

/** Stands for the run of a conversation whose first message nobody has taken up yet. */
export const EMPTY_RUN: Checkpoint = {
  version: VERSION,
  id: "",
  labels: {},
  model: "",
  startedAt: "",
  fingerprint: "",
  messages: [],
  turns: [],
  calls: [],
  steps: 0,
  usage: NO_USAGE,
  apiStopReason: null,
  progress: { rejections: 0, reminders: 0, cutOffs: 0 },
};

/** Stands for the result of a conversation that a colleague has answered before any agent began. */
export const NO_RUN: Run = deepFreeze({ ...EMPTY_RUN, stop: "interrupted" });

export function readLog(id: string, texts: Texts | undefined): Log {
  try {
    return texts ? toLog(texts) : EMPTY_LOG;
  } catch (cause) {
    throw new Misuse(`Conversation ${JSON.stringify(id)} cannot be read. ${messageOf(cause)}`, { cause });
  }
}

/** What is known of a conversation without its texts. That is enough to store a failure of one that cannot be read. */
export function bareLog({ assignee, failure, entries, messages }: Texts): Log {
  return { ...EMPTY_LOG, assignee, failure: parseFailure(failure), length: entries.length, received: messages.length };
}

function toLog(texts: Texts): Log {
  let log = EMPTY_LOG;
  const inbox: Received[] = [];
  for (const given of texts.entries.map(parseText)) {
    const { received, entry } = messageInEntry(given, log.length === 0);
    if (received) inbox.push(received);
    log = withAddition(log, { entry: entry ?? {}, stored: entry && storedAfter(log, entry) });
  }
  const record = log.stored === undefined ? undefined : open(log.stored);
  const { assignee, failure, received } = bareLog(texts);
  const whole = { ...log, assignee, failure, received, record, inbox: [...inbox, ...texts.messages.map(parseText)] };
  return { ...whole, unreported: log.unreported.filter((result) => !isWithdrawn(whole, result)) };
}

export function isWithdrawn({ inbox }: Log, { position }: StoredResult): boolean {
  return inbox.some(({ withdrawn }) => withdrawn?.includes(position));
}

function parseText(text: string, position: number): JsonObject {
  const value = tryParseJson(text);
  assert(isObject(value) && Object.keys(value).length > 0, `It is damaged: the text at ${position} is not finial's.`);
  return value;
}

/** An entry with one of these needs no record. Version 0.1.0 wrote `failed` for each of a worker's failures. */
const NOTES = ["reported", "left", "closed", "failed"];

function storedAfter({ stored }: Log, entry: JsonObject): unknown {
  const isOnlyNote = !("delta" in entry) && NOTES.some((note) => note in entry);
  return isOnlyNote ? undefined : applyStoredDelta(stored, entry);
}

export function withAddition(log: Log, { entry, record, stored }: Addition): Log {
  const { next, at, reported, begun, withdrawn, closed = log.closed } = entry;
  const position = log.length;
  const delivered = log.delivered + (entry.delivered ?? 0);
  const result = isObject(stored) && "stop" in stored ? { position, stored, record, at, delivered, closed } : undefined;
  const outage = { count: (log.outage?.count ?? 0) + 1, since: log.outage?.since ?? at ?? 0 };
  const endsOutage = result !== undefined || closed > log.closed;
  const unreported = log.unreported.filter((each) => each.position !== reported && !withdrawn?.includes(each.position));
  return {
    ...log,
    failure: stored === undefined && reported === undefined ? log.failure : undefined,
    record: record ?? log.record,
    stored: stored ?? log.stored,
    length: position + 1,
    delivered,
    results: result ? [...log.results, result] : log.results,
    unreported: result && next === "report" ? [...unreported, result] : unreported,
    left: entry.left === undefined ? log.left : [...log.left, entry.left],
    outage: next === "retry" ? outage : endsOutage ? undefined : log.outage,
    closed,
    begun: begun === undefined ? log.begun : [...log.begun, { position, at: begun }],
  };
}

/** Throws for a record that could not be read back, since it would make the whole conversation unreadable. */
export function toAddition(log: Log, record: Checkpoint | Run, about: Omit<Entry, "delta" | "at"> = {}): Addition {
  const isResult = "stop" in record;
  // `pending` follows from the open calls. Storing it would repeat the whole list with each decision on one of them.
  const stored = isResult ? JSON.parse(serialise({ ...record, pending: record.pending && [] })) : record;
  const delta = deltaBetween(log.stored, stored);
  // A checkpoint differs from the record before only by what the loop has added, so its depth is all that can be wrong.
  if (isResult || log.record === undefined || isTooDeep(delta, MAX_RECORD_DEPTH)) parseRecord(stored);
  const entry = { delta, ...about, delivered: about.delivered || undefined, at: isResult ? Date.now() : undefined };
  return { entry, record, stored };
}

function open(stored: unknown): Checkpoint | Run {
  const record = parseRecord(stored);
  return "stop" in record && record.stop === "needs_approval" ? { ...record, pending: pendingCalls(record) } : record;
}

export function isWaiting({ stored }: StoredResult): boolean {
  return Object(stored).stop === "needs_approval";
}

/** Undefined if there are none, so that nothing is stored for them. */
export function positionsOf(results: readonly StoredResult[]): number[] | undefined {
  return results.length > 0 ? results.map(({ position }) => position) : undefined;
}

export function resultOf({ stored }: StoredResult): Run {
  // Only a record that has a `stop` is among the results.
  return open(stored) as Run;
}

/** Each run's latest result, oldest run first. A run that has waited or was tried again has had earlier ones. */
export function latestResults({ results }: Log): StoredResult[] {
  return results.filter((result, at) => {
    const later = results[at + 1];
    if (!later) return true;
    const differs = (field: string): boolean => Object(later.stored)[field] !== Object(result.stored)[field];
    // A resume may give a run another id, but only a follow-up gives it another start or a message along with that id.
    return differs("startedAt") || (differs("id") && later.delivered > result.delivered);
  });
}
