import { mkdirSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname } from "node:path";
import { percent } from "../report/format.js";
import { toPage } from "../report/page/page.js";
import { MAX_TRANSCRIPTS } from "../report/page/sample.js";
import { buildReport, type Report, type RowOutcome } from "../report/report.js";
import { escapeControlCharacters } from "../report/terminal.js";
import { reportToText } from "../report/text.js";
import type { OtherResults } from "../results/compare.js";
import { CommandLineError, parse, SWITCH, TEXT, toShare } from "./arguments.js";
import { isSameFile, warn, warnOfUnfinishedRows, withResults } from "./files.js";
import { SCORING_FLAGS, SCORING_HELP, toScoring } from "./scoring.js";

export const help = `finial report RESULTS [options]

Says how the runs in a results file ended, how many are right, and what to fix. The last line of each id counts.

${SCORING_HELP}
  --against OTHER     pair the rows with those of another results file: what was fixed, what broke, and if by chance
  --min-accuracy X    exit with 4 if the accuracy or the mean score is below X, such as 0.9
  --json              print the report as JSON
  --html FILE         also write one self-contained page, with up to ${MAX_TRANSCRIPTS} transcripts`;

const BELOW_MIN_ACCURACY = 4;

export async function run(args: string[]): Promise<number> {
  const flags = parse(args, ["RESULTS"], {
    ...SCORING_FLAGS,
    against: TEXT,
    "min-accuracy": TEXT,
    json: SWITCH,
    html: TEXT,
  });
  const { RESULTS, json, html } = flags;
  const least = toShare("min-accuracy", flags["min-accuracy"]);
  if (least !== undefined && (flags.gold ?? flags.score) === undefined)
    throw new CommandLineError("--min-accuracy needs --gold or --score to say what is right.");
  if (html !== undefined) checkPagePath(html, [RESULTS, flags.against ?? RESULTS]);

  const report = await withResults(RESULTS, async (results) => {
    warnOfUnfinishedRows(RESULTS);
    const scoring = await toScoring(results, flags);
    const outcomes: RowOutcome[] = [];
    const onRow = html === undefined ? undefined : (outcome: RowOutcome) => void outcomes.push(outcome);
    const report = await withOther(flags.against, (against) => buildReport(results, { ...scoring, against, onRow }));
    if (report.comparison?.rows === 0)
      throw new Error(`${RESULTS} and ${flags.against} have no ${scoring.gold ? "labelled " : ""}id in common.`);
    if (html !== undefined) {
      mkdirSync(dirname(html), { recursive: true });
      writeFileSync(html, toPage(basename(RESULTS), report, results, outcomes));
    }
    return report;
  });
  console.log(json ? escapeControlCharacters(JSON.stringify(report, null, 2)) : reportToText(report));
  return least === undefined ? 0 : checkAccuracy(report, least);
}

function checkPagePath(html: string, results: string[]): void {
  if (results.some((path) => isSameFile(html, path))) throw new CommandLineError("--html would overwrite the results.");
  if (!/\.html?$/i.test(html) && statSync(html, { throwIfNoEntry: false })?.size)
    throw new CommandLineError(`--html would overwrite ${html}. Choose a name that ends in .html.`);
}

function withOther(file: string | undefined, use: (other?: OtherResults) => Promise<Report>): Promise<Report> {
  if (file === undefined) return use();
  warnOfUnfinishedRows(file);
  return withResults(file, (results) => use({ file, results }));
}

function checkAccuracy({ score, gold }: Report, least: number): number {
  const reached = score?.mean ?? gold?.accuracy ?? 0;
  // A sum of fractions can fall short by its rounding alone.
  if (reached >= least - 1e-9) return 0;
  warn(`The ${score ? "mean score" : "accuracy"}, ${percent(reached)}, is below --min-accuracy ${least}.`);
  return BELOW_MIN_ACCURACY;
}
