// A report and a run, laid out for a terminal.

import { number, percent, truncate } from "../../core/base/text.js";
import { payloadValue } from "../../core/evaluation/field.js";
import { hasPayload, type Run } from "../../core/record/run.js";
import type { ResultLine } from "../../runners/journal/results.js";
import type { Comparison } from "../scoring/compare.js";
import type { Verdict } from "../scoring/scorer.js";
import { type Bars, barCharts } from "./charts.js";
import { describeSpend, describeVerdict } from "./format.js";
import { commonestConfusions, confusionMatrix, fieldTable, labelTable, shareTable } from "./gold-tables.js";
import { plain, type Text } from "./links.js";
import type { Report } from "./report.js";
import { agentTable, comparisonTable, confidenceTable, modelTable, type ReportTable } from "./tables.js";
import { alignColumns, escapeControlCharacters, oneLine, paint } from "./terminal.js";
import { describeThreshold } from "./threshold.js";
import { comparisonFacts, type Fact, totalFacts } from "./totals.js";
import { promptOf, type TranscriptLine, toTranscript } from "./transcript.js";

const BAR_WIDTH = 24;
const LABEL_WIDTH = 11;
const MAX_HEADING_LENGTH = 40;
const MAX_TABLE_ROWS = 15;

export function reportToText(report: Report): string {
  const { review, labelling, comparison } = report;
  const threshold = review && describeThreshold(review, report).map((text) => `  ${oneLine(plain(text))}`);
  const findings = report.findings.flatMap(({ message, mend }) => [`  ${paint(message, "failed")}`, `    ${mend}`]);
  return [
    ...(threshold ? [section("Threshold", threshold)] : []),
    ...(labelling
      ? [
          section(
            "Review",
            [...labelling.statement, ...(labelling.method ? [`Method: ${labelling.method}`] : [])].map(
              (text) => `  ${oneLine(text)}`,
            ),
          ),
        ]
      : []),
    ...barCharts(report).map(barChart),
    section("Totals", factLines(totalFacts(report))),
    ...tablesOf(report).map((table) => section(table.title, tableLines(table))),
    ...(comparison ? [comparisonSection(comparison)] : []),
    section("Findings", findings.length > 0 ? findings : ["  None."]),
  ].join("\n\n");
}

function tablesOf(report: Report): ReportTable[] {
  const { gold, confidence } = report;
  const tables = [agentTable(report), modelTable(report)];
  if (gold) {
    const confusion = confusionMatrix(gold, MAX_HEADING_LENGTH) ?? commonestConfusions(gold, MAX_TABLE_ROWS);
    tables.push(
      fieldTable(gold),
      confusion,
      labelTable(gold, { most: MAX_TABLE_ROWS, hasCounts: false }),
      shareTable(gold, MAX_TABLE_ROWS),
    );
  }
  if (confidence) tables.push(confidenceTable(confidence));
  return tables.filter(({ rows }) => rows.length > 0);
}

export function runToText({ id, attempt, run }: ResultLine, verdict: Verdict | undefined): string {
  const sections = toTranscript(run, verdict).map(({ heading, lines }) => section(heading, lines.map(transcriptLine)));
  return [oneLine(`${id}, attempt ${attempt}: ${run.model}, ${describeSpend(run)}`), ...sections].join("\n\n");
}

/** The id, the stop, the value or the error, the verdict and the prompt, with tabs between them for `cut`. */
export function runToListItem({ id, run }: ResultLine, by: string, verdict: Verdict | undefined): string {
  const details = [run.stop, describeResult(run, by), verdict ? describeVerdict(verdict) : "", promptOf(run)];
  const exactId = escapeControlCharacters(id).replace(/[\n\t]/g, " ");
  return [exactId, ...details.map((text) => oneLine(truncate(text, 100)))].join("\t");
}

/**
 * A run's value, or the error or text of a failed run. The latter is in brackets, so that it does not look like a
 * value.
 */
function describeResult(run: Run, by: string): string {
  if (hasPayload(run)) return payloadValue(run, by) ?? JSON.stringify(run.payload) ?? "";
  if (run.stop === "end_turn") return run.output;
  const said = run.error?.message ?? run.output ?? run.partial;
  return said ? `(no value: ${truncate(said, 80)})` : "(no value)";
}

function section(title: string, lines: string[]): string {
  return [paint(oneLine(title), "bold"), ...lines].join("\n");
}

function factLines(facts: Fact[]): string[] {
  return alignColumns(facts.map((fact) => fact.map(plain)));
}

function tableLines({ header, rows }: ReportTable): string[] {
  return shortColumns([header, ...rows]);
}

function shortColumns(rows: Text[][]): string[] {
  return alignColumns(rows.map((row) => row.map((cell) => truncate(plain(cell), 60))));
}

function barChart({ title, bars }: Bars): string {
  const draw = (share: number): string => "█".repeat(Math.round(share * BAR_WIDTH));
  const rows = bars.map(({ label, count, share }) => [label, number(count), percent(share), draw(share)]);
  return section(title, shortColumns(rows));
}

function comparisonSection(comparison: Comparison): string {
  const lines = [...factLines(comparisonFacts(comparison)), "", ...tableLines(comparisonTable(comparison))];
  return section(`Against ${comparison.against}`, lines);
}

/** Every further line is indented, so that no text can pose as a heading or as another entry. */
function transcriptLine({ label, text, tone }: TranscriptLine): string {
  const indented = escapeControlCharacters(text).replaceAll("\n", `\n  ${" ".repeat(LABEL_WIDTH)}`);
  return paint(`  ${oneLine(label).padEnd(LABEL_WIDTH)}${indented}`, tone);
}
