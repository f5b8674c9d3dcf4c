// Reads a results file once, and gathers all that a report says of it.

import { hasPayload, type Stop } from "../record/run.js";
import { type Accuracy, AccuracyTally } from "../results/accuracy.js";
import { type Change, type Comparison, ComparisonTally, type OtherResults } from "../results/compare.js";
import { type Group, GroupTally } from "../results/group.js";
import { judge, type Scoring, type Verdict } from "../results/judge.js";
import { linesOf } from "../results/read.js";
import type { ResultLine, Results } from "../store/results.js";
import { withWrongAnswers } from "./findings.js";
import { type Summary, SummaryTally } from "./summary.js";

export interface Report extends Summary {
  /** What superseded lines cost. It is not included in `costUsd`. */
  readonly supersededCostUsd: number;
  /** The runs of each agent that wrote to the file, in the order of their first lines. */
  readonly agents: (Group & NonNullable<ResultLine["agent"]>)[];
  readonly gold?: Accuracy | undefined;
  readonly score?: (NonNullable<Group["score"]> & { readonly file: string }) | undefined;
  readonly comparison?: Comparison | undefined;
}

export interface ReportOptions extends Scoring {
  readonly by: string;
  readonly against?: OtherResults | undefined;
  readonly onRow?: ((outcome: RowOutcome) => void) | undefined;
}

export interface RowOutcome {
  readonly id: string;
  readonly stop: Stop;
  readonly verdict: Verdict | undefined;
  readonly change: Change | undefined;
}

export async function buildReport(results: Results, options: ReportOptions): Promise<Report> {
  const { by, gold, scorer, against, onRow } = options;
  const [runs, all, accuracy] = [new SummaryTally(by), new GroupTally(), new AccuracyTally()];
  const comparison = against && new ComparisonTally(against, options);
  const agents = new Map<string, { model: string; tally: GroupTally }>();
  let wrongAnswers = 0;

  for (const line of linesOf(results)) {
    const { id, run } = line;
    const verdict = await judge(options, line);
    const change = await comparison?.add(line, verdict);
    const { model, digest } = line.agent ?? { model: run.model, digest: run.fingerprint };
    const agent = agents.get(digest) ?? { model, tally: new GroupTally() };
    agents.set(digest, agent);
    for (const tally of [runs, all, agent.tally]) tally.add(run, verdict);
    accuracy.add(verdict?.match);
    if (verdict?.isRight === false && (hasPayload(run) || run.stop === "end_turn")) wrongAnswers++;
    onRow?.({ id, stop: run.stop, verdict, change });
  }

  const [summary, { score }] = [runs.result(), all.result()];
  const superseded = results.costUsd - (summary.costUsd ?? summary.knownCostUsd ?? 0);
  return {
    ...summary,
    findings: withWrongAnswers(summary.findings, wrongAnswers),
    supersededCostUsd: superseded > 1e-7 ? superseded : 0,
    agents: Array.from(agents, ([digest, { model, tally }]) => ({ model, digest, ...tally.result() })),
    gold: gold && accuracy.result(gold),
    score: scorer && score && { file: scorer.file, ...score },
    comparison: comparison?.result(),
  };
}
