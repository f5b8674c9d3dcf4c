// The checks that fail a build. Each gives its reason for failing, and fails also when the results cannot tell.

import { listIds, percent } from "../../core/base/text.js";
import type { Results } from "../../runners/journal/results.js";
import { readStatus } from "../../runners/journal/status.js";
import { linesOf } from "../scoring/read.js";
import type { Scorer } from "../scoring/scorer.js";
import { completenessOf, describeIncomplete } from "./completeness.js";
import { plain } from "./links.js";
import { agentKey, agentOf, type Report } from "./report.js";

/** Keeps a rounding error in the mean from failing the check. */
const TOLERANCE = 1e-9;
const REDO = "Run the job again with `--redo changed`, or start a new results file.";

/** Why a file is not the finished job of one agent. It is undefined if it is. */
function whyNotOneJob(results: Results): string | undefined {
  const { path } = results;
  const job = completenessOf(results);
  if (job.isComplete === false) return `${path} is unfinished: ${plain(describeIncomplete(job))}. Run it to its end.`;
  const agents = new Set<string>();
  for (const line of linesOf(results)) agents.add(agentKey(agentOf(line)));
  return agents.size > 1 ? `${path} mixes the results of ${agents.size} agents. ${REDO}` : undefined;
}

function whyNotCurrent(results: Results): string | undefined {
  const outdated = `${results.path} holds the results of an earlier model, prompt or schema than the job was last run with. ${REDO}`;
  return whyNotOneJob(results) ?? (readStatus(results.path).isOutdated ? outdated : undefined);
}

/** Why `--min-accuracy` fails. It is undefined if it passes. */
export function whyBelowAccuracy(
  results: Results,
  report: Report,
  scorer: Scorer | undefined,
  least: number,
): string | undefined {
  const doubt = whyNotCurrent(results);
  if (doubt) return `--min-accuracy cannot be checked, because ${doubt}`;
  const { score, gold } = report;
  const reached = score?.mean ?? gold?.accuracy ?? 0;
  const name = score ? "mean score" : "accuracy";
  if (reached < least - TOLERANCE) return `The ${name}, ${percent(reached)}, is below --min-accuracy ${least}.`;
  const worst = reached * scoredShare(report, scorer);
  if (worst >= least - TOLERANCE) return undefined;
  return `Some rows could not be scored. If they are wrong, the ${name} is ${percent(worst)}, which is below --min-accuracy ${least}.`;
}

/** The share that was scored, of the rows that were meant to be. A row that nobody labelled was not meant to be. */
function scoredShare({ score, gold }: Report, scorer: Scorer | undefined): number {
  const scored = score?.rows ?? gold?.labelled ?? 0;
  const leftOut = (score ? scorer?.leftBlank?.length : gold && scorer?.gold?.unknownLabels?.size) ?? 0;
  return scorer?.coverage ?? scored / (scored + leftOut || 1);
}

/** Why `--fail-if-worse` fails. It is undefined if it passes. The other file is meant to be an earlier agent's. */
export function whyWorse(results: Results, other: Results, { comparison, gold, score }: Report): string | undefined {
  const doubt = whyNotCurrent(results) ?? whyNotOneJob(other);
  if (doubt) return `--fail-if-worse cannot be checked, because ${doubt}`;
  const unknown = score ? [] : Object.keys(gold?.unknownLabels ?? {});
  if (unknown.length > 0)
    return `--fail-if-worse cannot be checked, because the schema lacks the labels ${listIds(unknown)}, whose rows are left out.`;
  const { interval, fixed, broken } = comparison ?? {};
  if (!interval) return "--fail-if-worse cannot be checked, because no row has a score in both files.";
  if (interval[1] >= 0) return undefined;
  return `${results.path} is worse than ${other.path}, by more than chance: ${broken} broken, and ${fixed} fixed.`;
}
