// Chooses rows by `--where PATH=VALUE` and `--where PATH!=VALUE`, for `run`, `show` and `export`.

import { foldCase, isBlank } from "../core/base/text.js";
import type { Review } from "../data/review/review.js";
import { canonical } from "../data/scoring/spelling.js";
import { cellOf, listColumns } from "../runners/dataset/columns.js";
import type { ResultLine } from "../runners/journal/results.js";
import { CommandLineError } from "./arguments.js";

interface Condition {
  readonly path: string;
  readonly value: string;
  readonly isNegated: boolean;
}

/** The columns of an export that come from the run. They may be named without `run.` before them. */
const RUN_COLUMN = /^(stop$|confidence$|costUsd$|payload($|\.))/i;
const LINE_FIELD = /^(id$|row\.|run\.)/i;

/** The conditions of a command line. A row matches if it meets all of them, so any row does if there are none. */
export class Where {
  readonly #conditions: Condition[];
  /** The paths at which no row has had a value yet. */
  readonly #unseen: Set<string>;
  #advice: string | undefined;

  constructor(texts: readonly string[] = []) {
    this.#conditions = texts.map(parseCondition);
    this.#unseen = new Set(this.#conditions.map(({ path }) => path));
  }

  get isEmpty(): boolean {
    return this.#conditions.length === 0;
  }

  get hasFoundAllPaths(): boolean {
    return this.#unseen.size === 0;
  }

  /** What the conditions read, for a reader that loads only the columns that are needed. */
  get paths(): string[] {
    return this.#conditions.map(({ path }) => path);
  }

  /** For a row of an input. A path is a column, and dots reach into it. */
  matchesRow(row: unknown): boolean {
    this.#advice ??= `The columns are: ${listColumns(row) || "none"}.`;
    return this.#matches((path) => cellOf(row, path));
  }

  /**
   * For a line of results. A path is one of the line, such as `run.payload.intent`, or a column of its export.
   *
   * @param review Gives the column `source`, once it has begun.
   */
  matchesLine(line: ResultLine, review?: Review): boolean {
    this.#advice ??= `Name stop, confidence, payload.FIELD or a column of the input: ${listColumns(line.row) || "none"}.`;
    return this.#matches((path) =>
      review?.hasBegun && foldCase(path) === "source" ? review.sourceOf(line.id) : valueInLine(line, path),
    );
  }

  /** Call this after the last row. A misspelt path would otherwise choose no row, or with `!=` every row. */
  assertPathsWereFound(): void {
    const [path] = this.#unseen;
    if (path !== undefined && this.#advice !== undefined)
      throw new CommandLineError(`--where names "${path}", which no row has. ${this.#advice}`);
  }

  #matches(read: (path: string) => unknown): boolean {
    // Every condition is tried, even after one has failed, so that each path gets its chance to be found.
    const outcomes = this.#conditions.map(({ path, value, isNegated }) => {
      const cell = read(path);
      if (cell !== undefined) this.#unseen.delete(path);
      return matchesValue(cell, value) !== isNegated;
    });
    return outcomes.every(Boolean);
  }
}

function parseCondition(text: string): Condition {
  const [, path = "", operator, value = ""] = /^(.*?)(!=|==?)(.*)$/s.exec(text) ?? [];
  if (isBlank(path) || /[<>]\s*$/.test(path))
    throw new CommandLineError(`--where takes PATH=VALUE or PATH!=VALUE, such as stop=finish, not "${text}".`);
  return { path: path.trim(), value, isNegated: operator === "!=" };
}

function valueInLine(line: ResultLine, path: string): unknown {
  if (RUN_COLUMN.test(path)) return cellOf(line.run, path);
  if (LINE_FIELD.test(path)) return cellOf(line, path);
  const cell = cellOf(line.row, path);
  return cell === undefined ? cellOf(line, path) : cell;
}

/**
 * Whether a cell matches a value, ignoring case and number format. A list matches any of its items, and null matches
 * "".
 */
function matchesValue(cell: unknown, value: string): boolean {
  if (cell === undefined || cell === null) return isBlank(value) || canonical(value) === "null";
  if (Array.isArray(cell) && (cell.length === 0 ? isBlank(value) : cell.some((item) => matchesValue(item, value))))
    return true;
  return canonical(cell) === canonical(value, cell);
}
