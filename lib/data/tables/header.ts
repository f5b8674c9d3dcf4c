// The header is the first line that names every needed column and is as wide as most rows.

import { foldCase, isBlank, truncate } from "../../core/base/text.js";
import { isUsed, type ReadOptions } from "./options.js";

/** One of a table's first lines, split into cells. */
export interface HeadLine {
  readonly number: number;
  readonly cells: string[];
  /** Whether its separators have a space after them, as the commas of a sentence do. */
  readonly isSpaced?: boolean;
}

export interface Header extends HeadLine {
  /** The cells, with a number after each name that repeats an earlier one. */
  readonly names: string[];
}

/** The header must be within this many lines of the first that is not blank. */
export const HEAD_LINES = 30;

export const filled = (cells: string[] = []): string[] => cells.filter((cell) => !isBlank(cell));
export const widthOf = (cells: string[]): number => cells.findLastIndex((cell) => !isBlank(cell)) + 1;

export function missingFrom(cells: string[], needed: string[]): string[] {
  return needed.filter((name) => !cells.some((cell) => foldCase(cell) === foldCase(name)));
}

const isNumber = (cell = ""): boolean => /^\d+$/.test(cell.trim());

/** @param heads The table's first lines, once for each way to split them into cells. */
export function findHeader<L extends HeadLine>(path: string, heads: L[][], options: ReadOptions): L & Header {
  const { needed, onNotice } = options;
  const lines = heads
    .flatMap((head) => head.map((line) => ({ ...line, head })))
    .filter(({ cells }) => widthOf(cells) > 0)
    .sort((a, b) => a.number - b.number || b.cells.length - a.cells.length);
  const candidates = lines.filter((line) => !isDataRow(line, line.head, needed));
  const fits = ({ cells }: HeadLine): boolean => missingFrom(cells, needed).length === 0;
  const fitting = candidates.filter(fits);
  const header =
    // With no name to look for, a title can be as wide as the table. Most tables begin with their ids.
    fitting.find(({ cells }) => needed.length === 0 && widthOf(cells) > 1 && foldCase(cells[0] ?? "") === "id") ??
    fitting.find((line) => spansTable(line, line.head) && (needed.length > 0 || !line.isSpaced)) ??
    fitting[0];
  if (!header) throw missingColumnError(path, candidates, needed, lines.find(fits));

  if (header.number !== lines[0]?.number)
    onNotice?.(`${path}: Line ${header.number} is taken as the header. The lines above it are skipped.`);
  return { ...header, names: withUniqueNames(`${path}, line ${header.number}`, header.cells, options) };
}

function spansTable(line: HeadLine, head: HeadLine[]): boolean {
  const width = widthOf(line.cells);
  const rows = head.filter(({ number, cells }) => number > line.number && widthOf(cells) > 0);
  const within = rows.filter(({ cells }) => cells.length >= width && widthOf(cells) <= width);
  return width > 1 && within.length > rows.length / 2 && !isNumber(line.cells[0]);
}

/**
 * A data row can hold a column's name by chance, such as the word `text` or the language code `id`. Unlike a header,
 * such a row has lines of the same shape above it.
 */
function isDataRow(line: HeadLine, head: HeadLine[], needed: string[]): boolean {
  const known = [...new Set(["id", ...needed].map(foldCase))];
  if (known.length - missingFrom(line.cells, known).length > 1) return false;
  // The first cell is not counted, because pandas leaves it empty in the header.
  const sizeOf = ({ cells }: HeadLine): number => filled(cells.slice(1)).length;
  const above = head.filter(({ number }) => number < line.number);
  const block = above.slice(above.findLastIndex(({ cells }) => widthOf(cells) === 0) + 1);
  const alike = block.filter((other) => sizeOf(other) >= sizeOf(line) && other.cells.length === line.cells.length);
  // One such line may be a title with a comma in it, so a needed name outweighs it.
  return filled(line.cells).length > 1 && alike.length > (line.cells.some(isNumber) ? 0 : needed.length);
}

/** Describes the line that comes nearest to being the header. `row` is a data row that has the needed names. */
function missingColumnError(path: string, lines: HeadLine[], needed: string[], row: HeadLine | undefined): Error {
  const lacks = ({ cells }: HeadLine): number => missingFrom(cells, needed).length;
  const isTitle = ({ cells }: HeadLine): number => Number(filled(cells).length < 2);
  const [{ number = 1, cells = [] } = {}] = lines.toSorted((a, b) => lacks(a) - lacks(b) || isTitle(a) - isTitle(b));
  const missing = missingFrom(cells, needed).map((name) => `\`${name}\``);
  const has = truncate(filled(cells).join(", "), 300) || "nothing";
  const hint = row ? ` If the header is line ${row.number}, put an empty line above it.` : "";
  return new Error(
    `${path}, line ${number}: There is no column ${missing.join(" or ")}. The header has: ${has}.${hint}`,
  );
}

/** A repeated name is refused if the job uses it. Otherwise it gets a number, so that neither column is lost. */
function withUniqueNames(where: string, names: string[], options: ReadOptions): string[] {
  const counts = new Map<string, number>();
  return names.map((name) => {
    const key = foldCase(name);
    const count = (counts.get(key) ?? 0) + 1;
    counts.set(key, count);
    if (count === 1 || key === "") return name;
    if (isUsed(name, options)) throw new Error(`${where}: Two columns are named \`${key}\`. Rename one.`);
    const unique = `${name.trim()} (${count})`;
    options.onNotice?.(`${where}: Two columns are named \`${key}\`. The later one is kept as \`${unique}\`.`);
    return unique;
  });
}
