// An Excel sheet is turned into lines of CSV, so that it reads exactly as the CSV saved from it would.

import { readFile } from "node:fs/promises";
import Papa from "papaparse";
import readXlsxFile, { type CellValue, type Sheet } from "read-excel-file/node";
import { foldCase, isBlank, messageOf, truncate } from "../base/text.js";
import { cellOf } from "../dataset/columns.js";
import type { Source } from "../dataset/sources.js";
import { dateToText } from "./dates.js";
import type { Line } from "./lines.js";
import type { ReadOptions } from "./options.js";
import { readTable } from "./table.js";
import { exceededLimit } from "./workbook-size.js";

/** An integer of more digits than Excel keeps, as Excel stores it. */
const ROUNDED_INTEGER = /^-?\d(\.\d+)?E\+?(1[5-9]|[23]\d)$/i;

export async function* readWorkbook(path: string, options: ReadOptions): AsyncGenerator<Source> {
  const sheet = chooseSheet(path, await readSheets(path), options.sheet);
  for await (const source of readTable(path, toCsvLines(sheet), options, [","])) {
    const isRounded = (column: string): boolean =>
      "row" in source && ROUNDED_INTEGER.test(String(cellOf(source.row, column)));
    const column = ["id", ...options.needed].find(isRounded);
    if (column === undefined) yield source;
    else {
      const fault = `The number in \`${column}\` has lost digits, since Excel keeps only 15. Format the column as text, and fill it again.`;
      yield { where: source.where, fault };
    }
  }
}

async function readSheets(path: string): Promise<Sheet<string>[]> {
  const bytes = await readFile(path);
  let limit: string | undefined;
  try {
    limit = exceededLimit(bytes);
    if (limit === undefined) return await readXlsxFile(bytes, { trim: false, parseNumber: numberToText });
  } catch (cause) {
    throw new Error(
      `${path} is a workbook by its name, but it is damaged, has a password, or is another kind of file (${messageOf(cause)}).`,
      { cause },
    );
  }
  throw new Error(`${path} expands past ${limit}. Save the sheet as CSV, which has no limit.`);
}

function chooseSheet(path: string, sheets: Sheet<string>[], wanted: string | undefined): Sheet<string> {
  const filled = sheets.filter(({ data }) => data.length > 0);
  const names = truncate(filled.map(({ sheet }) => JSON.stringify(sheet)).join(", "), 300);
  if (wanted === undefined && filled.length > 1)
    throw new Error(`${path} has several sheets. Choose one with --sheet: ${names}.`);
  const [first] = filled;
  if (!first) throw new Error(`${path} is empty.`);
  if (wanted === undefined) return first;
  const chosen = sheets.find(({ sheet }) => foldCase(sheet) === foldCase(wanted)) ?? sheets[Number(wanted) - 1];
  if (chosen && filled.includes(chosen)) return chosen;
  throw new Error(`${path} has no sheet "${wanted}" with rows in it. It has: ${names}.`);
}

async function* toCsvLines({ data }: Sheet<string>): AsyncGenerator<Line> {
  for (const [at, row] of data.entries()) {
    const cells = row.map(cellToText);
    yield { number: at + 1, text: cells.every(isBlank) ? "" : Papa.unparse([cells], { quotes: true }) };
  }
}

function cellToText(cell: CellValue<string> | null): string {
  if (!(cell instanceof Date)) return String(cell ?? "").replace(/\r\n?/g, "\n");
  // A date is stored as a fraction of days, which is a little off; a time alone is one on Excel's day zero.
  const text = dateToText(new Date(Math.round(cell.getTime() / 1000) * 1000));
  return text.replace(/^1899-12-3[01]T/, "");
}

/** With the 15 digits that Excel shows: it stores 1.1 as 1.1000000000000001. */
function numberToText(stored: string): string {
  if (/^-?\d+$/.test(stored) || ROUNDED_INTEGER.test(stored)) return stored;
  return String(Number(Number(stored).toPrecision(15)));
}
