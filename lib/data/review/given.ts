// Takes labels that a team already has as decisions.

import { isObject, valueAt } from "../../core/base/json.js";
import { messageOf } from "../../core/base/text.js";
import { withField } from "../scoring/fields.js";
import { isLabel } from "../scoring/gold.js";
import type { Labels } from "../scoring/label-sources.js";
import { linesOf } from "../scoring/read.js";
import { parseLiteral } from "../scoring/spelling.js";
import type { NewDecision, Review } from "./review.js";
import type { PayloadSchema } from "./schema.js";
import { readValue } from "./sheet/value.js";

/**
 * A label is the value of the one field that must be right, or an object with all those fields.
 *
 * @param onProblem Called for each label that the schema refuses. The others are still taken.
 */
export async function toGoldDecisions(
  review: Review,
  schema: PayloadSchema,
  { column, labelOf, byPerson }: Labels & { column: string },
  onProblem: (text: string) => void,
): Promise<NewDecision[]> {
  const [field = [], ...others] = review.by;
  const decisions: NewDecision[] = [];
  for (const line of linesOf(review.results)) {
    const { id } = line;
    const cell = labelOf(line);
    // In an export, the other rows hold the model's own answers.
    if (!isLabel(cell) || (/^payload(\.|$)/i.test(column) && !byPerson?.has(id))) continue;
    try {
      const label = parseLiteral(cell);
      const isPayload = isObject(label) && (others.length > 0 || valueAt(label, field) !== undefined);
      if (!isPayload && others.length > 0)
        throw new Error(
          "Several fields must be right, so a label must be an object with all of them. Or name one with --by.",
        );
      const value =
        typeof cell === "string" ? readValue(cell.trim(), schema.shapesOf(field), undefined, schema.flatten) : cell;
      const answer = await schema.complete(
        line.run,
        isPayload ? label : withField(undefined, field, value),
        review.plan,
      );
      decisions.push({ id, round: 0, reviewer: column, answer, isGold: true });
    } catch (thrown) {
      onProblem(`The label in "${column}" of the id ${JSON.stringify(id)}: ${messageOf(thrown)}`);
    }
  }
  return decisions;
}
