// Checks the quotes in a person's answer against what the model was shown, as the model's own quotes are checked.

import { formatPath } from "../../core/base/json.js";
import { truncate } from "../../core/base/text.js";
import type { Plan } from "../../core/loop/session/plan.js";
import { textsAt } from "../../core/loop/trust/quotes.js";
import { Sources } from "../../core/quotes/passages.js";
import type { Run } from "../../core/record/run.js";
import { sourcesIn } from "../../core/record/sources.js";
import type { Issue } from "../../core/schema/standard.js";

/** The agent's quoted fields, and the name of its finish tool, whose results are no source. */
export type QuoteRules = Pick<Plan, "quotes" | "finishName">;

/** An issue for each quote that is not in the run's sources. Those that the model wrote are not checked again. */
export function checkEditedQuotes({ quotes = [], finishName }: QuoteRules, input: unknown, run: Run): Issue[] {
  const fieldsOf = (value: unknown): ReturnType<typeof textsAt> => quotes.flatMap((pattern) => textsAt(value, pattern));
  const unedited = new Set(fieldsOf(run.payloadInput).map(([, text]) => text));
  const edited = fieldsOf(input).filter(([, text]) => !unedited.has(text));
  if (edited.length === 0) return [];
  const sources = new Sources(sourcesIn(run, finishName).map(({ text }) => text));
  const passages = sources.find(edited.map(([, text]) => text));
  return edited
    .filter((_, at) => !passages[at])
    .map(([path, text]) => ({
      path: formatPath(path),
      message: `${JSON.stringify(truncate(text, 80))} is not in the row's text. Copy a passage from it, in whole words and numbers`,
    }));
}
