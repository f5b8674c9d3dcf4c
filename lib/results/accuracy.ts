// Accuracy, precision, recall and confusions, from the matches of many runs.

import { truncate } from "../base/text.js";
import { Counter, mostFirst } from "./counter.js";
import { MAX_LABEL_LENGTH } from "./field.js";
import type { GoldMatcher, Match } from "./gold.js";
import { type Interval, Mean } from "./statistics.js";

export interface Accuracy extends Pick<GoldMatcher, "column" | "compared"> {
  /** Rows that have a label. A run without a payload is among them, and is wrong. */
  readonly labelled: number;
  readonly unlabelled: number;
  readonly correct: number;
  readonly accuracy: number;
  readonly interval: Interval;
  /** For a list field, each item counts as a label. */
  readonly labels: Record<string, LabelAccuracy>;
  /** Runs by gold label, then by the agent's value. */
  readonly confusion: Record<string, Record<string, number>>;
}

export interface LabelAccuracy {
  /** Rows that have this gold label. */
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
  readonly #hits = new Counter<string>();
  #correct = 0;
  #unlabelled = 0;

  add(match: Match | undefined): void {
    if (!match) {
      this.#unlabelled++;
      return;
    }
    const { expected, given, isRight } = match;
    this.#mean.add(Number(isRight));
    if (isRight) this.#correct++;
    const wanted = new Set(expected);
    for (const label of expected) this.#support.add(describeLabels([label]));
    for (const label of given) {
      this.#predicted.add(describeLabels([label]));
      if (wanted.has(label)) this.#hits.add(describeLabels([label]));
    }
    const row = this.#confusion.get(describeLabels(expected)) ?? new Counter();
    this.#confusion.set(describeLabels(expected), row);
    row.add(describeLabels(given));
  }

  result({ column, compared }: GoldMatcher): Accuracy {
    const labels = new Set([...mostFirst(this.#support), ...mostFirst(this.#predicted)].map(([label]) => label));
    const confusion = [...this.#confusion].sort(([a], [b]) => (a < b ? -1 : 1));
    return {
      column,
      compared,
      labelled: this.#mean.count,
      unlabelled: this.#unlabelled,
      correct: this.#correct,
      accuracy: this.#mean.value,
      interval: this.#mean.scoreInterval(),
      labels: Object.fromEntries([...labels].map((label) => [label, this.#accuracyOf(label)])),
      confusion: Object.fromEntries(confusion.map(([label, row]) => [label, row.toObject()])),
    };
  }

  #accuracyOf(label: string): LabelAccuracy {
    const [support = 0, predicted = 0, hits = 0] = [this.#support, this.#predicted, this.#hits].map((counter) =>
      counter.get(label),
    );
    return {
      support,
      predicted,
      precision: predicted > 0 ? hits / predicted : null,
      recall: support > 0 ? hits / support : null,
    };
  }
}

/** One side of a match, as short text. */
export function describeLabels(labels: string[]): string {
  return labels.length === 0 ? "(no value)" : truncate(labels.join(", "), MAX_LABEL_LENGTH);
}
