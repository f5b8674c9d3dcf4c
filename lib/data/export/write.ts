// Writes a table of results as CSV, JSON Lines or a workbook.

import { extname } from "node:path";
import Papa from "papaparse";
import { guardFormulas } from "../tables/exported.js";
import { guardCell } from "./guard.js";
import { type Table, toCellText } from "./table.js";

type Writer = (table: Table) => Iterable<string> | AsyncIterable<Buffer>;

const WRITERS = new Map<string, Writer>([
  [".csv", toCsv],
  [".xlsx", toXlsx],
  [".jsonl", toJsonLines],
]);

/** Excel takes a CSV file for UTF-8 only if it begins with this. */
const BYTE_ORDER_MARK = "\ufeff";

export function writerFor(path: string): Writer | undefined {
  return WRITERS.get(extname(path).toLowerCase());
}

/** A spreadsheet must leave a reviewer's cells alone. Any other table is for programs, and only formulas are guarded. */
function* toCsv(table: Table): Generator<string> {
  const toText = table.guide ? guardCell : (cell: unknown) => guardFormulas(toCellText(cell));
  const isGuarded = (text: string): boolean => text.startsWith("'");
  const toRecord = (cells: unknown[]): string => `${Papa.unparse([cells.map(toText)], { quotes: isGuarded })}\r\n`;
  yield BYTE_ORDER_MARK + toRecord(table.columns.map(({ name }) => name));
  for (const line of table.lines()) yield toRecord(table.columns.map(({ cellOf }) => cellOf(line)));
}

function* toJsonLines(table: Table): Generator<string> {
  for (const line of table.lines()) {
    const cells = table.columns.map(({ name, cellOf }) => [name, cellOf(line) ?? null]);
    yield `${JSON.stringify(Object.fromEntries(cells))}\n`;
  }
}

async function* toXlsx(table: Table): AsyncGenerator<Buffer> {
  const { toWorkbook } = await import("./xlsx.js");
  yield await toWorkbook(table);
}
