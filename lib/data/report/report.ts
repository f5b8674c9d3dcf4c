// Reads a results file once, and gathers all that a report says of it.

import { confidenceOf } from "../../core/evaluation/field.js";
import { withWrongAnswers } from "../../core/evaluation/findings.js";
import { rejectedFieldsOf, type Summary, SummaryTally } from "../../core/evaluation/summary.js";
import type { AgentLabel, ResultLine, Results } from "../../runners/journal/results.js";
import { type Accuracy, AccuracyTally } from "../scoring/accuracy.js";
import { type Comparison, ComparisonTally, type OtherResults, type Pair } from "../scoring/compare.js";
import { type Confidence, ConfidenceTally, type ReviewThreshold } from "../scoring/confidence.js";
import { type Group, GroupTally } from "../scoring/group.js";
import { whyNotRandom } from "../scoring/randomness.js";
import { linesOf } from "../scoring/read.js";
import { isDisputed, isWrongAnswer, type JudgeCost, type Scorer } from "../scoring/scorer.js";
import { type Completeness, completenessOf } from "./completeness.js";
import type { Labelling } from "./labelling.js";

export interface Report extends Summary {
  readonly job: Completeness;
  /** Only if `finial review` has made a plan. */
  readonly labelling?: Labelling | undefined;
  /** What superseded lines cost. It is not included in `costUsd`. */
  readonly supersededCostUsd: number;
  /** The runs of each agent that wrote to the file, in the order of their first lines. */
  readonly agents: (Group & AgentLabel)[];
  readonly gold?: Accuracy | undefined;
  readonly score?: (NonNullable<Group["score"]> & { readonly file: string }) | undefined;
  /** Only if `score` comes from a judge's results. */
  readonly judged?: JudgeCost | undefined;
  /** Only with both `gold` and `score`: the number of rows on which the two disagree. */
  readonly disputed?: number | undefined;
  /** Only if some run has a confidence. */
  readonly confidence?: Confidence | undefined;
  readonly review?: ReviewThreshold | undefined;
  readonly comparison?: Comparison | undefined;
}

export interface ReportOptions {
  readonly scorer: Scorer | undefined;
  readonly by: string;
  /** The payload's field that holds the confidence, in place of a vote. */
  readonly confidenceField?: string | undefined;
  /** If set, the report has a threshold that reaches this accuracy. */
  readonly overallAccuracy?: number | undefined;
  readonly against?: OtherResults | undefined;
  readonly labelling?: Labelling | undefined;
  readonly onRow?: ((outcome: RowOutcome) => void) | undefined;
}

/** What the report found out about a row. The page is written from these, so that no row is scored twice. */
export interface RowOutcome {
  readonly id: string;
  readonly score: number | undefined;
  readonly reason: string | undefined;
  readonly pair: Pair | undefined;
  readonly rejectedFields: string[];
}

export async function buildReport(results: Results, options: ReportOptions): Promise<Report> {
  const { by, scorer, confidenceField, overallAccuracy, against, onRow } = options;
  const { gold, file, judged } = scorer ?? {};
  const [runs, all, accuracy] = [new SummaryTally(by), new GroupTally(), new AccuracyTally()];
  const comparison = against && new ComparisonTally(against, scorer);
  const confidence = new ConfidenceTally(confidenceField);
  const agents = new Map<string, { label: AgentLabel; tally: GroupTally }>();
  const scored = new Set<string>();
  let [wrongAnswers, disputed] = [0, 0];

  for (const line of linesOf(results)) {
    const { id, run } = line;
    const verdict = await scorer?.score(line);
    const pair = await comparison?.add(line, verdict);
    const label = agentOf(line);
    const agent = agents.get(agentKey(label)) ?? { label, tally: new GroupTally() };
    agents.set(agentKey(label), agent);
    for (const tally of [runs, all, agent.tally]) tally.add(run, verdict);
    // A row that a judge did not score can still have a label.
    accuracy.add(verdict ? verdict.match : gold?.match(line, run));
    confidence.add(
      confidenceOf(run, confidenceField),
      scorer?.randomSample?.has(id) === false ? undefined : verdict?.isRight,
    );
    if (verdict && overallAccuracy !== undefined) scored.add(id);
    if (isWrongAnswer(run, verdict)) wrongAnswers++;
    if (isDisputed(verdict)) disputed++;
    onRow?.({ id, score: verdict?.score, reason: verdict?.reason, pair, rejectedFields: rejectedFieldsOf(run) });
  }

  const [summary, { score }] = [runs.result(), all.result()];
  const superseded = results.costUsd - (summary.costUsd ?? summary.knownCostUsd ?? 0);
  const job = completenessOf(results);
  const review =
    overallAccuracy === undefined || !scorer
      ? undefined
      : confidence.review(
          overallAccuracy,
          whyNotRandom(results, scored, scorer, job),
          scorer.randomSample !== undefined,
        );
  return {
    ...summary,
    job,
    labelling: options.labelling,
    findings: withWrongAnswers(summary.findings, wrongAnswers),
    supersededCostUsd: superseded > 1e-7 ? superseded : 0,
    agents: Array.from(agents.values(), ({ label, tally }) => ({ ...label, ...tally.result() })),
    gold: gold && accuracy.result(gold),
    score: score && file !== undefined ? { file, ...score } : undefined,
    judged,
    disputed: gold && file !== undefined ? disputed : undefined,
    confidence: confidence.result(review?.threshold),
    review,
    comparison: comparison?.result(),
  };
}

/** The agent that wrote a line. If the line names none, as a queue's does not, its run's first model stands for it. */
export function agentOf({ agent, run }: ResultLine): AgentLabel {
  // A system prompt that is made from each run's context gives one agent many fingerprints.
  const digest = run.progress.needsContext ? (run.agent ?? "unnamed") : run.fingerprint;
  return agent ?? { model: run.progress.fallback?.from ?? run.model, digest };
}

/** A fingerprint does not cover the model, so the digest alone does not tell agents apart. */
export function agentKey({ model, digest }: AgentLabel): string {
  return `${model} ${digest}`;
}
