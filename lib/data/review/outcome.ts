// What the decisions of one or more reviewers on a row add up to.

import { foldCase } from "../../core/base/text.js";
import { agreeOn, areWithin, type Field } from "../scoring/fields.js";
import type { Answer, Decision } from "./log.js";

export interface Outcome {
  readonly kind: "none" | "unsure" | "disputed" | "decided";
  /** The decisions that count now. */
  readonly decisions: readonly Decision[];
  /** Set if the row is decided. */
  readonly answer?: Answer | undefined;
  /** The round in which the next decision is made. */
  readonly round: number;
  /** Whether the first reviewers agreed. It is absent unless there were two or more. */
  readonly agreedAtFirst?: boolean | undefined;
}

export const NO_OUTCOME: Outcome = { kind: "none", decisions: [], round: 0 };

/** A reviewer who gave no name is known by the file that they sent. */
export function reviewerOf({ reviewer, sheet }: Pick<Decision, "reviewer" | "sheet">): string {
  return reviewer === undefined ? (sheet ?? "") : foldCase(reviewer);
}

/** @param history The row's decisions, oldest first. An answer counts only if it covers every field of `by`. */
export function outcomeOf(history: readonly Decision[], by: readonly Field[]): Outcome {
  const lastOfEach = new Map(history.map((decision) => [`${decision.round} ${reviewerOf(decision)}`, decision]));
  const current = [...lastOfEach.values()];
  const answered = current.filter(({ answer }) => answer && areWithin(by, answer.fields));
  if (answered.length === 0) {
    const unsure = current.filter(({ answer }) => !answer);
    return unsure.length > 0 ? { kind: "unsure", decisions: unsure, round: 0 } : NO_OUTCOME;
  }
  const agree = (decisions: Decision[]): boolean =>
    decisions.every(({ answer }) => agreeOn(by, answer?.payload, decisions[0]?.answer?.payload));
  const first = answered.filter(({ round }) => round === 0);
  const agreedAtFirst = first.length > 1 ? agree(first) : undefined;
  const round = Math.max(...answered.map(({ round }) => round));
  const decisions = answered.filter((decision) => decision.round === round);
  if (!agree(decisions)) return { kind: "disputed", decisions, round: round + 1, agreedAtFirst };
  return { kind: "decided", decisions, answer: decisions.at(-1)?.answer, round, agreedAtFirst };
}
