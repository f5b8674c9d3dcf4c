// Reviews one job many times over through what `openReview` returns, and lets each row's `label` play the reviewer.

import { rmSync } from "node:fs";
import { z } from "zod";
import { toContract } from "../../lib/core/schema/contract.ts";
import { toOpenReview } from "../../lib/data/review/open.ts";
import { Order } from "../../lib/data/review/order.ts";
import { ensurePlan } from "../../lib/data/review/plan.ts";
import { Review } from "../../lib/data/review/review.ts";
import { PayloadSchema } from "../../lib/data/review/schema.ts";
import { reviewScorer } from "../../lib/data/review/scorer.ts";
import { AccuracyTally } from "../../lib/data/scoring/accuracy.ts";
import { scratch } from "../support/files.ts";
import { line } from "../support/results.ts";

/** Lines of results from rows with `id`, `label` and the model's `answer`, and perhaps `text` and `confidence`. */
export const toResults = (rows) =>
  rows.map(({ id, text, label, answer, confidence }) =>
    line(id, { id, text: text ?? `Row ${id}` }, answer, {
      label,
      run: { confidence, messages: [{ role: "user", content: text ?? "" }] },
    }),
  );

export function seeded(seed) {
  let state = 7919 * seed + 104_729;
  return () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
}

export const isRight = ({ label, run }) => label === run.payload;

export const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

/** Reviewers. Each is given the row, its label, the model's answer and whether the sample is done, and gives an answer. */
export const faultless = ({ label }) => label;
export const slipping =
  (rate) =>
  ({ label, labels, random }) =>
    random() < rate ? labels.filter((other) => other !== label)[Math.floor(random() * (labels.length - 1))] : label;
export const afterSample = (reviewer) => (asked) => (asked.isAfterSample ? reviewer(asked) : asked.label);
export const confirming = ({ answer }) => answer;

/** The lines stay in memory, and their texts are compared once, since doing so for each draw would be most of the time. */
function toJob(lines, path) {
  const entries = new Map(lines.map((one) => [one.id, { one, hasAnswer: true }]));
  const entryOf = (id) => entries.get(id);
  const results = { path, entries, removed: new Map(), schemas: new Map(), entryOf, read: ({ one }) => one };
  let order = null;
  return async (labels, { isShown, ...plan }) => {
    const schema = new PayloadSchema({ finish: toContract(isShown ? z.string() : z.enum(labels), "The schema") });
    const review = new Review(results);
    await ensurePlan(review, schema, plan);
    order ??= new Order(review.ledger);
    review.order = order;
    review.advance();
    return { review, open: toOpenReview(review, schema) };
  };
}

/**
 * Gives, for each seed, the answers that people gave as a share of the rows, the share that ended up right, and the statement.
 *
 * @param options.batch How many rows are decided before the next are fetched. By default it is a whole round, as in a sheet.
 * @param options.earlier Lines and a plan of a review that comes first. `only` picks the rows that it decides.
 */
export async function simulate(lines, options) {
  const { draws, batch = Infinity, reviewer = faultless, earlier, hasReport, ...plan } = options;
  const path = scratch()("results.jsonl");
  const labelsIn = (some) => [...new Set(some.flatMap(({ label, run }) => [label, run.payload]))];
  const stages = [...(earlier ? [earlier] : []), { lines, plan }].map((stage) => ({
    ...stage,
    labels: labelsIn(stage.lines),
    byId: new Map(stage.lines.map((one) => [one.id, one])),
    start: toJob(stage.lines, path),
  }));
  const outcomes = [];
  for (let seed = 0; seed < draws; seed++) {
    const random = seeded(seed);
    const outcome = { answers: 0, rounds: 0 };
    for (const { byId, labels, start, plan, only } of stages) {
      const { review, open } = await start(labels, { ...plan, seed });
      while (open.status().state !== "done") {
        const isAfterSample = review.stage === "cut";
        const isLast = only && review.stage !== "learning";
        const rows = open.waiting().slice(0, batch);
        const asked = rows.filter(({ id }) => !isLast || only(byId.get(id)));
        const answerTo = ({ id }) =>
          reviewer({ label: byId.get(id).label, answer: byId.get(id).run.payload, labels, random, isAfterSample });
        outcome.hasLastRound ||= isAfterSample && asked.some(({ id }) => review.historyOf(id).length === 0);
        await open.decide(asked.map((one) => ({ id: one.id, payload: answerTo(one), reviewer: "Ann" })));
        outcome.answers += asked.length / lines.length;
        outcome.rounds++;
        if (isLast) break;
      }
      outcome.right = mean([...open.labels()].map(({ id, payload }) => payload === byId.get(id).label));
      outcome.statement = open.statement();
      outcome.gold = hasReport && !only && goldOf(review, lines);
    }
    outcomes.push(outcome);
    rmSync(path.replace(/jsonl$/, "decisions.jsonl"));
  }
  return outcomes;
}

function goldOf(review, lines) {
  const [{ gold }, tally] = [reviewScorer(review), new AccuracyTally()];
  for (const one of lines) tally.add(gold.match(one, one.run));
  return tally.result(gold);
}
