import { existsSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname } from "node:path";
import { isObject } from "../base/json.js";
import { truncate } from "../base/text.js";
import { cellOf, findColumn } from "../dataset/columns.js";
import type { Run } from "../record/run.js";
import { barCharts, confusionRows, number, percent, type Report, totalRows } from "../report/format.js";
import { GoldTally } from "../report/gold.js";
import { MAX_TRANSCRIPTS, toPage } from "../report/page.js";
import { DEFAULT_FIELD, payloadValue, summarize } from "../report/summary.js";
import type { Entry, ResultLine, Results } from "../store/results.js";
import { CommandLineError, parse } from "./arguments.js";
import { isSameFile, withResults } from "./files.js";
import { escapeControlCharacters, paint, table } from "./terminal.js";

export const help = `finial report RESULTS [options]

Says how the runs in a results file ended, and what to fix. The last line of each id counts.

  --by FIELD      the payload field whose values are counted (default: status)
  --gold COLUMN   compare that field with a column of the rows: accuracy and confusions
  --json          print the report as JSON
  --html FILE     also write one self-contained page, with up to ${MAX_TRANSCRIPTS} transcripts`;

const BAR_WIDTH = 24;

export async function run(args: string[]): Promise<number> {
  const { RESULTS, by, gold, json, html } = parse(args, ["RESULTS"], {
    by: { type: "string" },
    gold: { type: "string" },
    json: { type: "boolean" },
    html: { type: "string" },
  });
  if (html !== undefined && isSameFile(html, RESULTS))
    throw new CommandLineError("--html would overwrite the results.");
  if (html !== undefined && !/\.html?$/i.test(html) && statSync(html, { throwIfNoEntry: false })?.size) {
    throw new CommandLineError(`--html would overwrite ${html}. Choose a name that ends in .html.`);
  }
  await withResults(RESULTS, (results) => {
    if (existsSync(`${RESULTS}.checkpoints`))
      console.error("finial: Some rows are unfinished. They and their cost are left out.");
    const report = toReport(results, by, gold);
    if (html !== undefined) {
      mkdirSync(dirname(html), { recursive: true });
      writeFileSync(html, toPage(basename(RESULTS), report, sampleOf(results)));
    }
    console.log(json ? escapeControlCharacters(JSON.stringify(report, null, 2)) : toText(report));
  });
  return 0;
}

function toReport(results: Results, field: string | undefined, column: string | undefined): Report {
  const tally = new GoldTally();
  const example = firstWithPayload(results);
  const by = findColumn(example?.run.payload, field ?? DEFAULT_FIELD) ?? field ?? DEFAULT_FIELD;
  let superseded = results.costUsd;
  function* runs(): Generator<Run> {
    for (const entry of results.entries.values()) {
      const { row, run } = results.read(entry);
      if (column !== undefined) tally.add(cellOf(row, column), payloadValue(run, by));
      superseded -= run.costUsd ?? 0;
      yield run;
    }
  }
  const summary = summarize(runs(), { by });
  const gold = column === undefined ? undefined : tally.result(column, by);

  const namesIn = (value: unknown): string =>
    truncate(Object.keys(isObject(value) ? value : {}).join(", "), 300) || "none";
  if (example && (field ?? column) !== undefined && Object.keys(summary.values).length === 0) {
    throw new CommandLineError(
      `No payload has the field "${by}". Name one with --by: ${namesIn(example.run.payload)}.`,
    );
  }
  const [first] = results.entries.values();
  if (first && gold?.labelled === 0) {
    throw new CommandLineError(
      `No row has a label in "${column}". The columns are: ${namesIn(results.read(first).row)}.`,
    );
  }
  return { ...summary, supersededCostUsd: superseded > 1e-7 ? superseded : 0, gold };
}

function firstWithPayload(results: Results): ResultLine | undefined {
  const entry = [...results.entries.values()].find(({ stop }) => stop === "finish");
  return entry && results.read(entry);
}

/** Each stop gets an even share, so that the rare ones, which are what a reader looks for, are all there. */
function* sampleOf(results: Results): Generator<ResultLine> {
  const byStop = new Map<string, Entry[]>();
  for (const entry of results.entries.values()) {
    if (!byStop.get(entry.stop)?.push(entry)) byStop.set(entry.stop, [entry]);
  }
  const groups = [...byStop.values()].sort((a, b) => a.length - b.length);
  const chosen: Entry[] = [];
  for (const [at, group] of groups.entries()) {
    const share = Math.min(group.length, Math.floor((MAX_TRANSCRIPTS - chosen.length) / (groups.length - at)));
    chosen.push(...group.filter((_, index) => (index * share) % group.length < share));
  }
  for (const entry of chosen.sort((a, b) => a.offset - b.offset)) yield results.read(entry);
}

function toText(report: Report): string {
  const section = (title: string, lines: string[]): string =>
    [paint(escapeControlCharacters(title), "bold"), ...lines].join("\n");
  const charts = barCharts(report).map(({ title, rows }) => {
    const bar = (share: number): string => "█".repeat(Math.round(share * BAR_WIDTH));
    return section(
      title,
      table(rows.map(({ label, count, share }) => [truncate(label, 60), number(count), percent(share), bar(share)])),
    );
  });
  const confusion = report.gold && confusionRows(report.gold);
  const findings = report.findings.flatMap(({ message, mend }) => [`  ${paint(message, "failed")}`, `    ${mend}`]);
  return [
    ...charts,
    section("Totals", table(totalRows(report))),
    ...(confusion
      ? [section(confusion.title, table(confusion.rows.map((row) => row.map((cell) => truncate(cell, 40)))))]
      : []),
    section("Findings", findings.length > 0 ? findings : ["  None."]),
  ].join("\n\n");
}
