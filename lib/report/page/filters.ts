// The page's filters are CSS, so they work with scripts off. Only the search needs a line of script.

import { createHash } from "node:crypto";
import { truncate } from "../../base/text.js";
import { html, type Markup } from "./html.js";

const SEARCH = `const words = this.value.toLowerCase().split(" "); for (const run of document.querySelectorAll("details")) { const text = run.textContent.toLowerCase(); run.hidden = !words.every((word) => text.includes(word)); }`;

/** The sources of script that the page's policy allows: that one handler, and nothing else. */
export const SCRIPT_SOURCES = `'unsafe-hashes' 'sha256-${createHash("sha256").update(SEARCH).digest("base64")}'`;

export const SEARCH_BOX = html`<input type="search" aria-label="Search the runs" placeholder="Search ids, prompts and answers" autocomplete="off" oninput="${SEARCH}">
<noscript><style>[type=search] { display: none; }</style></noscript>`;

/** One property that runs can be filtered by. Its choices are numbered, so that no text of a run gets into the CSS. */
export class Filter {
  readonly #choices = new Map<string, string>();

  constructor(
    private readonly name: "verdict" | "change" | "stop" | "value",
    private readonly anyLabel: string,
  ) {}

  /** The class of a run that has this value. Call it for every run before the control is made. */
  classOf(value: string | undefined): string {
    if (value === undefined) return "";
    const name = this.#choices.get(value) ?? `${this.name}-${this.#choices.size}`;
    this.#choices.set(value, name);
    return name;
  }

  radios(): Markup | false {
    const radio = (label: string, id: string, state: string = ""): Markup =>
      html`<label><input type="radio" name="${this.name}" id="${id}" ${state}> ${label}</label>`;
    const choices = Array.from(this.#choices, ([value, id]) => radio(value, id));
    return (
      choices.length > 0 &&
      html`<fieldset><legend>${this.name}</legend>${radio(this.anyLabel, `any-${this.name}`, "checked")}${choices}</fieldset>${this.#style()}`
    );
  }

  menu(label: string): Markup | false {
    const choices = [...this.#choices]
      .sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }))
      .map(([value, id]) => html`<option id="${id}">${truncate(value, 80)}`);
    return (
      choices.length > 0 &&
      html`<fieldset><legend>${label}</legend><select aria-label="Filter by value"><option>${this.anyLabel}${choices}</select></fieldset>${this.#style()}`
    );
  }

  #style(): Markup {
    const rules = Array.from(
      this.#choices.values(),
      (id) => html`.filters:has(#${id}:checked) + .runs > details:not(.${id}) { display: none; }\n`,
    );
    return html`<style>${rules}</style>`;
  }
}
