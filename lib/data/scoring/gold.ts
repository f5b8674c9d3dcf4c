// Whether a payload agrees with a gold label.

import { isObject, isTooDeep, MAX_DEPTH } from "../../core/base/json.js";
import { foldCase, isBlank, messageOf, truncate } from "../../core/base/text.js";
import { MAX_LABEL_LENGTH, payloadField } from "../../core/evaluation/field.js";
import { hasPayload, type Run } from "../../core/record/run.js";
import type { ResultLine } from "../../runners/journal/results.js";
import { type FieldMatch, matchFields } from "./gold-fields.js";
import { NotFoundError } from "./not-found.js";
import { assertReadable, canonical, canonicalFlag, isFlag, parseList, parseLiteral, splitList } from "./spelling.js";

export interface GoldSource {
  /** The labels' column. */
  readonly column: string;
  /** The payload's field. */
  readonly by: string;
  labelOf(line: ResultLine): unknown;
}

/** A label compared with a run's value. Each side is one normalised label, or a list's items. `given` may be empty. */
export interface Match {
  readonly expected: string[];
  readonly given: string[];
  readonly isRight: boolean;
  /** Set if the label allows several values. `expected` is then the one that was given, or else the first. */
  readonly choices?: string[] | undefined;
  /** For a review's decision: who made it, and how many rows of the file this one stands for. */
  readonly reviewer?: string | undefined;
  readonly weight?: number;
  /** Set if the whole payload was compared. `expected` and `given` are then empty. */
  readonly fields?: FieldMatch[];
}

export interface GoldMatcher {
  readonly column: string;
  /** What is compared with the column, in words. */
  readonly compared: string;
  /** Where the labels come from, in words. It is absent if they are in the rows that were run. */
  readonly origin?: string | undefined;
  /** The labels met so far that the agent's schema does not have, by id. It is absent if the schema is unknown. */
  readonly unknownLabels?: ReadonlyMap<string, string> | undefined;
  /** Undefined if the line has no label. `run` may be another file's run of the same row. */
  match(line: ResultLine, run: Run): Match | undefined;
}

const EMPTY = "(empty)";
/** How many runs are read to learn how the agent spells its labels. */
const SPELLINGS_SURVEYED = 2000;

/**
 * Compares one field of the payload with the label.
 *
 * @param declared The field's values in the schema, in lower case, if those are known.
 */
export function fieldMatcher(source: GoldSource, lines: Iterable<ResultLine>, declared?: Set<string>): GoldMatcher {
  const { column, by } = source;
  const { typical, areFlags, values, spellings } = survey(source, lines);
  const known = declared ?? new Set([...spellings.keys()].filter((label) => label.length <= MAX_LABEL_LENGTH));
  const areBooleans = areFlags && [...values].some(isFlag);
  if (areFlags && !areBooleans && typeof typical === "string")
    throw new NotFoundError(
      `The labels in "${column}" are all true or false, but ${by} holds text, such as ${JSON.stringify(truncate(typical, 80))}. Write the labels as its values, or compare them in a function with --score.`,
    );

  function compare(label: unknown, run: Run): Match {
    const value = payloadField(run, by);
    if (areBooleans) return matchBoolean(label, value);
    if (parseList(label)?.length === 0) return matchEmpty(value, hasPayload(run));
    const kind = value ?? typical;
    if (isObject(parseLiteral(label)) && kind !== undefined && !isObject(parseLiteral([kind].flat()[0] ?? {})))
      throw new Error(`The label ${truncate(JSON.stringify(parseLiteral(label)), 80)} is an object, and ${by} is not.`);
    if (Array.isArray(kind)) return matchList(label, value, kind[0], known);
    for (const choice of parseList(label) ?? [label]) assertReadable(choice, typical);
    return matchOne(label, value, kind);
  }

  // Labels are compared in lower case. Each is shown in one spelling: the agent's, or else the first that is met.
  function compareAsWritten(label: unknown, run: Run): Match {
    const match = compare(label, run);
    if (areBooleans) return match;
    const written = (): unknown[] =>
      [payloadField(run, by), parseList(label) ?? [label, ...splitList(label, known)]].flat();
    const spell = (folded: string): string => {
      const spelling = spellings.get(folded) ?? written().find((item) => foldCase(String(item)) === folded) ?? folded;
      spellings.set(folded, String(spelling).trim());
      return String(spelling).trim();
    };
    const { expected, given, choices } = match;
    return { ...match, expected: expected.map(spell), given: given.map(spell), choices: choices?.map(spell) };
  }

  return toMatcher(source, by, compareAsWritten);
}

