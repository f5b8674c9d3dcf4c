// CSV and TSV, parsed a record at a time, so that a fault has a line number and costs only its own row.

import Papa from "papaparse";
import { clip, fold, isBlank, plural } from "../base/text.js";
import type { Source } from "../dataset/job.js";
import { MAX_ROW_LENGTH, TOO_LONG } from "../dataset/rows.js";
import type { Line } from "./lines.js";

interface Header {
  number: number;
  delimiter: string;
  names: string[];
}

/** The first stands for a file of one column, whose commas are text. */
const DELIMITERS = ["\x1f", ",", ";", "\t", "|"];

export async function* readTable(
  path: string,
  head: Line[],
  lines: AsyncIterable<Line>,
  needed: string[],
): AsyncGenerator<Source> {
  const header = findHeader(path, head, needed);
  /** A record whose quoted cell goes on past the end of a line. */
  let open: Line | undefined;
  for await (const line of lines) {
    if (line.number <= header.number) continue;
    const record = open ? { number: open.number, text: `${open.text}\n${line.text}` } : line;
    const where = open ? `lines ${open.number} to ${line.number}` : `line ${line.number}`;
    // Only the new line is parsed to see whether the record ends, or a long cell would take quadratic time.
    const last = split(open ? `"${line.text}` : line.text, header.delimiter);
    const isTooLong = record.text.length > MAX_ROW_LENGTH;
    if (isTooLong && last.fault) {
      throw new Error(
        `${path}, ${where}: ${TOO_LONG} A quote may be unclosed, so the rows after it cannot be told apart.`,
      );
    }
    const { cells, fault } = open && !last.fault ? split(record.text, header.delimiter) : last;
    const isLiteral = fault === "InvalidQuotes" && !open && header.delimiter === "\t";
    open = fault === "MissingQuotes" ? record : undefined;
    if (open) continue;
    if (isTooLong) yield { where, fault: TOO_LONG };
    // Most programs that write TSV quote nothing, so a quote there that closes no cell is text.
    else if (fault && !isLiteral)
      yield { where, fault: 'A quote is out of place. Inside a quoted cell, write it twice: "".' };
    else yield* toRow(where, isLiteral ? line.text.split("\t") : cells, header);
  }
  if (open)
    yield {
      where: `line ${open.number}`,
      fault: "A quote opens here and never closes, so no row from here on was read.",
    };
}

function split(text: string, delimiter: string): { cells: string[]; fault: string | undefined } {
  const { data, errors } = Papa.parse<string[]>(text, { delimiter, newline: "\n" });
  return { cells: data[0] ?? [], fault: errors[0]?.code };
}

/** The first line that names every needed column. A title or a note above it is passed over. */
function findHeader(path: string, head: Line[], needed: string[]): Header {
  const missingFrom = ({ names }: Header): string[] =>
    needed.filter((name) => !names.some((own) => fold(own) === fold(name)));
  const named = ({ names }: Header): string[] => names.filter((name) => !isBlank(name));
  const readings = head.flatMap(({ number, text }) =>
    DELIMITERS.map((delimiter) => ({ number, delimiter, names: split(text, delimiter).cells }))
      .filter((reading) => named(reading).length > 0 && !/^sep=.$/i.test(text))
      .sort((a, b) => b.names.length - a.names.length),
  );
  const header = readings.find((reading) => missingFrom(reading).length === 0);
  if (!header) {
    const score = (reading: Header): number => Math.min(named(reading).length, 2) - 3 * missingFrom(reading).length;
    const [nearest = { number: 1, delimiter: "", names: [] }] = readings.sort((a, b) => score(b) - score(a));
    const missing = missingFrom(nearest)
      .map((name) => `\`${name}\``)
      .join(" or ");
    throw new Error(
      `${path}, line ${nearest.number}: There is no column ${missing}. The header has: ${clip(named(nearest).join(", "), 300)}.`,
    );
  }
  const folded = named(header).map(fold);
  const twice = folded.find((name, at) => folded.indexOf(name) !== at);
  if (twice) throw new Error(`${path}, line ${header.number}: Two columns are named \`${twice}\`. Rename one.`);
  return header;
}

function toRow(where: string, cells: string[], { names }: Header): Source[] {
  const isHeaderAgain = cells.length === names.length && cells.every((cell, at) => cell === names[at]);
  if (cells.every(isBlank) || (isHeaderAgain && names.length > 1)) return [];
  const width = names.findLastIndex((name) => !isBlank(name)) + 1;
  if (cells.length < width || !cells.slice(names.length).every(isBlank)) {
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
