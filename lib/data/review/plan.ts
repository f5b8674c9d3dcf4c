// Gives a review the plan for its results and for what the user has asked of it.

import { deepEqual } from "../../core/base/json.js";
import { foldCase, listIds, plural, truncate } from "../../core/base/text.js";
import { hasPayload } from "../../core/record/run.js";
import { type Field, leavesOf, outerFieldsOf, WHOLE_PAYLOAD } from "../scoring/fields.js";
import { NotFoundError } from "../scoring/not-found.js";
import { chooseConfidenceField } from "../scoring/payload-fields.js";
import { findLine } from "../scoring/read.js";
import { isMeasure, type LogEntry, MEASURE, type Plan } from "./log.js";
import { cutOf } from "./progress.js";
import type { Review } from "./review.js";
import { isPlanFor } from "./rows.js";
import { errorsAllowed, wrongRowsToPass } from "./sampling.js";
import type { PayloadSchema } from "./schema.js";

/** What a review is to achieve. An option that is left out keeps its value from the last plan. */
export interface PlanOptions {
  /** The share of all rows that must end up right. @default 0.95 */
  readonly overallAccuracy?: number | undefined;
  /** Asks for a random sample alone, to state the agent's accuracy. No label is promised then. */
  readonly measure?: boolean | undefined;
  /** The fields that must be right, such as `"vendor.name"`. By default they are the vote's, or else the whole payload. */
  readonly by?: string | readonly string[] | undefined;
  /** A number in the payload that is higher for safer answers. By default the vote's confidence is used. */
  readonly confidence?: string | undefined;
  /** The size of the sample. By default it is at most five times the square root of the rows, at 0.95. */
  readonly sample?: number | undefined;
  /** Selects which rows the sample draws. @default 0 */
  readonly seed?: number | undefined;
}

const DEFAULT_ACCURACY = 0.95;

/**
 * If the review has ever had a plan for these results and this target, that plan stands.
 *
 * @param agent The agent's file, relative to the folder of the results.
 * @returns What the user should be told.
 */
export async function ensurePlan(
  review: Review,
  schema: PayloadSchema,
  options: PlanOptions,
  agent: string | undefined = review.agentFile,
): Promise<string[]> {
  const { results, ledger, lastPlan } = review;
  if (results.entries.size === 0) throw new Error(`${results.path} has no rows.`);
  const wanted = toPlan(review, schema, options);
  const hasGained = lastPlan !== undefined && hasGainedValues(review, lastPlan, wanted);
  const earlier = ledger.courses.find(({ plan }) => {
    const hasChoices = plan.isLegacy ? !isBeyondResults(review, wanted) : deepEqual(plan.choices, wanted.choices);
    return (
      isPlanFor(plan, review.rows) && plan.accuracy === wanted.accuracy && deepEqual(plan.by, wanted.by) && hasChoices
    );
  })?.plan;
  const entries: LogEntry[] = [];
  if (!earlier || earlier !== lastPlan) {
    for (const { id, outcome, carried } of ledger.questions.values()) {
      const answer = outcome.answer ?? carried?.answer;
      if (answer && !(await schema.stillAccepts(answer))) entries.push({ type: "reopen", id });
    }
    if (hasGained) entries.push({ type: "outdate" });
  }
  review.plannedAt = ledger.size + entries.length;
  if (earlier) {
    if (earlier !== lastPlan || agent !== review.agentFile)
      review.append([...entries, { ...earlier, type: "plan", agent }]);
    const ignored = [
      options.seed !== undefined && wanted.seed !== earlier.seed && "--seed",
      options.sample !== undefined && wanted.sampleSize !== earlier.sampleSize && "--sample",
      options.confidence !== undefined && wanted.confidence !== earlier.confidence && "--confidence",
    ].filter(Boolean);
    const reason = "drawing again until a sample is lucky would break the promise";
    return ignored.length > 0 ? [`The plan stands, and ignores ${ignored.join(" and ")}: ${reason}.`] : [];
  }

  review.append([...entries, { type: "plan", ...wanted, agent, doubtful: stillDoubtful(review, wanted) }]);
  return describePlan(review, schema, hasGained);
}

