// Compares a row's cells with what was written into them. Any difference is an edit.

import { deepEqual, isObject, valueAt } from "../../../core/base/json.js";
import { foldCase, truncate } from "../../../core/base/text.js";
import { cellOf } from "../../../runners/dataset/columns.js";
import { shows, unguardCell } from "../../export/guard.js";
import { toCellText } from "../../export/table.js";
import { columnOf, type Field, isWithin, leavesOf } from "../../scoring/fields.js";
import { parseNumber } from "../../scoring/spelling.js";
import type { PayloadSchema } from "../schema.js";
import type { SheetRow } from "./columns.js";
import { readBoolean, readMember, readValue } from "./value.js";

export interface Edit {
  readonly field: Field;
  readonly text: string;
  readonly stored: unknown;
  /** It is undefined if the cell was emptied. */
  readonly value: unknown;
}

/** What a spreadsheet leaves of text that it took for a formula, or of a number with too many digits. */
const RUINED = /^(#(name\?|value!|ref!|div\/0!|num!|n\/a|#+)|err:5\d\d|\d[.,]\d+E\+\d\d)$/i;
const NOTES = /^(note|comment|remark)s?$/i;

/** @param payload What the sheet showed. It is undefined if the cells were empty. */
export function findEdits({ cells, fields, format }: SheetRow, payload: unknown, schema: PayloadSchema): Edit[] {
  return fields.flatMap(([name, field]): Edit[] => {
    const [cell, stored] = [cells[name] ?? "", valueAt(payload, field)];
    const written = toCellText(cell);
    const text = format === "json" ? written : unguardCell(written).trim();
    const edit = (value: unknown): Edit[] => (deepEqual(value, stored) ? [] : [{ field, text, stored, value }]);
    if (typeof cell !== "string") return edit(cell);
    // An object's own column is empty in a row that spreads it over the columns of its fields.
    const isSpread = isObject(stored) && fields.some(([, other]) => other !== field && isWithin(other, field));
    if (shows(written, stored) || shows(text, stored) || (isSpread && text === "")) return [];
    if (text === "") return edit(undefined);
    if (text === "null" && schema.choicesOf(field)?.includes(null))
      return edit(payload === undefined || stored === null ? null : undefined);
    const value = readValue(text, schema.shapesOf(field), stored, schema.flatten);
    if (typeof value === "string" && format !== "json") assertIntact(field, text, toCellText(stored));
    return edit(value);
  });
}

function assertIntact(field: Field, text: string, stored: string): void {
  if (RUINED.test(text))
    throw new Error(
      `${columnOf(field)}: A spreadsheet has made ${quote(text)} of it. Type it again, after an apostrophe.`,
    );
  const hasLostLetters = /[^\0-\xff]/.test(stored) && !/[^\0-\xff]/.test(text);
  if (hasLostLetters && text.split("?").length > stored.split("?").length)
    throw new Error(
      `${columnOf(field)} has question marks in place of letters. Save the sheet as .xlsx, or as CSV in UTF-8.`,
    );
}

/**
 * An answer that was typed into another column than the payload's must not be dropped without a word.
 *
 * @param answer The payload that the row's own cells give, if they decide it.
 */
export function assertNoStrayAnswer(row: SheetRow, answer: unknown, by: readonly Field[], schema: PayloadSchema): void {
  for (const name of row.others) {
    const written = toCellText(row.cells[name]);
    const text = unguardCell(written).trim();
    const input = cellOf(row.line.row, name) ?? cellOf(row.line, name);
    const repeats = (field: Field): boolean => foldCase(toCellText(valueAt(answer, field))) === foldCase(text);
    if (text === "" || shows(written, input) || shows(text, input) || leavesOf(answer).some(repeats)) continue;
    // A spreadsheet gives an input's `true` back as TRUE, and its 1.0 as 1.
    const was = toCellText(input).trim();
    const wasBoolean = readBoolean(was) ?? readBoolean(String(parseNumber(was)));
    if (wasBoolean !== undefined && wasBoolean === readBoolean(text)) continue;

    const asked = by.flatMap((field) => schema.leaves(field));
    const isChoice = asked.some((field) => readMember(text, schema.choicesOf(field) ?? []) !== undefined);
    const isNamedLikeField = asked.some((field) => foldCase(field.at(-1) ?? "") === foldCase(name));
    const mayBeFreeText = answer === undefined && !NOTES.test(name) && !schema.blindFields(by);
    if (!isChoice && (input !== undefined || !(isNamedLikeField || mayBeFreeText))) continue;
    const columns = truncate(asked.map(columnOf).join(", "), 200);
    throw new Error(
      `The column \`${name}\` says ${quote(text)}, and answers are not read from it. Move an answer to ${columns}, and a remark to a column \`notes\`.`,
    );
  }
}

export function quote(text: string): string {
  return JSON.stringify(truncate(text, 80));
}
