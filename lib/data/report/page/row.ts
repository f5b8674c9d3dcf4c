// One row, as the data that the page holds of it.

import { isObject } from "../../../core/base/json.js";
import { foldCase, isBlank, truncate } from "../../../core/base/text.js";
import { Counter } from "../../../core/evaluation/counter.js";
import { confidenceOf, describeValue, payloadField } from "../../../core/evaluation/field.js";
import { blocksOf } from "../../../core/record/content.js";
import { hasAnswer, hasPayload, type Run } from "../../../core/record/run.js";
import type { ResultLine } from "../../../runners/journal/results.js";
import { toText } from "../../review/page/labels.js";
import { describeLabels, unmatched } from "../../scoring/accuracy.js";
import type { Match } from "../../scoring/gold.js";
import type { Verdict } from "../../scoring/scorer.js";
import { canonical } from "../../scoring/spelling.js";
import { describeSpend, describeVerdict } from "../format.js";
import type { Report } from "../report.js";
import { promptOf, toTranscript } from "../transcript.js";
import type { Line, PageRow, PageRun, Transcript } from "./data.js";
import type { ScoredRow } from "./tags.js";

/** About how many characters one transcript may take. */
const TRANSCRIPT_LENGTH = 20_000;
/** For a line of a transcript. */
const MAX_LINE_LENGTH = 2000;
/** No line is cut shorter than this, however many there are. */
const MIN_LINE_LENGTH = 120;
const MAX_FAILURE_LENGTH = 300;
const MIN_DISTINCT_LENGTH = 4;

export class RowWriter {
  /** Whether the text of any row so far was shortened, so that a search does not see all of it. */
  hasShortened = false;

  /** @param budget About how many characters a row's input may take, and its payload too. */
  constructor(
    private readonly report: Report,
    readonly budget: number,
  ) {}

  toPageRow({ line, match, verdict, other, otherVerdict }: ScoredRow, tags: number[]): PageRow {
    const { seen, unseen } = splitInput(line, this.report.gold?.column);
    const reviewer: Line[] = match?.reviewer ? [["decided by", match.reviewer]] : [];
    return {
      id: line.id,
      tags,
      input: this.#shorten([...seen, ...unseen]),
      seen: seen.length,
      ...this.#toPageRun(line.run, verdict, match),
      label:
        match &&
        this.#shorten([...labelLines(match, Array.isArray(payloadField(line.run, this.report.by))), ...reviewer]),
      quotes: line.run.quotes
        ?.filter(({ text }) => text.length <= this.budget)
        .map(({ text, callId }) => ({ text, origin: callId === undefined ? "user" : "result" })),
      other: other && this.#toPageRun(other.run, otherVerdict, otherVerdict?.match),
    };
  }

  #toPageRun(run: Run, verdict: Verdict | undefined, match: Match | undefined): PageRun {
    const failure = hasAnswer(run) ? undefined : (run.error?.message ?? run.output ?? run.partial);
    return {
      stop: run.stop,
      payload: this.#shorten(payloadLines(run, wrongItemsOf(match, this.report.by))),
      failure: failure && truncate(failure, MAX_FAILURE_LENGTH),
      verdict: verdict && describeVerdict(verdict),
      decidedBy: verdict && this.report.score?.file,
      reason: verdict?.reason?.normalize(),
      confidence: confidenceOf(run, this.report.confidence?.field),
      votes: run.votes?.map(({ value, count }) => `${count} × ${describeValue(value)}`).join("\n"),
    };
  }

  /**
   * Shortens lines to fit the budget, giving earlier ones priority. It also normalises Unicode, so the search need not.
   */
  #shorten(lines: Line[]): Line[] {
    let left = this.budget;
    return lines.map(([name, text, ...tone]) => {
      const length = Math.max(left, MIN_LINE_LENGTH);
      this.hasShortened ||= text.length > length;
      left -= text.length;
      return [name, truncate(text, length).normalize(), ...tone];
    });
  }
}

export function toPageTranscript(run: Run): Transcript {
  const sections = toTranscript(run);
  const lineCount = sections.flatMap(({ lines }) => lines).length;
  const length = Math.min(Math.max(TRANSCRIPT_LENGTH / lineCount, MIN_LINE_LENGTH), MAX_LINE_LENGTH);
  return {
    spend: `${run.model}, ${describeSpend(run)}`,
    sections: sections.map(({ heading, lines }) => ({
      heading,
      lines: lines.map(({ label, text, tone }): Line => [label, truncate(text, length).normalize(), tone ?? ""]),
    })),
  };
}

/**
 * The row's columns, split by whether the model saw them. The prompt itself is left out, because its instructions are
 * the same in every row and would match every search. It is shown only if it holds no column and no file.
 */
