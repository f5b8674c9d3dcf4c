// The report as one self-contained page. It has no script: the filter is radio buttons and CSS.

import { plural, truncate } from "../base/text.js";
import { type Run, STOPS } from "../record/run.js";
import {
  type Bars,
  barCharts,
  confusionRows,
  describeSpend,
  number,
  percent,
  type Report,
  totalRows,
} from "./format.js";
import type { Gold } from "./gold.js";
import { html, type Markup } from "./html.js";
import { STYLE } from "./style.js";
import { payloadValue } from "./summary.js";
import { toTranscript } from "./transcript.js";

export const MAX_TRANSCRIPTS = 500;
const TRANSCRIPT_LENGTH = 20_000;
const MAX_COLUMNS = 20;

export function toPage(title: string, report: Report, sample: Iterable<{ id: string; run: Run }>): string {
  const stops = Object.keys(report.stops);
  const transcripts = Array.from(sample, ({ id, run }) => transcript(id, run, report.by));
  const held =
    transcripts.length < report.runs
      ? `The figures cover all ${plural(report.runs, "run")}. Below is a sample of ${number(transcripts.length)}: an even share for each stop, spread over the file.`
      : `All ${plural(report.runs, "run")}.`;
  return html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${title}: finial report</title>
<style>${STYLE}${STOPS.map((stop) => html`body:has(#only-${stop}:checked) details:not([data-stop=${stop}]) { display: none; }\n`)}</style>
<h1>${title}</h1>
<dl>${totalRows(report).map(([label, text]) => html`<dt>${label}</dt><dd>${text}</dd>`)}</dl>
<section><h2>Findings</h2>
${report.findings.map(({ message, mend }) => html`<p class="finding">${message}<small>${withCode(mend)}</small></p>`)}
${report.findings.length === 0 && html`<p class="note">None.</p>`}
</section>
<div class="cards">${barCharts(report).map(barChart)}${stepChart(report)}${report.gold && confusionTable(report.gold)}</div>
<section><h2>Runs</h2>
<p class="note">${held} Long text is shortened; <code>finial show</code> prints any run whole.</p>
<fieldset aria-label="Filter by stop"><label><input type="radio" name="stop" checked> all</label>
${stops.map((stop) => html`<label><input type="radio" name="stop" id="only-${stop}"> ${stop}</label>`)}</fieldset>
${transcripts}
</section>
</html>
`.text;
}

function withCode(text: string): (Markup | string)[] {
  return text.split("`").map((part, at) => (at % 2 === 1 ? html`<code>${part}</code>` : part));
}

function barChart({ title, rows }: Bars, at: number): Markup {
  const tone = (label: string): string => (at > 0 ? "" : ["finish", "end_turn"].includes(label) ? "ended" : "stopped");
  const lines = rows.map(
    ({ label, count, share }) =>
      html`<tr><th>${truncate(label, 80)}<td class="track"><div class="bar ${tone(label)}" style="width: ${share * 100}%"></div><td>${number(count)}<td>${percent(share)}`,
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

function confusionTable(gold: Gold): Markup {
  const { title, rows } = confusionRows(gold);
  const [header = [], ...body] = rows.map((row) => row.map((cell) => truncate(cell, 40)));
  const lines = body.map(([label, ...cells]) => html`<tr><th>${label}${cells.map((cell) => html`<td>${cell}`)}`);
  return html`<section><h2>${title}</h2><table><thead><tr>${header.map((cell) => html`<th>${cell}`)}<tbody>${lines}</table></section>`;
}

function transcript(id: string, run: Run, by: string): Markup {
  const sections = toTranscript(run);
  const lineCount = sections.flatMap(({ lines }) => lines).length;
  const room = Math.min(Math.max(TRANSCRIPT_LENGTH / lineCount, 120), 2000);
  const rejections = run.turns.filter(({ rejected }) => rejected).length;
  const body = sections.map(({ heading, lines }) => {
    const items = lines.map(
      ({ label, text, tone }) => html`<dt>${label}</dt><dd class="${tone}">${truncate(text, room)}</dd>`,
    );
    return html`<h3>${heading}</h3><dl>${items}</dl>`;
  });
  return html`<details data-stop="${run.stop}"><summary><b>${truncate(id, 80)}</b> <span>${run.stop}</span> <span class="good">${truncate(payloadValue(run, by) ?? "", 60)}</span> <small>${describeSpend(run)}</small> ${rejections > 0 && html`<span class="rejected">${plural(rejections, "rejection")}</span>`}</summary>${body}</details>\n`;
}
