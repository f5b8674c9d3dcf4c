// Reads a sheet that has come back from a reviewer, whole or in part.

import { dirname, relative } from "node:path";
import { isObject } from "../../../core/base/json.js";
import { foldCase, messageOf } from "../../../core/base/text.js";
import { findColumn } from "../../../runners/dataset/columns.js";
import { mayBeConverted, unguardCell } from "../../export/guard.js";
import { idColumnOf, toCellText } from "../../export/table.js";
import { agreeOn, columnOf, type Field, leavesOf } from "../../scoring/fields.js";
import { linesOf } from "../../scoring/read.js";
import { mayBeJson } from "../../tables/file.js";
import type { ReadOptions } from "../../tables/options.js";
import { readReturnedRows } from "../../tables/returned.js";
import { nameOf, STANDARD_INPUT } from "../../tables/text.js";
import type { Answer } from "../log.js";
import { slotOf } from "../outcome.js";
import type { NewDecision, Review } from "../review.js";
import type { PayloadSchema } from "../schema.js";
import { type Columns, toColumns } from "./columns.js";
import { type Edit, quote } from "./edits.js";
import { codeOfId } from "./revision.js";
import { type RowDecision, readRow } from "./row.js";

export interface Sheet {
  /** The decisions that have not been read from this file before. */
  readonly decisions: NewDecision[];
  /** How many of those replace an answer that the same reviewer gave earlier. */
  readonly changed: number;
  readonly counts: Record<RowDecision["kind"], number>;
}

export interface SheetOptions extends Pick<ReadOptions, "encoding" | "sheet"> {
  onNotice(text: string): void;
  /** Called for each row that cannot be taken. The other rows are still read. */
  onProblem(text: string): void;
}

/** With fewer edits than this, values that have merely changed places can be chance. */
const FEWEST_MOVED_CELLS = 10;

export async function readSheet(
  path: string,
  review: Review,
  schema: PayloadSchema,
  options: SheetOptions,
): Promise<Sheet> {
  const { results } = review;
  const [first] = linesOf(results);
  const idColumn = idColumnOf(results);
  const findId = idFinder(review);
  const format = /\.xls[xm]$/i.test(path) ? "workbook" : path !== STANDARD_INPUT && mayBeJson(path) ? "json" : "csv";
  const sheet = relative(dirname(results.path), path);
  const counts = { edited: 0, confirmed: 0, unsure: 0, untouched: 0 };
  const decisions = new Map<string, { decision: NewDecision; where: string }>();
  const edits: Edit[] = [];
  let columns: Columns | undefined;

  for await (const source of readReturnedRows(path, idColumn, options)) {
    if ("fault" in source) {
      options.onProblem(`${nameOf(path)}, ${source.where}: ${source.fault}`);
      continue;
    }
    const cells = isObject(source.row) ? source.row : {};
    // Each row of a JSON file has its own keys.
    if (format === "json" || !columns) columns = toColumns(path, cells, first?.row, schema);
    const { own } = columns;
    const idName = findColumn(cells, idColumn);
    const others = columns.others.filter((name) => name !== idName);
    const textIn = (name: string | undefined): string => (name === undefined ? "" : toCellText(cells[name]).trim());
    const textOf = (name: string): string => textIn(own.get(name));
    const [idCell, revision] = [textIn(idName), foldCase(textOf("revision"))];
    // A row with no id and nothing in finial's columns is only a note.
    if (idCell === "" && Object.keys(cells).every((name) => others.includes(name) || textIn(name) === "")) continue;
    let place = source.where;
    try {
      const id = findId(idCell, revision);
      place += `, id ${quote(id)}`;
      const line = review.lineOf(id);
      // Only the payload shows whether a dot in a column's name is part of a key.
      const stored = new Map(leavesOf(line.run.payload).map((field) => [columnOf(field), field]));
      const fields = columns.fields.map(([name, field]): [string, Field] => [name, stored.get(name) ?? field]);
      const row = { cells, fields, others, format, line, revision, textOf } as const;
      const { kind, edits: changes, ...said } = await readRow(row, review, schema);
      const decision = { id, sheet, ...said };
      const key = slotOf(decision);
      const twin = decisions.get(key);
      if (twin && kind !== "untouched" && !isSameAnswer(twin.decision.answer, said.answer))
        throw new Error(`The id is also in ${twin.where}, with another answer. Remove one, or name each \`reviewer\`.`);
      counts[kind]++;
      edits.push(...changes);
      if (kind !== "untouched") decisions.set(key, { decision, where: source.where });
    } catch (thrown) {
      options.onProblem(`${nameOf(path)}, ${place}: ${messageOf(thrown)}`);
    }
  }
  if (haveOnlyChangedPlaces(edits))
    options.onNotice(
      `The edits in ${nameOf(path)} only move the model's own answers to other rows. Were the payload's columns sorted without the others?`,
    );
  return {
    ...withoutKnown(
      Array.from(decisions.values(), ({ decision }) => decision),
      review,
    ),
    counts,
  };
}

