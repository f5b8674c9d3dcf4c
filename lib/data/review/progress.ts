// Where a plan stands: which stage it is in, which rows need a person, and which answers may stand. It changes nothing.

import type { Course, Ledger } from "./ledger.js";
import { isMeasure } from "./log.js";
import { errorsAllowed, sampleSize, wrongRowsToPass } from "./sampling.js";

export interface Progress {
  /** People decide the least safe rows while the order learns, then a sample, and then the rows below the cut. */
  readonly stage: "learning" | "sample" | "cut";
  /** The rows that wait in this stage, with one id for all twins. Those that a reviewer was unsure of are apart. */
  readonly open: readonly string[];
  readonly unsure: readonly string[];
  /** While the order learns: how many of the least safe rows this round still takes, beside `open`. */
  readonly picks: number;
  /** The size of the sample, if it has yet to be drawn. */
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

/** Whether the row's answer could stand without a person. */
export function mayStand(ledger: Ledger, id: string): boolean {
  const isUntouched = ledger.outcomeOf(id).kind === "none" && !ledger.lapseOf(id);
  return isUntouched && ledger.results.entries.get(id)?.hasAnswer === true;
}

/** The rows that the order would hold if it were frozen now. */
export function poolOf(ledger: Ledger, { plan }: Course): string[] {
  const ids = [...ledger.results.entries.keys()];
  if (isMeasure(plan)) return ids.filter((id) => !ledger.outcomeOf(id).answer);
  const doubtful = new Set(plan.doubtful);
  return ids.filter((id) => mayStand(ledger, id) && !doubtful.has(id));
}

function beforeDraw(ledger: Ledger, course: Course): Progress {
  const { plan } = course;
  const rows = ledger.results.entries.size;
  const doubtful = new Set(plan.doubtful);
  const needed: string[] = [];
  let [pool, questions] = [0, 0];
  for (const id of ledger.results.entries.keys()) {
    if (ledger.outcomeOf(id).answer) continue;
    if (!isMeasure(plan) && (!mayStand(ledger, id) || doubtful.has(id))) needed.push(id);
    else {
      pool++;
      if (!ledger.twins.has(id)) questions++;
    }
  }
  const { open, unsure } = toQuestions(ledger, needed);
  const errors = errorsAllowed(rows, plan.accuracy);
  const usual = isMeasure(plan)
    ? Math.max(5 * Math.sqrt(rows), SMALLEST_MEASURE)
    : Math.max(sampleSize(pool, errors), SMALLEST_SAMPLE);
  const toDraw = Math.min(plan.sampleSize ?? Math.ceil(usual), pool);

  const window = Math.ceil(2 * Math.sqrt(rows));
  const early = [...ledger.votes].filter(({ isFirst, isEarly }) => isFirst && isEarly);
  const wrongShareAt = (end: number): number =>
    early.slice(Math.max(end - window, 0), end).filter(({ id }) => !ledger.isRight(id)).length / window;
  const isBlank = open.some((id) => ledger.outcomeOf(id).kind === "none");
  const hasLearnt = early.length >= window && wrongShareAt(early.length) < WORTHWHILE_SHARE && !isBlank;
  // If the sample is all that the promise needs, no order can spare anyone a row.
  const isStageOver = hasLearnt || toDraw >= pool - errors || questions === 0;

  const start = early.filter(({ index }) => index < course.index).length;
  let roundEnd = start + window;
  while (roundEnd <= early.length) {
    // The further the last rows were from ending the stage, the more it is safe to hand out at once.
    const growth = Math.max(1.5 * (wrongShareAt(roundEnd) / WORTHWHILE_SHARE - 1), 1 / 3);
    roundEnd += Math.ceil(Math.min(growth * (roundEnd - start), Math.max(LARGEST_ROUND * rows, 2 * window)));
  }
  const picks = Math.max(Math.min(roundEnd - early.length - open.length, questions, pool - errors), 0);
  const decided = rows - pool - needed.length;
  return { stage: "learning", open, unsure, picks, toDraw, isStageOver, cut: 0, decided, standing: 0 };
}

function afterDraw(ledger: Ledger, course: Course, { order, sample, places }: NonNullable<Course["draw"]>): Progress {
  // A sampled row without an answer counts as wrong. An answer can then only move the cut down.
  const cut = cutOf(ledger, course, (id) => !ledger.isRight(id));
  const needed: string[] = [];
  let standing = 0;
  for (const id of ledger.results.entries.keys()) if (!places.has(id) && !ledger.outcomeOf(id).answer) needed.push(id);
  // The rows that the order left out need a person whatever the sample shows, so they need not wait for it.
  const withSample = toQuestions(ledger, [...[...sample].filter((id) => !ledger.outcomeOf(id).answer), ...needed]);
  for (let place = order.length - 1; place >= 0; place--) {
    const id = order[place] ?? "";
    if (place < cut && !sample.has(id) && mayStand(ledger, id)) standing++;
    else if (!ledger.outcomeOf(id).answer) needed.push(id);
  }
  const decided = ledger.results.entries.size - standing - needed.length;

  const inSample = toQuestions(
    ledger,
    [...sample].filter((id) => !ledger.outcomeOf(id).answer),
  );
  const isStageOver = inSample.open.length === 0;
  const counts = { picks: 0, toDraw: 0, isStageOver, cut, decided, standing };
  if (isMeasure(course.plan)) return { stage: "sample", ...withSample, unsure: [], ...counts };
  if (!isStageOver && !course.cut) return { stage: "sample", ...withSample, ...counts };
  return { stage: "cut", ...toQuestions(ledger, [...inSample.open, ...needed]), ...counts };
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
  const questions = [...new Set(ids.map((id) => ledger.questionIdOf(id)))];
  const isUnsure = (id: string): boolean => ledger.outcomeOf(id).kind === "unsure";
  return { open: questions.filter((id) => !isUnsure(id)), unsure: questions.filter(isUnsure) };
}
