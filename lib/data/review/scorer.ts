// Scores the agent by what people decided. Each row counts for as many as it stands for.

import { deepEqual, valueAt } from "../../core/base/json.js";
import { describeValue } from "../../core/evaluation/field.js";
import { hasPayload, type Run } from "../../core/record/run.js";
import { unmatched } from "../scoring/accuracy.js";
import { areWithin, comparable, digestOf, type Field, isWithin, keyOf, leavesOf } from "../scoring/fields.js";
import type { GoldMatcher, Match } from "../scoring/gold.js";
import type { FieldMatch } from "../scoring/gold-fields.js";
import { NotFoundError } from "../scoring/not-found.js";
import type { Scorer } from "../scoring/scorer.js";
import type { Review } from "./review.js";
import { weigh } from "./weights.js";

/** @param asked The one field to compare, in place of all that must be right. */
export function reviewScorer(review: Review, asked: string | undefined): Scorer | undefined {
  const weights = weigh(review.ledger);
  if (!weights) return undefined;
  const isScalar = deepEqual(review.by, [[]]) && review.lastPlan?.isBlind;
  const by = asked === undefined || isScalar ? review.by : [asked.split(".")];
  const compared = by.map((field) => field.join(".")).join(", ") || "the whole payload";
  if (!areWithin(by, review.by) && !areWithin(review.by, by))
    throw new NotFoundError(
      `People did not decide "${asked}", so it has no accuracy. Leave out --by, or name its labels with --gold.`,
    );
  const fields = areWithin(by, review.by) ? by : review.by;
  const { tuples } = review.ledger;

  const { certain, sampled, weight, covered } = weights;
  const weightOf = new Map([...certain.map((id) => [id, 1] as const), ...sampled.map((id) => [id, weight] as const)]);
  const gold: GoldMatcher = {
    column: "decisions",
    origin: "people's decisions",
    unknownLabels: new Map(),
    compared,
    match({ id }, run) {
      const { answer, decisions } = review.outcomeOf(id);
      const reviewer = decisions.at(-1)?.reviewer;
      return answer && { ...compare(fields, tuples, answer.payload, run), reviewer, weight: weightOf.get(id) ?? 0 };
    },
  };
  // A threshold needs rows that all had the same chance, so the others are thinned out to that of the sample.
  const isKept = (id: string): boolean => Number.parseInt(digestOf(id).slice(0, 8), 16) / 2 ** 32 < 1 / weight;
  return {
    gold,
    randomSample: new Set([...sampled, ...certain.filter(isKept)]),
    coverage: covered / review.results.entries.size,
    score(line, labelled = line) {
      const match = gold.match(labelled, line.run);
      return match && { score: Number(match.isRight), isRight: match.isRight, match };
    },
  };
}

/** One field that holds a plain value, or a list of them, is a label. Anything else is compared leaf by leaf. */
function compare(by: readonly Field[], tuples: readonly Field[], answer: unknown, run: Run): Match {
  const isRightIn = (fields: readonly Field[]): boolean => {
    const ordered = tuples.filter((tuple) => areWithin([tuple], fields));
    return hasPayload(run) && keyOf(fields, answer, ordered) === keyOf(fields, run.payload, ordered);
  };
  const isRight = isRightIn(by);
  const isPlain = (value: unknown): boolean => typeof value !== "object" || value === null;
  const itemsOf = (payload: unknown): unknown[] => [valueAt(payload, by[0] ?? []) ?? null].flat();
  if (
    by.length === 1 &&
    !tuples.some((tuple) => areWithin([tuple], by)) &&
    [...itemsOf(answer), ...itemsOf(run.payload)].every(isPlain)
  ) {
    const labelsOf = (payload: unknown): string[] => [...new Set(itemsOf(payload).map(describeValue))].sort();
    return { expected: labelsOf(answer), given: hasPayload(run) ? labelsOf(run.payload) : [], isRight };
  }
  const all = [...by, ...[answer, run.payload].flatMap((payload) => leavesOf(payload))].filter((field) =>
    areWithin([field], by),
  );
  const distinct = [...new Map(all.map((field) => [field.join("."), field])).values()];
  const leaves = distinct.filter((field) => !distinct.some((other) => other !== field && isWithin(other, field)));
  const fields = leaves.map((field) => compareField(field, answer, run, isRightIn([field])));
  return { expected: [], given: [], isRight, fields };
}

function compareField(field: Field, answer: unknown, run: Run, isRight: boolean): FieldMatch {
  const [expected, given] = [valueAt(answer, field) ?? null, valueAt(run.payload, field)];
  const match = { path: field.join("."), expected, given, isRight };
  if (!Array.isArray(expected) && !Array.isArray(given)) return match;
  const [wanted = [], found = []] = [expected, given].map((list) => [list ?? []].flat().map(comparable));
  const matched = wanted.length - unmatched(wanted, found).length;
  return { ...match, items: { expected: wanted.length, given: found.length, matched } };
}
