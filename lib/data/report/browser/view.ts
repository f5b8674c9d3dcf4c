// Draws one row: its line in the list, and what opening it shows.

import { truncate } from "../../../core/base/text.js";
import { type Excerpt, splitAtQuotes } from "../../../core/quotes/marks.js";
import type { Line, PageRow, PageRun, Transcript } from "../page/data.js";
import { html, type Markup, type Part } from "../page/html.js";
import type { Rows } from "./rows.js";
import type { Search } from "./search.js";

const TAG_LENGTH = 100;
const PREVIEW_LENGTH = 240;

type Marker = (line: Line) => Part;

export interface View {
  readonly rows: Rows;
  readonly search: Search;
  /** The results file, and the one that it is compared with. */
  readonly file: string;
  readonly otherFile: string;
}

export function closedRow(row: PageRow, { rows, search }: View): Markup {
  const { id, stop, payload, verdict, reason, confidence } = row;
  const isSuccess = stop === "finish" || stop === "end_turn";
  const answer = rows.tagOf(row, "value") ?? textsOf(payload).join(" · ");
  const change = rows.tagOf(row, "change");
  const tags = [
    !isSuccess && html`<span class="failed">${stop}</span>`,
    answer && html`<span>${search.mark(truncate(answer, TAG_LENGTH))}</span>`,
    verdict && html`<span class="${toneOf(verdict)}">${truncate(verdict, TAG_LENGTH)}</span>`,
    confidence !== undefined && html`<span class="quiet">confidence ${Number(confidence.toPrecision(3))}</span>`,
    change && html`<span class="change">${change}</span>`,
  ];
  const preview = search.mark(truncate(previewOf(row, answer, search), PREVIEW_LENGTH));
  const why = reason && search.mark(truncate(search.excerpt([reason]) ?? reason, PREVIEW_LENGTH));
  return html`<details data-stop="${stop}" data-verdict="${rows.tagOf(row, "verdict")}"><summary><b>${search.mark(truncate(id, TAG_LENGTH))}</b>${tags.map((tag) => tag && [" ", tag])} <small>${preview}</small>${why && html` <small class="reason">The judge: ${why}</small>`}</summary></details>`;
}

/** What the model saw of the row, unless the search found its words elsewhere, or too far in to be visible. */
function previewOf({ input, seen, payload, label = [] }: PageRow, answer: string, search: Search): string {
  const seenText = textsOf(input.slice(0, seen || undefined)).join(" · ");
  const elsewhere = search.excerpt([answer.slice(0, TAG_LENGTH)]) ? [] : [...input, ...payload, ...label];
  return search.excerpt([seenText, ...textsOf(elsewhere)]) ?? seenText;
}

export function openedRow(row: PageRow, view: View): Markup {
  const { id, input, label, other, quotes = [] } = row;
  const { rows, search, otherFile } = view;
  const block = (title: string, body: Part): Markup => html`<div><h3>${title}</h3>${body}</div>`;
  const blocks = [
    block(other ? "This run" : "Answer", answerList(row, search)),
    label && block("Label", lineList(label, markWords(search))),
    other && block(`In ${otherFile}`, answerList(other, search)),
  ];
  const transcript = rows.transcriptOf(row);
  const inputList = lineList(
    input,
    markQuotes(input, () => "user", quotes, search),
  );
  return html`${block("Input", inputList)}
<div class="answers">${blocks}</div>
<div class="turns"><h3>Turns</h3>${transcript ? turns(transcript, quotes, search) : missingTurns(id, view.file)}</div>`;
}

function answerList(run: PageRun, search: Search): Part {
  const { stop, payload, failure, verdict, decidedBy, reason, confidence, votes } = run;
  const outcome: Line[] = [];
  if (stop !== "finish") outcome.push(["stop", stop, stop === "end_turn" ? "" : "failed"]);
  if (failure) outcome.push(["no payload", failure, "failed"]);
  if (verdict) outcome.push(["verdict", verdict, toneOf(verdict)]);
  if (decidedBy) outcome.push(["decided by", decidedBy]);
  if (reason) outcome.push(["reason", reason]);
  if (confidence !== undefined) outcome.push(["confidence", String(confidence)]);
  if (votes) outcome.push(["votes", votes]);
  return lineList([...payload, ...outcome], markWords(search));
}

function turns({ spend, sections }: Transcript, quotes: Excerpt[], search: Search): Part {
  const all = sections.flatMap(({ lines }) => lines);
  const mark = markQuotes(all, ([name]) => name, quotes, search);
  return [
    html`<small>${spend}</small>`,
    sections.map(({ heading, lines }) => html`<h4>${heading}</h4>${lineList(lines, mark)}`),
  ];
}

function markWords(search: Search): Marker {
  return ([, text]) => search.mark(text);
}

/** Marks the quotes in these lines, and the search's words both inside and outside them. */
function markQuotes(lines: Line[], originOf: (line: Line) => string, quotes: Excerpt[], search: Search): Marker {
  const texts = lines.map((line) => ({ text: line[1], origin: originOf(line) }));
  const pieces = splitAtQuotes(texts, quotes);
  return (line) =>
    pieces[lines.indexOf(line)]?.map((piece, at) =>
      at % 2 === 1 ? html`<mark class="quote">${search.mark(piece)}</mark>` : search.mark(piece),
    );
}

function missingTurns(id: string, file: string): Markup {
  // After `--`, a name that begins with a dash is not taken for a flag.
  const operands = [file, id].some((name) => name.startsWith("-")) ? ["--", file, id] : [file, id];
  return html`<p>This page does not hold the turns of this run. To see them: <code>finial show ${operands.map(quoteForShell).join(" ")}</code></p>`;
}

/** Quotes a word for a POSIX shell, so that pasting the command cannot run anything that an id holds. */
function quoteForShell(word: string): string {
  return /^[\w./@:+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

function lineList(lines: Line[], mark: Marker): Markup {
  const items = lines.map((line) => html`<dt>${line[0]}</dt> <dd class="${line[2]}">${mark(line)}</dd> `);
  return html`<dl>${items}</dl>`;
}

function textsOf(lines: Line[]): string[] {
  return lines.map(([, text]) => text);
}

function toneOf(verdict: string): string {
  return verdict === "right" ? "good" : "wrong";
}