/** The revision says which row it is, so an id that has lost its zeros or its last digits is still found. */
function idFinder({ results }: Review): (cell: string, revision: string) => string {
  let idsByCode: Map<string, string> | undefined;
  return (cell, revision) => {
    const [code = ""] = revision.split("-");
    const written = [cell, unguardCell(cell)].filter((id) => results.entries.has(id));
    const exact = written.find((id) => code === "" || code === codeOfId(id));
    if (exact !== undefined) return exact;
    idsByCode ??= new Map(Array.from(results.entries.keys(), (id) => [codeOfId(id), id]));
    const id = idsByCode.get(code);
    const isRespelt = (own: string): boolean =>
      foldCase(cell) === foldCase(own) || Number(cell) === Number(own) || (mayBeConverted(own) && written.length === 0);
    if (cell === "") throw new Error("The row has no id.");
    if (id !== undefined && isRespelt(id)) return id;
    if (written.length === 0) throw new Error(`The results have no id ${quote(cell)}.`);
    throw new Error(`The \`revision\` is not that of the id ${quote(cell)}. Were only some of the columns sorted?`);
  };
}

/**
 * A row is new unless this file, or the last copy of the same sheet, gave the same answer. So an old file cannot undo a
 * newer decision, or bring back a dropped one.
 */
export function withoutKnown(all: NewDecision[], review: Review): Pick<Sheet, "decisions" | "changed"> {
  let changed = 0;
  const decisions = all.filter((decision) => {
    const { history = [], retired = [] } = review.ledger.questionOf(decision.id) ?? {};
    const known = [...retired.filter(({ seen }) => seen === decision.seen), ...history];
    const own = known.filter((earlier) => slotOf(earlier) === slotOf(decision));
    const [last, lastFromFile] = [own.at(-1), own.findLast(({ sheet }) => sheet === decision.sheet)];
    const lastFromCopy = own.findLast(({ seen }) => seen !== undefined && seen === decision.seen);
    if ([lastFromFile, lastFromCopy].some((read) => read && isSameAnswer(read.answer, decision.answer))) return false;
    if (last?.answer && !isSameAnswer(last.answer, decision.answer)) changed++;
    return true;
  });
  return { decisions, changed };
}

function isSameAnswer(a: Answer | undefined, b: Answer | undefined): boolean {
  return a && b ? agreeOn([...a.fields, ...b.fields], a.payload, b.payload) : a === b;
}

/** Whether the edited cells hold the same values as before, only in other rows. */
function haveOnlyChangedPlaces(edits: Edit[]): boolean {
  const before = edits.map(({ stored }) => toCellText(stored)).sort();
  const now = edits.map(({ text }) => text).sort();
  return edits.length >= FEWEST_MOVED_CELLS && now.every((text, at) => text === before[at]);
}
