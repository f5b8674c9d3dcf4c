// A merged cell is stored once, at its top left, but a person reads it in every row and column that it covers.

import type { MergeRange } from "hucre/xlsx";
import { foldCase, isBlank } from "../../../core/base/text.js";
import { filled, type Header, type HeadLine, missingFrom, widthOf } from "../header.js";

const MAX_HEADER_ROWS = 5;

/**
 * Finds a header that merged cells spread over several of a sheet's first lines, and joins it into the last of them.
 * A column is named by its lowest cell. Where two would share a name, their groups come first, as in `Billing.city`.
 */
export function joinHeaderRows(head: HeadLine[], merges: MergeRange[], needed: string[]): HeadLine[] {
  const namesAll = (cells: string[]): boolean => needed.length > 0 && missingFrom(cells, needed).length === 0;
  let widestAbove = 0;
  for (const [at, { number, cells }] of head.entries()) {
    const ranges = merges.filter(({ startRow }) => startRow === number - 1);
    const height = headerHeight(cells, head[at + 1]?.cells ?? [], ranges);
    const rows = head.slice(at, at + height);
    const names = height > 1 && height <= MAX_HEADER_ROWS ? joinedNames(rows, merges) : [];
    // If no column is required, merged cells count as a header only when they are wider than every row above.
    if (needed.length > 0 ? namesAll(names) : widthOf(names) > widestAbove)
      return head.map((line) => (rows.includes(line) ? { ...line, cells: line === rows.at(-1) ? names : [] } : line));
    if (namesAll(cells)) break;
    widestAbove = Math.max(widestAbove, widthOf(cells));
  }
  return head;
}

/** How many rows a header would have that begins with these cells. `ranges` are the merged cells that begin there. */
function headerHeight(cells: string[], below: string[], ranges: MergeRange[]): number {
  if (filled(cells).length < 2) return 1;
  const height = ranges.reduce((most, { startRow, endRow }) => Math.max(most, endRow - startRow + 1), 1);
  if (height > 1) return height;
  // Nothing is merged downwards. Then each name must head a group of several names, or have nothing below it.
  const groups = ranges.filter(({ startCol, endCol }) => filled(below.slice(startCol, endCol + 1)).length > 1);
  const starts = new Set(groups.map(({ startCol }) => startCol));
  const fits = cells.every((cell, column) => isBlank(cell) || starts.has(column) || isBlank(below[column] ?? ""));
  return fits && groups.length > 0 ? 2 : 1;
}

function joinedNames(lines: HeadLine[], merges: MergeRange[]): string[] {
  const rows = lines.map(({ cells }) => [...cells]);
  for (const { startRow, startCol, endCol } of merges) {
    const at = lines.findIndex(({ number }) => number === startRow + 1);
    const cells = rows[at];
    // A group's name belongs to each column that has a name of its own below it.
    for (let column = startCol + 1; cells && column <= endCol; column++) {
      if (rows.slice(at + 1).some((lower) => lower[column])) cells[column] = cells[startCol] ?? "";
    }
  }
  const paths = (rows[0] ?? []).map((_, column) => filled(rows.map((cells) => cells[column]?.trim() ?? "")));
  const counts = new Map<string, number>();
  const keyOf = (path: string[]): string => foldCase(path.at(-1) ?? "");
  for (const path of paths) counts.set(keyOf(path), (counts.get(keyOf(path)) ?? 0) + 1);
  return paths.map((path) => (counts.get(keyOf(path)) === 1 ? (path.at(-1) ?? "") : path.join(".")));
}

/** Copies each merged cell below the header into the named columns that it covers. */
export function fillMergedCells(grid: string[][], merges: MergeRange[], { number, names }: Header): void {
  const named = names.flatMap((name, column) => (isBlank(name) ? [] : [column]));
  for (const { startRow, startCol, endRow, endCol } of merges) {
    const value = grid[startRow]?.[startCol];
    if (startRow < number || !value) continue;
    const covered = named.filter((column) => column >= startCol && column <= endCol);
    // A line across the whole table is a heading or a note, and is not the value of every column.
    if (covered.length === named.length && named.length > 1) continue;
    for (let row = startRow; row <= endRow; row++) {
      const cells = grid[row] ?? [];
      for (const column of covered) cells[column] = value;
      grid[row] = cells;
    }
  }
}
