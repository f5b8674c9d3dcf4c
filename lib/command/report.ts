import { number } from "../core/base/text.js";
import { whyBelowAccuracy, whyWorse } from "../data/report/gates.js";
import { toLabelling } from "../data/report/labelling.js";
import { toPage } from "../data/report/page/page.js";
import { MAX_ROWS } from "../data/report/page/selection.js";
import { buildReport, type Report, type RowOutcome } from "../data/report/report.js";
import { escapeControlCharacters } from "../data/report/terminal.js";
import { reportToText } from "../data/report/text.js";
import type { OtherResults } from "../data/scoring/compare.js";
import { chooseConfidenceField, hasConfidence } from "../data/scoring/payload-fields.js";
import type { Results } from "../runners/journal/results.js";
import { type Command, CommandLineError, type FlagValues, SWITCH, TEXT, toShare, toTarget } from "./arguments.js";
import { isSameFile, warnOfUnfinishedRows, withResults } from "./files.js";
import { writePage } from "./overwrite.js";
import { assertScored, chooseScorer, SCORING_FLAGS, SCORING_HELP } from "./scoring.js";
import type { Terminal } from "./terminal.js";

const HELP = `finial report RESULTS [options]

Says how the runs in a results file ended, how many are right, and what to fix. The last line of each id counts.

${SCORING_HELP}
  --against OTHER     pair the rows with those of another results file: what was fixed, what broke, and if by chance;
                      with --by and without labels, how often the two agree on that field
  --overall-accuracy X
                      find the confidence below which people must check runs, so that X of all runs end up right
  --confidence FIELD  take the confidence from this number in the payload, in place of a vote
  --min-accuracy X    exit with 4 if the accuracy or the mean score is below X, such as 0.9
  --fail-if-worse     exit with 4 if these results are worse than those of --against, by more than chance
                      Both also fail if a job is unfinished, mixes agents, or holds an earlier agent's results
  --json              print the report as JSON
  --html FILE         also write one self-contained page, on which up to ${number(MAX_ROWS)} rows can be searched`;

const FLAGS = {
  ...SCORING_FLAGS,
  against: TEXT,
  "min-accuracy": TEXT,
  "fail-if-worse": SWITCH,
  "overall-accuracy": TEXT,
  confidence: TEXT,
  json: SWITCH,
  html: TEXT,
} as const;

const GATE_FAILED = 4;

type Flags = FlagValues<typeof FLAGS>;

export const command: Command<typeof FLAGS> = { help: HELP, operands: ["RESULTS"], flags: FLAGS, run };

async function run([file = ""]: string[], flags: Flags, terminal: Terminal): Promise<number> {
  const { json, html } = flags;
  const least = toShare("min-accuracy", flags["min-accuracy"]);
  const overallAccuracy = toTarget(flags["overall-accuracy"]);
  if (flags["fail-if-worse"] && flags.against === undefined)
    throw new CommandLineError("--fail-if-worse needs --against, the results to compare with.");
  if (flags.against !== undefined && flags.judged !== undefined)
    throw new CommandLineError(
      `--judged has verdicts for ${file} alone, so it cannot score --against. Judge both files, and compare the judge's two results files with --against and --score.`,
    );
  if (html !== undefined && [file, flags.against, flags.judged].some((path) => path && isSameFile(html, path)))
    throw new CommandLineError("--html would overwrite the results.");

  const failures: (string | undefined)[] = [];
  const report = await withResults(file, terminal, async (results) => {
    warnOfUnfinishedRows(file, terminal);
    const { by, scorer, review } = await chooseScorer(results, flags, terminal);
    for (const flag of ["min-accuracy", "fail-if-worse", "overall-accuracy"] as const)
      if (flags[flag] !== undefined) assertScored(scorer, flag);
    const labelling = review.lastPlan && toLabelling(review);
    const confidenceField = chooseConfidenceField(results, flags.confidence);
    if (overallAccuracy !== undefined) checkHasConfidence(results, confidenceField);
    const agreeBy = flags.by !== undefined && flags.gold === undefined ? by : undefined;

    return withOther(flags.against, agreeBy, terminal, async (against) => {
      const outcomes: RowOutcome[] = [];
      const onRow = html === undefined ? undefined : (outcome: RowOutcome) => void outcomes.push(outcome);
      const options = { by, scorer, confidenceField, overallAccuracy, against, labelling, onRow };
      const report = await buildReport(results, options);
      checkThreshold(report, file, terminal);
      if (report.comparison?.rows === 0)
        throw new Error(`${file} and ${flags.against} have no ${scorer?.gold ? "labelled " : ""}id in common.`);
      if (html !== undefined) await writePage(html, toPage(report, { ...options, file, results, outcomes }));
      if (least !== undefined) failures.push(whyBelowAccuracy(results, report, scorer, least));
      if (against && flags["fail-if-worse"]) failures.push(whyWorse(results, against.results, report));
      return report;
    });
  });
  await terminal.print(json ? escapeControlCharacters(JSON.stringify(report, null, 2)) : reportToText(report));
  for (const failure of failures) if (failure) terminal.warn(failure);
  return failures.some(Boolean) ? GATE_FAILED : 0;
}

function checkHasConfidence(results: Results, field: string | undefined): void {
  if (hasConfidence(results, field)) return;
  throw new CommandLineError(
    "--overall-accuracy needs runs that have a confidence, and these have none. Give the agent a `vote`, or name a number in its payload with --confidence FIELD.",
  );
}

/** A threshold is valid only if the labelled rows are a random sample of one agent's runs. */
function checkThreshold({ review, agents }: Report, file: string, terminal: Terminal): void {
  if (review && agents.length > 1)
    throw new Error(
      `${agents.length} agents wrote ${file}, and a threshold holds for one agent only. Run the others' rows again with \`--redo changed\`, or start a new results file.`,
    );
  if (review?.isSkewed) terminal.warn(`No accuracy is promised, because ${review.refusal}.`);
}

function withOther(
  file: string | undefined,
  by: string | undefined,
  terminal: Terminal,
  use: (other?: OtherResults) => Promise<Report>,
): Promise<Report> {
  if (file === undefined) return use();
  warnOfUnfinishedRows(file, terminal);
  return withResults(file, terminal, (results) => use({ file, results, by }));
}
