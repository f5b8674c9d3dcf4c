// The frame of the list of runs, with its search box and filters. The browser's script fills it.

import { number, plural, truncate } from "../../../core/base/text.js";
import { FILTER_NAMES, type FilterName } from "../links.js";
import type { Report } from "../report.js";
import { html, type Markup } from "./html.js";
import type { RowWriter } from "./row.js";
import type { Selection } from "./selection.js";
import type { Tagger } from "./tags.js";

/** A field with more values than this is free text, for which the search is better than a menu. */
const MAX_OPTIONS = 1000;

/** The filters and the notes depend on all rows, so the list is built after the last row has been written. */
interface Contents {
  readonly file: string;
  readonly selection: Selection;
  readonly tagger: Tagger;
  readonly writer: RowWriter;
}

export function runList(report: Report, { file, selection, tagger, writer }: Contents): Markup {
  const radios = (name: FilterName, anyLabel: string, order: string[]): Markup | false => {
    const values = order.filter((value) => tagger.valuesOf(name).includes(value));
    const radio = (value: string, label: string): Markup =>
      html`<label><input type="radio" name="${name}" value="${value}"> ${label}</label>`;
    const choices = values.map((value) => radio(value, value === "none" ? "not checked" : value));
    return (
      values.length > 0 &&
      html`<fieldset><legend>${FILTER_NAMES[name]}</legend>${radio("", anyLabel)}${choices}</fieldset>`
    );
  };
  const menu = (name: FilterName, label: string): Markup | false => {
    const values = tagger.valuesOf(name).filter(Boolean);
    if (values.length === 0 || values.length > MAX_OPTIONS) return false;
    const options = values
      .sort((a, b) => a.localeCompare(b, "en", { numeric: true }))
      .map((value) => html`<option value="${value}">${truncate(value, 80)}`);
    return html`<div class="menu"><label for="${name}-menu">${label}</label><select id="${name}-menu" name="${name}"><option value="">any${options}</select></div>`;
  };
  const controls = [
    radios("verdict", "any", ["wrong", "right", "none"]),
    radios("disputed", "any", ["yes"]),
    radios("change", "any", ["broken", "fixed", "changed"]),
    radios("stop", "all", Object.keys(report.stops)),
    menu("label", "gold label"),
    menu("value", `the agent's answer (${report.by})`),
    menu("wrong-field", "field with an error"),
    menu("confidence", "confidence"),
  ];
  return html`<section id="runs" data-file="${file}" data-other-file="${report.comparison?.against}"><h2 tabindex="-1">Runs</h2>
<p class="note">${describeLimits(report, selection, writer)}</p>
<noscript><p>The list of runs needs scripts. In a terminal, <code>finial show</code> lists and prints them.</p></noscript>
<form class="filters" autocomplete="off" hidden>
<input type="search" name="search" aria-label="Search the runs" placeholder="Search ids, columns${report.judged ? ", payloads and reasons" : " and payloads"}">${controls}
</form>
<div class="status"><p class="count" role="status"></p><p class="chosen"></p></div>
<div class="runs"></div>
<button class="more" hidden>Show more</button>
</section>`;
}

/** A warning for the top of a page that does not hold all rows, because links then list fewer rows than they count. */
export function rowLimitNotice({ runs }: Report, { rows }: Selection): Markup | false {
  return (
    rows.length < runs &&
    html`<p class="limit">A page holds at most ${plural(rows.length, "row")}, and this file has ${number(runs)}. The figures cover them all, but a link or a search may find fewer. Wrong and unfinished runs were kept first.</p>`
  );
}

function describeLimits({ runs }: Report, { rows, withTranscript }: Selection, writer: RowWriter): string {
  const sentences = [
    rows.length < runs
      ? `The list holds ${number(rows.length)} of the ${plural(runs, "run")}, which is its limit.`
      : "Every run is here, with the wrong and unfinished ones first.",
    withTranscript.length < rows.length && `${number(withTranscript.length)} of them have their turns.`,
    writer.hasShortened &&
      `Long text is cut after about ${plural(writer.budget, "character")}, and the search does not see the rest.`,
  ];
  return sentences.filter(Boolean).join(" ");
}
