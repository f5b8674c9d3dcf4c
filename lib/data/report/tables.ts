// A report's tables of agents, models and confidence, which the terminal and the page each lay out in their own way.

import { number, percent } from "../../core/base/text.js";
import { Counter, mostFirst } from "../../core/evaluation/counter.js";
import type { Comparison } from "../scoring/compare.js";
import type { Confidence } from "../scoring/confidence.js";
import type { Group } from "../scoring/group.js";
import { describeCost, NO_CONFIDENCE, nameLevels, percentOrDash, range } from "./format.js";
import { count, type Filter, SCORED, type Text } from "./links.js";
import { agentKey, type Report } from "./report.js";

export interface ReportTable {
  readonly title: string;
  readonly header: string[];
  readonly rows: Text[][];
}

/** One column of a table that sets groups of runs side by side. */
interface GroupColumn {
  readonly group: Group;
  /** The filter for the group's runs or, given a stop, for those that ended with it. */
  rows(stop?: string): Filter;
}

const MAX_AGENTS = 6;

export function comparisonTable({ here, other }: Comparison): ReportTable {
  const rows = sideBySide([
    { group: here, rows: (stop) => ({ pair: "compared", stop }) },
    { group: other, rows: (stop) => ({ pair: "compared", "other-stop": stop }) },
  ]);
  return { title: "The paired runs", header: ["", "here", "other"], rows };
}

/** It has no rows if one agent wrote the whole file. */
export function agentTable({ agents }: Report): ReportTable {
  const shown = agents.length > MAX_AGENTS ? agents.toSorted((a, b) => b.runs - a.runs).slice(0, MAX_AGENTS) : agents;
  const cut = shown.length < agents.length ? ` (the largest ${MAX_AGENTS}; --json has them all)` : "";
  const columns = shown.map(
    (agent): GroupColumn => ({ group: agent, rows: (stop) => ({ agent: agentKey(agent), stop }) }),
  );
  return {
    title: `${number(agents.length)} agents wrote this file, and the other figures mix them${cut}`,
    header: ["agent", ...shown.map(({ digest }) => digest.slice(0, 8))],
    rows: agents.length > 1 ? [["model", ...shown.map(({ model }) => model)], ...sideBySide(columns)] : [],
  };
}

function sideBySide(columns: GroupColumn[]): Text[][] {
  const row = (label: string, cellOf: (column: GroupColumn) => Text): Text[] => [label, ...columns.map(cellOf)];
  const stops = new Counter<string>();
  for (const { group } of columns) for (const [stop, runs] of Object.entries(group.stops)) stops.add(stop, runs);
  const scores = [
    row("score", ({ group: { score } }) => (score ? percent(score.mean) : "-")),
    row("95% interval", ({ group: { score } }) => (score ? range(score.interval) : "-")),
  ];
  return [
    row("runs", ({ group, rows }) => count(group.runs, rows())),
    ...mostFirst(stops).map(([stop]) =>
      row(stop, ({ group, rows }) => count(new Map(Object.entries(group.stops)).get(stop) ?? 0, rows(stop))),
    ),
    ...(columns.some(({ group }) => group.score) ? scores : []),
    row("cost", ({ group }) => describeCost(group)),
  ];
}

export function modelTable({ models }: Report): ReportTable {
  const rows = Object.entries(models).map(([model, { runs, answeredAs, ...cost }]) => {
    const name = answeredAs ? `${model}, answering as ${answeredAs.join(", ")}` : model;
    return [name, count(runs, { model }), describeCost(cost)];
  });
  return { title: "Models", header: ["model", "runs ended", "cost"], rows };
}

export function confidenceTable({ field, levels, without }: Confidence): ReportTable {
  const names = nameLevels(levels);
  const groups = without.runs > 0 ? [...levels, without] : levels;
  const isLabelled = groups.some(({ labelled }) => labelled > 0);
  const rows = groups.map(({ runs, labelled, right }, at) => {
    const confidence = names[at] ?? NO_CONFIDENCE;
    const scores = [
      count(labelled, { confidence, verdict: SCORED }),
      count(labelled - right, { confidence, verdict: "wrong" }),
      percentOrDash(labelled > 0 ? right / labelled : null),
    ];
    return [confidence, count(runs, { confidence }), ...(isLabelled ? scores : [])];
  });
  const header = [field ?? "confidence", "runs", ...(isLabelled ? ["labelled", "wrong", "accuracy"] : [])];
  return { title: isLabelled ? "Accuracy by confidence" : "Runs by confidence", header, rows };
}
