// A report's bar charts, which the terminal and the page each draw in their own way.

import { mostFirst } from "../results/counter.js";
import { number } from "./format.js";
import type { Report } from "./report.js";

export interface Bars {
  readonly title: string;
  readonly rows: { label: string; count: number; share: number }[];
}

const MAX_ROWS = 15;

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
