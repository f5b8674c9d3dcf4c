// A report's main figures, as labelled sentences.

import { listIds as named, number, percent, plural, truncate } from "../../core/base/text.js";
import { totalInput } from "../../core/record/usage.js";
import type { Accuracy } from "../scoring/accuracy.js";
import type { Agreement } from "../scoring/agreement.js";
import type { Comparison } from "../scoring/compare.js";
import { describeIncomplete } from "./completeness.js";
import { describeCost, dollars, points, range } from "./format.js";
import { count, type Filter, SCORED, type Text, text } from "./links.js";
import type { Report } from "./report.js";

export type Fact = [label: string, text: Text];

const IDS_NAMED = 5;

export function totalFacts(report: Report): Fact[] {
  const { runs, withPayload, job, judged } = report;
  const payloads = text`${count(withPayload, { payload: "yes" })} of ${count(runs, {}, "run")}`;
  const facts: Fact[] = [
    ["Payloads", text`${payloads} (${percent(withPayload / (runs || 1))})`],
    ...usageFacts(report),
    ["Cost", describeTotalCost(report)],
    ...accuracyFacts(report),
  ];
  if (job.isComplete === false) facts.unshift(["Incomplete", describeIncomplete(job)]);
  if (judged) facts.push(["Judge's cost", `${describeCost(judged)}, apart from the cost above`]);
  return facts;
}

export function usageFacts({ steps, usage, cacheShare }: Report): Fact[] {
  const suggestion = steps.suggestedLimit
    ? `; the runs that reached their end suggest a limit of ${steps.suggestedLimit}`
    : "";
  const input = `${number(totalInput(usage))} in, ${percent(cacheShare)} of them from the cache`;
  return [
    ["Steps", `p50 ${steps.p50}, p95 ${steps.p95}, p99 ${steps.p99}, max ${steps.max}${suggestion}`],
    ["Tokens", `${input}; ${number(usage.outputTokens)} out`],
  ];
}

function describeTotalCost({ runs, costUsd, knownCostUsd, supersededCostUsd }: Report): string {
  if (costUsd === undefined)
    return `unknown: a model has no price${knownCostUsd ? `; the rest cost ${dollars(knownCostUsd)}` : ""}`;
  const superseded = supersededCostUsd > 0 ? `; superseded attempts cost ${dollars(supersededCostUsd)} more` : "";
  return `${dollars(costUsd)}, ${dollars((costUsd / (runs || 1)) * 1000)} per 1,000 runs${superseded}`;
}

export function accuracyFacts({ runs, gold, score, judged, disputed }: Report): Fact[] {
  // If a function or a judge decides the verdict, the labels' own result is under the filter `match`.
  const facts = gold ? goldFacts(gold, score ? "match" : "verdict") : [];
  if (score) {
    const { mean, interval, right, rows, file } = score;
    const counts = text`${count(right, { verdict: "right" })} of ${count(rows, { verdict: SCORED }, "row")} right by ${file}`;
    facts.push(["Score", text`${percent(mean)} on average, ${counts}; 95% interval ${range(interval)}`]);
  }
  if (score && disputed !== undefined) facts.push(["Disputed", describeDisputes(disputed, score.file)]);
  const unjudged = judged ? runs - (score?.rows ?? 0) : 0;
  if (unjudged > 0)
    facts.push(["No verdict", text`${count(unjudged, { verdict: "none" }, "row")}, left out of the score`]);
  return facts;
}

export function describeDisputes(disputed: number, file: string): Text {
  return text`${file} decides what is right, and the labels disagree with it on ${count(disputed, { disputed: "yes" }, "row")}`;
}

