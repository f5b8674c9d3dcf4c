// Brings labels into one spelling, so that they can be compared. People and spreadsheets write TRUE for true, 12.50 for
// 12.5, and `y, x` for a list.

import { canonicalJson, isObject, tryParseJson } from "../../core/base/json.js";
import { foldCase, isBlank } from "../../core/base/text.js";

const ISO_DATE = /^\d{4}-\d\d-\d\d$/;
const MIDNIGHT = /(?<=^\d{4}-\d\d-\d\d)[t ]00:00(:00)?(\.0+)?z?$/;
const PYTHON_TOKEN = /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\b(?:None|True|False|nan)\b/g;
const PYTHON_WORDS: Record<string, string> = { None: "null", nan: "null", True: "true", False: "false" };
const QUOTE_ESCAPES: Record<string, string> = { '"': '\\"', "\\'": "'" };
const BOOLEANS = new Map([
  ...["true", "yes", "1", "1.0"].map((word) => [word, "true"] as const),
  ...["false", "no", "0", "0.0"].map((word) => [word, "false"] as const),
]);

/**
 * Normalises a label or a value. The type of `other`, the value that it is compared with, decides how text is parsed.
 */
export function canonical(value: unknown, other?: unknown): string {
  if (typeof value === "object") return foldCase(canonicalJson(value));
  const text = foldCase(String(value)).replaceAll("\u00a0", " ").replace(MIDNIGHT, "");
  if (typeof value !== "string") return text;
  if (typeof other === "number") return String(parseNumber(text) ?? text);
  if (isObject(other) && isObject(tryParseJson(value))) return canonical(tryParseJson(value));
  return text;
}

/** Like `canonical`, but every spelling of a boolean, such as `Yes` or `0`, becomes `true` or `false`. */
export function canonicalFlag(value: unknown): string {
  const text = canonical(value);
  return BOOLEANS.get(text) ?? text;
}

export function isFlag(value: unknown): boolean {
  return BOOLEANS.has(canonical(value));
}

/** Refuses a number or a date that can be read in two ways, because it would otherwise just count as wrong. */
export function assertReadable(label: unknown, typicalValue: unknown): void {
  if (typeof label !== "string" || !/\d/.test(label)) return;
  const text = canonical(label);
  if (typeof typicalValue === "number" && parseNumber(text) === undefined)
    throw new Error(`The label "${label}" is not one clear number. Write it plainly, as in -1234.5.`);
  if (typeof typicalValue === "string" && ISO_DATE.test(typicalValue) && !ISO_DATE.test(text))
    throw new Error(`The label "${label}" is compared with a date. Write it as YYYY-MM-DD, as the agent does.`);
}

/** The list that a cell holds, if it is one or is written as one. */
export function parseList(cell: unknown): unknown[] | undefined {
  const list = parseLiteral(cell);
  return Array.isArray(list) ? list : undefined;
}

/** Reads text that holds a list or an object, as JSON or as Python prints it. Any other cell is returned as it is. */
export function parseLiteral(cell: unknown): unknown {
  if (typeof cell !== "string" || !/^\s*[[{]/.test(cell)) return cell;
  return tryParseJson(cell) ?? tryParseJson(cell.replace(PYTHON_TOKEN, pythonTokenToJson)) ?? cell;
}

function pythonTokenToJson(token: string): string {
  if (token.startsWith("'")) return `"${token.slice(1, -1).replace(/\\.|"/g, (part) => QUOTE_ESCAPES[part] ?? part)}"`;
  return PYTHON_WORDS[token] ?? token;
}

/**
 * The items of a list that was typed into one cell.
 *
 * @param labels The known labels, in lower case. One that has a separator in it stays whole.
 */
export function splitList(cell: unknown, labels: ReadonlySet<string>): unknown[] {
  if (typeof cell !== "string") return [cell];
  const withSeparators = [...labels].filter((label) => /[;|\n,]/.test(label)).sort((a, b) => b.length - a.length);
  const separator = /[;|\n]/.test(withSeparators.reduce((rest, label) => rest.replaceAll(label, ""), foldCase(cell)))
    ? /[;|\n]/
    : /,/;
  const items: string[] = [];
  for (let rest = cell.normalize().trim(); rest !== ""; ) {
    const isWhole = (label: string): boolean =>
      rest.toLowerCase().startsWith(label) && /^\s*([;|\n,]|$)/.test(rest.slice(label.length));
    const start = withSeparators.find(isWhole)?.length ?? 0;
    const length = start + (rest.slice(start).split(separator, 1)[0] ?? "").length;
    items.push(rest.slice(0, length));
    rest = rest.slice(length + 1).trim();
  }
  return items.filter((item) => !isBlank(item));
}

export function parseNumber(text: string): number | undefined {
  const bare = text
    .normalize("NFKC")
    .replace(/[\p{Sc}\s'’]/gu, "")
    .replace("−", "-");
  if (/^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/.test(bare)) return Number(bare);
  const withPoint = /^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$/.test(bare);
  const withComma = /^[+-]?(\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?$/.test(bare);
  // 1,234 is ambiguous: it means 1234 in some countries and 1.234 in others.
  if (withPoint && withComma) return undefined;
  if (withPoint) return Number(bare.replaceAll(",", ""));
  return withComma ? Number(bare.replaceAll(".", "").replace(",", ".")) : undefined;
}
