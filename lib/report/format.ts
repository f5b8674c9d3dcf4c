// What a report shows, as rows of text that the terminal and the page each lay out in their own way.

import { plural } from "../base/text.js";
import type { Run } from "../record/run.js";
import { totalInput } from "../record/usage.js";
import { mostFirst } from "./counter.js";
import type { Gold } from "./gold.js";
import type { Summary } from "./summary.js";

export interface Report extends Summary {
  /** What superseded lines cost. It is not included in `costUsd`. */
  readonly supersededCostUsd: number;
  readonly gold?: Gold | undefined;
}

export interface Bars {
  readonly title: string;
  readonly rows: { label: string; count: number; share: number }[];
}

const MAX_ROWS = 15;
const MAX_COLUMNS = 7;

export const number = (value: number): string => value.toLocaleString("en-US");

export function dollars(value: number): string {
  const digits = value > 0 && value < 0.1 ? { maximumSignificantDigits: 2 } : {};
  return value.toLocaleString("en-US", { style: "currency", currency: "USD", ...digits });
}

/** A share that is not exactly 0 or 1 is never rounded to 0% or 100%. */
export function percent(share: number): string {
  if (share > 0 && share < 0.001) return "<0.1%";
  return share < 1 && share > 0.999 ? ">99.9%" : `${(share * 100).toFixed(1)}%`;
}

export function barCharts({ stops, by, values, rejectedFields }: Report): Bars[] {
  const fields = Object.entries(rejectedFields).map(([path, count]): [string, number] => [
    path || "(the whole result)",
    count,
  ]);
  return [
    bars("Stops", Object.entries(stops), Infinity),
    bars(`Payloads by ${by}`, Object.entries(values), MAX_ROWS),
    bars("Fields most often rejected", fields, MAX_ROWS),
  ].filter(({ rows }) => rows.length > 0);
}

function bars(title: string, counts: [string, number][], most: number): Bars {
  const sum = (some: [string, number][]): number => some.reduce((total, [, count]) => total + count, 0);
  const rows = mostFirst(counts);
  const rest = rows.length > most + 1 ? rows.splice(most) : [];
  if (rest.length > 0) rows.push([`(${number(rest.length)} others)`, sum(rest)]);
  const total = sum(rows);
  return { title, rows: rows.map(([label, count]) => ({ label, count, share: count / total })) };
}

export function totalRows(report: Report): [label: string, text: string][] {
  const { runs, withPayload, steps, usage, cacheShare, costUsd, supersededCostUsd, gold } = report;
  const suggestion = steps.suggestedLimit
    ? `; the runs that reached their end suggest a limit of ${steps.suggestedLimit}`
    : "";
  const superseded = supersededCostUsd > 0 ? `; superseded attempts cost ${dollars(supersededCostUsd)} more` : "";
  const totals: [string, string][] = [
    ["Payloads", `${number(withPayload)} of ${plural(runs, "run")} (${percent(withPayload / (runs || 1))})`],
    ["Steps", `p50 ${steps.p50}, p95 ${steps.p95}, p99 ${steps.p99}, max ${steps.max}${suggestion}`],
    [
      "Tokens",
      `${number(totalInput(usage))} in, ${percent(cacheShare)} of them from the cache; ${number(usage.outputTokens)} out`,
    ],
    [
      "Cost",
      costUsd === undefined
        ? "unknown: a model has no price"
        : `${dollars(costUsd)}, ${dollars((costUsd / (runs || 1)) * 1000)} per 1,000 runs${superseded}`,
    ],
  ];
  if (!gold) return totals;
  const { accuracy, correct, labelled, compared, column } = gold;
  const score = `${number(correct)} of ${plural(labelled, "labelled row")}`;
  return [...totals, ["Accuracy", `${percent(accuracy)}, ${score}, comparing ${compared} with the column ${column}`]];
}

/** The first row is the header. With more labels than a table can show, it lists the commonest mistakes. */
export function confusionRows({ confusion }: Gold): { title: string; rows: string[][] } {
  const rows = Object.entries(confusion).map(([label, counts]) => ({ label, counts: new Map(Object.entries(counts)) }));
  const values = [...new Set([...rows.map(({ label }) => label), ...rows.flatMap(({ counts }) => [...counts.keys()])])];
  if (values.length <= MAX_COLUMNS) {
    const cells = rows.map(({ label, counts }) => [label, ...values.map((value) => number(counts.get(value) ?? 0))]);
    return { title: "Confusion", rows: [["gold \\ agent", ...values], ...cells] };
  }
  const mistakes = rows.flatMap(({ label, counts }) =>
    [...counts]
      .filter(([value]) => value !== label)
      .map(([value, count]): [string[], number] => [[label, value], count]),
  );
  const commonest = mostFirst(mistakes).slice(0, MAX_ROWS);
  return {
    title: "Commonest confusions (--json has them all)",
    rows: [["gold", "agent", "runs"], ...commonest.map(([pair, count]) => [...pair, number(count)])],
  };
}

export function describeSpend({ steps, usage, costUsd }: Pick<Run, "steps" | "usage" | "costUsd">): string {
  const tokens = plural(totalInput(usage) + usage.outputTokens, "token");
  return [plural(steps, "step"), tokens, ...(costUsd === undefined ? [] : [dollars(costUsd)])].join(", ");
}