function goldFacts(gold: Accuracy, filter: "verdict" | "match"): Fact[] {
  const { accuracy, interval, correct, labelled, unlabelled, compared, column, origin } = gold;
  if (gold.isEstimate) {
    const basis = `estimated from people's decisions on ${compared} in ${plural(gold.decided ?? 0, "row")}, as the counts of labels and fields are`;
    return [["Accuracy", `${percent(accuracy)}, ${basis}; 95% interval ${range(interval)}`]];
  }
  const counts = text`${count(correct, { [filter]: "right" })} of ${count(labelled, { [filter]: SCORED }, "labelled row")}`;
  const method = `comparing ${compared} with ${origin ?? `the column ${column}`}`;
  const facts: Fact[] = [
    ["Accuracy", text`${percent(accuracy)}, ${counts}, ${method}; 95% interval ${range(interval)}`],
  ];
  if (unlabelled > 0)
    facts.push(["No label", text`${count(unlabelled, { [filter]: "none" }, "row")}, left out of the accuracy`]);
  facts.push(...oddLabelFacts(gold));
  if (origin === undefined)
    facts.push([
      "Labels",
      "are as they were when each row ran. If you have corrected any since, add --gold-from INPUT",
    ]);
  return facts;
}

/** Without the schema, a typo cannot be told from a label that the agent always misses. */
function oddLabelFacts({ unknownLabels, labels }: Accuracy): Fact[] {
  if (!unknownLabels) {
    const neverGiven = Object.keys(labels).filter((label) => labels[label]?.predicted === 0);
    return neverGiven.length > 0
      ? [["Never given", `${named(neverGiven)}; a typo among these counts as a mistake`]]
      : [];
  }
  const ids = Object.values(unknownLabels).flat();
  if (ids.length === 0) return [];
  const rows = `${plural(ids.length, "row")} (${named(ids)})`;
  return [["Not in the schema", `${named(Object.keys(unknownLabels))}, in ${rows}, left out of the accuracy`]];
}

export function comparisonFacts(comparison: Comparison): Fact[] {
  const { rows, onlyHere, onlyOther, differentInputs, differentPayloads, difference, interval, ids } = comparison;
  const unpaired = text`${count(onlyHere, { pair: "only here" }, "id")} only here, ${number(onlyOther)} only in the other file`;
  const facts: Fact[] = [["Paired", text`${count(rows, { pair: "compared" }, "row")}; ${unpaired}`]];
  if (differentInputs > 0) {
    const pairs = count(differentInputs, { differs: "input" }, "pair");
    facts.push(["Inputs", text`differ in ${pairs}: check that an id is the same row in both`]);
  }
  if (comparison.agreement) facts.push(...agreementFacts(comparison.agreement));
  if (difference === undefined || interval === undefined)
    return [...facts, ["Different", listIds(ids.changed, { change: "changed" }, "payload")]];

  return [
    ...facts,
    [
      "Difference",
      `${points(difference)} points; 95% interval ${range(interval, points)}. ${describeChance(comparison)}`,
    ],
    ["Fixed", listIds(ids.fixed, { change: "fixed" }, "row")],
    ["Broken", listIds(ids.broken, { change: "broken" }, "row")],
    ["Different", count(differentPayloads, { differs: "payload" }, "payload")],
  ];
}

export function describeChance({ couldBeChance, difference = 0 }: Comparison): string {
  if (couldBeChance) return "That could be chance.";
  return `This file is ${difference > 0 ? "better" : "worse"}, and that is unlikely to be chance.`;
}

function agreementFacts({ by, rows, agreed, share, interval, kappa, disagreed }: Agreement): Fact[] {
  if (rows === 0) return [["Agreement", "unknown, since no pair has a payload on both sides"]];
  const pairs = text`${count(agreed, { agrees: "yes" })} of ${count(rows, { agrees: ["yes", "no"] }, "pair")} with a payload on both sides`;
  const beyondChance = kappa === null ? "" : `; Cohen's kappa ${kappa.toFixed(2)}`;
  return [
    ["Agreement", text`${percent(share)} on ${by}, ${pairs}; 95% interval ${range(interval)}${beyondChance}`],
    ["Disagree", listIds(disagreed, { agrees: "no" }, "row")],
  ];
}

function listIds(ids: string[], rows: Filter, noun: string): Text {
  const named = ids
    .slice(0, IDS_NAMED)
    .map((id, at) => [at === 0 ? ": " : ", ", { text: truncate(id, 40), rows: { id } }]);
  return [count(ids.length, rows, noun), named, ids.length > IDS_NAMED ? ", …" : ""];
}
