// What the browser is told of a row. Of a blind row that is the input, and nothing of the model's answer.

import { isObject, valueAt } from "../../../core/base/json.js";
import { truncate } from "../../../core/base/text.js";
import { confidenceOf, describeValue } from "../../../core/evaluation/field.js";
import { textsAt } from "../../../core/loop/trust/quotes.js";
import { hasPayload, type Run } from "../../../core/record/run.js";
import { leavesOf, withField } from "../../scoring/fields.js";
import type { Answer, Decision } from "../log.js";
import { reviewerOf } from "../outcome.js";
import type { Review } from "../review.js";
import type { PayloadSchema } from "../schema.js";
import { choicesForm, wholeForm } from "./form.js";
import { labelOf } from "./labels.js";
import { fieldsOf, partsOfRun, type StoredPart, withMarks } from "./parts.js";
import type { Row } from "./protocol.js";

export interface Job {
  readonly review: Review;
  readonly schema: PayloadSchema;
}

/** A cell may hold the bytes of a whole file. What the model saw is never cut. */
const MAX_CELL_LENGTH = 5000;
const MAX_VALUE_LENGTH = 200;

/**
 * A row that is asked for a second time is not a revisit, and so looks as it did the first time.
 *
 * @param undone An answer that was just taken back. The form starts with it, so that an undo by mistake costs one key.
 */
export function toRow(job: Job, id: string, isRevisit: boolean, undone?: Answer): Row {
  const { review, schema } = job;
  const line = review.lineOf(id);
  const { run } = review.proposedLine(line);
  const { answer, decisions, dispute } = review.outcomeOf(id);
  const isBlind = review.isBlind(id);
  const standing = isRevisit ? answer : undefined;
  const given = standing ?? undone;
  const input = given ? (given.input ?? given.payload) : isBlind ? undefined : run.payloadInput;
  const asked = isBlind || !hasPayload(run) ? schema.blindFields(review.by) : undefined;
  // A person's answer to a blind row is stored with the model's other fields in it.
  const onlyAsked = asked?.reduce<unknown>(
    (value, field) => withField(value, field, valueAt(input, field) ?? null),
    undefined,
  );
  const value = asked && input !== undefined ? onlyAsked : input;
  const quotes =
    value === line.run.payloadInput
      ? (run.quotes ?? []).map(({ text }) => text)
      : (schema.quoteRules.quotes ?? []).flatMap((pattern) => textsAt(value, pattern).map(([, text]) => text));
  const cells = fieldsOf(line.row ?? {}).map((part) => ({ ...part, text: truncate(part.text, MAX_CELL_LENGTH) }));

  function describeTask(): string {
    if (standing) return "This answer stands. If you save another, it takes its place.";
    if (dispute.length > 0)
      return `These answers differ, and yours settles the row.${isBlind || undone ? "" : " The form has the model's."}`;
    if (undone) return "This is the answer that you took back.";
    const task = isBlind ? "Give your own answer. The model's is hidden." : describeProposal(review, run, line.run);
    return `${review.reasonToAskAgain(id) ?? ""} ${task}`.trim();
  }
  return {
    seen: { id, version: review.versionOf(id), isRevisit },
    parts: withMarks(partsOfRow(job, id), isBlind ? [] : quotes),
    columns: withMarks(cells, []),
    form: asked ? choicesForm(schema, asked) : wholeForm(schema),
    mainField: review.by[0] ?? [],
    value,
    note: describeTask(),
    answers: (standing ? decisions : dispute).map((one) => [nameOf(one), describeAnswer(one.answer)]),
  };
}

export function partsOfRow({ review, schema }: Job, id: string): StoredPart[] {
  const fields = review.isBlind(id) ? schema.blindFields(review.by) : undefined;
  const labels = fields?.flatMap((field) => schema.choicesOf(field) ?? schema.itemChoicesOf(field) ?? []);
  return partsOfRun(review.lineOf(id).run, { finishName: schema.quoteRules.finishName, labels });
}

function describeProposal({ plan }: Review, run: Run, models: Run): string {
  if (run !== models) return "Confirm or correct this answer. A person gave it before the labels changed.";
  if (!hasPayload(run)) return `The model gave no answer: its run ended with ${run.stop}.`;
  const confidence = confidenceOf(run, plan.confidence);
  const votes = run.votes?.map(({ value, count }) => `${count} × ${describeValue(value)}`).join(", ");
  const basis = votes ? ` Its votes: ${votes}.` : confidence === undefined ? "" : ` Its confidence is ${confidence}.`;
  return `Confirm or correct the model's answer.${basis}`;
}

export function nameOf(decision: Decision): string {
  return decision.reviewer ?? reviewerOf(decision);
}

/** Each value that the reviewer was asked for or has changed. The others are the model's, and may be blind. */
export function describeAnswer(answer: Answer | undefined): string {
  const { payload, fields = [] } = answer ?? {};
  const leaves = fields.flatMap((field) => leavesOf(valueAt(payload, field) ?? null, field));
  const describe = (value: unknown): string => {
    if (Array.isArray(value)) return `[${value.map(describe).join("; ")}]`;
    return isObject(value) ? Object.values(value).map(describe).join(" ") : truncate(labelOf(value), MAX_VALUE_LENGTH);
  };
  return leaves
    .map((field) => `${leaves.length > 1 ? `${field.join(".")}: ` : ""}${describe(valueAt(payload, field))}`)
    .join(", ");
}
