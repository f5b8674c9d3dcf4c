// Compares a payload field with a column of gold labels.

import { foldCase, truncate } from "../base/text.js";
import { Counter } from "./counter.js";
import { MAX_LABEL_LENGTH } from "./summary.js";

export interface Gold {
  readonly column: string;
  /** What was compared with the column, in words. */
  readonly compared: string;
  /** Rows that have a label. A run without a payload is among them, and is wrong. */
  readonly labelled: number;
  readonly correct: number;
  readonly accuracy: number;
  /** Runs by gold label, then by the agent's value. */
  readonly confusion: Record<string, Record<string, number>>;
}

const NO_VALUE = "(no value)";
const TRUTHS = new Map(Object.entries({ true: true, yes: true, 1: true, false: false, no: false, 0: false }));

export class GoldTally {
  readonly #pairs = new Map<string, Counter<string>>();

  /** A list of labels is met by any of them. */
  add(cell: unknown, value: string | undefined): void {
    const given = value === undefined ? NO_VALUE : asLabel(value);
    const labels = [cell ?? []].flat().map(asLabel).filter(Boolean);
    const label = labels.includes(given) ? given : labels[0];
    if (label !== undefined) count(this.#pairs, label, given, 1);
  }

  result(column: string, by: string): Gold {
    const values = [...this.#pairs.values()].flatMap((counter) => [...counter.keys()]).filter((v) => v !== NO_VALUE);
    // A column of true and false, such as `impossible`, says whether the value is the one that it is named after.
    const isFlag = [...this.#pairs.keys()].every((label) => TRUTHS.has(label));
    const named =
      isFlag && !values.some((v) => TRUTHS.has(v)) ? asLabel(column).replace(/^is[_ ]|\?$/g, "") : undefined;
    const read = (label: string): string => (isFlag ? String(TRUTHS.get(label) ?? label) : label);

    const confusion = new Map<string, Counter<string>>();
    for (const [label, counter] of this.#pairs) {
      for (const [value, runs] of counter) {
        count(confusion, read(label), named && value !== NO_VALUE ? String(value === named) : read(value), runs);
      }
    }
    const rows = [...confusion].sort(([a], [b]) => (a < b ? -1 : 1));
    const labelled = rows.reduce((sum, [, counter]) => sum + counter.total, 0);
    const correct = rows.reduce((sum, [label, counter]) => sum + (counter.get(label) ?? 0), 0);
    return {
      column,
      compared: named
        ? `whether ${by} is ${named}${values.includes(named) ? "" : " (it never is: is that one of its values?)"}`
        : by,
      labelled,
      correct,
      accuracy: correct / (labelled || 1),
      confusion: Object.fromEntries(rows.map(([label, counter]) => [label, counter.toObject()])),
    };
  }
}

function count(pairs: Map<string, Counter<string>>, label: string, value: string, runs: number): void {
  const counter = pairs.get(label) ?? new Counter();
  pairs.set(label, counter);
  counter.add(value, runs);
}

/** Spreadsheets respell labels: TRUE for true, a space at the end. */
function asLabel(value: unknown): string {
  return foldCase(truncate(typeof value === "object" ? JSON.stringify(value) : String(value), MAX_LABEL_LENGTH));
}
