// What the browser is told of a row. Of a blind row that is the input, and nothing that the model wrote.

import { isObject, tryParseJson, valueAt } from "../../../core/base/json.js";
import { isBlank, truncate } from "../../../core/base/text.js";
import { confidenceOf, describeValue } from "../../../core/evaluation/field.js";
import { blocksOf, partsOf, type ResultPart, toolResults } from "../../../core/record/content.js";
import { type Block, hasPayload, type Run } from "../../../core/record/run.js";
import type { ResultLine } from "../../../runners/journal/results.js";
import { type Field, leavesOf, withField } from "../../scoring/fields.js";
import type { Answer, Decision } from "../log.js";
import { reviewerOf } from "../outcome.js";
import type { Review } from "../review.js";
import { inputOf } from "../rows.js";
import type { Part, Row } from "./protocol.js";

/** A part as the server has it. A file's bytes are those that the model was sent, so no path is ever opened. */
export type StoredPart = Part & { readonly file?: { readonly media_type: string; readonly data: string } };

/** No browser runs a script from a file of these types in the origin that serves it. */
const SAFE_TYPES = /^(image\/(png|jpeg|gif|webp)|application\/pdf)$/;
/** A cell may hold the bytes of a whole file. What the model saw is never cut. */
const MAX_CELL_LENGTH = 5000;

/**
 * @param choices The fields that must be right, if they are all enums or booleans.
 * @param own The reviewer's last decision on the row. The form starts with its answer.
 */
export function toRow(review: Review, id: string, choices: Field[] | undefined, own: Decision | undefined): Row {
  const line = review.lineOf(id);
  const { row, run } = line;
  const { kind, round, decisions } = review.outcomeOf(id);
  const isBlind = review.isBlind(id);
  const asked = isBlind || !hasPayload(run) ? choices : undefined;
  const input = own?.answer ? (own.answer.input ?? own.answer.payload) : isBlind ? undefined : run.payloadInput;
  // A person's answer to a blind row is stored with the model's other fields in it.
  const onlyAsked = (fields: Field[]): unknown =>
    fields.reduce<unknown>((value, field) => withField(value, field, valueAt(input, field) ?? null), undefined);
  const disputed = kind === "disputed" ? decisions : [];
  return {
    id,
    round,
    parts: partsOfRow(review, line).map(({ file: _, ...part }) => part),
    columns: toTextParts(row ?? {}, "row", MAX_CELL_LENGTH),
    form: asked ? "choices" : "whole",
    value: asked && input !== undefined ? onlyAsked(asked) : input,
    note: own?.answer ? "This is the answer that you gave." : describeTask(review, run, isBlind),
    quotes: isBlind ? [] : (run.quotes ?? []).map(({ text }) => text),
    dispute: disputed.map((one) => [one.reviewer ?? reviewerOf(one), describeAnswer(one.answer, review.plan.by)]),
  };
}

function describeTask({ plan }: Review, run: Run, isBlind: boolean): string {
  if (isBlind) return "Give your own answer. In the sample, the model's is hidden.";
  if (!hasPayload(run)) return `The model gave no answer: its run ended with ${run.stop}.`;
  const confidence = confidenceOf(run, plan.confidence);
  const votes = run.votes?.map(({ value, count }) => `${count} × ${describeValue(value)}`).join(", ");
  const basis = votes ? ` Its votes: ${votes}.` : confidence === undefined ? "" : ` Its confidence is ${confidence}.`;
  return `Confirm or correct the model's answer.${basis}`;
}

export function describeAnswer(answer: Answer | undefined, by: readonly Field[]): string {
  const parts = by.flatMap((field) => toTextParts(valueAt(answer?.payload, field) ?? null, "", Infinity, field));
  return parts.map(({ title, text }) => (parts.length > 1 ? `${title}: ${text}` : text)).join("\n");
}

/** What the model was given and, unless the row is blind, what its tools returned. */
export function partsOfRow(review: Review, { id, run }: ResultLine): StoredPart[] {
  const input = inputOf(run);
  const given = input.flatMap((message) =>
    blocksOf(message).flatMap((block) => toParts(block, input.length > 1 ? message.role : "")),
  );
  if (review.isBlind(id)) return given;
  const names = new Map(run.calls.map((call) => [call.id, call.name]));
  const returned = toolResults(run.messages.slice(input.length).flatMap(blocksOf)).flatMap((result) => {
    const name = names.get(result.tool_use_id);
    return name === undefined ? [] : partsOf(result).flatMap((part) => toParts(part, `${name} returned`));
  });
  return [...given, ...returned];
}

function toParts(block: Block | ResultPart, title: string): StoredPart[] {
  if (block.type === "text") {
    const json = tryParseJson(block.text);
    // A row that the model saw as JSON reads better field by field.
    return isObject(json) && !title ? toTextParts(json, "") : [{ kind: "text", title, text: block.text }];
  }
  if (block.type === "tool_result") return partsOf(block).flatMap((part) => toParts(part, "a tool returned"));
  if (block.type === "search_result") return block.content.flatMap((part) => toParts(part, block.title));
  if (block.type !== "image" && block.type !== "document") return [];
  const { source } = block;
  const name = (block.type === "document" && block.title) || title || block.type;
  if (source.type === "text") return [{ kind: "text", title: name, text: source.data }];
  if (source.type === "content")
    return blocksOf({ role: "user", content: source.content }).flatMap((part) => toParts(part, name));
  if (source.type === "base64" && SAFE_TYPES.test(source.media_type))
    return [{ kind: source.media_type === "application/pdf" ? "pdf" : "image", title: name, file: source }];
  const where = source.type === "url" ? ` It is at ${source.url}` : "";
  return [{ kind: "text", title: name, text: `This page cannot show the file.${where}` }];
}

/** A part for each value in an object, named by its path. */
function toTextParts(
  value: unknown,
  name: string,
  length: number = Infinity,
  outer: Field = [],
): Extract<Part, { kind: "text" }>[] {
  const toText = (item: unknown): string => (typeof item === "string" ? item : JSON.stringify(item));
  return leavesOf(value).flatMap((field) => {
    const leaf = valueAt(value, field);
    const text = truncate(Array.isArray(leaf) && leaf.length > 0 ? leaf.map(toText).join("\n") : toText(leaf), length);
    return isBlank(text) ? [] : [{ kind: "text", title: [...outer, ...field].join(".") || name, text }];
  });
}
