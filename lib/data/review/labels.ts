// The results as a table, with people's answers in place of the model's.

import { type Column, type Table, type TableOptions, toTable } from "../export/table.js";
import type { Review } from "./review.js";

/** If there is a review, the column `source` says whose each answer is. */
export function toLabels(review: Review, isWanted?: TableOptions["isWanted"]): Table {
  const source: Column = { name: "source", cellOf: ({ id }) => review.sourceOf(id) };
  const extraColumns = review.hasBegun ? [source] : [];
  const table = toTable(review.results, { isWanted, amend: (line) => review.finalLine(line), extraColumns });
  return { ...table, decided: new Set(table.ids.filter((id) => review.outcomeOf(id).answer)) };
}
