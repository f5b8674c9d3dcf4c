// A report's bar charts, which the terminal and the page each draw in their own way.

import { number } from "../../core/base/text.js";
import { mostFirst } from "../../core/evaluation/counter.js";
import type { Filter } from "./links.js";
import type { Report } from "./report.js";

export interface Bars {
  readonly title: string;
  /** The page's filter whose values are this chart's labels. */
  readonly name: "stop" | keyof typeof REST;
  readonly bars: Bar[];
}

export interface Bar {
  readonly label: string;
  readonly count: number;
  readonly share: number;
  readonly rows: Filter;
}

/** A chart with too many labels sums up the rare ones in a last bar, which links to the filter `rest` with this value. */
export const REST = { value: "answers", rejected: "rejected fields" };

const MAX_BARS = 15;

export function barCharts({ stops, by, values, rejectedFields }: Report): Bars[] {
  return [
    chart("Stops", "stop", stops),
    chart(`Payloads by ${by}`, "value", values),
    chart("Fields most often rejected", "rejected", rejectedFields),
  ].filter(({ bars }) => bars.length > 0);
}

/** The labels that are too rare for a bar of their own. */
export function rareLabels(counts: Record<string, number>): Set<string> {
  const labels = mostFirst(Object.entries(counts)).map(([label]) => label);
  return new Set(labels.length > MAX_BARS + 1 ? labels.slice(MAX_BARS) : []);
}

function chart(title: string, name: Bars["name"], counts: Record<string, number>): Bars {
  const sum = (some: [string, number][]): number => some.reduce((total, [, count]) => total + count, 0);
  const all = mostFirst(Object.entries(counts));
  const total = sum(all);
  const bar = (label: string, count: number, rows: Filter): Bar => ({
    label,
    count,
    share: count / total,
    rows,
  });
  const rare = name === "stop" ? new Set() : rareLabels(counts);
  const bars = all
    .filter(([label]) => !rare.has(label))
    .map(([label, count]) =>
      bar(name === "rejected" ? label || "(the whole result)" : label, count, { [name]: label }),
    );
  if (name !== "stop" && rare.size > 0)
    bars.push(bar(`(${number(rare.size)} others)`, sum(all.slice(bars.length)), { rest: REST[name] }));
  return { title, name, bars };
}
