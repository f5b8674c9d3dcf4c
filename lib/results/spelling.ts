// People and spreadsheets respell labels: TRUE for true, 12.50 for 12.5, `y, x` for a list. This undoes that.

import { isObject, sortKeys, tryParseJson } from "../base/json.js";
import { foldCase, isBlank } from "../base/text.js";

const ISO_DATE = /^\d{4}-\d\d-\d\d$/;
const MIDNIGHT = /(?<=^\d{4}-\d\d-\d\d)[t ]00:00(:00)?(\.0+)?z?$/;

/** The one spelling of a label or a value. `other` is what it is compared with, which says how text is to be read. */
export function canonical(value: unknown, other?: unknown): string {
  if (typeof value === "object") return foldCase(JSON.stringify(value, sortKeys));
  const text = foldCase(String(value)).replaceAll("\u00a0", " ").replace(MIDNIGHT, "");
  if (typeof value !== "string") return text;
  if (typeof other === "number") return String(parseNumber(text) ?? text);
  if (isObject(other) && isObject(tryParseJson(value))) return canonical(tryParseJson(value));
  return text;
}

/** Refuses a label for a field of numbers or dates that has no single reading, and would only count as wrong. */
export function assertReadable(label: unknown, typicalValue: unknown): void {
  if (typeof label !== "string" || !/\d/.test(label)) return;
  const text = canonical(label);
  if (typeof typicalValue === "number" && parseNumber(text) === undefined)
    throw new Error(`The label "${label}" is not one clear number. Write it plainly, as in -1234.5.`);
  if (typeof typicalValue === "string" && ISO_DATE.test(typicalValue) && !ISO_DATE.test(text))
    throw new Error(`The label "${label}" is compared with a date. Write it as YYYY-MM-DD, as the agent does.`);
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
  const bare = text
    .normalize("NFKC")
    .replace(/[\p{Sc}\s'’]/gu, "")
    .replace("−", "-");
  if (/^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/.test(bare)) return Number(bare);
  const withPoint = /^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$/.test(bare);
  const withComma = /^[+-]?(\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?$/.test(bare);
  // 1,234 is a thousand or one and a bit, depending on the country.
  if (withPoint && withComma) return undefined;
  if (withPoint) return Number(bare.replaceAll(",", ""));
  return withComma ? Number(bare.replaceAll(".", "").replace(",", ".")) : undefined;
}
