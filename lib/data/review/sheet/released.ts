// Reads tables that do not have today's `revision`: a sheet from the first release, or a plain export.
// Their CSV cells were not guarded, so a spreadsheet may have changed them.

import { createHash } from "node:crypto";
import { foldCase } from "../../../core/base/text.js";
import { mayBeConverted, shows } from "../../export/guard.js";
import { toCellText } from "../../export/table.js";
import { columnOf } from "../../scoring/fields.js";
import type { SheetRow } from "./columns.js";
import { type Edit, quote } from "./edits.js";
import { codeOfId } from "./revision.js";

export const RELEASED_REVISION = /^r\w{10}-\w{6}$/;

/** A workbook keeps this many digits of a number. */
const WORKBOOK_DIGITS = 15;
const CONFIRM = "If its cells are what you mean, put ok in `reviewed`.";

/** Whether the cell still holds its stored value, in the spelling that such a table gets from a spreadsheet. */
export function isSameValue({ format, revision }: SheetRow, { text, stored }: Edit): boolean {
  if (format === "workbook" && typeof stored === "number")
    return text !== "" && Number(text) === Number(stored.toPrecision(WORKBOOK_DIGITS));
  // That release wrote the replacement character as an escape, which LibreOffice keeps as text.
  if (format === "workbook") return shows(text.replaceAll("_xFFFD_", "\ufffd"), stored);
  // It also promised that 7 in a CSV sheet is no correction of 007, even in a row that is marked as right.
  return (
    format === "csv" && revision !== "" && text !== "" && mayBeConverted(stored) && Number(text) === Number(stored)
  );
}

/** In these tables a difference may come from a later run or from a spreadsheet, and then a person must confirm it. */
export function assertSurelyEdited(
  { line: { id, attempt, run }, revision, format, textOf }: SheetRow,
  edits: Edit[],
  isMarked: boolean,
): void {
  const digest = createHash("sha256").update(JSON.stringify([run.id, attempt, run.payloadInput]));
  const isLastRun =
    revision === "" ? attempt === 1 : revision === `${codeOfId(id)}-${digest.digest("hex").slice(0, 6)}`;
  if (!isLastRun && !isMarked) throw new Error(`The row may have run again since this file was exported. ${CONFIRM}`);

  // Reviewers were told to approve a row with an x, whatever a spreadsheet had done to it.
  if (foldCase(textOf("reviewed")) === "ok") return;
  // A spreadsheet makes 3/1/24 of 2024-03-01. Other digits in the same pattern are a person's.
  const patternOf = (text: string): string => text.replace(/\d/g, "0");
  for (const { field, text, stored } of format === "csv" ? edits : []) {
    const was = toCellText(stored);
    if (mayBeConverted(stored) && /\d|^(true|false)$/i.test(text) && patternOf(text) !== patternOf(was))
      throw new Error(
        `${columnOf(field)} was ${quote(was)}, and a spreadsheet may have made ${quote(text)} of it. ${CONFIRM}`,
      );
  }
}
