// The page's first screen: is the job complete, how accurate is it, what did it cost, and what goes wrong most.

import { percent, plural } from "../../../core/base/text.js";
import { type Finding, WRONG_ANSWER } from "../../../core/evaluation/findings.js";
import type { Comparison } from "../../scoring/compare.js";
import { describeIncomplete } from "../completeness.js";
import { describeCost, dollars, points, range } from "../format.js";
import { commonestConfusions, fieldTable } from "../gold-tables.js";
import { count, SCORED, type Text, text } from "../links.js";
import type { Report } from "../report.js";
import { describeChance, describeDisputes } from "../totals.js";
import { LEADING_MISTAKES, tableCard } from "./figures.js";
import { html, type Markup, withLinks } from "./html.js";
import { confidenceCard } from "./plot.js";

const REVIEW_TITLES = {
  sample: "People are reviewing the sample",
  doubtful: "People are reviewing the doubtful rows",
  done: "The review is done",
};

export function headline(report: Report): Markup {
  return html`<div class="tiles">${jobTile(report)}${accuracyTile(report)}${costTile(report)}</div>
<div>${reviewCard(report)}</div>
<div class="leading">${findingsCard(report)}${mistakesCard(report)}${confidenceCard(report)}</div>`;
}

function tile(title: string, figure: Text, notes: (Text | false | undefined)[], tone: string = ""): Markup {
  const lines = notes.map((note) => note && html`<p>${withLinks(note)}</p>`);
  return html`<section class="${tone}"><h2>${title}</h2><p class="figure">${withLinks(figure)}</p>${lines}</section>`;
}

function jobTile({ runs, withPayload, stops, job }: Report): Markup {
  const { isComplete, inputRows = 0 } = job;
  const rows = inputRows > runs ? text`${count(runs, {})} of ${plural(inputRows, "row")}` : count(runs, {}, "row");
  // An agent without a `finish` schema never has a payload, and nothing is wrong with that.
  const payloads =
    !stops.end_turn &&
    text`${count(withPayload, { payload: "yes" })} with a payload, ${count(runs - withPayload, { payload: "no" })} without`;
  if (isComplete === false) return tile("The job is incomplete", rows, [describeIncomplete(job), payloads], "alert");
  if (isComplete) return tile("The job is complete", rows, [payloads]);
  return tile("The job so far", rows, [payloads, "The results do not say how many rows the input has."]);
}

function accuracyTile({ runs, gold, score, disputed, comparison }: Report): Markup {
  const figures =
    score ?? (gold && { mean: gold.accuracy, right: gold.correct, rows: gold.labelled, interval: gold.interval });
  if (!figures?.rows) {
    const agreement = comparison?.agreement;
    if (agreement?.rows) {
      const differing = text`${count(agreement.disagreed.length, { agrees: "no" })} of ${count(agreement.rows, { agrees: ["yes", "no"] }, "pair")} with another answer in ${comparison?.against ?? ""}`;
      return tile(`Agreement on ${agreement.by}`, percent(agreement.share), [differing]);
    }
    return tile("Accuracy", "not measured", [
      "Give the report --gold, --judged or --score to say what is right.",
      comparison &&
        text`${count(comparison.differentPayloads, { differs: "payload" })} of ${pairsOf(comparison)} with another payload in ${comparison.against}`,
    ]);
  }
  const { mean, right, rows, interval } = figures;
  if (!score && gold?.isEstimate)
    return tile("Accuracy", percent(mean), [
      `95% interval ${range(interval)}`,
      `Estimated from ${plural(gold.decided ?? 0, "row")} that people decided. Counts of labels and fields are estimates for the whole file, and their links list only decided rows.`,
      comparison && describeDifference(comparison),
    ]);
  const counts = text`${count(right, { verdict: "right" })} right and ${count(rows - right, { verdict: "wrong" })} wrong of ${count(rows, { verdict: SCORED })}`;
  const isMeanOfParts = Math.abs(mean - right / rows) > 1e-9;
  return tile(isMeanOfParts ? "Mean score" : "Accuracy", percent(mean), [
    rows < runs ? text`${counts}; ${count(runs - rows, { verdict: "none" })} not checked` : counts,
    `95% interval ${range(interval)}`,
    score && (disputed === undefined ? `As judged by ${score.file}` : describeDisputes(disputed, score.file)),
    comparison && describeDifference(comparison),
  ]);
}

function describeDifference(comparison: Comparison): Text {
  const { difference = 0, fixed = 0, broken = 0, against } = comparison;
  const changes = text`${count(fixed, { change: "fixed" })} fixed, ${count(broken, { change: "broken" })} broken`;
  return text`${points(difference)} points against ${against}, over ${pairsOf(comparison)}: ${changes}. ${describeChance(comparison)}`;
}

function pairsOf({ rows }: Comparison): Text {
  return count(rows, { pair: "compared" }, "pair");
}

function costTile(report: Report): Markup {
  const { runs, costUsd, supersededCostUsd, judged } = report;
  return tile("Cost", describeCost(report), [
    costUsd === undefined ? "A model has no price." : `${dollars((costUsd / (runs || 1)) * 1000)} per 1,000 runs`,
    supersededCostUsd > 0 && `Superseded attempts cost ${dollars(supersededCostUsd)} more.`,
    judged && `The judge's cost is separate: ${describeCost(judged)}`,
  ]);
}

function reviewCard({ labelling }: Report): Markup | undefined {
  if (!labelling) return undefined;
  const [promise, ...details] = labelling.statement;
  const title = labelling.state ? REVIEW_TITLES[labelling.state] : "The review is out of date";
  const method = labelling.method && html`<p><small>Method: ${labelling.method}</small></p>`;
  return html`<section class="review"><h2>${title}</h2><p><b>${promise}</b></p><p>${details.join(" ")}</p>${method}</section>`;
}

function findingsCard({ findings }: Report): Markup {
  const body = findings.length > 0 ? findings.map(findingItem) : html`<p class="quiet">Nothing needs attention.</p>`;
  return html`<section><h2>What goes wrong most</h2>${body}</section>`;
}

function findingItem({ kind, runs, message, mend }: Finding): Markup {
  // Every message begins with its count of runs.
  const rest = message.slice(plural(runs, "run").length);
  const link = withLinks(count(runs, { finding: kind }, "run"));
  const advice = mend.split("`").map((part, at) => (at % 2 === 1 ? html`<code>${part}</code>` : part));
  return html`<p class="${kind === WRONG_ANSWER ? "wrong-answers" : "finding"}">${link}${rest}<small>${advice}</small></p>`;
}

function mistakesCard({ gold }: Report): Markup | undefined {
  if (!gold) return undefined;
  if (gold.fields) {
    // The first screen has no room for a list's precision and recall.
    const fields = gold.fields.map(({ path, correct, labelled }) => ({ path, correct, labelled }));
    const { header, rows } = fieldTable({ ...gold, fields });
    return tableCard({ title: "Fields most often wrong", header, rows: rows.slice(0, LEADING_MISTAKES) });
  }
  return tableCard({ ...commonestConfusions(gold, LEADING_MISTAKES), title: "Commonest confusions" });
}
