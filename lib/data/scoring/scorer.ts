// What says whether a run is right. Each kind of scorer has a file of its own, and its users know only this interface.

import { hasAnswer, type Run } from "../../core/record/run.js";
import type { ResultLine } from "../../runners/journal/results.js";
import type { GoldMatcher, Match } from "./gold.js";

export interface Scorer {
  /**
   * Gives undefined if the scorer has nothing to say about this row, which is then left out of the accuracy.
   *
   * @param labelled The line to take a label from, if not `line`. Two runs that are compared use the same label.
   */
  score(line: ResultLine, labelled?: ResultLine): Verdict | undefined | Promise<Verdict | undefined>;
  /** Set if the scorer knows the right answers. A report can then say which answers were confused with which. */
  readonly gold?: GoldMatcher | undefined;
  /** The file that the scores come from. It is absent if they come from `gold`. */
  readonly file?: string | undefined;
  /** Set if a model made the scores. */
  readonly judged?: JudgeCost | undefined;
  /** Those of the scored rows that are known to be a random sample of the file. */
  readonly randomSample?: ReadonlySet<string> | undefined;
  /** For a review: the share of the file that its decided rows stand for. */
  readonly coverage?: number | undefined;
  /** The rows that were sent to be scored, and came back without a label or a verdict. */
  readonly leftBlank?: readonly string[] | undefined;
}

export interface Verdict {
  /** From 0 to 1. */
  readonly score: number;
  /** Only a full score is right. */
  readonly isRight: boolean;
  /** How the answer compares with the row's label, if it has one. */
  readonly match: Match | undefined;
  /** What a judge wrote beside its verdict. */
  readonly reason?: string | undefined;
}

/** What it cost to make a judge's results file. */
export interface JudgeCost {
  readonly file: string;
  /** What the judge's file cost. It is not part of the report's `costUsd`, and is absent if a price is unknown. */
  readonly costUsd?: number | undefined;
  /** The part that is known, when `costUsd` is absent. */
  readonly knownCostUsd?: number | undefined;
}

export function toVerdict(score: number | undefined, match?: Match, reason?: string): Verdict | undefined {
  return score === undefined ? undefined : { score, isRight: score === 1, match, reason };
}

/** Whether a judge or a function decided otherwise than the row's label would have. */
export function isDisputed(verdict: Verdict | undefined): boolean {
  return verdict?.match !== undefined && verdict.match.isRight !== verdict.isRight;
}

/** A boolean, or a number from 0 to 1, as a score. Anything else gives undefined. */
export function toScore(value: unknown): number | undefined {
  const isScore = typeof value === "boolean" || (typeof value === "number" && value >= 0 && value <= 1);
  return isScore ? Number(value) : undefined;
}

/** Excludes runs that gave no answer. They count as wrong too, but the report lists them under their stops. */
export function isWrongAnswer(run: Run, verdict: Verdict | undefined): boolean {
  return verdict?.isRight === false && hasAnswer(run);
}
