// Numbers and verdicts as text.

import { percent, plural, truncate } from "../../core/base/text.js";
import { describeValue, MAX_LABEL_LENGTH } from "../../core/evaluation/field.js";
import { workTurnsOf } from "../../core/evaluation/steps.js";
import type { Summary } from "../../core/evaluation/summary.js";
import type { Run } from "../../core/record/run.js";
import { totalTokens } from "../../core/record/usage.js";
import { describeLabels } from "../scoring/accuracy.js";
import type { ConfidenceLevel } from "../scoring/confidence.js";
import type { Match } from "../scoring/gold.js";
import type { Verdict } from "../scoring/scorer.js";
import type { Interval } from "../scoring/statistics.js";

export function dollars(value: number): string {
  const digits = value > 0 && value < 0.1 ? { maximumSignificantDigits: 2 } : {};
  return value.toLocaleString("en-US", { style: "currency", currency: "USD", ...digits });
}

export function percentOrDash(share: number | null | undefined): string {
  return typeof share === "number" ? percent(share) : "-";
}

/** A difference of two shares, in percentage points and with its sign. */
export function points(difference: number): string {
  return (difference * 100).toLocaleString("en-US", {
    signDisplay: "exceptZero",
    minimumFractionDigits: 1,
    maximumFractionDigits: 1,
  });
}

export function range([low, high]: Interval, format: (bound: number) => string = percent): string {
  return `${format(low)} to ${format(high)}`;
}

/** If only a part of the cost is known, that part is shown as a lower bound. */
export function describeCost({ costUsd, knownCostUsd }: Pick<Summary, "costUsd" | "knownCostUsd">): string {
  if (costUsd !== undefined) return dollars(costUsd);
  return knownCostUsd ? `>${dollars(knownCostUsd)}` : "unknown";
}

/** The name of the level for runs that have no confidence. */
export const NO_CONFIDENCE = "(none)";

/** The name of each level, with as few digits as still tell the levels apart. */
export function nameLevels(levels: ConfidenceLevel[]): string[] {
  const ends = new Set(levels.map(({ from }) => from));
  const round = (value: number, digits: number): number => Number(value.toFixed(digits));
  let digits = 2;
  while (digits < 20 && new Set([...ends].map((end) => round(end, digits))).size < ends.size) digits++;
  return levels.map(({ from, to }) => [...new Set([round(from, digits), round(to, digits)])].join(" to "));
}

/** Whether a table's column holds numbers, as its last row shows. The first column never does, since it names rows. */
export function isNumeric(rows: string[][], column: number): boolean {
  return column > 0 && /^([\d,.%<>$]+|-|unknown)$/.test(rows.at(-1)?.[column] ?? "");
}

export function describeSpend(run: Run): string {
  const { usage, costUsd } = run;
  const steps = workTurnsOf(run).length;
  const parts = [
    plural(steps, "step"),
    steps < run.steps && plural(run.steps - steps, "more sample"),
    plural(totalTokens(usage), "token"),
    costUsd !== undefined && dollars(costUsd),
  ];
  return parts.filter(Boolean).join(", ");
}

export function describeVerdict({ isRight, score, match }: Verdict): string {
  if (isRight) return "right";
  const details = [
    score > 0 && `score ${Number(score.toPrecision(3))}`,
    match?.isRight === false && `expected ${describeExpected(match)}`,
  ];
  return ["wrong", ...details].filter(Boolean).join(", ");
}

/** Of a label that is an object, only the fields that the payload got wrong are named. */
function describeExpected({ expected, choices, fields }: Match): string {
  if (!fields) return describeLabels(choices ? [choices.join(" or ")] : expected);
  const wrong = fields.filter(({ isRight }) => !isRight);
  const parts = wrong.map(({ path, expected }) => `${path && `${path}: `}${describeValue(expected)}`);
  return truncate(parts.join(", "), MAX_LABEL_LENGTH);
}
