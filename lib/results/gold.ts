// Whether a payload's field agrees with a gold label.

import { foldCase, isBlank, messageOf } from "../base/text.js";
import { hasPayload, type Run } from "../record/run.js";
import type { ResultLine } from "../store/results.js";
import { payloadField } from "./field.js";
import { assertReadable, canonical, parseList, splitList } from "./spelling.js";

export interface GoldSource {
  /** The labels' column. */
  readonly column: string;
  /** The payload's field. */
  readonly by: string;
  labelOf(line: ResultLine): unknown;
}

/** Each side holds one canonical label, or for a list field its items. `given` is empty if the run has no value. */
export interface Match {
  readonly expected: string[];
  readonly given: string[];
  readonly isRight: boolean;
}

export interface GoldMatcher {
  readonly column: string;
  /** What is compared with the column, in words. */
  readonly compared: string;
  /** Undefined if the line has no label. `run` may be another file's run of the same row. */
  match(line: ResultLine, run: Run): Match | undefined;
}

const EMPTY = "(empty)";
const BOOLEANS = new Map([
  ...["true", "yes", "1", "1.0"].map((word) => [word, "true"] as const),
  ...["false", "no", "0", "0.0"].map((word) => [word, "false"] as const),
]);

export function goldMatcher(source: GoldSource, lines: Iterable<ResultLine>): GoldMatcher {
  const { column, by, labelOf } = source;
  const { typical, isFlag, values } = survey(source, lines);
  // A column of true and false, such as `impossible`, says whether the value is the one that it is named after.
  const isNamed = isFlag && ![...values].some((value) => BOOLEANS.has(value));
  const name = foldCase(column.replace(/^.*\./, "")).replace(/^is[_ ]|\?$/g, "");
  const doubt = values.has(name) ? "" : " (it never is: is that one of its values?)";

  function compare(label: unknown, run: Run): Match {
    const value = payloadField(run, by);
    if (isFlag) return matchFlag(label, isNamed && value !== undefined ? canonical(value) === name : value);
    if (parseList(label)?.length === 0) return matchEmpty(value, hasPayload(run));
    const kind = value ?? typical;
    if (Array.isArray(kind)) return matchSet(label, value, kind[0]);
    for (const choice of parseList(label) ?? [label]) assertReadable(choice, typical);
    return matchOne(label, value, kind);
  }

  return {
    column,
    compared: isNamed ? `whether ${by} is ${name}${doubt}` : by,
    match(line, run) {
      const label = labelOf(line);
      try {
        return isLabel(label) ? compare(label, run) : undefined;
      } catch (cause) {
        throw new Error(`The id ${JSON.stringify(line.id)}: ${messageOf(cause)}`, { cause });
      }
    },
  };
}

/** Finds a typical value, and whether every label is true or false. It reads on only while that may be so. */
function survey(
  { by, labelOf }: GoldSource,
  lines: Iterable<ResultLine>,
): { typical: unknown; isFlag: boolean; values: Set<string> } {
  const values = new Set<string>();
  let typical: unknown;
  let isFlag = true;
  for (const line of lines) {
    const [label, value] = [labelOf(line), payloadField(line.run, by)];
    typical ??= value;
    if (isLabel(label) && !isBoolean(label)) isFlag = false;
    if (Array.isArray(value)) isFlag = false;
    if (!isFlag && (typical ?? undefined) !== undefined) break;
    if (value !== undefined) values.add(canonical(value));
  }
  return { typical, isFlag, values };
}

/** A blank cell is no label. An empty list is one. */
export function isLabel(cell: unknown): boolean {
  return typeof cell === "string" ? !isBlank(cell) : cell !== undefined && cell !== null;
}

function isBoolean(label: unknown): boolean {
  const choices = [label].flat();
  return choices.length > 0 && choices.every((choice) => BOOLEANS.has(canonical(choice)));
}

function matchFlag(label: unknown, value: unknown): Match {
  const read = (side: unknown): string => BOOLEANS.get(canonical(side)) ?? canonical(side);
  return matchOne([label].flat().map(read), value === undefined ? undefined : read(value), undefined);
}

/** The label `[]` is met by a payload whose field is absent, null, blank or an empty list. */
function matchEmpty(value: unknown, isAnswered: boolean): Match {
  const items = [value].flat().filter(isLabel);
  if (items.length > 0 || !isAnswered) return { expected: [EMPTY], given: toSet(items), isRight: false };
  return { expected: [EMPTY], given: [EMPTY], isRight: true };
}

/** A list of labels is met by any of them. */
function matchOne(label: unknown, value: unknown, kind: unknown): Match {
  const choices = parseList(label) ?? [label];
  const given = value === undefined ? undefined : canonical(value, choices[0]);
  const labels = choices.map((choice) => canonical(choice, kind));
  if (given === undefined) return { expected: labels.slice(0, 1), given: [], isRight: false };
  const isRight = labels.includes(given) || canonical(label) === given;
  return { expected: isRight ? [given] : labels.slice(0, 1), given: [given], isRight };
}

/** A list field is compared as a set. */
function matchSet(label: unknown, value: unknown, item: unknown): Match {
  const items = [value ?? []].flat();
  const given = toSet(items);
  // A cell that is one of the items whole is not split at that item's comma.
  const labels = parseList(label) ?? (given.includes(canonical(label)) ? [label] : splitList(label));
  const expected = toSet(labels, item);
  const isRight = given.length > 0 && JSON.stringify(toSet(items, labels[0])) === JSON.stringify(expected);
  if (isRight) return { expected, given: expected, isRight };
  return { expected, given: given.length === 0 && value !== undefined ? [EMPTY] : given, isRight };
}

function toSet(items: unknown[], other?: unknown): string[] {
  return [...new Set(items.map((item) => canonical(item, other)))].sort();
}
