import { THEME } from "../../review/page/theme.js";
import { html, Markup } from "./html.js";

export const STYLE = html`${new Markup(THEME)}
body { margin: 0 auto; max-width: 76rem; padding: 1.25rem; }
header { display: flex; flex-wrap: wrap; justify-content: space-between; align-items: baseline; gap: 0 1rem; }
h1 { margin: 0; font-size: 1.3rem; }
h2 { margin: 0 0 .5rem; font-size: 1rem; }
h3, h4 { margin: .8rem 0 .2rem; font-size: .9rem; }
h4 { font-size: .8rem; }
dt, legend, .note, .menu label { color: var(--faint); }
dl { display: grid; grid-template-columns: 6.5rem minmax(0, 1fr); align-items: baseline; gap: .15rem .75rem; margin: 0; }
dd { margin: 0; }
.rejected, .wrong { color: var(--bad); }
.failed { color: var(--warn); }
.good { color: var(--good); }

/* The figures */
.tiles, .leading { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(100%, var(--width)), 1fr)); gap: .75rem; margin-top: .75rem; }
.tiles { --width: 14rem; }
.leading { --width: 21rem; }
.cards { columns: 28rem; gap: .75rem; margin-top: .75rem; }
.cards section { margin-bottom: .75rem; break-inside: avoid; }
div > section, .limit { min-width: 0; padding: .85rem 1rem; border-radius: 8px; background: var(--card); }
.tiles .alert, .limit { box-shadow: inset 0 0 0 2px var(--warn); }
.limit, .review { margin-top: .75rem; }
.tiles h2 { margin: 0; }
.alert p::first-letter { text-transform: uppercase; }
.alert h2 { color: var(--warn); }
.figure { font-size: 2rem; font-weight: 650; line-height: 1.25; }
.figure a { color: inherit; text-decoration-thickness: 1px; text-decoration-color: var(--link); text-underline-offset: 4px; }
.wide { column-span: all; }
.finding, .wrong-answers { margin: .6rem 0; padding-left: .7rem; border-left: 3px solid var(--warn); }
.wrong-answers { border-color: var(--bad); }
.finding small, .wrong-answers small { display: block; }
table { width: 100%; font-size: inherit; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .2rem .4rem; text-align: right; font-weight: 400; }
td { white-space: nowrap; }
th:first-child { padding-left: 0; text-align: left; }
.text { text-align: left; white-space: normal; }
.scroll { max-height: 25rem; overflow: auto; scroll-padding-top: 3rem; }
.scroll tbody tr { border-top: 1px solid var(--line); }
.scroll tbody th, .scroll td.text { min-width: 6em; }
thead th { position: sticky; top: 0; background: var(--card); color: var(--faint); vertical-align: bottom; overflow-wrap: normal; }
.leading .scroll { max-height: 30rem; font-size: .85rem; }
.matrix .scroll { max-height: none; }
.matrix.wide table { table-layout: fixed; }
.matrix.wide thead th { overflow-wrap: anywhere; }
.matrix.wide thead th:first-child { width: 24%; }
.track { width: 30%; }
.bar { min-width: 2px; height: .8rem; border-radius: 2px; background: var(--bar); }
.bar.stopped { background: var(--warn); }
.columns { display: flex; gap: 3px; height: 9rem; }
.column { display: flex; flex: 1; flex-direction: column; justify-content: flex-end; min-width: 0; max-width: 4rem;
  text-align: center; white-space: nowrap; font-size: .75rem; }
.column .bar { flex: none; }

/* The plot */
svg { display: block; width: 100%; max-width: 26rem; }
svg text { fill: var(--faint); font-size: 11px; }
svg polyline { fill: none; stroke: currentColor; stroke-width: 2; }
svg circle { fill: currentColor; }
svg .grid { stroke: var(--line); }
svg .target { stroke: var(--faint); stroke-dasharray: 4 3; }
svg .cut { stroke: var(--ink); }
.keptAccuracy { color: var(--link); }
.overallAccuracy { color: var(--good); }
.threshold p { margin-top: .4rem; }
.key { font-size: .8rem; }
.key span { display: inline-block; margin-right: .6rem; }
.key span::before { content: ""; display: inline-block; width: 1rem; margin-right: .3rem; border-top: 2px solid; vertical-align: middle; }
.key .target { color: var(--faint); }
.key .target::before { border-top-style: dashed; }

/* The filters. A checked choice is filled, and a focused one has a ring. */
#runs { min-height: 100vh; margin-top: 1.25rem; padding-top: .5rem; }
#runs h2 { margin: 0; outline: 0; font-size: 1.15rem; }
.filters { display: flex; flex-wrap: wrap; align-items: end; gap: .5rem 1.5rem; margin-top: .6rem; }
fieldset { display: flex; flex-wrap: wrap; gap: .4rem; min-width: 0; margin: 0; padding: 0; border: 0; }
legend, .menu label { display: block; padding: 0; font-size: .8rem; }
fieldset label, select, [type=search], button { padding: .15rem .7rem; border: 1px solid var(--line); border-radius: 1rem;
  background: var(--paper); color: inherit; font: inherit; }
fieldset label { cursor: pointer; }
fieldset input { margin: 0; outline: 0 !important; accent-color: var(--link); }
fieldset label:has(:checked) { border-color: var(--ink); background: var(--ink); color: var(--paper); }
fieldset label:has(:focus-visible) { outline: 3px solid var(--link); outline-offset: 2px; }
.menu { flex: 0 1 14rem; min-width: 0; }
select { width: 100%; }
[type=search] { width: 100%; padding: .45rem .9rem; border-color: var(--faint); }
.status, .chosen { display: flex; flex-wrap: wrap; align-items: baseline; gap: .4rem .6rem; min-width: 0; }
.status { margin: .8rem 0 .5rem; }
.count { font-weight: 650; }
.chosen button { background: var(--card); font-size: .85rem; text-align: left; }
.more { margin-top: .75rem; }

/* The runs. Each piece of a row's text is isolated, so that a direction override in one cannot reorder the others. */
details { padding: 0 .6rem; border-top: 1px solid var(--line); border-left: 3px solid transparent; }
details[open] { padding-bottom: 1rem; }
details[data-verdict=wrong] { border-left-color: var(--bad); background: color-mix(in srgb, var(--bad) 5%, transparent); }
summary { padding: .4rem 0; }
summary > * { margin-right: .6rem; unicode-bidi: isolate; }
summary small { display: block; overflow: hidden; white-space: nowrap; text-overflow: ellipsis; font-size: .9rem; }
.reason { font-style: italic; }
.change { padding: 0 .5rem; border: 1px solid var(--faint); border-radius: 1rem; font-size: .8rem; white-space: nowrap; }
.answers { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(100%, 20rem), 1fr)); gap: 0 1.5rem; }
details dl { grid-template-columns: fit-content(40%) minmax(0, 1fr); }
details dt { min-width: 5rem; font-size: .85rem; }
details dd { white-space: pre-wrap; }
.turns { margin-top: .8rem; border-top: 1px dashed var(--line); }
.turns dd { font: .82rem/1.6 ui-monospace, monospace; }
.turns code { user-select: all; white-space: pre-wrap; }
dd.rejected { padding-left: .5rem; border-left: 3px solid; }

@media (max-width: 44rem) {
  .matrix thead th + th span { display: inline-block; max-height: 13rem; writing-mode: vertical-rl; padding-block: 1px; text-align: end; line-height: 1.15; font-size: .75rem; }
  .matrix.wide thead th:first-child { width: 26%; }
  .matrix th, .matrix td { padding-inline: .1rem; }
}
@media (max-width: 30rem) {
  body { padding: .75rem; }
  dl { grid-template-columns: 5rem minmax(0, 1fr); }
  table { font-size: .8rem; }
  thead { font-size: .7rem; }
  th, td { padding-inline: .25rem; }
  div > section { padding: .6rem .75rem; }
  .figure { font-size: 1.6rem; }
  .track { width: 20%; }
  .filters { column-gap: .75rem; font-size: .85rem; }
  .menu { flex: 1 1 9rem; }
  [type=search] { font-size: 1rem; }
}
`;