function toPlan(review: Review, schema: PayloadSchema, options: PlanOptions): Plan {
  const { results, lastPlan, rows } = review;
  const first = findLine(results, ({ run }) => hasPayload(run))?.run;
  const written = leavesOf(first?.payloadInput);
  if (written.length > 0 && written.every((field) => schema.shapesOf(field).length === 0))
    throw new NotFoundError(
      `The payloads in ${results.path} do not fit this agent's schema. Name their agent with --agent.`,
    );

  const known = [...schema.leaves(), ...leavesOf(first?.payload)].flatMap((field) => [field, ...outerFieldsOf(field)]);
  const names = options.by === undefined ? lastPlan?.by.map((field) => field.join(".")) : [options.by].flat();
  const asked =
    names?.map((name) => findField(name, known)) ?? schema.voteFields?.map((name) => [name]) ?? WHOLE_PAYLOAD;
  const blind = schema.blindFields(asked);
  // Naming a payload's leaves in place of the whole would make a plan that is underway look like another.
  const isSame = review.hasPlan && deepEqual(asked, lastPlan?.by);
  const by = isSame ? asked : [...new Map((blind ?? asked).map((field) => [field.join("."), field])).values()].sort();
  const keepsTarget = lastPlan && !(isMeasure(lastPlan) && options.measure === false);
  const accuracy = options.overallAccuracy ?? (keepsTarget ? lastPlan.accuracy : DEFAULT_ACCURACY);
  return {
    results: rows.digest,
    files: rows.files,
    accuracy: options.measure ? MEASURE : accuracy,
    by,
    isBlind: blind !== undefined,
    choices: schema.enumsIn(by),
    tuples: schema.tuplesIn(by),
    confidence: chooseConfidenceField(results, options.confidence) ?? lastPlan?.confidence,
    seed: options.seed ?? lastPlan?.seed ?? 0,
    sampleSize: options.sample ?? lastPlan?.sampleSize,
  };
}

function findField(name: string, known: Field[]): Field {
  const isNamed = (spell: (path: string) => string) => (field: Field) => spell(field.join(".")) === spell(name);
  const field =
    known.find(isNamed(String)) ?? known.find(isNamed((path) => foldCase(path).replace(/^payload(\.|$)/, "")));
  if (field) return field;
  const list = truncate([...new Set(known.map((one) => one.join(".")))].filter(Boolean).join(", "), 300);
  throw new NotFoundError(`The payload has no field "${name}". Name its fields with --by: ${list || "it has none"}.`);
}

function hasGainedValues(review: Review, last: Plan, wanted: Plan): boolean {
  const { ledger } = review;
  if (last.isLegacy && isBeyondResults(review, wanted, review.hasPlan ? "every" : "some")) return true;
  // The last plan may be about other fields, and the decisions on this one count again all the same.
  const latestFirst = ledger.courses.toSorted((a, b) => b.until - a.until);
  const before = (field: string): string[] | undefined =>
    latestFirst.find(({ plan }) => plan.choices?.[field])?.plan.choices?.[field];
  return Object.entries(wanted.choices ?? {}).some(([field, values]) =>
    values.some((value) => before(field)?.includes(value) === false),
  );
}

/**
 * Whether an enum has a value that the agents in the results lacked. A plan from 0.1.0 does not list its enums' values, so
 * their schemas stand in for it. Once its rows have run again, only `some` of those are the plan's.
 */
function isBeyondResults({ results }: Review, { choices = {} }: Plan, agents: "every" | "some" = "every"): boolean {
  const schemas = Array.from(results.schemas.values(), (schema) => JSON.stringify(schema));
  const isLacking = (value: string): boolean => schemas[agents]((schema) => !schema.includes(value));
  return schemas.length > 0 && Object.values(choices).flat().some(isLacking);
}

/**
 * The rows that a sample has put below its cut, if the new target for the same results is no lower. Raising the target a
 * little would otherwise be a way to draw again for a luckier sample.
 */
function stillDoubtful({ ledger }: Review, wanted: Plan): string[] {
  const doubtful = ledger.courses.flatMap((course) => {
    const { plan, draw } = course;
    if (!draw || plan.results !== wanted.results || !deepEqual(plan.by, wanted.by) || plan.accuracy > wanted.accuracy)
      return [];
    const cut = cutOf(ledger, course, (id) => ledger.outcomeOf(id).answer !== undefined && !ledger.isRight(id));
    return draw.order.slice(cut).filter((id) => !ledger.outcomeOf(id).answer);
  });
  return [...new Set(doubtful)];
}

function describePlan({ plan, ledger, log }: Review, schema: PayloadSchema, hasGained: boolean): string[] {
  const labels = plan.by.flatMap((field) => schema.leaves(field)).filter((field) => schema.blindFields([field]));
  const advice =
    labels.length > 0 ? ` With --by ${labels.map((field) => field.join(".")).join(",")}, it would be blind.` : "";
  const how = plan.isBlind
    ? "It is blind: people answer without seeing the model's answers."
    : `People see the model's answers, and confirm or correct them.${advice}`;
  const carried = [...ledger.questions.values()].filter(({ carried }) => carried).map(({ id }) => id);
  const outdated = `An enum has gained a value, so the decisions on ${plural(carried.length, "row")} are no longer settled: ${listIds(carried)}. Each waits again if the model's answer is another, and may be sampled if it is the same.`;
  const rows = ledger.results.entries.size;
  const isTooSmall = wrongRowsToPass(rows, plan.sampleSize ?? rows, errorsAllowed(rows, plan.accuracy)) < 0;
  return [
    `The plan is in ${log.path}. ${how}`,
    ...(hasGained && carried.length > 0 ? [outdated] : []),
    ...(isTooSmall ? ["That sample is probably too small to spare people any row."] : []),
  ];
}
