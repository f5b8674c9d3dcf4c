// People and spreadsheets respell labels: TRUE for true, 12.50 for 12.5, `y, x` for a list. This undoes that.

import { isObject, tryParseJson } from "../base/json.js";
import { foldCase, isBlank } from "../base/text.js";

const ISO_DATE = /^\d{4}-\d\d-\d\d$/;
const OTHER_DATE = /^\d{1,4}([./-])(\d{1,2}|\p{L}{3,9})\1\d{1,4}$/u;

/** The one spelling of a label or a value. `other` is what it is compared with, which says how text is to be read. */
export function canonical(value: unknown, other?: unknown): string {
  if (typeof value === "object") return foldCase(JSON.stringify(value, sortKeys));
  const text = foldCase(String(value));
  if (typeof value !== "string") return text;
  if (typeof other === "number") return String(parseNumber(text) ?? text);
  if (isObject(other) && isObject(tryParseJson(value))) return canonical(tryParseJson(value));
  return text;
}

/** As `canonical`, for the gold side, where a date in a local order is refused: 01/02/2024 is either of two days. */
export function canonicalLabel(label: unknown, value: unknown): string {
  const text = canonical(label, value);
  if (typeof value !== "string" || !ISO_DATE.test(value)) return text;
  const day = text.replace(/[t ]00:00(:00)?(\.0+)?z?$/, "");
  if (ISO_DATE.test(day)) return day;
  if (OTHER_DATE.test(day))
    throw new Error(`The label "${text}" is a date. Write it as YYYY-MM-DD, as the agent does.`);
  return text;
}

/** The list that a cell holds, if it is one or is written as one: as JSON, or as Python prints a list of strings. */
export function parseList(cell: unknown): unknown[] | undefined {
  if (Array.isArray(cell)) return cell;
  if (typeof cell !== "string" || !/^\s*\[/.test(cell)) return undefined;
  const quoted = (text: string, inner?: string): string => (inner === undefined ? text : JSON.stringify(inner));
  const list = tryParseJson(cell) ?? tryParseJson(cell.replace(/"[^"]*"|'([^']*)'/g, quoted));
  return Array.isArray(list) ? list : undefined;
}

/** The items of a list that was typed into one cell. */
export function splitList(cell: unknown): unknown[] {
  if (typeof cell !== "string") return [cell];
  return cell.split(/[;|\n]/.test(cell) ? /[;|\n]/ : ",").filter((item) => !isBlank(item));
}

function parseNumber(text: string): number | undefined {
  const bare = text.replace(/[\p{Sc}\s'’]/gu, "").replace("−", "-");
  if (/^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/.test(bare)) return Number(bare);
  const withPoint = /^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$/.test(bare);
  const withComma = /^[+-]?(\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?$/.test(bare);
  if (withPoint && withComma)
    throw new Error(`The comma in "${text}" may mark thousands or decimals. Write the number without a comma.`);
  if (withPoint) return Number(bare.replaceAll(",", ""));
  return withComma ? Number(bare.replaceAll(".", "").replace(",", ".")) : undefined;
}

function sortKeys(_key: string, value: unknown): unknown {
  return isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
}
