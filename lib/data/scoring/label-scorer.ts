// Scores runs by gold labels, which are the answers that are known to be right.

import { isObject } from "../../core/base/json.js";
import { truncate } from "../../core/base/text.js";
import { Counter, mostFirst } from "../../core/evaluation/counter.js";
import { payloadField } from "../../core/evaluation/field.js";
import { cellOf, findColumn, listColumns } from "../../runners/dataset/columns.js";
import type { ResultLine, Results } from "../../runners/journal/results.js";
import { fieldMatcher, type GoldMatcher, type GoldSource, isLabel, payloadMatcher } from "./gold.js";
import { declaredLabels, withoutUnknownLabels } from "./known-labels.js";
import type { Labels } from "./label-sources.js";
import { NotFoundError } from "./not-found.js";
import { assertField, firstPayload, hasField } from "./payload-fields.js";
import { findLine, linesOf } from "./read.js";
import { type Scorer, toVerdict } from "./scorer.js";
import { canonical, parseLiteral } from "./spelling.js";

interface LabelOptions extends GoldSource, Omit<Labels, "labelOf"> {
  /** Whether `by` is a default, which the user may not have meant. */
  readonly isDefaultField: boolean;
  /** If set, this scorer decides what is right, and the labels are only shown beside its scores. */
  readonly decidedBy?: Scorer | undefined;
  readonly warn: (text: string) => void;
}

interface Labelled {
  readonly label: unknown;
  readonly payload: unknown;
}

/** How many labels are read to tell whether they are objects. */
const LABELS_SURVEYED = 100;

export function labelScorer(results: Results, options: LabelOptions): Scorer {
  const { decidedBy } = options;
  const hasChoices = findColumn(firstPayload(results), "choices") !== undefined;
  const labelOf: Labels["labelOf"] = (line) =>
    hasChoices ? options.labelOf(line) : unwrapChoices(options.labelOf(line));
  const matcher = { ...chooseMatcher(results, { ...options, labelOf }), origin: options.origin };
  const gold = withoutUnknownLabels(matcher, results, options.by);
  if (/^payload\b/i.test(options.column)) assertNotOwnAnswers(results, gold, options);
  return {
    leftBlank: decidedBy ? undefined : options.leftBlank,
    ...decidedBy,
    gold,
    async score(line, labelled = line) {
      const match = gold.match(labelled, line.run);
      if (!decidedBy) return toVerdict(match && Number(match.isRight), match);
      const verdict = await decidedBy.score(line);
      return verdict && { ...verdict, match };
    },
  };
}

/** Label Studio exports a cell with several labels as `{"choices": [...]}`, and one with a single label as that label. */
function unwrapChoices(cell: unknown): unknown {
  const label = parseLiteral(cell);
  return isObject(label) && Object.keys(label).length === 1 && Array.isArray(label.choices) ? label.choices : cell;
}

/** An export's column of answers holds labels only if people have gone over it. */
function assertNotOwnAnswers(results: Results, gold: GoldMatcher, { column, byPerson }: LabelOptions): void {
  let copied = 0;
  for (const line of linesOf(results)) {
    const match = byPerson?.has(line.id) ? undefined : gold.match(line, line.run);
    if (match?.isRight === false) return;
    if (match) copied++;
  }
  if (copied > 0)
    throw new NotFoundError(
      `The column "${column}" holds the model's own exported answers, which cannot show whether it is right. Use labels that people gave, or \`finial review\`.`,
    );
}

function chooseMatcher(results: Results, options: LabelOptions): GoldMatcher {
  const { by, labelOf, isDefaultField } = options;
  const surveyed = firstLabelled(results, labelOf);
  if (areForWholePayload(results, options, surveyed)) return payloadMatcher(options);
  assertField(results, by);
  if (isDefaultField) warnOfLikelierField(surveyed, options);
  return fieldMatcher(options, linesOf(results), declaredLabels(results, by));
}

/** Labels that are meant for another field than the default one would give a low accuracy, and no error. */
function warnOfLikelierField(surveyed: Labelled[], { by, warn }: LabelOptions): void {
  const matches = new Counter<string>();
  for (const { label, payload } of surveyed) {
    for (const [field, value] of Object.entries(isObject(payload) ? payload : {}))
      if (canonical(value) === canonical(label)) matches.add(field);
  }
  const [[best, count] = [by, 0]] = mostFirst(matches);
  if (count > (matches.get(by) ?? 0))
    warn(`The labels are compared with "${by}", but more of them match "${best}". Did you mean --by ${best}?`);
}

/** A label that is an object stands for the whole payload, unless it is meant for an object in the field `by`. */
function areForWholePayload(results: Results, { column, by, warn }: LabelOptions, surveyed: Labelled[]): boolean {
  const example = firstPayload(results);
  const labels = surveyed.map(({ label }) => parseLiteral(label));
  if (Array.isArray(example)) return Array.isArray(labels[0]) && !hasField(results, by);
  // An object with a typing mistake is still meant as one. Matching it gives an error that names its row.
  const objects = labels.filter(
    (label) => isObject(label) || (typeof label === "string" && /^\s*\{\s*["'“‘]/.test(label)),
  );
  if (objects.length <= labels.length / 2) return false;
  const label = objects.find(isObject) ?? {};
  const holdsObject = ({ run }: ResultLine): boolean => isObject(parseLiteral(payloadField(run, by)));
  if (cellOf(label, by) === undefined && findLine(results, holdsObject)) return false;

  if (example === undefined) return true;
  const names = Object.keys(label);
  const unknown = fieldsInNoPayload(results, names);
  if (names.length === 0 || unknown.length < names.length) {
    for (const name of unknown.filter((name) => isLabel(label[name])))
      warn(`The labels have the field "${truncate(name, 80)}", and no payload does. Is it misspelt?`);
    return true;
  }
  throw new NotFoundError(
    `The labels in "${column}" have the fields ${listColumns(label)}, and no payload has any of them. It has: ${listColumns(example) || "none"}.`,
  );
}

function firstLabelled(results: Results, labelOf: GoldSource["labelOf"]): Labelled[] {
  const found: Labelled[] = [];
  for (const line of linesOf(results)) {
    const label = labelOf(line);
    if (isLabel(label)) found.push({ label, payload: line.run.payload });
    if (found.length === LABELS_SURVEYED) break;
  }
  return found;
}

function fieldsInNoPayload(results: Results, names: string[]): string[] {
  let missing = names;
  for (const { run } of linesOf(results)) {
    missing = missing.filter((name) => findColumn(run.payload, name) === undefined);
    if (missing.length === 0) break;
  }
  return missing;
}