/** Compares the whole payload with a label that is an object, or a list. */
export function payloadMatcher(source: Omit<GoldSource, "by">): GoldMatcher {
  return toMatcher(source, "the whole payload", (cell, run) => {
    const label = parseLiteral(cell);
    if (!isObject(label) && !Array.isArray(label))
      throw new Error(`The label ${truncate(JSON.stringify(cell), 80)} is not valid JSON for an object or a list.`);
    if (isTooDeep(label)) throw new Error(`The label nests more than ${MAX_DEPTH} levels deep.`);
    // A run without a payload is wrong in every field, even in one that must be absent.
    const fields = matchFields(label, run.payload).map((field) =>
      hasPayload(run) ? field : { ...field, isRight: false },
    );
    if (fields.length === 0) return undefined;
    return { expected: [], given: [], isRight: fields.every(({ isRight }) => isRight), fields };
  });
}

function toMatcher(
  { column, labelOf }: Omit<GoldSource, "by">,
  compared: string,
  compare: (label: unknown, run: Run) => Match | undefined,
): GoldMatcher {
  return {
    column,
    compared,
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

/** Finds a typical value of the field, how its values are spelt, and whether every label is true or false. */
function survey(
  { by, labelOf }: GoldSource,
  lines: Iterable<ResultLine>,
): { typical: unknown; areFlags: boolean; values: Set<string>; spellings: Map<string, string> } {
  const spellings = new Map<string, string>();
  let read = 0;
  const values = new Set<string>();
  let typical: unknown;
  let areFlags = true;
  for (const line of lines) {
    const [label, value] = [labelOf(line), payloadField(line.run, by)];
    typical ??= value;
    if (isLabel(label) && !isBoolean(label)) areFlags = false;
    if (Array.isArray(value)) areFlags = false;
    for (const item of [value].flat()) if (typeof item === "string") spellings.set(foldCase(item), item.trim());
    if (value !== undefined) values.add(canonical(value));
    if (++read >= SPELLINGS_SURVEYED && !areFlags && (typical ?? undefined) !== undefined) break;
  }
  return { typical, areFlags, values, spellings };
}

/** Whether a cell holds a label. A blank cell does not, but an empty list does. */
export function isLabel(cell: unknown): boolean {
  return typeof cell === "string" ? !isBlank(cell) : cell !== undefined && cell !== null;
}

function isBoolean(label: unknown): boolean {
  const choices = [label].flat();
  return choices.length > 0 && choices.every(isFlag);
}

function matchBoolean(label: unknown, value: unknown): Match {
  return matchOne([label].flat().map(canonicalFlag), value === undefined ? undefined : canonicalFlag(value), undefined);
}

/** The label `[]` matches a field that is absent, null, blank or an empty list. */
function matchEmpty(value: unknown, isAnswered: boolean): Match {
  const items = [value].flat().filter(isLabel);
  if (items.length > 0 || !isAnswered) return { expected: [EMPTY], given: sortedLabels(items), isRight: false };
  return { expected: [EMPTY], given: [EMPTY], isRight: true };
}

/** Compares a single value with a label. If the label is a list, any of its items is a right answer. */
function matchOne(label: unknown, value: unknown, kind: unknown): Match {
  const choices = parseList(label) ?? [label];
  const given = value === undefined ? undefined : canonical(value, choices[0]);
  const labels = choices.map((choice) => canonical(choice, kind));
  const several = labels.length > 1 && { choices: labels };
  if (given === undefined) return { expected: labels.slice(0, 1), given: [], isRight: false, ...several };
  const isRight = labels.includes(given) || canonical(label) === given;
  return { expected: isRight ? [given] : labels.slice(0, 1), given: [given], isRight, ...several };
}

/** A list must have the label's items in any order, and each of them as often as the label has it. */
function matchList(label: unknown, value: unknown, item: unknown, known: Set<string>): Match {
  const items = [value ?? []].flat();
  const given = sortedLabels(items);
  // If the whole cell equals one of the items, it is not split, even if it contains a comma.
  const labels = parseList(label) ?? (given.includes(canonical(label)) ? [label] : splitList(label, known));
  const expected = sortedLabels(labels, item);
  const isRight = given.length > 0 && JSON.stringify(sortedLabels(items, labels[0])) === JSON.stringify(expected);
  if (isRight) return { expected, given: expected, isRight };
  return { expected, given: given.length === 0 && value !== undefined ? [EMPTY] : given, isRight };
}

function sortedLabels(items: unknown[], other?: unknown): string[] {
  return items.map((item) => canonical(item, other)).sort();
}
