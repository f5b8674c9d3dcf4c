// Reads CSV and TSV a record at a time, so that an error has a line number and affects only its own row.

import { isBlank, plural } from "../../core/base/text.js";
import { MAX_ROW_LENGTH, TOO_LONG } from "../../runners/dataset/rows.js";
import type { Source } from "../../runners/dataset/sources.js";
import { type Dialect, type Split, split, splitHead, textOf } from "./cells.js";
import { isExport, withoutFormulaGuards } from "./exported.js";
import { findHeader, HEAD_LINES, type Header, widthOf } from "./header.js";
import type { Line } from "./lines.js";
import type { ReadOptions } from "./options.js";
import { peek } from "./peek.js";

type TextHeader = Header & Dialect & { readonly last: number };

const BAD_QUOTE = 'A quote is out of place, or is never closed. Inside a quoted cell, write it twice: "".';
const UNCLEAR_QUOTE =
  "A quote makes it unclear whether to read these lines as one row or as several. Save the file as CSV or JSON Lines.";

/** The rows of a CSV or TSV file, whatever its separator. */
export async function* readTable(
  path: string,
  lines: AsyncIterable<Line>,
  options: ReadOptions,
): AsyncGenerator<Source> {
  const isEnough = (seen: Line[]): boolean => seen.length >= HEAD_LINES || textOf(seen).length > MAX_ROW_LENGTH;
  const [head, all] = await peek(withoutLeadingBlanks(lines), isEnough);
  const header = findHeader(path, splitHead(head), options);
  const sources = readRecords(path, header, all);
  yield* isExport(header.names) && !options.isForReview ? withoutFormulaGuards(sources) : sources;
}

async function* withoutLeadingBlanks(lines: AsyncIterable<Line>): AsyncGenerator<Line> {
  let hasBegun = false;
  for await (const line of lines) {
    hasBegun ||= !isBlank(line.text);
    if (hasBegun) yield line;
  }
}

async function* readRecords(path: string, header: TextHeader, text: AsyncIterable<Line>): AsyncGenerator<Source> {
  /** The lines of the record that is being read. There are several if a quoted cell holds line breaks. */
  let open: Line[] = [];
  let length = 0;

  function* add(line: Line): Generator<Source> {
    // Only the new line is parsed to see whether the record ends, or a long cell would take quadratic time.
    const last = split(open.length > 0 ? `"${line.text}` : line.text, header);
    open.push(line);
    length += line.text.length + 1;
    if (last.quotes === "open" && length <= MAX_ROW_LENGTH) return;
    yield* close(open.length > 1 && last.quotes === "valid" ? split(textOf(open), header) : last);
  }

  function* close({ cells, quotes }: Split): Generator<Source> {
    const lines = open;
    open = [];
    length = 0;
    const isRow = quotes === "valid" && fitsHeader(cells, header);
    if (isRow || !areMostlyRows(lines.slice(1), header))
      return yield* toSources(path, lines, { cells, quotes }, header);
    // A stray quote on the first line has taken in the rows after it. The last of them may open a cell of its own.
    for (const line of lines.slice(0, -1)) yield* toSources(path, [line], split(line.text, header), header);
    for (const line of lines.slice(-1)) yield* add(line);
  }

  for await (const line of text) if (line.number > header.last) for (const source of add(line)) yield source;
  while (open.length > 0) yield* close({ cells: [], quotes: "open" });
}

function areMostlyRows(lines: Line[], header: TextHeader): boolean {
  const splits = lines.filter(({ text }) => !isBlank(text)).map(({ text }) => split(text, header));
  const rows = splits.filter(({ cells, quotes }) => quotes !== "valid" || fitsHeader(cells, header));
  return rows.length > splits.length / 2;
}

function toSources(path: string, lines: Line[], { cells, quotes }: Split, header: TextHeader): Source[] {
  const where = lines.length > 1 ? `lines ${lines[0]?.number} to ${lines.at(-1)?.number}` : `line ${lines[0]?.number}`;
  const text = textOf(lines);
  if (text.length > MAX_ROW_LENGTH) {
    if (quotes === "valid") return [{ where, fault: TOO_LONG }];
    throw new Error(
      `${path}, ${where}: ${TOO_LONG} A quote may be unclosed, so the rows after it cannot be told apart.`,
    );
  }
  // Most programs that write TSV quote nothing, so a quote in it may be text.
  const isTsv = header.delimiter === "\t";
  if (quotes !== "valid")
    return isTsv && lines.length === 1 ? toRow(where, text.split("\t"), header) : [{ where, fault: BAD_QUOTE }];
  const isWholeRow = ({ text }: Line): boolean => /^[^\t]/.test(text) && text.split("\t").length === cells.length;
  if (isTsv && lines.length > 1 && lines.every(isWholeRow)) return [{ where, fault: UNCLEAR_QUOTE }];
  return toRow(where, cells, header);
}

function fitsHeader(cells: string[], { names }: Header): boolean {
  return cells.length >= widthOf(names) && widthOf(cells) <= widthOf(names);
}

/** Turns cells into a row, or into a fault. An empty line or a repeated header gives nothing. */
export function toRow(where: string, cells: string[], header: Header): Source[] {
  const { names } = header;
  const isHeaderAgain = names.length > 1 && header.cells.every((name, at) => name === cells[at]);
  if (cells.every(isBlank) || isHeaderAgain) return [];
  if (!fitsHeader(cells, header)) {
    const width = widthOf(names);
    const mayLackQuotes = "delimiter" in header && cells.length > width;
    const hint = mayLackQuotes ? " Put quotes around a cell that holds the separator." : "";
    return [{ where, fault: `The row has ${plural(cells.length, "cell")}, and the header names ${width}.${hint}` }];
  }
  const entries = names.flatMap((name, at) => {
    // Where the header was typed with spaces around its separators, so were the rows.
    const cell = name === name.trim() ? (cells[at] ?? "") : (cells[at] ?? "").trim();
    return isBlank(name) && isBlank(cell) ? [] : [[name.trim() || `column ${at + 1}`, cell]];
  });
  return [{ where, row: Object.fromEntries(entries) }];
}
