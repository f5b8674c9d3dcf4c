// Scores the agent by what people decided. Only a random sample counts, since the doubtful rows are its worst.

import { valueAt } from "../../core/base/json.js";
import { describeValue } from "../../core/evaluation/field.js";
import { hasPayload } from "../../core/record/run.js";
import { agreeOn } from "../scoring/fields.js";
import type { GoldMatcher } from "../scoring/gold.js";
import { type Scorer, toVerdict } from "../scoring/scorer.js";
import { Mean } from "../scoring/statistics.js";
import type { Plan } from "./log.js";
import type { Review } from "./review.js";

/** Undefined until people have been through a sample that was drawn from all the rows. */
export function sampleScorer(review: Review): Scorer | undefined {
  const plan = review.plans.find((one) => isSampled(review, one) && one.order.length === review.results.entries.size);
  if (!plan) return undefined;
  const sample = new Set(plan.sample);
  const [only, other] = review.by;
  const gold: GoldMatcher = {
    column: "decisions",
    origin: "people's decisions on the random sample",
    unknownLabels: new Map(),
    compared: review.by.map((field) => field.join(".")).join(", ") || "the whole payload",
    match({ id }, run) {
      if (!sample.has(id)) return undefined;
      const { answer } = review.outcomeOf(id);
      const isRight = (by = review.by): boolean =>
        !!answer && hasPayload(run) && agreeOn(by, answer.payload, run.payload);
      const fields = review.by.map((field) => {
        const [expected, given] = [
          answer ? valueAt(answer.payload, field) : "(undecided)",
          valueAt(run.payload, field),
        ];
        return { path: field.join(".") || "payload", expected, given, isRight: isRight([field]) };
      });
      if (other || (only?.length === 0 && !plan.isBlind))
        return { expected: [], given: [], isRight: isRight(), fields };
      const { expected = null, given = null } = fields[0] ?? {};
      return {
        expected: [describeValue(expected)],
        given: hasPayload(run) ? [describeValue(given)] : [],
        isRight: isRight(),
      };
    },
  };
  return {
    gold,
    isRandomSample: true,
    score(line, labelled = line) {
      const match = gold.match(labelled, line.run);
      return toVerdict(match && Number(match.isRight), match);
    },
  };
}

/** A later plan leaves some rows out. Once people have decided those, they are counted exactly, and the sample stands for the rest. */
export function estimateAccuracy(
  review: Review,
): { accuracy: number; interval: readonly [number, number] } | undefined {
  if (!review.hasPlan || !isSampled(review, review.plan)) return undefined;
  const { order, sample } = review.plan;
  const [planned, mean] = [new Set(order), new Mean()];
  for (const id of sample) mean.add(Number(review.isRight(id)));
  const others = [...review.results.entries.keys()].filter((id) => !planned.has(id));
  if (others.some((id) => !review.outcomeOf(id).answer)) return undefined;
  const known = others.filter((id) => review.isRight(id)).length;
  const overall = (share: number): number => (known + share * order.length) / review.results.entries.size;
  const [low, high] = mean.scoreInterval();
  return { accuracy: overall(mean.value), interval: [overall(low), overall(high)] };
}

function isSampled(review: Review, { results, sample }: Plan): boolean {
  return results === review.digest && sample.every((id) => review.outcomeOf(id).kind !== "none");
}
