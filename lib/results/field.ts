import { isObject, valueAt } from "../base/json.js";
import { truncate } from "../base/text.js";
import { hasPayload, type Run } from "../record/run.js";

export const DEFAULT_FIELD = "status";
export const MAX_LABEL_LENGTH = 200;

/** A payload's field. A scalar payload is its own only field. */
export function payloadField(run: Run, by: string): unknown {
  if (!hasPayload(run)) return undefined;
  const { payload } = run;
  return isObject(payload) || Array.isArray(payload) ? valueAt(payload, by.split(".")) : payload;
}

/** A payload's field as short text. */
export function payloadValue(run: Run, by: string): string | undefined {
  const value = payloadField(run, by);
  if (value === undefined) return undefined;
  return truncate(typeof value === "object" ? JSON.stringify(value) : String(value), MAX_LABEL_LENGTH);
}