function splitInput({ id, row, run }: ResultLine, goldColumn: string = ""): { seen: Line[]; unseen: Line[] } {
  const prompt = promptOf(run);
  const isIdColumn = ([name, text]: Line): boolean => foldCase(name) === "id" && text === id;
  // The label that counts is shown beside the payload. With `--gold-from`, the row's own may be another.
  const isInLabel = ([name]: Line): boolean => `${foldCase(name)}.`.startsWith(`${foldCase(goldColumn)}.`);
  const columns = leavesOf(row ?? {}, "row")
    .map(([name, value]): Line => [name, toText(value)])
    .filter((line) => !isIdColumn(line) && !isInLabel(line) && !isBlank(line[1]));
  const placeOf = ([, text]: Line): number => {
    // A very short cell can occur in the instructions by chance.
    if (text.length < MIN_DISTINCT_LENGTH) return prompt.endsWith(text) ? prompt.length : -1;
    return prompt.includes(text) ? prompt.indexOf(text) : prompt.indexOf(JSON.stringify(text));
  };
  // In the prompt's order, so that a quote is marked in the column in which the check found it.
  const seen = new Set(columns.filter((column) => placeOf(column) >= 0).sort((a, b) => placeOf(a) - placeOf(b)));
  const hasAttachment = blocksOf(run.messages[0]).some(({ type }) => type === "document" || type === "image");
  const ownPrompt: Line[] = seen.size === 0 && !hasAttachment && !isBlank(prompt) ? [["prompt", prompt]] : [];
  return {
    seen: [...seen, ...documentLines(run), ...ownPrompt],
    unseen: columns.filter((column) => !seen.has(column)),
  };
}

/** The text files that were attached to the prompt. */
function documentLines(run: Run): Line[] {
  return blocksOf(run.messages[0]).flatMap((block): Line[] =>
    block.type === "document" && block.source.type === "text" ? [["document", block.source.data]] : [],
  );
}

/** The given items that the label lacks, by the path of their list in lower case. */
function wrongItemsOf(match: Match | undefined, by: string): Map<string, unknown[]> {
  if (!match) return new Map();
  if (!match.fields) return new Map([[foldCase(by), unmatched(match.given, match.expected)]]);
  return new Map(match.fields.map(({ path, unpaired }) => [foldCase(path || "payload"), unpaired?.given ?? []]));
}

function payloadLines(run: Run, wrongItems: Map<string, unknown[]>): Line[] {
  if (!hasPayload(run)) return run.stop === "end_turn" ? [["output", run.output]] : [];
  return leavesOf(run.payload, "payload").flatMap(([name, value]) =>
    listLines(name, value, wrongItems.get(foldCase(name)), "not in the label"),
  );
}

function labelLines({ expected, given, choices, fields }: Match, isList: boolean): Line[] {
  if (choices) return [["expected one of", toText(choices)]];
  if (!fields && isList) return listLines("expected", expected, unmatched(expected, given), "missed");
  if (!fields) return [["expected", describeLabels(expected)]];
  return fields.flatMap(({ path, expected, isRight, unpaired }): Line[] => {
    const name = path || "expected";
    if (unpaired?.expected.length) return listLines(name, [expected].flat(), unpaired.expected, "missed");
    const text = expected === null ? "(must be absent)" : toText(expected);
    return [isRight || unpaired ? [name, text] : [name, text, "wrong"]];
  });
}

/** A value as a line. The wrong items of a list get a line of their own, whose name says what is wrong with them. */
function listLines(name: string, value: unknown, wrongItems: unknown[] | undefined, fault: string): Line[] {
  if (!Array.isArray(value) || value.length === 0 || !wrongItems?.length) return [[name, toText(value)]];
  const left = new Counter<string>();
  for (const item of wrongItems) left.add(canonical(item));
  const [right, wrong]: [unknown[], unknown[]] = [[], []];
  for (const item of value) {
    left.add(canonical(item), -1);
    ((left.get(canonical(item)) ?? 0) < 0 ? right : wrong).push(item);
  }
  const lines: Line[] = right.length > 0 ? [[name, toText(right)]] : [];
  return wrong.length > 0 ? [...lines, [`${name}, ${fault}`, toText(wrong), "wrong"]] : lines;
}

/** Each value in an object, named by its path. Anything but an object is one value, named `name`. */
function leavesOf(value: unknown, name: string, path: string[] = []): [name: string, value: unknown][] {
  if (!isObject(value)) return [[path.join(".") || name, value]];
  return Object.entries(value).flatMap(([key, child]) => leavesOf(child, name, [...path, key]));
}
