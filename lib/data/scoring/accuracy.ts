// Accuracy, precision, recall and confusions, from the matches of many runs.

import { truncate } from "../../core/base/text.js";
import { Counter, mostFirst } from "../../core/evaluation/counter.js";
import { MAX_LABEL_LENGTH } from "../../core/evaluation/field.js";
import type { GoldMatcher, Match } from "./gold.js";
import type { FieldMatch, ItemCounts } from "./gold-fields.js";
import { type Interval, Mean } from "./statistics.js";

export interface Accuracy extends Pick<GoldMatcher, "column" | "compared" | "origin"> {
  /** Set after a review. The counts are then estimates for the whole file, from the `decided` rows that carry weight. */
  readonly isEstimate?: true;
  readonly decided?: number;
  /** Rows that have a label. This includes runs without a payload, which count as wrong. */
  readonly labelled: number;
  readonly unlabelled: number;
  /** The ids of the rows that are left out because the schema lacks their label, by that label. Absent without a schema. */
  readonly unknownLabels?: Record<string, string[]> | undefined;
  readonly correct: number;
  readonly accuracy: number;
  readonly interval: Interval;
  /** For a list field, each item counts as a label. */
  readonly labels: Record<string, LabelAccuracy>;
  /** Each label's true share of the rows, as the labelled ones show it. The agent's own share may lean another way. */
  readonly shares: Record<string, { readonly share: number; readonly interval: Interval }>;
  /** Runs by gold label, then by the agent's value. */
  readonly confusion: Record<string, Record<string, number>>;
  /** Set only if the labels are objects. `labels` and `confusion` are then empty. */
  readonly fields?: FieldAccuracy[];
}

export interface FieldAccuracy {
  readonly path: string;
  /** Rows in which the field is right. For a list, that means all of its items. */
  readonly correct: number;
  /** Rows whose label has this field. */
  readonly labelled: number;
  /** For a list: the share of the agent's items that the labels have too. Null if it gave none. */
  readonly precision?: number | null;
  /** For a list: the share of the labels' items that the agent gave. Null if they have none. */
  readonly recall?: number | null;
}

export interface LabelAccuracy {
  /** Rows that have this gold label. A list that has it twice counts twice. */
  readonly support: number;
  /** Labelled rows for which the agent gave it. */
  readonly predicted: number;
  /** Null if the agent never gave it. */
  readonly precision: number | null;
  /** Null if no row has it. */
  readonly recall: number | null;
}

export class AccuracyTally {
  readonly #mean = new Mean();
  readonly #confusion = new Map<string, Counter<string>>();
  readonly #support = new Counter<string>();
  readonly #predicted = new Counter<string>();
  readonly #misses = new Counter<string>();
  readonly #fields = new Map<string, { correct: number; labelled: number; items?: ItemCounts }>();
  /** How often each label occurs among the rows that stand for themselves alone, and among the sampled ones. */
  readonly #occurrences = { certain: new Counter<string>(), sampled: new Counter<string>() };
  #rows = 0;
  #weighted = 0;

  add(match: Match | undefined): void {
    this.#rows++;
    if (!match || match.weight === 0) return;
    const { isRight, fields, weight } = match;
    this.#mean.add(Number(isRight), weight);
    if (weight !== undefined) this.#weighted++;
    if (fields) for (const field of fields) this.#addField(field, weight ?? 1);
    else this.#addLabels(match);
  }

