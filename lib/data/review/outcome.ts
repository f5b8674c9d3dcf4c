// What the decisions of one or more reviewers on a row add up to.

import { foldCase } from "../../core/base/text.js";
import type { Answer, Decision } from "./log.js";

/** A decision that counts. */
export interface Vote extends Decision {
  /** Its place among the log's entries. */
  readonly index: number;
  /** What `reviewerOf` gives for it. */
  readonly author: string;
  /** Answers that agree on the fields that must be right have the same key. It is absent if the reviewer was unsure. */
  readonly key: string | undefined;
  /** Whether it is a reviewer's first look at a row that nobody had decided. */
  readonly isFirst: boolean;
  /** Whether it was made before its plan's sample was drawn. */
  readonly isEarly: boolean;
}

export interface Outcome {
  readonly kind: "none" | "unsure" | "disputed" | "decided";
  /** The decisions that count now. */
  readonly decisions: readonly Vote[];
  /** The answers that differ, as long as nobody has settled them. */
  readonly dispute: readonly Vote[];
  /** Set if the row is decided. */
  readonly answer?: Answer | undefined;
  /** The round in which the next decision is made. */
  readonly round: number;
  /** Two answers that were each given without the other in view. */
  readonly pair?: readonly [Vote, Vote] | undefined;
}

export const NO_OUTCOME: Outcome = { kind: "none", decisions: [], dispute: [], round: 0 };

/** A reviewer who gave no name is known by the file that they sent. */
export function reviewerOf({ reviewer, sheet }: Pick<Decision, "reviewer" | "sheet">): string {
  return reviewer === undefined ? (sheet ?? "") : foldCase(reviewer);
}

/** Two files without names may come from one person. */
export function areTwoPeople(a: Vote, b: Vote): boolean {
  return a.reviewer !== undefined && b.reviewer !== undefined && a.author !== b.author;
}

/** A later decision replaces an earlier one that has the same slot. */
export function slotOf(decision: Omit<Decision, "cells">): string {
  return JSON.stringify([decision.id, decision.round, decision.isRepeat === true, reviewerOf(decision)]);
}

/** @param history The row's decisions, oldest first. */
export function outcomeOf(history: readonly Vote[]): Outcome {
  const current = [...new Map(history.map((vote) => [slotOf(vote), vote])).values()];
  const answered = current.filter(({ answer }) => answer);
  if (answered.length === 0)
    return current.length > 0 ? { ...NO_OUTCOME, kind: "unsure", decisions: current } : NO_OUTCOME;

  const pair = findPair(answered.filter(({ round, isGold }) => round === 0 && !isGold));
  const round = Math.max(...answered.map(({ round }) => round));
  const decisions = answered.filter((vote) => vote.round === round);
  if (decisions.every(({ key }) => key === decisions[0]?.key))
    return { kind: "decided", decisions, dispute: [], answer: decisions.at(-1)?.answer, round, pair };
  const unsure = current.filter((vote) => vote.round > round);
  const open = { dispute: decisions, round: round + 1, pair };
  return unsure.length > 0 ? { kind: "unsure", decisions: unsure, ...open } : { kind: "disputed", decisions, ...open };
}

function findPair([first, ...others]: Vote[]): Outcome["pair"] {
  const second = first && others.find((vote) => vote.isRepeat || areTwoPeople(first, vote));
  return first && second && [first, second];
}
