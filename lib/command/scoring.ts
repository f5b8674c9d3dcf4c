// The flags that say what is right, which `report` and `show` share, and the scorer that they choose.

import { Review } from "../data/review/review.js";
import { reviewScorer } from "../data/review/scorer.js";
import { functionScorer } from "../data/scoring/function-scorer.js";
import { judgeScorer } from "../data/scoring/judge-scorer.js";
import { labelScorer } from "../data/scoring/label-scorer.js";
import { type Labels, labelsInFile, labelsInRows } from "../data/scoring/label-sources.js";
import { chooseField } from "../data/scoring/payload-fields.js";
import type { Scorer } from "../data/scoring/scorer.js";
import type { Results } from "../runners/journal/results.js";
import { CommandLineError, type FlagValues, TEXT, toEncoding } from "./arguments.js";
import { importFile, withResults } from "./files.js";
import type { Terminal } from "./terminal.js";

export const SCORING_FLAGS = {
  by: TEXT,
  gold: TEXT,
  "gold-from": TEXT,
  id: TEXT,
  sheet: TEXT,
  encoding: TEXT,
  score: TEXT,
  judged: TEXT,
};

export const SCORING_HELP = `  --by FIELD          the payload field to count and compare (default: status)
  --gold COLUMN       the column of labels that this field should equal; labels that are objects check the whole payload
  --gold-from FILE    take that column from FILE, joined by id; --id, --sheet and --encoding say how to read it
  --score FILE        judge by FILE's default export, which takes a results line and returns a boolean or 0 to 1
  --judged FILE       take right and wrong from a judge's results, joined by id: one boolean, or one number from 0 to 1`;

type Flags = FlagValues<typeof SCORING_FLAGS>;

/** @param flag A flag that has been given, and is of no use without a scorer. */
export function assertScored(scorer: Scorer | undefined, flag: string): void {
  if (!scorer)
    throw new CommandLineError(
      `--${flag} needs --gold or --score or --judged to say what is right, or a review whose sample is done.`,
    );
}

/** Gives the payload's field to count and compare, and a scorer: the one that the flags name, or else the review's. */
export async function chooseScorer(
  results: Results,
  flags: Flags,
  terminal: Terminal,
): Promise<{ by: string; scorer: Scorer | undefined; review: Review }> {
  checkFlags(flags);
  const { gold: column } = flags;
  const review = new Review(results);
  for (const warning of review.log.warnings()) terminal.warn(warning);
  const [reviewed, other] = review.by.map((field) => field.join("."));
  const by =
    flags.by === undefined && reviewed && !other ? reviewed : chooseField(results, flags.by, column !== undefined);
  const decidedBy = await loadScorer(results, flags, terminal);
  if (column === undefined) return { by, review, scorer: decidedBy ?? reviewScorer(review, flags.by && by) };

  const { warn } = terminal;
  const labels = await loadLabels(results, column, flags, terminal);
  const isDefaultField = flags.by === undefined;
  return { by, review, scorer: labelScorer(results, { column, by, ...labels, isDefaultField, decidedBy, warn }) };
}

/** The labels that `--gold` names, from the rows or from `--gold-from`. */
export async function loadLabels(
  results: Results,
  column: string,
  flags: Pick<Flags, "gold-from" | "id" | "sheet" | "encoding">,
  { warn }: Terminal,
): Promise<Labels> {
  const { "gold-from": file, id, sheet } = flags;
  if (file === undefined) return labelsInRows(results, column);
  return labelsInFile(results, file, { column, id, sheet, encoding: toEncoding(flags.encoding), warn });
}

function checkFlags(flags: Flags): void {
  const { gold: column, "gold-from": file } = flags;
  if (file !== undefined && column === undefined)
    throw new CommandLineError("Name the column of labels in --gold-from with --gold.");
  if (file === undefined && (flags.id ?? flags.sheet ?? flags.encoding) !== undefined)
    throw new CommandLineError("--id, --sheet and --encoding are for the file in --gold-from.");
  if (flags.score !== undefined && flags.judged !== undefined)
    throw new CommandLineError("--score and --judged each decide what is right. Give only one of them.");
}

async function loadScorer(
  results: Results,
  { score: file, judged }: Flags,
  terminal: Terminal,
): Promise<Scorer | undefined> {
  if (judged !== undefined)
    return withResults(judged, terminal, async (judge) => judgeScorer(results, judge, judged, terminal.warn));
  if (file === undefined) return undefined;
  const { default: score } = await importFile(file);
  if (typeof score === "function") return functionScorer(file, (line) => score(line));
  throw new Error(`The default export of ${file} must be a function that takes a results line.`);
}
