import { THEME } from "./theme.js";

export const STYLE = `${THEME}
body { display: flex; flex-direction: column; height: 100dvh; }
h1, h2, h3 { margin: 0; font-size: 1rem; }
ol, ul { margin: 0; padding: 0; list-style: none; }
input, textarea, select, button, .button { padding: .4rem .7rem; border: 1px solid color-mix(in srgb, var(--faint) 55%, transparent);
  border-radius: 6px; background: var(--paper); color: inherit; font: inherit; text-decoration: none; }
input, textarea, select { display: block; width: 100%; font-size: 1rem; }
textarea { field-sizing: content; max-height: 14rem; resize: none; }
:is(input, textarea, select):focus-visible { outline-width: 2px; outline-offset: -1px; }
button, .button { white-space: nowrap; }
:is(button, .button):hover { border-color: var(--link); }
.primary { border-color: var(--link); background: var(--link); color: var(--paper); font-weight: 600; }
.plain, .last button, .answers button { padding: .1rem .4rem; border-color: transparent; background: none; color: var(--link); font-size: .85rem; }
kbd { margin-left: .3rem; font: inherit; font-size: .72rem; font-weight: 400; }
.unseen { position: absolute; width: 1px; height: 1px; overflow: hidden; clip-path: inset(50%); }

/* Where the job stands */
header { display: flex; flex-wrap: wrap; align-items: baseline; gap: .2rem 1.5rem; padding: .7rem 1.5rem .6rem; }
.stages { display: flex; flex: 1 1 auto; flex-wrap: wrap; gap: 0 .6rem; color: var(--faint); white-space: nowrap; }
.stages li + li::before { content: "›" / ""; margin-right: .6rem; color: var(--faint); }
.stages [aria-current] { color: var(--link); font-weight: 650; }
.counts { font-variant-numeric: tabular-nums; }
.promise { flex-basis: 100%; color: var(--faint); font-size: .85rem; }
progress { flex: none; width: 100%; height: 3px; border: 0; appearance: none; background: var(--line); }
::-webkit-progress-bar { background: var(--line); }
::-webkit-progress-value { background: var(--link); }
::-moz-progress-bar { background: var(--link); }
.trouble:not(:empty) { padding: .6rem 1.5rem; background: var(--bad); color: var(--paper); font-weight: 600; }

/* The row */
main { display: grid; flex: 1; grid-template: minmax(0, 1fr) / minmax(0, 1fr) clamp(31rem, 42%, 40rem); min-height: 0; }
.source { display: flex; flex-direction: column; gap: 1.1rem; padding: 1.5rem 2rem; overflow: auto; outline-offset: -3px; }
.source h2, .source h3, summary { color: var(--faint); font-size: .85rem; font-weight: 400; }
.text { max-width: 70ch; font-size: 1.05rem; line-height: 1.6; white-space: pre-wrap; unicode-bidi: plaintext; }
.short > div > .text { font-size: 1.5rem; line-height: 1.45; }
.source details { margin-top: auto; }
.source details div { margin-top: .5rem; }
.source details .text { font-size: .9rem; }
.source img { display: block; max-width: 100%; border: 1px solid var(--line); border-radius: 6px; }
.source > .agent { margin-left: 2rem; padding-left: .9rem; border-left: 2px solid var(--line); }
.latest h3 { color: var(--link); font-weight: 650; }
.pdf { display: flex; flex: 1; flex-direction: column; }
iframe { flex: 1; width: 100%; min-height: 20rem; border: 1px solid var(--line); border-radius: 6px; }

/* The form */
.answer { display: flex; flex-direction: column; min-height: 0; border-left: 1px solid var(--line); background: var(--card); }
.fields, fieldset { display: flex; flex-direction: column; gap: .35rem; min-width: 0; }
.fields { flex: 1; padding: 1.4rem 1.5rem 1rem; overflow: auto; scroll-padding-top: 3rem; }
.fields > .quiet { margin-bottom: .3rem; font-size: .85rem; }
fieldset { margin: 0; padding: 0 0 0 .9rem; border: 0; border-left: 2px solid var(--line); outline: 0; }
.field { position: relative; display: flex; flex-direction: column; gap: .25rem; }
.field > .field + .field { margin-top: .25rem; }
.inline { display: grid; grid-template-columns: 8rem minmax(0, 1fr); align-items: baseline; gap: 0 .5rem; }
.inline > :not(.name) { grid-column: 2; }
.inline > :is(input, textarea), .inline > .optional > textarea, fieldset select { padding: .2rem .5rem; font-size: inherit; }
.inline > :is(small, .issue) { order: 1; }
.inline > .plain { justify-self: start; }
.inline > .name { flex-wrap: wrap; font-weight: 400; }
.name { display: flex; justify-content: space-between; align-items: baseline; font-weight: 600; }
.name small { font-weight: 400; }
.field > .plain, fieldset > .plain { align-self: start; }
.optional, .optional label { display: flex; align-items: baseline; gap: .4rem; white-space: nowrap; }
.optional textarea { white-space: pre-wrap; }
.optional input { width: auto; }
.optional:has(:checked) textarea { color: var(--faint); font-style: italic; }
[aria-invalid=true] { border-color: var(--bad); outline-color: var(--bad); }
.issue { color: var(--bad); font-size: .9rem; }
.answers { margin-bottom: .4rem; padding: .6rem .8rem; border-left: 3px solid var(--warn); background: var(--paper); white-space: pre-wrap; }
[role=option] { padding: .2rem .55rem; border-radius: 5px; break-inside: avoid; font-size: .9rem; cursor: pointer; }
[role=option]:hover { background: var(--line); }
[role=option][aria-selected=true] { background: var(--link); color: var(--paper); outline: 1px solid transparent; }
[data-key]::before { content: attr(data-key) / ""; display: inline-block; width: 1.3rem; font-size: .8em; opacity: .7; }
.listed { margin-top: .25rem; }
.listed[data-many]:not([data-searched]) { columns: 13rem; column-gap: 0; }
.listed[data-many]:not([data-searched]) > * { padding-block: .05rem; font-size: .8rem; }
input:has(+ .listed) { position: sticky; top: -.5rem; }
.menu { position: absolute; z-index: 1; inset: 100% 0 auto; max-height: 15rem; overflow: auto; padding: .25rem; border: 1px solid var(--line);
  border-radius: 6px; background: var(--paper); box-shadow: 0 6px 20px #0003; }
footer { display: flex; flex-wrap: wrap; gap: .5rem; padding: .75rem 1.5rem; border-top: 1px solid var(--line); }
footer .primary { flex: 1; }
.last { display: flex; flex-basis: 100%; align-items: end; }
.last button { padding-block: 0; border: 0; }
.notice { flex-basis: 100%; min-height: 1.45em; max-height: 5.8em; overflow: auto; color: var(--faint); font-size: .85rem; }

/* The first and the last screen, and the history */
main.card { display: flex; flex-direction: column; gap: 1rem; padding: 10vh max(1.5rem, 50% - 19rem) 2rem; overflow: auto; }
.card h2 { outline: 0; font-size: 1.6rem; line-height: 1.3; }
.card footer { padding: 0; border: 0; }
.buttons { display: flex; flex-wrap: wrap; gap: .5rem; }
dialog { width: min(62rem, 100% - 2rem); height: 80vh; padding: 1.25rem; border: 1px solid var(--line); border-radius: 10px; background: var(--paper); color: inherit; }
dialog::backdrop { background: #0007; }
dialog input { margin: .75rem 0; }
dialog li button { display: grid; grid-template-columns: 6rem 1fr 1fr; gap: 1rem; width: 100%; border-color: transparent; text-align: start; white-space: normal; }

@media (min-width: 70rem) {
  main:has(.listed[data-many]):not(:has(img, iframe)) { grid-template-columns: minmax(0, 2fr) minmax(0, 3fr); }
}
@media (max-width: 56rem) {
  header, footer, .fields, .source, .trouble:not(:empty) { padding: .6rem .9rem; }
  header { column-gap: .9rem; font-size: .85rem; }
  main { grid-template: fit-content(45%) minmax(0, 1fr) / minmax(0, 1fr); }
  .source { gap: .5rem; }
  .short > div > .text { font-size: 1.2rem; }
  .answer { border-top: 1px solid var(--line); border-left: 0; }
  .inline { grid-template-columns: 6rem minmax(0, 1fr); }
  kbd { display: none; }
  dialog li button { grid-template-columns: 1fr; gap: 0; }
}
@media (max-height: 30rem) {
  body { height: auto; }
}
`;
