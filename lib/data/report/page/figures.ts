// The page's charts and tables. They are plain HTML, so they can be read without scripts.

import { number, percent, truncate } from "../../../core/base/text.js";
import { isSuccess } from "../../../core/evaluation/findings.js";
import type { Accuracy } from "../../scoring/accuracy.js";
import type { Comparison } from "../../scoring/compare.js";
import { type Bar, type Bars, barCharts, rareLabels } from "../charts.js";
import { isNumeric } from "../format.js";
import { commonestConfusions, confusionMatrix, fieldTable, labelTable } from "../gold-tables.js";
import { count, plain, type Text, text } from "../links.js";
import type { Report, RowOutcome } from "../report.js";
import { agentTable, comparisonTable, confidenceTable, modelTable, type ReportTable } from "../tables.js";
import { accuracyFacts, comparisonFacts, type Fact, usageFacts } from "../totals.js";
import { html, type Markup, type Part, withLinks } from "./html.js";

/** How many confusions or fields the first screen shows. */
export const LEADING_MISTAKES = 6;
const MAX_STEP_COLUMNS = 10;
const MAX_TABLE_ROWS = 300;
const MAX_LABEL_LENGTH = 80;
/** A matrix whose headings have more characters than this, all together, takes the page's whole width. */
const NARROW_MATRIX_LENGTH = 36;

export function figures(report: Report, outcomes: RowOutcome[]): Markup {
  const { comparison, confidence, gold } = report;
  const matrix = gold && confusionMatrix(gold, MAX_LABEL_LENGTH);
  const cards = [
    tableCard(agentTable(report), "wide"),
    gold && tableCard(fieldTable(gold)),
    matrix && matrixCard(matrix),
    comparison && comparisonCards(comparison),
    confidence && tableCard(confidenceTable(confidence)),
    gold && tableCard(labelTable(gold, { most: MAX_TABLE_ROWS, hasCounts: true })),
    gold && !matrix && confusionsCard(gold),
    barCharts(report).map((chart) =>
      barChart(
        chart,
        chart.name === "rejected" ? rejectionCounts(report, outcomes) : (bar) => count(bar.count, bar.rows),
      ),
    ),
    stepChart(report),
    tableCard(modelTable(report)),
    factCard("Details", [...accuracyFacts(report), ...usageFacts(report)]),
  ];
  return html`<div class="cards">${cards}</div>`;
}

function factCard(title: string, facts: Fact[]): Markup {
  const items = facts.map(([label, text]) => html`<dt>${label}</dt><dd>${withLinks(text)}</dd>`);
  return html`<section><h2>${title}</h2><dl>${items}</dl></section>`;
}

function comparisonCards(comparison: Comparison): Part {
  return [
    factCard(`Against ${comparison.against}`, comparisonFacts(comparison)),
    tableCard(comparisonTable(comparison)),
  ];
}

function matrixCard(matrix: ReportTable): Part {
  const isWide = matrix.header.slice(1).join("").length > NARROW_MATRIX_LENGTH;
  return tableCard(matrix, isWide ? "matrix wide" : "matrix");
}

/** The card is left out if the top of the page already shows every confusion. */
function confusionsCard(gold: Accuracy): Part {
  const table = commonestConfusions(gold, MAX_TABLE_ROWS);
  const title = table.rows.length < MAX_TABLE_ROWS ? "All confusions" : table.title;
  return table.rows.length > LEADING_MISTAKES && tableCard({ ...table, title });
}

/** @param countOf Gives the text of a bar's count. */
function barChart({ title, name, bars }: Bars, countOf: (bar: Bar) => Text): Markup {
  const lines = bars.map((bar) => {
    const { label, share } = bar;
    const tone = name === "stop" && !isSuccess(label) ? "stopped" : "";
    const track = html`<div class="bar ${tone}" style="width: ${share * 100}%"></div>`;
    return html`<tr><th>${cell(label)}<td class="track">${track}<td>${withLinks(countOf(bar))}<td>${percent(share)}`;
  });
  return html`<section><h2>${title}</h2><table>${lines}</table></section>`;
}

/** One run can be rejected several times, so the link is on the number of runs and not on that of rejections. */
function rejectionCounts({ rejectedFields }: Report, outcomes: RowOutcome[]): (bar: Bar) => Text {
  const rare = rareLabels(rejectedFields);
  return ({ count: rejections, rows }) => {
    const isInBar = (field: string): boolean => (rows.rest === undefined ? field === rows.rejected : rare.has(field));
    const runs = outcomes.filter((outcome) => outcome.rejectedFields.some(isInBar)).length;
    return text`${number(rejections)} in ${count(runs, rows, "run")}`;
  };
}

function stepChart({ steps }: Report): Markup {
  const counts = Object.entries(steps.counts).map(([key, runs]) => ({ steps: Number(key), runs }));
  const least = counts[0]?.steps ?? 0;
  const width = Math.ceil((steps.max - least + 1) / MAX_STEP_COLUMNS);
  const bins = Array.from({ length: Math.floor((steps.max - least) / width) + 1 }, (_, at) => {
    const from = least + at * width;
    const within = counts.filter(({ steps }) => steps >= from && steps < from + width);
    const runs = within.reduce((sum, { runs }) => sum + runs, 0);
    return { from, runs, rows: { steps: within.map(({ steps }) => String(steps)) } };
  });
  const tallest = Math.max(1, ...bins.map(({ runs }) => runs));
  const columns = bins.map(({ from, runs, rows }) => {
    const bar = html`<div class="bar" style="height: max(2px, ${(runs / tallest) * 6.5}rem)"></div>`;
    return html`<div class="column">${runs > 0 && [withLinks(count(runs, rows)), bar]}${from}</div>`;
  });
  return html`<section><h2>Runs by steps${width > 1 && `, ${width} to a column`}</h2><div class="columns">${columns}</div></section>`;
}

/** Undefined for a table without rows. */
export function tableCard({ title, header, rows }: ReportTable, layout: string = ""): Markup | undefined {
  if (rows.length === 0) return undefined;
  const texts = rows.map((row) => row.map(plain));
  const kinds = header.map((_, at) => (isNumeric(texts, at) ? "" : "text"));
  const head = header.map((name, at) => html`<th class="${kinds[at]}"><span>${cell(name)}</span>`);
  const lines = rows.map(
    ([label = "", ...cells]) =>
      html`<tr><th>${cell(label)}${cells.map((text, at) => html`<td class="${kinds[at + 1]}">${cell(text)}`)}`,
  );
  return html`<section class="${layout}"><h2>${title}</h2><div class="scroll"><table><thead><tr>${head}<tbody>${lines}</table></div></section>`;
}

/** Lets a long label wrap at its underscores and dots, rather than in the middle of a word. */
function cell(text: Text): Part {
  if (typeof text !== "string") return withLinks(text);
  const words = truncate(text, MAX_LABEL_LENGTH).split(/(?<=_|\D\.)/);
  return words.map((word, at) => html`${at > 0 && html`<wbr>`}${word}`);
}
