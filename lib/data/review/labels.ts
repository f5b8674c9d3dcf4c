// The results as a table, with people's answers in place of the model's.

import { valueAt } from "../../core/base/json.js";
import { type Column, type Table, type TableOptions, toTable } from "../export/table.js";
import type { Review } from "./review.js";

/** After a review, further columns say whose each answer is, who decided it, and what the model itself said. */
export function toLabels(review: Review, isWanted?: TableOptions["isWanted"]): Table {
  const ofModel = review.by.map(
    (field): Column => ({
      name: `model.${field.join(".") || "payload"}`,
      cellOf: ({ id }) => valueAt(review.lineOf(id).run.payload, field),
    }),
  );
  const columns: Column[] = [
    { name: "source", cellOf: ({ id }) => review.sourceOf(id) },
    { name: "reviewer", cellOf: ({ id }) => reviewersOf(review, id) },
    ...ofModel,
  ];
  const extraColumns = review.hasBegun ? columns : [];
  const table = toTable(review.results, { isWanted, amend: (line) => review.finalLine(line), extraColumns });
  return { ...table, decided: new Set(table.ids.filter((id) => review.outcomeOf(id).answer)) };
}

/** The names of those whose answer the row has. */
function reviewersOf(review: Review, id: string): string | undefined {
  const { answer, decisions } = review.outcomeOf(id);
  const names = new Set(decisions.flatMap(({ reviewer, sheet }) => reviewer ?? sheet ?? []));
  return (answer && [...names].join(", ")) || undefined;
}
