import type { JsonObject } from "../base/json.js";
import { deepEqual, deepFreeze, formatPath, isObject, isTooDeep, tryParseJson, valueAt } from "../base/json.js";
import { assert, Misuse } from "../base/misuse.js";
import { openCallsOf } from "./call-state.js";
import { blocksOf, toolUses } from "./content.js";
import { defineFormats, type Formats } from "./format.js";
import { type Checkpoint, type Run, VERSION } from "./run.js";
import { upgradeRecord } from "./upgrade.js";

export const MAX_RECORD_DEPTH = 1000;

let formats: Formats | undefined;

/**
 * Reads a stored result, as JSON text or as the parsed value, without its agent. The payload is whatever JSON was
 * stored; `agent.parse` restores a typed one.
 *
 * @throws If the record is damaged, is a checkpoint, or was written by a newer finial.
 */
export function parseRun(json: unknown): Run {
  return deepFreeze(checkResult(readRecord(json)));
}

/** Checks a result without copying it, for a value that no other code holds. */
export function checkResult(record: unknown): Run {
  const checked = checkRecord(record);
  assert(
    "stop" in checked,
    "This record has no `stop`, so it is a checkpoint and not a result. Pass it to `agent.resume`.",
  );
  return checked;
}

/** Checks a stored result or checkpoint, and returns a copy that no other code holds. */
export function parseRecord(json: unknown): Checkpoint | Run {
  return checkRecord(readRecord(json));
}

function readRecord(json: unknown): unknown {
  if (typeof json !== "string" && !isObject(json)) return json;
  assert(
    !isTooDeep(json, MAX_RECORD_DEPTH),
    `This record is damaged: it nests deeper than ${MAX_RECORD_DEPTH} levels.`,
  );
  const record = tryParseJson(typeof json === "string" ? json : serialise(json));
  assert(record !== undefined, "This record is damaged: it is not valid JSON.");
  return record;
}

function checkRecord(stored: unknown): Checkpoint | Run {
  assert(isObject(stored) && typeof stored.version === "number", "This is not a finial record: it has no `version`.");
  assert(
    stored.version <= VERSION,
    `This record has format version ${stored.version}, and this finial reads up to ${VERSION}. Upgrade finial.`,
  );
  const record = upgraded(stored);
  formats ??= defineFormats();
  const [issue] = formats["stop" in stored ? "result" : "checkpoint"].safeParse(record).error?.issues ?? [];
  if (issue) {
    const fault = valueAt(record, issue.path) === undefined ? "is missing" : "has a value that does not belong there";
    throw new Misuse(`This record is damaged: \`${formatPath(issue.path)}\` ${fault}.`);
  }
  // This returns the record itself, because the parser's copy lacks any fields that the caller stored beside ours.
  const checked = record as Checkpoint | Run;
  assert(
    checked.messages.length > 0 || (checked.turns.length === 0 && checked.calls.length === 0),
    "This record is damaged: it has replies, but `messages` is empty.",
  );
  const ids = openCallsOf(checked)?.calls.map(({ id }) => id);
  const usedIds = toolUses(blocksOf(checked.messages.at(-1))).map(({ id }) => id);
  assert(
    !ids || (ids.length > 0 && deepEqual(ids, usedIds)),
    "This record is damaged: it has open calls, but `messages` does not end with them.",
  );
  return checked;
}

function upgraded(record: JsonObject): unknown {
  try {
    return upgradeRecord(record);
  } catch (cause) {
    throw new Misuse(`This record is damaged: it does not fit format version ${record.version}.`, { cause });
  }
}

/** A record as JSON text. A payload that JSON cannot hold is stored as the input that it was parsed from. */
export function serialise(record: Partial<Run> | Checkpoint): string {
  try {
    return JSON.stringify(record);
  } catch {
    return JSON.stringify({ ...record, payload: valueAt(record, ["payloadInput"]) });
  }
}
