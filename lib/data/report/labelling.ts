// Where a job's review stands, as the command and the report give it.

import { number, plural } from "../../core/base/text.js";
import { isMeasure } from "../review/log.js";
import type { Review, Status } from "../review/review.js";
import { errorsAllowed, wrongRowsToPass } from "../review/sampling.js";
import { describeAccuracy, describeStatus } from "../review/statement.js";
import { weigh } from "../review/weights.js";
import { completenessOf, describeIncomplete } from "./completeness.js";
import { plain } from "./links.js";

/** The status is absent if the results have changed since the plan was made. */
export interface Labelling extends Partial<Status> {
  readonly statement: string[];
  /** How the figures follow from the log. It is absent until people have been through a sample. */
  readonly method?: string | undefined;
}

export function toLabelling(review: Review): Labelling {
  const accuracy = review.hasPlan && isMeasure(review.plan) ? undefined : describeAccuracy(review);
  const statement = [...describeReview(review), ...(accuracy ? [accuracy] : [])];
  return { ...(review.hasPlan && review.status()), statement, method: describeMethod(review) };
}

/** The statement, and what is missing from the results that it is about. */
export function describeReview(review: Review): string[] {
  const job = completenessOf(review.results);
  const gaps = `This is about the rows in the results, and their job is unfinished: ${plain(describeIncomplete(job))}.`;
  return [...describeStatus(review), ...(job.isComplete === false ? [gaps] : [])];
}

function describeMethod(review: Review): string | undefined {
  const { ledger, results, log } = review;
  const weights = weigh(ledger);
  if (!weights?.course.draw) return undefined;
  const { course, certain, sampled, weight } = weights;
  const { order, sample } = weights.course.draw;
  const right = (ids: string[]): string => number(ids.filter((id) => ledger.isRight(id)).length);
  const estimate = `Plan ${ledger.courses.indexOf(course)} in ${log.path} froze the order of ${plural(order.length, "row")}, and drew ${number(sample.size)} of them at random with the seed ${course.plan.seed}. People decided ${number(sampled.length)} of those, the model was right on ${right(sampled)}, and each counts for ${Number(weight.toFixed(3))} rows. Outside that order they decided ${number(certain.length)}, the model was right on ${right(certain)}, and each counts once. Other decisions carry no weight. The interval is Wilson's, for the sample's part.`;
  if (!review.hasPlan || course !== review.course || isMeasure(course.plan)) return estimate;
  const errors = errorsAllowed(results.entries.size, course.plan.accuracy);
  const toPass = Math.max(wrongRowsToPass(order.length, sample.size, errors), 0);
  return `${estimate} The file may keep ${plural(errors, "wrong row")}, so the hypergeometric test lets ${number(toPass)} of the sample's wrong rows pass. That cuts the order after ${plural(review.progress.cut, "row")}, and people decide the rest.`;
}
