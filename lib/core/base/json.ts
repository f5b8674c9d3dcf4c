import { isLiteral } from "./shared.js";
import { tryOrUndefined } from "./try.js";

export type JsonObject = Record<string, unknown>;
export type Path = readonly PropertyKey[];

/** How deep lists and objects may nest in a model's input or a dataset's row. */
export const MAX_DEPTH = 64;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The objects in a list. It is empty if the value is no list. */
export function objectsIn(list: unknown): JsonObject[] {
  return Array.isArray(list) ? list.filter(isObject) : [];
}

/** The value if it is a string, and otherwise the empty string. */
export function stringOf(value: unknown): string {
  return typeof value === "string" ? value : "";
}

/** A list or an object literal, as opposed to a scalar or an instance of some class. */
export function isPlainData(value: unknown): value is JsonObject {
  if (typeof value !== "object" || value === null) return false;
  return Array.isArray(value) || isLiteral(value);
}

export function isTooDeep(value: unknown, levelsLeft: number = MAX_DEPTH): boolean {
  if (!isPlainData(value)) return false;
  return levelsLeft === 0 || Object.values(value).some((child) => isTooDeep(child, levelsLeft - 1));
}

/** Cuts a value off one level past `MAX_DEPTH`. The result still fails the depth check, but is safe to serialise. */
export function prune(value: unknown, levelsLeft: number = MAX_DEPTH + 1): unknown {
  if (!isPlainData(value)) return value;
  return levelsLeft === 0 ? "…" : mapChildren(value, (child) => prune(child, levelsLeft - 1));
}

export function mapChildren(container: object, change: (child: unknown, key: string) => unknown): unknown {
  if (Array.isArray(container)) return container.map((child, index) => change(child, String(index)));
  return Object.fromEntries(Object.entries(container).map(([key, child]) => [key, change(child, key)]));
}

/** A deep copy of plain data. Class instances, which a transform may return, are shared. */
export function deepCopy<T>(value: T, seen: Map<unknown, unknown> = new Map()): T {
  if (!isPlainData(value)) return value;
  if (seen.has(value)) return seen.get(value) as T;
  const copy = (Array.isArray(value) ? [...value] : { ...value }) as JsonObject;
  seen.set(value, copy);
  for (const key of Object.keys(copy)) copy[key] = deepCopy(copy[key], seen);
  return copy as T;
}

/** Freezes plain data in place. Frozen parts are skipped, so freezing a growing history stays cheap. */
export function deepFreeze<T>(value: T): T {
  const waiting: unknown[] = [value];
  while (waiting.length > 0) {
    const next = waiting.pop();
    if (!isPlainData(next) || Object.isFrozen(next)) continue;
    for (const child of Array.isArray(next) ? next : Object.values(next)) waiting.push(child);
    Object.freeze(next);
  }
  return value;
}

/** JSON with sorted keys, so that equal values give equal text. */
export function canonicalJson(value: unknown): string {
  return JSON.stringify(value, sortKeys);
}

function sortKeys(_key: string, value: unknown): unknown {
  return isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
}

/** Equality of JSON values, whatever the order of their keys. */
export function deepEqual(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (!isPlainData(a) || !isPlainData(b) || Array.isArray(a) !== Array.isArray(b)) return false;
  const keys = Object.keys(a);
  return (
    keys.length === Object.keys(b).length && keys.every((key) => Object.hasOwn(b, key) && deepEqual(a[key], b[key]))
  );
}

/** The value as it would come back from storage. Throws on what JSON cannot hold. */
export function jsonClone(value: unknown): unknown {
  return typeof value === "string" ? value : JSON.parse(JSON.stringify(value) ?? "null");
}

/** Parses JSON, and returns `undefined` if the text is not valid JSON. */
export function tryParseJson(text: string): unknown {
  return tryOrUndefined(() => JSON.parse(text));
}

export function valueAt(value: unknown, path: Path): unknown {
  let found = value;
  for (const key of path) {
    if (typeof found !== "object" || found === null || !Object.hasOwn(found, key)) return undefined;
    found = Reflect.get(found, key);
  }
  return found;
}

/** A path as a programmer writes it: `items[0].id`. The root is the empty string. */
export function formatPath(path: Path): string {
  return path.map((key, at) => (typeof key === "number" ? `[${key}]` : `${at ? "." : ""}${String(key)}`)).join("");
}

/** Drops keys whose value is `undefined`, so that the object is unchanged by a round trip through JSON. */
export function withoutUndefined<T extends object>(object: T): T {
  const kept: Partial<T> = {};
  for (const key of Object.keys(object) as (keyof T)[]) if (object[key] !== undefined) kept[key] = object[key];
  return kept as T;
}

/** Copies a value, and replaces each unpaired surrogate in its strings with U+FFFD. The API rejects those. */
export function wellFormed<T>(value: T): T {
  if (typeof value === "string") return value.toWellFormed() as T;
  if (!isPlainData(value)) return value;
  if (Array.isArray(value)) return value.map(wellFormed) as T;
  const copy: JsonObject = { ...value };
  for (const key of Object.keys(value)) {
    const name = key.toWellFormed();
    if (name !== key) delete copy[key];
    copy[name] = wellFormed(value[key]);
  }
  return copy as T;
}
