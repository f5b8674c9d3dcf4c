// Finds a table's header and separator by the columns that the job needs.

import { foldCase, isBlank, truncate } from "../base/text.js";
import { type Dialect, split } from "./cells.js";
import type { Line } from "./lines.js";

export interface Header extends Dialect {
  /** The numbers of its first and last lines, which differ if a name holds a line break. */
  number: number;
  last: number;
  names: string[];
}

/** The first never occurs in text, so it reads a one-column file, whose commas are not separators. */
const DELIMITERS = ["\x1f", ",", ";", "\t", "|"];

const named = ({ names }: Pick<Header, "names">): string[] => names.filter((name) => !isBlank(name));

/** The first line that names every needed column. A title or a note above it is passed over. */
export function findHeader(path: string, head: Line[], needed: string[], delimiters: string[] = DELIMITERS): Header {
  const missingFrom = ({ names }: Header): string[] =>
    needed.filter((name) => !names.some((own) => foldCase(own) === foldCase(name)));
  const candidates = head.flatMap(({ text }, at) =>
    delimiters
      .map((delimiter) => read(head.slice(at), delimiter))
      .filter((candidate) => named(candidate).length > 0 && !/^sep=.$/i.test(text))
      .sort((a, b) => b.names.length - a.names.length),
  );
  const fitting = candidates.filter((candidate) => missingFrom(candidate).length === 0 && !isData(candidate, head));
  const [first] = fitting;
  const second = fitting.find(({ number }) => number !== first?.number);
  // A title can be the name of the one column that is needed.
  const isTitle = first && second && needed.length === 1 && named(first).length === 1 && named(second).length > 1;
  const nextLine = head.find(({ number, text }) => first && number > first.last && !/^[\s,;|]*$/.test(text));
  const header = isTitle && second.number === nextLine?.number ? second : first;
  if (!header) {
    const score = (candidate: Header): number =>
      Math.min(named(candidate).length, 2) - 3 * missingFrom(candidate).length;
    const [nearest] = candidates.filter((candidate) => !isData(candidate, head)).sort((a, b) => score(b) - score(a));
    const missing = (nearest ? missingFrom(nearest) : needed).map((name) => `\`${name}\``).join(" or ");
    const has = truncate(nearest ? named(nearest).join(", ") : "nothing", 300);
    const passedOver = candidates.find((candidate) => missingFrom(candidate).length === 0);
    const hint = passedOver ? ` If the header is line ${passedOver.number}, put an empty line above it.` : "";
    throw new Error(
      `${path}, line ${nearest?.number ?? 1}: There is no column ${missing}. The header has: ${has}.${hint}`,
    );
  }
  const folded = named(header).map(foldCase);
  const twice = folded.find((name, at) => folded.indexOf(name) !== at);
  if (twice) throw new Error(`${path}, line ${header.number}: Two columns are named \`${twice}\`. Rename one.`);
  return header;
}

/** The record that begins with the first of these lines. */
function read(lines: Line[], delimiter: string): Header {
  const { number = 0, text = "" } = lines[0] ?? {};
  const dialect = { delimiter, isSpaced: text.replace(/"[^"]*"/g, "").includes(`${delimiter} `) };
  let record = text;
  for (const [at, line] of lines.entries()) {
    if (at > 0) record += `\n${line.text}`;
    const { cells, fault } = split(record, dialect);
    if (fault !== "MissingQuotes") return { ...dialect, number, last: line.number, names: cells };
  }
  return { ...dialect, number, last: number, names: split(text, dialect).cells };
}

/** Whether a would-be header is a data row that holds a column's name: the lines above it are then as wide as it is. */
function isData(candidate: Header, head: Line[]): boolean {
  if (candidate.names.some((name) => foldCase(name) === "id")) return false;
  const width = named(candidate).length;
  const isAlike = (back: number): boolean => {
    const line = head.find(({ number }) => number === candidate.number - back);
    return line !== undefined && named({ names: split(line.text, candidate).cells }).length === width;
  };
  // One such line may be a title with a comma in it.
  return width > 1 && isAlike(1) && (isAlike(2) || candidate.names.some((name) => /^\d+$/.test(name.trim())));
}
