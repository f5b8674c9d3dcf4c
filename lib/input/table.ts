// CSV and TSV, parsed a record at a time, so that a fault has a line number and costs only its own row.

import { isBlank, plural } from "../base/text.js";
import type { Source } from "../dataset/job.js";
import { MAX_ROW_LENGTH, TOO_LONG } from "../dataset/rows.js";
import { split } from "./cells.js";
import type { Header } from "./header.js";
import type { Line } from "./lines.js";

export async function* readTable(path: string, header: Header, lines: AsyncIterable<Line>): AsyncGenerator<Source> {
  // Most programs that write TSV quote nothing, so a quote there that closes no cell on its line may be text.
  const isTsv = header.delimiter === "\t";
  const isWholeRow = ({ text }: Line): boolean =>
    isTsv && text.split("\t", header.names.length + 1).length === header.names.length;
  const literally = ({ number, text }: Line): Source[] => toRow(`line ${number}`, text.split("\t"), header);

  /** A record whose quoted cell goes on past the end of a line. */
  let open: Line | undefined;
  for await (const line of lines) {
    if (line.number <= header.last) continue;
    if (open?.number === line.number - 1 && isWholeRow(open) && isWholeRow(line)) {
      yield* literally(open);
      open = undefined;
    }
    const record = open ? { number: open.number, text: `${open.text}\n${line.text}` } : line;
    const where = open ? `lines ${open.number} to ${line.number}` : `line ${line.number}`;
    // Only the new line is parsed to see whether the record ends, or a long cell would take quadratic time.
    const last = split(open ? `"${line.text}` : line.text, header);
    const isTooLong = record.text.length > MAX_ROW_LENGTH;
    if (isTooLong && last.fault) {
      throw new Error(
        `${path}, ${where}: ${TOO_LONG} A quote may be unclosed, so the rows after it cannot be told apart.`,
      );
    }
    const { cells, fault } = open && !last.fault ? split(record.text, header) : last;
    open = fault === "MissingQuotes" ? record : undefined;
    if (open) continue;
    if (isTooLong) yield { where, fault: TOO_LONG };
    else if (!fault) yield* toRow(where, cells, header);
    else if (isTsv && record === line) yield* literally(line);
    else yield { where, fault: 'A quote is out of place. Inside a quoted cell, write it twice: "".' };
  }
  if (!open) return;
  if (!open.text.includes("\n") && isWholeRow(open)) yield* literally(open);
  else
    yield {
      where: `line ${open.number}`,
      fault: "A quote opens here and never closes, so no row from here on was read.",
    };
}

function toRow(where: string, cells: string[], { names }: Header): Source[] {
  const isHeaderAgain = cells.length === names.length && cells.every((cell, at) => cell === names[at]);
  if (cells.every(isBlank) || (isHeaderAgain && names.length > 1)) return [];
  const width = names.findLastIndex((name) => !isBlank(name)) + 1;
  if (cells.length < width || !cells.slice(width).every(isBlank)) {
    const hint = cells.length > width ? " Put quotes around a cell that holds the separator." : "";
    return [{ where, fault: `The row has ${plural(cells.length, "cell")}, and the header has ${width}.${hint}` }];
  }
  const entries = names.flatMap((name, at) => {
    // Where the header was typed with spaces around its separators, so were the rows.
    const cell = name === name.trim() ? (cells[at] ?? "") : (cells[at] ?? "").trim();
    return isBlank(name) && isBlank(cell) ? [] : [[name.trim() || `column ${at + 1}`, cell]];
  });
  return [{ where, row: Object.fromEntries(entries) }];
}