  #addField({ path, isRight, items }: FieldMatch, weight: number): void {
    const totals = this.#fields.get(path) ?? { correct: 0, labelled: 0 };
    this.#fields.set(path, totals);
    totals.labelled += weight;
    if (isRight) totals.correct += weight;
    if (!items) return;
    totals.items ??= { expected: 0, given: 0, matched: 0 };
    totals.items.expected += weight * items.expected;
    totals.items.given += weight * items.given;
    totals.items.matched += weight * items.matched;
  }

  #addLabels({ expected, given, weight }: Match): void {
    const occurrences = this.#occurrences[weight === 1 ? "certain" : "sampled"];
    for (const label of expected) occurrences.add(describeLabels([label]));
    for (const label of expected) this.#support.add(describeLabels([label]), weight);
    for (const label of given) this.#predicted.add(describeLabels([label]), weight);
    for (const label of unmatched(expected, given)) this.#misses.add(describeLabels([label]), weight);
    const row = this.#confusion.get(describeLabels(expected)) ?? new Counter();
    this.#confusion.set(describeLabels(expected), row);
    row.add(describeLabels(given), weight);
  }

  result({ column, compared, origin, unknownLabels }: GoldMatcher): Accuracy {
    const unknown = new Map(Array.from(unknownLabels?.values() ?? [], (label): [string, string[]] => [label, []]));
    for (const [id, label] of unknownLabels ?? []) unknown.get(label)?.push(id);
    const labels = new Set([...mostFirst(this.#support), ...mostFirst(this.#predicted)].map(([label]) => label));
    const confusion = [...this.#confusion].sort(([a], [b]) => (a < b ? -1 : 1));
    return {
      column,
      compared,
      origin,
      ...(this.#weighted > 0 && { isEstimate: true, decided: this.#weighted }),
      labelled: this.#mean.count,
      unlabelled: this.#rows - this.#mean.count - (unknownLabels?.size ?? 0),
      unknownLabels: unknownLabels && Object.fromEntries(unknown),
      correct: Math.round(this.#mean.value * this.#mean.count),
      accuracy: this.#mean.value,
      interval: this.#mean.scoreInterval(),
      labels: Object.fromEntries([...labels].map((label) => [label, this.#accuracyOf(label)])),
      shares: Object.fromEntries([...labels].map((label) => [label, this.#shareOf(label)])),
      confusion: Object.fromEntries(
        confusion.map(([label, row]) => [
          label,
          Object.fromEntries(mostFirst(row).map(([given, runs]) => [given, Math.round(runs)])),
        ]),
      ),
      ...(this.#fields.size > 0 && { fields: this.#fieldAccuracies() }),
    };
  }

  #fieldAccuracies(): FieldAccuracy[] {
    return Array.from(this.#fields, ([path, { correct, labelled, items }]) => ({
      path,
      correct: Math.round(correct),
      labelled: Math.round(labelled),
      ...(items && { precision: shareOf(items.matched, items.given), recall: shareOf(items.matched, items.expected) }),
    }));
  }

  #shareOf(label: string): Accuracy["shares"][string] {
    const { certain, sampled } = this.#occurrences;
    const mean = this.#mean.ofOnes(certain.get(label) ?? 0, sampled.get(label) ?? 0);
    return { share: mean.value, interval: mean.scoreInterval() };
  }

  #accuracyOf(label: string): LabelAccuracy {
    const [support = 0, predicted = 0, misses = 0] = [this.#support, this.#predicted, this.#misses].map((counter) =>
      counter.get(label),
    );
    const hits = support - misses;
    return {
      support: Math.round(support),
      predicted: Math.round(predicted),
      precision: shareOf(hits, predicted),
      recall: shareOf(hits, support),
    };
  }
}

function shareOf(part: number, whole: number): number | null {
  return whole > 0 ? part / whole : null;
}

/** Formats the expected or the given labels of a match as short text. */
export function describeLabels(labels: string[]): string {
  return labels.length === 0 ? "(no value)" : truncate(labels.join(", "), MAX_LABEL_LENGTH);
}

/** The labels that have no counterpart in `others`. Each of `others` can match only one label. */
export function unmatched(labels: string[], others: string[]): string[] {
  const available = new Counter<string>();
  for (const label of others) available.add(label);
  return labels.filter((label) => {
    available.add(label, -1);
    return (available.get(label) ?? 0) < 0;
  });
}
