// Finds a sheet's columns again, in a file whose header a spreadsheet or a person may have respelt.

import type { JsonObject } from "../../../core/base/json.js";
import { foldCase } from "../../../core/base/text.js";
import { findColumn, listColumns } from "../../../runners/dataset/columns.js";
import type { ResultLine } from "../../../runners/journal/results.js";
import { columnOf, type Field, outerFieldsOf } from "../../scoring/fields.js";
import type { PayloadSchema } from "../schema.js";

export interface Columns {
  /** The file's spelling of each of finial's own columns that it has, by the name in lower case. */
  readonly own: Map<string, string>;
  /** The payload's columns. */
  readonly fields: [name: string, field: Field][];
  /** The input's columns, and those that a reviewer has added. */
  readonly others: string[];
}

/** A row of a sheet, with the line of results that it is about. */
export interface SheetRow extends Omit<Columns, "own"> {
  readonly cells: JsonObject;
  readonly format: "json" | "workbook" | "csv";
  readonly line: ResultLine;
  readonly revision: string;
  /** The text in one of finial's own columns. It is empty if the file lacks that column. */
  textOf(name: string): string;
}

const OWN_COLUMN = /^(id|stop|output|confidence|costusd|source|answers|revision|reviewed|reviewer)$/;

/** @param inputRow Any row of the job's input. */
export function toColumns(path: string, row: JsonObject, inputRow: unknown, schema: PayloadSchema): Columns {
  // An input may have a column such as `reviewed`. It has the prefix `row.` if the file has finial's own too.
  const isInput = (name: string): boolean =>
    findColumn(inputRow, name) !== undefined && findColumn(row, `row.${name}`) === undefined;
  const letters = (name: string): string => foldCase(name).replace(/[\s._-]/g, "");
  const declared = schema.leaves().flatMap((field) => [field, ...outerFieldsOf(field)]);
  const columns: Columns = { own: new Map(), fields: [], others: [] };
  for (const name of Object.keys(row)) {
    const field =
      declared.find((one) => columnOf(one) === name) ??
      declared.find((one) => letters(columnOf(one)) === letters(name));
    if (isInput(name)) columns.others.push(name);
    // A field that the schema does not declare may be a key of a record. If not, the schema refuses it.
    else if (field || /^payload\./i.test(name)) columns.fields.push([name, field ?? name.split(".").slice(1)]);
    else if (/^model\./i.test(name)) columns.own.set(name, name);
    else if (OWN_COLUMN.test(letters(name))) columns.own.set(letters(name), name);
    else columns.others.push(name);
  }
  if (columns.fields.length > 0 || columns.own.has("reviewed")) return columns;
  throw new Error(
    `${path} has no column payload.FIELD or reviewed, so it is not a sheet from finial. It has: ${listColumns(row)}.`,
  );
}
