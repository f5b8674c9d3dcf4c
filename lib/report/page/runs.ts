// The page's list of runs.

import { plural, truncate } from "../../base/text.js";
import type { Run } from "../../record/run.js";
import { payloadValue } from "../../results/field.js";
import { lineOf } from "../../results/read.js";
import type { Results } from "../../store/results.js";
import { isSuccess } from "../findings.js";
import { describeSpend, describeVerdict, number } from "../format.js";
import type { Report, RowOutcome } from "../report.js";
import { promptOf, toTranscript } from "../transcript.js";
import { Filter, SEARCH_BOX } from "./filters.js";
import { html, type Markup } from "./html.js";
import { chooseSample, isWrong, type Sample } from "./sample.js";

/** The characters of text that one run may take, about. */
const TRANSCRIPT_LENGTH = 20_000;
const BRIEF_LENGTH = 900;
/** Each choice in the menu is a CSS rule, which the browser tries on every run. */
const MAX_VALUES = 300;

export function runsSection(report: Report, results: Results, outcomes: RowOutcome[]): Markup {
  const sample = chooseSample(outcomes);
  const [verdicts, changes] = [new Filter("verdict", "any"), new Filter("change", "any")];
  const [stops, values] = [new Filter("stop", "all"), new Filter("value", "any")];
  const hasFewValues = Object.keys(report.values).length <= MAX_VALUES;

  function item(outcome: RowOutcome, isBrief: boolean): Markup | undefined {
    const run = lineOf(results, outcome.id)?.run;
    if (!run) return undefined;
    const value = payloadValue(run, report.by);
    const verdict = outcome.verdict && (outcome.verdict.isRight ? "right" : "wrong");
    const classes = [
      verdicts.classOf(verdict),
      changes.classOf(outcome.change),
      stops.classOf(run.stop),
      values.classOf(hasFewValues ? value : undefined),
    ];
    return html`<details class="${classes.join(" ")}" data-stop="${run.stop}" data-verdict="${verdict}">${heading(outcome, run, value)}${transcript(outcome, run, isBrief)}</details>\n`;
  }

  const [whole, brief] = [sample.whole.map((one) => item(one, false)), sample.brief.map((one) => item(one, true))];
  const wrongWhole = sample.whole.filter(isWrong).length;
  return html`<section id="runs"><h2>Runs</h2>
<p class="note">${describeSample(sample, outcomes)} Long text is shortened; <code>finial show</code> prints any run whole.</p>
<div class="filters">${SEARCH_BOX}${verdicts.radios()}${changes.radios()}${stops.radios()}${values.menu(report.by)}</div>
<div class="runs">${whole.slice(0, wrongWhole)}${brief}${whole.slice(wrongWhole)}<p class="count"></p></div>
</section>`;
}

function describeSample({ whole, brief }: Sample, outcomes: RowOutcome[]): string {
  const runs = outcomes.length;
  if (whole.length === runs) return `All ${plural(runs, "run")}.`;
  const more = brief.length > 0 ? `, and ${number(brief.length)} more wrong ones without their steps` : "";
  const [wrong, listed] = [outcomes.filter(isWrong).length, whole.filter(isWrong).length + brief.length];
  const ofWrong =
    wrong > 0 ? ` That includes ${listed === wrong ? "all" : number(listed)} of the ${number(wrong)} wrong.` : "";
  return `The figures cover all ${plural(runs, "run")}. The search and the filters cover a sample of ${number(whole.length)}, an even share for each stop${more}.${ofWrong}`;
}

function heading({ id, verdict, change }: RowOutcome, run: Run, value: string | undefined): Markup {
  const rejections = run.turns.filter(({ rejected }) => rejected).length;
  const tag = (text: string | false | undefined, tone: string = ""): Markup =>
    html`${text && html` <span class="${tone}">${truncate(text, 100)}</span>`}`;
  const tags = [
    tag(run.stop, isSuccess(run.stop) ? "quiet" : "failed"),
    tag(value),
    tag(verdict && describeVerdict(verdict), verdict?.isRight ? "good" : "wrong"),
    tag(change, "change"),
    tag(rejections > 0 && plural(rejections, "rejection"), "failed"),
  ];
  return html`<summary><b>${truncate(id, 80)}</b>${tags} <small>${truncate(promptOf(run), 160)}</small></summary>`;
}

function transcript({ verdict }: RowOutcome, run: Run, isBrief: boolean): Markup {
  const sections = toTranscript(run, verdict).filter((_, at, all) => !isBrief || at === 0 || at === all.length - 1);
  const lineCount = sections.flatMap(({ lines }) => lines).length;
  const room = Math.min(Math.max((isBrief ? BRIEF_LENGTH : TRANSCRIPT_LENGTH) / lineCount, 120), 2000);
  const body = sections.map(({ heading, lines }) => {
    const items = lines.map(
      ({ label, text, tone }) => html`<dt>${label}</dt> <dd class="${tone}">${truncate(text, room)}</dd> `,
    );
    return html`<h3>${heading}</h3> <dl>${items}</dl>`;
  });
  return html` <small>${run.model}, ${describeSpend(run)}</small> ${body}`;
}
