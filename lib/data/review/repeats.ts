// Which rows are asked for a second time, and where they stand among the others.

import type { Course, Ledger, Question } from "./ledger.js";
import { reviewerOf, type Vote } from "./outcome.js";

/** A row is asked again only after this many other answers, unless nothing else is left. */
const LEAST_DELAY = 10;
/** The repeats of the last round need a round of their own. That is worth it only if they are this share of all. */
const WORTH_A_ROUND = 0.25;
/**
 * The last round holds, for each reviewer, this many rows on which a person had corrected the model. So does a sample that
 * is not blind.
 */
const CHECKS = 4;
/** A sheet is taken to be shared out among all reviewers so far, with at least this many rows for each. */
const SMALLEST_SHARE = 30;
/** They are looked for among this many of the earliest corrections. */
const CANDIDATES = 1000;

export interface Repeats {
  readonly now: string[];
  /** The reviewer's own rows, which are left to a colleague for as long as the reviewer has other work. */
  readonly last: string[];
}

/** @param others How many other rows wait. */
export function repeatsOf(ledger: Ledger, course: Course, others: number, reviewer: string | undefined): Repeats {
  if (course.plan.isLegacy) return { now: [], last: [] };
  const author = reviewer && reviewerOf({ reviewer });
  const isOwn = (vote: Vote): boolean => vote.author === author;
  const isOwnRow = (id: string): boolean => ledger.outcomeOf(id).decisions.some(isOwn);
  const { votes } = ledger;
  const hasColleague = votes.some((vote) => vote.reviewer !== undefined && !vote.isGold && !isOwn(vote));
  const due = dueOf(ledger, course, others > 0);
  const now = due.filter((id) => !(hasColleague && isOwnRow(id)));
  const last = due.filter((id) => hasColleague && isOwnRow(id));

  // Only a row that the model has wrong can show that someone confirms without reading.
  const start = (course.cut ?? (course.plan.isBlind ? undefined : course.draw))?.index;
  if (start === undefined || others === 0) return { now, last };
  const asked = votes.filter((vote) => vote.index > start && vote.isRepeat && (reviewer === undefined || isOwn(vote)));
  const team = new Set<string>();
  if (reviewer === undefined) for (const vote of votes) if (vote.reviewer && !vote.isGold) team.add(vote.author);
  const missing =
    CHECKS * Math.max(Math.min(team.size, Math.floor(others / SMALLEST_SHARE)), 1) -
    asked.filter(({ id }) => ledger.outcomeOf(id).pair?.[0].confirms === false).length -
    now.filter((id) => !ledger.isRight(id)).length;
  if (missing <= 0) return { now, last };
  const corrected = votes
    .filter(({ isFirst, confirms, index }) => isFirst && confirms === false && index < start)
    .slice(0, CANDIDATES)
    .map(({ id }) => ledger.questionIdOf(id))
    .filter((id) => !ledger.isPicked(id) && canRepeat(ledger, id) && !ledger.isRight(id));
  const checks = [...corrected.filter((id) => !isOwnRow(id)), ...corrected.filter(isOwnRow)].slice(0, missing);
  return { now: [...now, ...checks], last };
}

/** Those of the rows that were picked, one in twenty, whose time has come. */
function dueOf(ledger: Ledger, { cut }: Course, hasOthers: boolean): string[] {
  const picked = [...ledger.picked];
  const isLate = ({ history }: Question): boolean => (history[0]?.index ?? 0) > (cut?.index ?? Infinity);
  const keepsLate = picked.filter(([question]) => isLate(question)).length >= WORTH_A_ROUND * picked.length;
  const isDue = ([question, count]: [Question, number]): boolean =>
    hasOthers ? ledger.firstAnswers - count >= LEAST_DELAY : keepsLate || !isLate(question);
  return picked
    .filter(([{ outcome }]) => !outcome.pair)
    .filter(isDue)
    .map(([{ id }]) => id)
    .filter((id) => canRepeat(ledger, id));
}

function canRepeat(ledger: Ledger, id: string): boolean {
  const { outcome, history = [] } = ledger.questionOf(id) ?? {};
  const hasOneAnswer = outcome?.kind === "decided" && outcome.round === 0 && outcome.decisions.length === 1;
  return hasOneAnswer && !history.some(({ isRepeat, isGold }) => isRepeat || isGold) && ledger.results.entries.has(id);
}

/**
 * Spreads the repeats evenly among the other rows.
 *
 * @param clock The number of decisions so far. It moves the repeats forward for a reviewer who always takes the first row.
 */
export function mixIn(ids: readonly string[], repeats: readonly string[], clock: number): string[] {
  const gap = Math.max(Math.floor((ids.length + repeats.length) / (repeats.length + 1)), 1);
  const mixed: string[] = [];
  let taken = 0;
  for (const id of ids) {
    while (taken < repeats.length && (clock + mixed.length) % gap === 0) mixed.push(repeats[taken++] ?? "");
    mixed.push(id);
  }
  return [...mixed, ...repeats.slice(taken)];
}
