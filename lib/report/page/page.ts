// The report as one self-contained page, which makes no request.

import { plural, truncate } from "../../base/text.js";
import type { Comparison } from "../../results/compare.js";
import type { Results } from "../../store/results.js";
import { type Bars, barCharts } from "../charts.js";
import { isSuccess } from "../findings.js";
import { isNumeric, number, percent } from "../format.js";
import type { Report, RowOutcome } from "../report.js";
import { comparisonTable, reportTables, type TextTable } from "../tables.js";
import { comparisonFacts, type Fact, totalFacts } from "../totals.js";
import { SCRIPT_SOURCES } from "./filters.js";
import { html, type Markup } from "./html.js";
import { runsSection } from "./runs.js";
import { STYLE } from "./style.js";

const MAX_COLUMNS = 20;
const MAX_LABELS = 300;
const SHORT_LABEL_LENGTH = 12;

export function toPage(title: string, report: Report, results: Results, outcomes: RowOutcome[]): string {
  return html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src ${SCRIPT_SOURCES}">
<title>${title}: finial report</title>
<style>${STYLE}</style>
<header><h1>${title}</h1><a href="#runs">Go to the runs</a></header>
${factList(totalFacts(report))}
<section><h2>Findings</h2>
${report.findings.map(({ message, mend }) => html`<p class="finding">${message}<small>${withCode(mend)}</small></p>`)}
${report.findings.length === 0 && html`<p class="quiet">None.</p>`}
</section>
${report.comparison && comparisonSection(report.comparison)}
<div class="cards">${barCharts(report).map(barChart)}${stepChart(report)}${reportTables(report, MAX_LABELS).map(tableCard)}</div>
${runsSection(report, results, outcomes)}
</html>
`.text;
}

function factList(facts: Fact[]): Markup {
  return html`<dl>${facts.map(([label, text]) => html`<dt>${label}</dt><dd>${text}</dd>`)}</dl>`;
}

function comparisonSection(comparison: Comparison): Markup {
  const stops = tableCard({ title: "The paired runs", rows: comparisonTable(comparison) });
  return html`<div class="cards"><section><h2>Against ${comparison.against}</h2>${factList(comparisonFacts(comparison))}</section>${stops}</div>`;
}

function withCode(text: string): (Markup | string)[] {
  return text.split("`").map((part, at) => (at % 2 === 1 ? html`<code>${part}</code>` : part));
}

function barChart({ title, rows }: Bars, at: number): Markup {
  const tone = (label: string): string => (at === 0 && !isSuccess(label) ? "stopped" : "");
  const lines = rows.map(
    ({ label, count, share }) =>
      html`<tr><th>${breakable(label)}<td class="track"><div class="bar ${tone(label)}" style="width: ${share * 100}%"></div><td>${number(count)}<td>${percent(share)}`,
  );
  return html`<section><h2>${title}</h2><table>${lines}</table></section>`;
}

function stepChart({ steps }: Report): Markup {
  const counts = Object.entries(steps.counts).map(([key, runs]) => ({ steps: Number(key), runs }));
  const least = counts[0]?.steps ?? 0;
  const width = Math.ceil((steps.max - least + 1) / MAX_COLUMNS);
  const bins = Array.from({ length: Math.floor((steps.max - least) / width) + 1 }, (_, at) => {
    const from = least + at * width;
    const within = counts.filter(({ steps }) => steps >= from && steps < from + width);
    return { from, runs: within.reduce((sum, { runs }) => sum + runs, 0) };
  });
  const tallest = Math.max(1, ...bins.map(({ runs }) => runs));
  const columns = bins.map(({ from, runs }) => {
    const bar = runs > 0 && html`<div class="bar" style="height: max(2px, ${(runs / tallest) * 6.5}rem)"></div>`;
    const count = runs > 0 && bins.length <= 10 && html`<small>${number(runs)}</small>`;
    return html`<div class="column" title="${plural(runs, "run")}">${count}${bar}${from}</div>`;
  });
  return html`<section><h2>Runs by steps${width > 1 && `, ${width} to a column`}</h2><div class="columns">${columns}</div></section>`;
}

function tableCard({ title, rows }: TextTable): Markup {
  const [header = [], ...body] = rows;
  const kinds = header.map((_, at) => (isNumeric(rows, at) ? "" : "text"));
  const head = header.map((cell, at) => html`<th class="${kinds[at]}">${breakable(cell)}`);
  const lines = body.map(
    ([label = "", ...cells]) =>
      html`<tr><th>${breakable(label)}${cells.map((cell, at) => html`<td class="${kinds[at + 1]}">${breakable(cell)}`)}`,
  );
  // Focusable, so that a long table can be scrolled by keyboard.
  return html`<section><h2>${title}</h2><div class="scroll" tabindex="0"><table><thead><tr>${head}<tbody>${lines}</table></div></section>`;
}

/** Lets a long label wrap at its underscores, rather than in the middle of a word. */
function breakable(label: string): Markup[] {
  const parts = label.length > SHORT_LABEL_LENGTH ? truncate(label, 80).split(/(?<=_)/) : [label];
  return parts.map((part, at) => html`${at > 0 && html`<wbr>`}${part}`);
}
