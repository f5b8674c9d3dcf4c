import { isObject, type JsonObject } from "../base/json.js";
import { foldCase } from "../base/text.js";

/** The row's own spelling of a column. */
export function findColumn(row: unknown, name: string): string | undefined {
  if (!isObject(row)) return undefined;
  return Object.hasOwn(row, name) ? name : Object.keys(row).find((key) => foldCase(key) === foldCase(name));
}

export function cellOf(row: unknown, name: string): unknown {
  const column = findColumn(row, name);
  return column === undefined ? undefined : (row as JsonObject)[column];
}
