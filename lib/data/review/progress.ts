// Where a plan stands: which stage it is in, which rows need a person, and which answers may stand. It changes nothing.

import type { Course, Ledger } from "./ledger.js";
import { isMeasure, type Plan } from "./log.js";
import { errorsAllowed, sampleSize, wrongRowsToPass } from "./sampling.js";

export interface Progress {
  /** People decide the least safe rows while the order learns, then a sample, and then the rows below the cut. */
  readonly stage: "learning" | "sample" | "cut";
  /** The rows that wait in this stage, with one id for all twins. Those that a reviewer was unsure of are apart. */
  readonly open: readonly string[];
  readonly unsure: readonly string[];
  /** While the order learns: how many of the least safe rows this round still takes, beside `open`. */
  readonly picks: number;
  /** The size of the sample, if it has yet to be drawn: now, or else after this round. */
  readonly toDraw: number;
  /** Whether the sample is to be drawn now, or has all its answers. */
  readonly isStageOver: boolean;
  /** The answers above this place in the frozen order stand. */
  readonly cut: number;
  readonly decided: number;
  readonly standing: number;
}

/** Learning ends once fewer than this share of the last decisions found a mistake. */
const WORTHWHILE_SHARE = 0.25;
/** A round is at most this share of the file. */
const LARGEST_ROUND = 0.1;
/** The promise may need no sample, but the report does, to estimate the agent's accuracy. */
const SMALLEST_SAMPLE = 20;
const SMALLEST_MEASURE = 100;

export function progressOf(ledger: Ledger, course: Course): Progress {
  return course.draw ? afterDraw(ledger, course, course.draw) : beforeDraw(ledger, course);
}

/** The rows that the order would hold if it were frozen now. */
export function poolOf(ledger: Ledger, course: Course): string[] {
  const needed = neededBeforeDraw(ledger, course);
  return [...ledger.results.entries.keys()].filter((id) => !ledger.decided.has(id) && !needed.has(id));
}

/** The undecided rows that stay out of the order. A measurement samples failed runs like any others. */
function neededBeforeDraw({ needed, decided }: Ledger, { plan }: Course): Set<string> {
  return new Set(isMeasure(plan) ? [] : [...needed, ...(plan.doubtful ?? []).filter((id) => !decided.has(id))]);
}

function beforeDraw(ledger: Ledger, course: Course): Progress {
  const { plan } = course;
  const rows = ledger.results.entries.size;
  const needed = neededBeforeDraw(ledger, course);
  const decided = ledger.decided.size;
  const pool = rows - decided - needed.size;
  const isInPool = (id: string): boolean => ledger.results.entries.has(id) && ledger.mayStand(id) && !needed.has(id);
  const questions = pool - [...ledger.twins.keys()].filter(isInPool).length;
  const { open, unsure } = toQuestions(ledger, [...needed]);
  const errors = errorsAllowed(rows, plan.accuracy);

  const window = Math.ceil(2 * Math.sqrt(rows));
  const early = ledger.votes.filter(({ isFirst, isEarly }) => isFirst && isEarly);
  const wrongShareAt = (end: number): number =>
    early.slice(Math.max(end - window, 0), end).filter(({ id }) => !ledger.isRight(id)).length / window;
  const isBlank = open.some((id) => ledger.outcomeOf(id).kind === "none");
  const hasLearnt = early.length >= window && wrongShareAt(early.length) < WORTHWHILE_SHARE && !isBlank;
  // If the sample is all that the promise needs, no order can spare anyone a row.
  const isStageOver = hasLearnt || sizeToDraw(plan, rows, pool) >= pool - errors || questions === 0;

  const start = early.filter(({ index }) => index < course.index).length;
  let roundEnd = start + window;
  while (roundEnd <= early.length) {
    // The further the last rows were from ending the stage, the more it is safe to hand out at once.
    const growth = Math.max(1.5 * (wrongShareAt(roundEnd) / WORTHWHILE_SHARE - 1), 1 / 3);
    roundEnd += Math.ceil(Math.min(growth * (roundEnd - start), Math.max(LARGEST_ROUND * rows, 2 * window)));
  }
  const picks = Math.max(Math.min(roundEnd - early.length - open.length, questions, pool - errors), 0);
  const toDraw = sizeToDraw(plan, rows, isStageOver ? pool : pool - picks);
  return { stage: "learning", open, unsure, picks, toDraw, isStageOver, cut: 0, decided, standing: 0 };
}

function sizeToDraw(plan: Plan, rows: number, pool: number): number {
  const usual = isMeasure(plan)
    ? Math.max(5 * Math.sqrt(rows), SMALLEST_MEASURE)
    : Math.max(sampleSize(pool, errorsAllowed(rows, plan.accuracy)), SMALLEST_SAMPLE);
  return Math.min(plan.sampleSize ?? Math.ceil(usual), pool);
}

function afterDraw(ledger: Ledger, course: Course, { order, sample, outside }: NonNullable<Course["draw"]>): Progress {
  const isUndecided = (id: string): boolean => !ledger.decided.has(id);
  // A sampled row without an answer counts as wrong. An answer can then only move the cut down.
  const cut = cutOf(ledger, course, (id) => !ledger.isRight(id));
  const inSample = [...sample].filter(isUndecided);
  // The rows that the order left out need a person whatever the sample shows, so they need not wait for it.
  const first = [...inSample, ...outside.filter(isUndecided)];
  const needed = new Set([...first, ...ledger.needed, ...order.slice(cut).reverse().filter(isUndecided)]);
  const decided = ledger.decided.size;
  const standing = ledger.results.entries.size - decided - needed.size;
  const isStageOver = toQuestions(ledger, inSample).open.length === 0;
  const counts = { picks: 0, toDraw: 0, isStageOver, cut, decided, standing };
  if (isMeasure(course.plan)) return { stage: "sample", ...toQuestions(ledger, first), unsure: [], ...counts };
  if (!isStageOver && !course.cut) return { stage: "sample", ...toQuestions(ledger, first), ...counts };
  return { stage: "cut", ...toQuestions(ledger, [...needed]), ...counts };
}

/** A row that has been wrong at any time since the sample was complete stays wrong, whatever `isWrong` says now. */
export function cutOf(ledger: Ledger, { plan, draw, cut }: Course, isWrong: (id: string) => boolean): number {
  if (!draw) return 0;
  const { order, sample, places } = draw;
  const wrong = [...sample].filter((id) => cut?.wrong.has(id) || isWrong(id));
  const toPass = wrongRowsToPass(order.length, sample.size, errorsAllowed(ledger.results.entries.size, plan.accuracy));
  return toPass < 0 ? 0 : (Int32Array.from(wrong, (id) => places.get(id) ?? 0).sort()[toPass] ?? order.length);
}

function toQuestions(ledger: Ledger, ids: string[]): Pick<Progress, "open" | "unsure"> {
  const questions = ledger.twins.size > 0 ? [...new Set(ids.map((id) => ledger.questionIdOf(id)))] : ids;
  const unsure = questions.filter((id) => ledger.questions.get(id)?.outcome.kind === "unsure");
  const apart = new Set(unsure);
  return { open: questions.filter((id) => !apart.has(id)), unsure };
}
