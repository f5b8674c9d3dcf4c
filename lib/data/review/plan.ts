// Makes a review's plan: the order of the undecided rows, safest first, and a random sample of them.

import { deepEqual, valueAt } from "../../core/base/json.js";
import { agreementWith } from "../../core/evaluation/agreement.js";
import { confidenceOf } from "../../core/evaluation/field.js";
import { blocksOf, textsOf } from "../../core/record/content.js";
import { hasPayload, type Message, type Run } from "../../core/record/run.js";
import { agreeOn, digestOf, type Field } from "../scoring/fields.js";
import type { LogEntry, Plan } from "./log.js";
import { hasSameTarget, type Review } from "./review.js";
import { errorsAllowed, sampleSize, wrongRowsToPass } from "./sampling.js";
import type { PayloadSchema } from "./schema.js";

export type PlanOptions = Omit<Plan, "results" | "order" | "sample">;

/** In a larger file, each row is compared with this many others, so that the time grows no faster than the file. */
const MAX_NEIGHBOURS = 5000;

/**
 * Gives the review a plan for its results and this target. If it has ever had one, that plan stands.
 *
 * @param onProgress Called with the number of rows that have been placed in the order, and the number to place.
 */
export async function ensurePlan(
  review: Review,
  schema: PayloadSchema,
  options: PlanOptions,
  onProgress: (done: number, rows: number) => void,
): Promise<void> {
  const target = { ...options, results: review.digest };
  const { lastPlan } = review;
  if (lastPlan && hasSameTarget(lastPlan, target) && lastPlan.agent === options.agent) return;
  const earlier = review.plans.find((plan) => hasSameTarget(plan, target));
  if (earlier) return review.append([{ ...earlier, type: "plan", agent: options.agent }]);

  review.by = options.by;
  const outdated: LogEntry[] = [];
  for (const [id, { answer }] of review.outcomes)
    if (answer && !(await schema.stillAccepts(answer))) outdated.push({ type: "reopen", id });
  review.append(outdated);

  const ids = [...review.results.entries.keys()];
  // These rows stay out of the plan, so a person must decide them whatever the new sample shows.
  const doubtful = new Set(review.plans.flatMap((plan) => stillDoubtful(review, plan, target)));
  const undecided = ids.filter((id) => !review.outcomeOf(id).answer && !doubtful.has(id) && !wasCorrected(review, id));
  const size = options.sampleSize ?? sampleSize(undecided.length, errorsAllowed(ids.length, options.accuracy));
  // The seed includes the results and the number of reviewed rows. An earlier sample is no longer a random one once the
  // agent has been tuned to it, or people have decided only its easy rows.
  const sample = shuffle(undecided, ["sample", options.seed, review.digest, review.outcomes.size]).slice(0, size);
  const order = orderRows(review, undecided, options, onProgress);
  review.append([{ type: "plan", ...target, order, sample }]);
}

/**
 * The rows that a plan's sample has put below its cut, if the new target for the same results is no lower. Raising the
 * target a little would otherwise be a way to draw again for a luckier sample.
 */
function stillDoubtful(review: Review, plan: Plan, target: Pick<Plan, "results" | "accuracy" | "by">): string[] {
  if (plan.results !== target.results || !deepEqual(plan.by, target.by) || plan.accuracy > target.accuracy) return [];
  const { order, accuracy } = plan;
  const sample = new Set(plan.sample);
  const wrong = order.filter((id) => sample.has(id) && review.outcomeOf(id).answer && !review.isRight(id));
  const cut = wrong[wrongRowsToPass(order.length, sample.size, errorsAllowed(review.results.entries.size, accuracy))];
  return cut === undefined ? [] : order.slice(order.indexOf(cut));
}

/** Whether a person has found a mistake in the row, even if they were asked about other fields than count now. */
function wasCorrected(review: Review, id: string): boolean {
  return review
    .historyOf(id)
    .some(({ answer }) => answer && !agreeOn(answer.fields, answer.payload, review.lineOf(id).run.payload));
}

/** The messages that the run was asked to answer. In a conversation, they include all that came before. */
export function inputOf({ messages, progress }: Run): readonly Message[] {
  return messages.slice(0, progress.followUp === undefined ? (progress.inputMessages ?? 1) : progress.followUp + 1);
}

/** By confidence, then by agreement with neighbours, then by a draw. Rows without a payload come last. */
function orderRows(
  review: Review,
  ids: string[],
  { by, confidence, seed }: PlanOptions,
  onProgress: (done: number, rows: number) => void,
): string[] {
  const answered = [...review.results.entries].filter(([, entry]) => entry.hasAnswer).map(([id]) => id);
  const neighbours = shuffle(answered, ["neighbours", seed]).slice(0, MAX_NEIGHBOURS);
  const agreement = agreementWith(neighbours.map((id) => toExample(review.finalLine(review.lineOf(id)).run, by)));
  const scored = shuffle(ids, ["order", seed]).map((id, done) => {
    onProgress(done, ids.length);
    const { run } = review.lineOf(id);
    if (!hasPayload(run)) return { id, confidence: -Infinity, agreement: -1 };
    const { text, answer } = toExample(run, by);
    return { id, confidence: confidenceOf(run, confidence) ?? -Infinity, agreement: agreement(text, answer) };
  });
  // Two rows without a confidence differ by NaN, which is falsy as 0 is.
  return scored.sort((a, b) => b.confidence - a.confidence || b.agreement - a.agreement).map(({ id }) => id);
}

/** In a conversation the latest message comes first, because only the start of a long text is compared. */
function toExample(run: Run, by: readonly Field[]): { text: string; answer: unknown } {
  const asked = inputOf(run).filter(({ role }) => role === "user");
  const texts = asked.reverse().flatMap((message) => textsOf(blocksOf(message)));
  return { text: texts.join("\n"), answer: by.map((field) => valueAt(run.payload, field)) };
}

/** A random order that depends on the ids and the seed alone. */
function shuffle(ids: string[], seed: unknown[]): string[] {
  const ranked = ids.map((id) => ({ id, rank: digestOf([...seed, id]) }));
  return ranked.sort((a, b) => (a.rank < b.rank ? -1 : 1)).map(({ id }) => id);
}
