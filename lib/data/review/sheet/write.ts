// The sheet on which people decide rows.

import { valueAt } from "../../../core/base/json.js";
import type { Run } from "../../../core/record/run.js";
import type { ResultLine } from "../../../runners/journal/results.js";
import { type Column, type Guide, type Table, toCellText, toTable } from "../../export/table.js";
import { areWithin, columnOf } from "../../scoring/fields.js";
import type { Review } from "../review.js";
import type { PayloadSchema } from "../schema.js";
import { BLIND, codeOfId, digestOfPayload, formatRevision } from "./revision.js";

/** A row that is already decided shows people's answer, and an edit of it overrules them. */
export function toSheet(review: Review, ids: readonly string[], schema: PayloadSchema): Table {
  const isBlind = (id: string): boolean => review.isBlind(id) && !review.outcomeOf(id).answer;
  const amend = (line: ResultLine): ResultLine =>
    // A finished run without a payload breaks the type, but this one only fills the sheet's cells.
    isBlind(line.id)
      ? { ...line, run: { ...line.run, payload: undefined, confidence: undefined } as unknown as Run }
      : review.finalLine(line);

  function revisionOf({ id, run }: ResultLine): string {
    const { answer, round } = review.outcomeOf(id);
    const shown = isBlind(id) ? BLIND : digestOfPayload(run.payload);
    return formatRevision({ id: codeOfId(id), cells: review.cellsOf(id), shown, round: answer ? round + 1 : round });
  }

  const hasDisputes = ids.some((id) => review.outcomeOf(id).kind === "disputed");
  const extraColumns: Column[] = [
    ...(hasDisputes ? [{ name: "answers", cellOf: ({ id }: ResultLine) => describeDispute(review, id) }] : []),
    { name: "revision", cellOf: revisionOf },
    { name: "reviewed", cellOf: () => undefined },
    { name: "reviewer", cellOf: () => undefined },
  ];
  const table = toTable(review.results, { amend, fields: schema.leaves(), hidesRuns: true, extraColumns });
  return { ...table, ids, guide: toGuide(review, schema, { isBlind: ids.some(isBlind), hasDisputes }) };
}

function describeDispute(review: Review, id: string): string | undefined {
  const { kind, decisions } = review.outcomeOf(id);
  if (kind !== "disputed") return undefined;
  const answers = decisions.map(({ reviewer, sheet, answer }) => {
    const values = review.by.map((field) => toCellText(valueAt(answer?.payload, field)));
    return `${reviewer ?? sheet}: ${values.join(", ")}`;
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
    const parts = [description, values && `It is one of: ${values.join(", ")}`].filter(Boolean);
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
    "Put your name in the column reviewer. For remarks, add a column named notes.",
    "You may sort whole rows, filter them, and share them out. Leave the id and the column revision as they are.",
  ];
  return { instructions: [...instructions, "", ...help], choices };
}
