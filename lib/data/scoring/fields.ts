// A payload as a set of fields, each of which may be nested.

import { createHash } from "node:crypto";
import { canonicalJson, deepEqual, isObject, valueAt } from "../../core/base/json.js";

/** The keys that lead to a part of a payload. With no keys, it is the whole payload. */
export type Field = readonly string[];

export const WHOLE_PAYLOAD: Field[] = [[]];

/** The fields that hold no others. A list is one field, whatever its items are. */
export function leavesOf(value: unknown, field: Field = []): Field[] {
  if (!isObject(value) || Object.keys(value).length === 0) return value === undefined ? [] : [field];
  return Object.entries(value).flatMap(([key, child]) => leavesOf(child, [...field, key]));
}

/** The fields that hold this one, from the whole payload inwards. */
export function outerFieldsOf(field: Field): Field[] {
  return field.map((_, length) => field.slice(0, length));
}

export function isWithin(field: Field, outer: Field): boolean {
  return outer.every((key, at) => field[at] === key);
}

/** Whether each of `fields` is one of `outer`, or lies inside one. */
export function areWithin(fields: readonly Field[], outer: readonly Field[]): boolean {
  return fields.every((field) => outer.some((other) => isWithin(field, other)));
}

export function agreeOn(fields: readonly Field[], a: unknown, b: unknown): boolean {
  return fields.every((field) => deepEqual(valueAt(a, field) ?? null, valueAt(b, field) ?? null));
}

/**
 * Two payloads give the same answer in these fields if they have the same key.
 *
 * @param tuples The lists among them whose order matters.
 */
export function keyOf(fields: readonly Field[], payload: unknown, tuples: readonly Field[]): string {
  const ordered = tuples.map((field) => valueAt(payload, field) ?? null);
  return digestOf([fields.map((field) => comparable(valueAt(payload, field))), ordered]);
}

/** A value as text in which the order of a list and a field that is null make no difference. Plain values form a set. */
export function comparable(value: unknown): string {
  if (Array.isArray(value)) {
    const items = value.map(comparable).sort();
    return `[${value.some((item) => typeof item === "object") ? items : [...new Set(items)]}]`;
  }
  if (!isObject(value)) return JSON.stringify(value ?? null);
  const filled = Object.entries(value).filter(([, child]) => child !== null && child !== undefined);
  return `{${filled.map(([key, child]) => `${JSON.stringify(key)}:${comparable(child)}`).sort()}}`;
}

/** A payload with these fields alone. */
export function onlyFields(fields: readonly Field[], payload: unknown): unknown {
  return fields.reduce<unknown>((kept, field) => withField(kept, field, valueAt(payload, field)), undefined);
}

/** A copy of the payload with another value in one field. `undefined` removes the field. */
export function withField(payload: unknown, [key, ...rest]: Field, value: unknown): unknown {
  if (key === undefined) return value;
  const fields = new Map(Object.entries(isObject(payload) ? payload : {}));
  fields.set(key, withField(fields.get(key), rest, value));
  return Object.fromEntries([...fields].filter(([, child]) => child !== undefined));
}

/** The name of the field's column in a table. */
export function columnOf(field: Field): string {
  return ["payload", ...field].join(".");
}

/** A short digest of a JSON value, whatever the order of its keys. */
export function digestOf(value: unknown): string {
  const json = canonicalJson(value ?? null);
  return createHash("sha256").update(json).digest("hex").slice(0, 16);
}
