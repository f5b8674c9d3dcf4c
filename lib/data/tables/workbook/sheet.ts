// Chooses a workbook's sheet, and reads its cells as text.

import { readFile } from "node:fs/promises";
import { type CellValue, type MergeRange, readXlsx, type Sheet as StoredSheet } from "hucre/xlsx";
import { foldCase, messageOf, truncate } from "../../../core/base/text.js";
import { durationToText, NANOSECONDS, timestampToText } from "../dates.js";
import { HEAD_LINES, type HeadLine, missingFrom, widthOf } from "../header.js";
import type { ReadOptions } from "../options.js";
import { DURATION_FORMAT, prepareWorkbook } from "./prepare.js";

export interface Sheet {
  readonly name: string;
  readonly isHidden: boolean;
  /** Every row has the same length. */
  readonly grid: string[][];
  /** What each cell holds that has no value to read, and what to do about it. Most rows are missing. */
  readonly faults: string[][];
  readonly merges: MergeRange[];
}

export const UNCALCULATED =
  "a formula that has never been calculated. Open the workbook in Excel or LibreOffice, and save it.";

const MS_A_DAY = 86_400_000;
/** The moments from which Excel's two date systems count days. */
const DAY_ZERO = { 1900: Date.UTC(1899, 11, 30), 1904: Date.UTC(1904, 0, 1) };

export async function loadSheet(path: string, options: ReadOptions, maxBytes: number): Promise<Sheet> {
  const sheets = await readSheets(await readFile(path), maxBytes).catch((cause) => {
    const why = / spans \d+ rows/.test(messageOf(cause))
      ? "has more than 20 million cells up to a sheet's last row and column. Clear any stray cell, or save the sheet as CSV"
      : `is a workbook by its name, but it is damaged, has a password, or is another kind of file (${messageOf(cause)})`;
    throw new Error(`${path} ${why}.`);
  });
  return chooseSheet(path, sheets, options);
}

async function readSheets(workbook: Buffer, maxBytes: number): Promise<Sheet[]> {
  const { bytes, is1904, hasDurations } = prepareWorkbook(workbook, maxBytes);
  // Dates are read in the 1904 system, which gives back the stored number. The 1900 system has a false 29 February.
  // Styles take much memory, and are needed only to tell a duration from a date.
  const { sheets } = await readXlsx(bytes, { readStyles: hasDurations, dateSystem: "1904" });
  return sheets.map((sheet) => toSheet(sheet, is1904));
}

function toSheet({ name, hidden, veryHidden, rows, cells, merges = [] }: StoredSheet, is1904: boolean): Sheet {
  const faults: string[][] = [];
  const grid = rows.map((values, row) =>
    values.map((value, column) => {
      const { type, formula, style } = cells?.get(`${row},${column}`) ?? {};
      if (value instanceof Date) return timeToText(value, style?.numFmt === DURATION_FORMAT, is1904);
      if (type !== "error" && (value !== null || formula === undefined)) return toText(value);
      faults[row] ??= [];
      faults[row][column] = value
        ? `the error ${truncate(String(value), 40)}. Correct or clear the cell.`
        : UNCALCULATED;
      return "";
    }),
  );
  const within = merges.map((range) => ({ ...range, endRow: Math.min(range.endRow, grid.length - 1) }));
  return { name, isHidden: Boolean(hidden || veryHidden), grid, faults, merges: within };
}

function chooseSheet(path: string, sheets: Sheet[], { sheet: wanted, needed, onNotice }: ReadOptions): Sheet {
  const filled = sheets.filter(({ grid }) => headOf(grid).length > 0);
  const visible = filled.filter(({ isHidden }) => !isHidden);
  const list = (some: Sheet[]): string => truncate(some.map(({ name }) => JSON.stringify(name)).join(", "), 300);
  const candidates = visible.length > 0 ? visible : filled;
  const [first, ...rest] = candidates;
  if (!first) throw new Error(`${path} is empty.`);
  if (wanted !== undefined) {
    const chosen = sheets.find(({ name }) => foldCase(name) === foldCase(wanted)) ?? sheets[Number(wanted) - 1];
    if (chosen && filled.includes(chosen)) return chosen;
    throw new Error(`${path} has no sheet "${wanted}" with rows in it. It has: ${list(filled)}.`);
  }
  // A workbook for reviewers has a sheet of instructions after its rows.
  if (rest.every(({ name }) => name === "Instructions")) return first;
  const [fitting, another] = candidates.filter(({ grid }) =>
    headOf(grid).some(({ cells }) => missingFrom(cells, needed).length === 0),
  );
  if (!fitting || another) throw new Error(`${path} has several sheets. Choose one with --sheet: ${list(candidates)}.`);
  onNotice?.(`${path}: The sheet ${list([fitting])} is read, since no other has the columns that are needed.`);
  return fitting;
}

/** A sheet's first lines, from the first that is not blank. */
export function headOf(grid: string[][]): HeadLine[] {
  const first = grid.findIndex((cells) => widthOf(cells) > 0);
  return first < 0 ? [] : grid.slice(first, first + HEAD_LINES).map((cells, at) => ({ number: first + at + 1, cells }));
}

function toText(value: CellValue): string {
  // Excel shows 15 digits, and stores 1.1 as 1.1000000000000001.
  if (typeof value === "number") return String(Number(value.toPrecision(15)));
  return String(value ?? "").replace(/\r\n?/g, "\n");
}

function timeToText(date: Date, isDuration: boolean, is1904: boolean): string {
  const elapsed = date.getTime() - DAY_ZERO[1904];
  // The number is formatted as a date but is too large for one. Excel shows such a cell as hashes too.
  if (Number.isNaN(elapsed)) return "########";
  if (isDuration) return durationToText(BigInt(elapsed) * NANOSECONDS.MILLIS);
  // A date is stored as a fraction of days, which is a little off.
  const rounded = Math.round(elapsed / 1000) * 1000;
  const isTimeOfDay = rounded >= 0 && rounded < MS_A_DAY;
  if (isTimeOfDay) return durationToText(BigInt(rounded) * NANOSECONDS.MILLIS);
  return timestampToText(BigInt(rounded + DAY_ZERO[is1904 ? 1904 : 1900]) * NANOSECONDS.MILLIS);
}
