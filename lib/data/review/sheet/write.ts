// The sheet on which people decide rows.

import { type JsonObject, objectsIn, stringOf, valueAt } from "../../../core/base/json.js";
import { truncate } from "../../../core/base/text.js";
import type { Run } from "../../../core/record/run.js";
import type { ResultLine } from "../../../runners/journal/results.js";
import { type Column, type Guide, type Table, toCellText, toTable } from "../../export/table.js";
import { areWithin, columnOf } from "../../scoring/fields.js";
import type { Review } from "../review.js";
import type { PayloadSchema } from "../schema.js";
import { BLIND, codeOfId, codeOfInput, digestOfPayload, formatRevision } from "./revision.js";

/** A cell of the input is cut here, which leaves room below the 32,767 characters that Excel holds. */
const MAX_INPUT_LENGTH = 30_000;

/** The rows that wait now. One that is asked for a second time looks as it did the first time. */
export function toSheet(review: Review, schema: PayloadSchema): Table {
  const ids = review.waiting();
  const isBlind = (id: string): boolean => review.isBlind(id);
  const amend = (line: ResultLine): ResultLine =>
    // A finished run without a payload breaks the type, but this one only fills the sheet's cells.
    isBlind(line.id)
      ? { ...line, run: { ...line.run, payload: undefined, confidence: undefined } as unknown as Run }
      : review.proposedLine(line);

  function revisionOf({ id, run }: ResultLine): string {
    const { ledger } = review;
    const shown = isBlind(id) ? BLIND : digestOfPayload(run.payload);
    return formatRevision({ id: codeOfId(id), cells: codeOfInput(ledger.shownOf(id)), shown, seen: ledger.size });
  }

  const hasDisputes = ids.some((id) => review.outcomeOf(id).dispute.length > 0);
  const extraColumns: Column[] = [
    ...(hasDisputes ? [{ name: "answers", cellOf: ({ id }: ResultLine) => describeDispute(review, id) }] : []),
    { name: "revision", cellOf: revisionOf },
    { name: "reviewed", cellOf: () => undefined },
    { name: "reviewer", cellOf: () => undefined },
  ];
  const table = toTable(review.results, { amend, fields: schema.leaves(), hidesRuns: true, extraColumns });
  const columns = table.columns.map((column) =>
    column.isInput ? { ...column, cellOf: (line: ResultLine) => toReadable(column.cellOf(line)) } : column,
  );
  return { ...table, columns, ids, guide: toGuide(review, schema, { isBlind: ids.some(isBlind), hasDisputes }) };
}

/** A conversation's message may hold the bytes of a file, which nobody can read in a cell. */
function toReadable(cell: unknown): unknown {
  const blocks = objectsIn(cell);
  const describe = (block: JsonObject): string =>
    stringOf(block.text) || `(${block.type}, which only the page can show)`;
  const readable = blocks.some(({ source }) => valueAt(source, ["data"])) ? blocks.map(describe).join("\n") : cell;
  return toCellText(readable).length > MAX_INPUT_LENGTH ? truncate(toCellText(readable), MAX_INPUT_LENGTH) : readable;
}

function describeDispute(review: Review, id: string): string {
  const answers = review.outcomeOf(id).dispute.map(({ reviewer, sheet, answer }) => {
    const values = review.by.map((field) => toCellText(valueAt(answer?.payload, field)));
    return `${reviewer ?? sheet ?? "unnamed"}: ${values.join(", ")}`;
  });
  return answers.join("\n");
}

function toGuide(review: Review, schema: PayloadSchema, sheet: { isBlind: boolean; hasDisputes: boolean }): Guide {
  const fields = schema.leaves();
  const asked = fields.filter((field) => areWithin([field], review.by));
  const choices = new Map([["reviewed", ["ok", "unsure"]]]);
  const help = fields.flatMap((field) => {
    const values = schema.choicesOf(field)?.map(String);
    if (values) choices.set(columnOf(field), values);
    const description = schema.shapesOf(field).find((shape) => shape.description)?.description;
    const items = schema.itemChoicesOf(field);
    const list =
      items &&
      `It is a list, with semicolons between its items, or [] if it has none. An item is one of: ${items.join("; ")}`;
    const parts = [description, values && `It is one of: ${values.join(", ")}`, list].filter(Boolean);
    return parts.length > 0 ? [`${columnOf(field)}: ${parts.join(" ").slice(0, 30_000)}`] : [];
  });
  const columns = asked.map(columnOf).join(", ") || "the columns that begin with payload";
  const instructions = [
    sheet.isBlind
      ? `Read each row, and fill in ${columns}. The model's answers are hidden, so that they cannot sway you.`
      : `Read each row, and check ${columns}. If the answer is wrong or missing, type the right one over it. If it is right, put ok in the column reviewed.`,
    "If you cannot decide a row, put unsure in the column reviewed. A row that you leave as it is goes on waiting.",
    ...(sheet.hasDisputes
      ? ["Where reviewers have disagreed, the column answers shows what each said. Your answer settles it."]
      : []),
    "A few rows may be ones that you have seen before. Answer them as you would any other.",
    "Put your name in the column reviewer. For remarks, add a column named notes.",
    "You may sort whole rows, filter them, and share them out. Leave the id and the column revision as they are.",
  ];
  return { instructions: [...instructions, "", ...help], choices };
}
