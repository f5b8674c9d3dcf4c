// In CSV, a reviewer's sheet puts an apostrophe before each cell that a spreadsheet would convert, such as 007 or 3-4.

import { guardFormulas, unguardFormulas } from "../tables/exported.js";
import { toCellText } from "./table.js";

/** A spreadsheet reads and writes true and false in its user's language. */
export const TRUE_WORDS = ["true", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"];
export const FALSE_WORDS = ["false", "falsch", "faux", "falso", "onwaar"];

/** Text that a spreadsheet may take for a number, a date, a time or an error. */
const LOOKS_LIKE_VALUE = /^\P{L}*\d|^\s*(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W*\d|^#\S+$/iu;
/** A spreadsheet gives back a whole number of up to 11 digits as it was. */
const SHORT_INTEGER = /^(0|-?[1-9]\d{0,10})$/;
/** It also keeps the value of this. With three decimals, some countries would read the point as marking thousands. */
const SHORT_DECIMAL = /^-?\d{1,6}\.(\d\d?|\d{4})$/;

function looksLikeValue(text: string): boolean {
  const word = text.trim().toLowerCase();
  return LOOKS_LIKE_VALUE.test(text) || TRUE_WORDS.includes(word) || FALSE_WORDS.includes(word);
}

export function mayBeConverted(cell: unknown): boolean {
  const text = toCellText(cell);
  if (typeof cell === "number") return !SHORT_INTEGER.test(text) && !SHORT_DECIMAL.test(text);
  return typeof cell === "string" && looksLikeValue(text) && !SHORT_INTEGER.test(text);
}

export function guardCell(cell: unknown): string {
  const guarded = guardFormulas(toCellText(cell));
  return mayBeConverted(cell) && !guarded.startsWith("'") ? `'${guarded}` : guarded;
}

/** A reviewer who edits a guarded cell may leave its apostrophe there, or not. */
export function unguardCell(text: string): string {
  const unguarded = unguardFormulas(text);
  return /^'[^']/.test(unguarded) && looksLikeValue(unguarded.slice(1)) ? unguarded.slice(1) : unguarded;
}

/** Whether a cell that has come back still shows this value. Outer spaces and characters that XML forbids do not count. */
export function shows(text: string, value: unknown): boolean {
  const tidy = (some: string): string =>
    some
      .replace(/\r\n?/g, "\n")
      .replace(/[^\P{Cc}\n\t]|[\ufffe\uffff]/gu, "")
      .trim()
      .toWellFormed();
  return [toCellText(value), guardCell(value)].some((written) => tidy(written) === tidy(text));
}
