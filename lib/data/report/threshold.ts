// Says in words what a threshold promises, or why there is none.

import { exactPercent, number, percent } from "../../core/base/text.js";
import type { ReviewThreshold } from "../scoring/confidence.js";
import { count, SCORED, type Text, text } from "./links.js";
import type { Report } from "./report.js";

/** The first sentence is the answer, and the others qualify it. */
export function describeThreshold(review: ReviewThreshold, { runs, judged }: Report): Text[] {
  if (review.refusal)
    return [
      `No accuracy is promised, because ${review.refusal}.`,
      "Label every row of a random sample. `finial review` draws one.",
    ];
  const sentences = review.threshold === undefined ? describeShortfall(review) : describePromise(review, runs);
  if (judged && review.threshold !== undefined) sentences.push("The promise is only as good as the judge.");
  return sentences;
}

/** The threshold is not rounded, because users copy it into their code. */
function describePromise(review: ReviewThreshold, runs: number): Text[] {
  const { threshold, overallAccuracy, kept, keptAccuracy = 0, labelled, toReview } = review;
  return [
    `If people correct every run whose confidence is below ${threshold} or missing, at least ${exactPercent(overallAccuracy)} of all runs end up right, with 95% confidence.`,
    text`Of ${count(labelled, { verdict: SCORED }, "labelled row")}, ${percent(kept)} need no person, and ${percent(keptAccuracy)} of those are right.`,
    text`In this file, ${count(toReview, { review: "yes" })} of ${count(runs, {}, "run")} would go to a person.`,
  ];
}

function describeShortfall({ overallAccuracy, labelled, labelsNeeded, bestAccuracy }: ReviewThreshold): Text[] {
  const opening = `No threshold can promise ${exactPercent(overallAccuracy)} overall`;
  if (bestAccuracy === undefined) return [`${opening}, because no labelled row has a confidence.`];
  const reason =
    labelsNeeded === undefined
      ? "too many of the most confident runs are wrong, and at that rate more labels would not help"
      : `there are too few labels: about ${number(labelsNeeded)} would do at the same rate of errors, and the file has ${number(labelled)}`;
  const best = bestAccuracy > 0 ? [`The best that these labels can promise is ${exactPercent(bestAccuracy)}.`] : [];
  return [`${opening}, because ${reason}.`, ...best];
}
