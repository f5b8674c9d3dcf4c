import { html } from "./html.js";

export const STYLE = html`
:root { color-scheme: light dark; --paper: #fff; --card: #f6f7f9; --ink: #1b1f24; --faint: #5b6470; --line: #dde1e6;
  --bar: #5b7fb5; --good: #23794d; --warn: #a85b00; --bad: #c0362c; }
@media (prefers-color-scheme: dark) {
  :root { --paper: #14171b; --card: #1d2127; --ink: #e6e9ed; --faint: #9aa4b0; --line: #333a43;
    --bar: #7ea0d6; --good: #5cc08b; --warn: #e5a24d; --bad: #f0847b; }
}
* { box-sizing: border-box; }
body { margin: 0 auto; max-width: 68rem; padding: 2rem 1.25rem; background: var(--paper); color: var(--ink);
  font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
header { display: flex; flex-wrap: wrap; justify-content: space-between; align-items: baseline; gap: 0 1rem; }
a { color: inherit; }
:focus-visible { outline: 2px solid var(--bar); outline-offset: -2px; }
h1 { margin: 0 0 .75rem; font-size: 1.5rem; }
h2 { margin: 0 0 .6rem; font-size: 1rem; }
h3 { margin: .8rem 0 .2rem; font-size: .85rem; }
section { margin-top: 1.5rem; }
small, dt, legend, .note, .count { color: var(--faint); }
dl { display: grid; grid-template-columns: 6rem minmax(0, 1fr); gap: .15rem .75rem; margin: 0; }
dd { margin: 0; }
.cards { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(100%, 26rem), 1fr)); gap: 1rem; margin-top: 1.5rem; }
.cards section { margin: 0; padding: 1rem; border-radius: 8px; background: var(--card); overflow-x: auto; }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .15rem .4rem; text-align: right; font-weight: 400; }
td { white-space: nowrap; }
th:first-child { padding-left: 0; text-align: left; }
.text { text-align: left; white-space: normal; }
.scroll { max-height: 29rem; overflow: auto; }
.scroll th, .scroll td { overflow-wrap: break-word; }
.scroll tbody th, .scroll td.text { min-width: 7.5em; overflow-wrap: anywhere; }
.scroll tbody tr { border-top: 1px solid var(--line); }
thead th { position: sticky; top: 0; background: var(--card); color: var(--faint); }
.track { width: 35%; }
.bar { min-width: 2px; height: .8rem; border-radius: 2px; background: var(--bar); }
.bar.stopped { background: var(--warn); }
.columns { display: flex; gap: 3px; height: 9rem; }
.column { display: flex; flex: 1; flex-direction: column; justify-content: flex-end; min-width: 0; max-width: 4rem;
  text-align: center; white-space: nowrap; font-size: .75rem; }
.column .bar { flex: none; }
.finding { margin: .5rem 0; padding-left: .75rem; border-left: 3px solid var(--warn); }
.finding small { display: block; font-size: inherit; }
.filters { display: flex; flex-wrap: wrap; gap: .5rem 1.5rem; }
fieldset { display: flex; flex-wrap: wrap; gap: .4rem; min-width: 0; margin: 0; padding: 0; border: 0; }
legend { padding: 0; font-size: .8rem; }
label, select, [type=search] { padding: .15rem .7rem .15rem .4rem; border: 1px solid var(--line); border-radius: 1rem;
  background: var(--paper); color: inherit; font: inherit; }
label { cursor: pointer; }
select { width: 16rem; max-width: 100%; }
[type=search] { width: 100%; padding: .4rem .9rem; }
.runs { display: flex; flex-direction: column; counter-reset: shown; }
.count { order: -1; margin: .6rem 0 .3rem; }
.count::after { content: counter(shown) " shown"; }
details { padding-left: .6rem; border-top: 1px solid var(--line); border-left: 3px solid transparent; counter-increment: shown; }
details[open] { padding-bottom: 1rem; }
details[data-verdict=wrong] { border-left-color: var(--bad); background: color-mix(in srgb, var(--bad) 6%, transparent); }
summary { padding: .4rem 0; cursor: pointer; }
summary > * { margin-right: .6rem; }
summary small { display: block; overflow: hidden; white-space: nowrap; text-overflow: ellipsis; }
.change { padding: 0 .5rem; border: 1px solid var(--faint); border-radius: 1rem; font-size: .8rem; white-space: nowrap; }
details dd { white-space: pre-wrap; font: .85rem/1.7 ui-monospace, monospace; }
.rejected, .wrong { color: var(--bad); }
dd.rejected { padding-left: .5rem; border-left: 3px solid; }
.failed { color: var(--warn); }
.good { color: var(--good); }
.quiet { color: var(--faint); }
@media (max-width: 30rem) {
  body { padding: 1rem .75rem; }
  dl { grid-template-columns: 5rem minmax(0, 1fr); }
  table { font-size: .85rem; }
  .cards section { padding: .75rem; }
  .track { width: 20%; }
}
`;
