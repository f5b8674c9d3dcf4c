// Writes a table of results as CSV, JSON Lines or a workbook.

import { createWriteStream } from "node:fs";
import { mkdir, rename, rm } from "node:fs/promises";
import { dirname, extname } from "node:path";
import { pipeline } from "node:stream/promises";
import Papa from "papaparse";
import type { Table } from "./table.js";

type Writer = (table: Table) => Iterable<string> | AsyncIterable<Buffer>;

const WRITERS = new Map<string, Writer>([
  [".csv", toCsv],
  [".xlsx", toXlsx],
  [".jsonl", toJsonLines],
]);

/** Text that a spreadsheet would run as a formula. A negative number is none. */
const FORMULA = /^(?!-\d*\.?\d+(e[+-]?\d+)?$)[=+\-@\t\r]/i;
/** Excel takes a CSV file for UTF-8 only if it begins with this. */
const BYTE_ORDER_MARK = "\ufeff";

export function writerFor(path: string): Writer | undefined {
  return WRITERS.get(extname(path).toLowerCase());
}

/** The file is replaced in one step, so a failure leaves no half of a table. */
export async function writeTable(table: Table, writer: Writer, path: string): Promise<void> {
  const draft = `${path}.${process.pid}.part`;
  await mkdir(dirname(path), { recursive: true });
  try {
    await pipeline(writer(table), createWriteStream(draft));
    await rename(draft, path);
  } finally {
    await rm(draft, { force: true });
  }
}

function* toCsv({ columns, lines }: Table): Generator<string> {
  const toRecord = (cells: unknown[]): string => `${Papa.unparse([cells], { escapeFormulae: FORMULA })}\r\n`;
  const flatten = (cell: unknown): unknown => (typeof cell === "object" && cell !== null ? JSON.stringify(cell) : cell);
  yield BYTE_ORDER_MARK + toRecord(columns.map(({ name }) => name));
  for (const line of lines()) yield toRecord(columns.map(({ cellOf }) => flatten(cellOf(line))));
}

function* toJsonLines({ columns, lines }: Table): Generator<string> {
  for (const line of lines()) {
    yield `${JSON.stringify(Object.fromEntries(columns.map(({ name, cellOf }) => [name, cellOf(line) ?? null])))}\n`;
  }
}

async function* toXlsx(table: Table): AsyncGenerator<Buffer> {
  const { toWorkbook } = await import("./xlsx.js");
  yield await toWorkbook(table);
}
