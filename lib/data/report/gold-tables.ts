// The tables that gold labels give: fields, confusions, and precision and recall.

import { number, percent, truncate } from "../../core/base/text.js";
import { mostFirst } from "../../core/evaluation/counter.js";
import type { Accuracy } from "../scoring/accuracy.js";
import { percentOrDash, range } from "./format.js";
import { count } from "./links.js";
import type { ReportTable } from "./tables.js";

const MAX_MATRIX_COLUMNS = 7;

/** The fields that were wrong most often come first. */
export function fieldTable({ fields = [] }: Accuracy): ReportTable {
  const hasLists = fields.some(({ precision }) => precision !== undefined);
  const rows = fields
    .map((field) => ({ ...field, wrong: field.labelled - field.correct }))
    .sort((a, b) => b.wrong - a.wrong)
    .map(({ path, correct, labelled, wrong, precision, recall }) => [
      path || "(the whole list)",
      count(labelled, { field: path }),
      count(wrong, { "wrong-field": path }),
      percent(correct / labelled),
      ...(hasLists ? [percentOrDash(precision), percentOrDash(recall)] : []),
    ]);
  const header = ["field", "labelled", "wrong", "accuracy", ...(hasLists ? ["item precision", "item recall"] : [])];
  return { title: "Fields", header, rows };
}

/** Undefined if there are more labels than a matrix can show. */
export function confusionMatrix({ confusion }: Accuracy, maxHeadingLength: number): ReportTable | undefined {
  const values = [...new Set([...Object.keys(confusion), ...Object.values(confusion).flatMap(Object.keys)])];
  if (values.length > MAX_MATRIX_COLUMNS) return undefined;
  const rows = Object.entries(confusion).map(([gold, byValue]) => {
    const counts = new Map(Object.entries(byValue));
    return [gold, ...values.map((given) => count(counts.get(given) ?? 0, { gold, given }))];
  });
  return {
    title: "Confusion",
    header: ["gold \\ agent", ...values.map((value) => truncate(value, maxHeadingLength))],
    rows,
  };
}

export function commonestConfusions({ confusion }: Accuracy, most: number): ReportTable {
  const mistakes = Object.entries(confusion).flatMap(([gold, counts]) =>
    Object.entries(counts)
      .filter(([given]) => given !== gold)
      .map(([given, runs]): [[string, string], number] => [[gold, given], runs]),
  );
  const rows = mostFirst(mistakes)
    .slice(0, most)
    .map(([[gold, given], runs]) => [gold, given, count(runs, { gold, given })]);
  return { title: "Commonest confusions (--json has them all)", header: ["gold", "agent", "runs"], rows };
}

/**
 * The labels that were missed most often come first.
 *
 * @param options.hasCounts Adds the counts behind recall and precision, which the page links to their rows.
 */
export function labelTable(
  { labels }: Accuracy,
  { most, hasCounts }: { most: number; hasCounts: boolean },
): ReportTable {
  const all = Object.entries(labels).map(([label, figures]) => ({
    label,
    ...figures,
    missed: Math.round(figures.support * (1 - (figures.recall ?? 0))),
    extra: Math.round(figures.predicted * (1 - (figures.precision ?? 0))),
  }));
  const rows = all
    .sort((a, b) => b.missed - a.missed)
    .slice(0, most)
    .map(({ label, support, missed, extra, precision, recall }) => [
      label,
      count(support, { label }),
      ...(hasCounts ? [count(missed, { missed: label }), count(extra, { extra: label })] : []),
      percentOrDash(precision),
      percentOrDash(recall),
    ]);
  const cut = all.length > most ? ` (the ${most} most missed of ${number(all.length)}; --json has them all)` : "";
  const header = ["label", "rows", ...(hasCounts ? ["missed", "wrongly given"] : []), "precision", "recall"];
  return { title: `Labels${cut}`, header, rows };
}

/** The labels whose true share is furthest from the agent's come first. */
export function shareTable({ labels, shares, labelled }: Accuracy, most: number): ReportTable {
  const rows = Object.entries(shares)
    .map(([label, estimate]) => ({ label, ...estimate, given: (labels[label]?.predicted ?? 0) / labelled }))
    .sort((a, b) => Math.abs(b.share - b.given) - Math.abs(a.share - a.given))
    .slice(0, most)
    .map(({ label, share, interval, given }) => [label, percent(given), percent(share), range(interval)]);
  return {
    title: "The true share of each label, estimated from the labelled rows",
    header: ["label", "agent", "estimate", "95% interval"],
    rows,
  };
}
