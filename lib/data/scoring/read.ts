// Reading a results file. No lock is taken, so a job that is running can be read.

import { isObject } from "../../core/base/json.js";
import { cellOf } from "../../runners/dataset/columns.js";
import type { ResultLine, Results } from "../../runners/journal/results.js";

const LINES_CHECKED_FOR_IDS = 1000;

/** The last line of each id, in the order in which the ids first appear. */
export function* linesOf(results: Results): Generator<ResultLine> {
  for (const entry of results.entries.values()) yield results.read(entry);
}

export function lineOf(results: Results, id: string): ResultLine | undefined {
  const entry = results.entries.get(id);
  return entry && results.read(entry);
}

export function findLine(results: Results, isWanted: (line: ResultLine) => boolean): ResultLine | undefined {
  for (const line of linesOf(results)) if (isWanted(line)) return line;
  return undefined;
}

/** The columns that hold the rows' ids, judged from the first lines. It is empty if the ids are row numbers. */
export function idColumnsOf(results: Results): string[] {
  let columns: string[] | undefined;
  let checked = 0;
  for (const { id, row } of linesOf(results)) {
    columns ??= Object.keys(isObject(row) ? row : {});
    columns = columns.filter((name) => holdsId(cellOf(row, name), id));
    if (++checked === LINES_CHECKED_FOR_IDS) break;
  }
  return columns ?? [];
}

function holdsId(cell: unknown, id: string): boolean {
  return typeof cell !== "object" && String(cell).trim() === id;
}
