// Whether a results file holds the whole job.

import { existsSync } from "node:fs";
import { valueAt } from "../../core/base/json.js";
import { plural } from "../../core/base/text.js";
import type { ResultLine, Results } from "../../runners/journal/results.js";
import { readStatus } from "../../runners/journal/status.js";
import { count, type Text, text } from "./links.js";

export interface Completeness {
  /** Absent if nothing is known to be missing, but the results do not record the size of the input. */
  readonly isComplete?: boolean | undefined;
  /** The rows in the input, as of the last line that was written. */
  readonly inputRows?: number | undefined;
  /** How many rows of the input are known to have no result. Without `inputRows`, there may be more. */
  readonly missing: number;
  /** Runs that failed with a transient error or were interrupted, and that the next start retries. */
  readonly toRetry: number;
}

/** Whether some rows have started and have only a checkpoint so far. */
export function hasUnfinishedRows(path: string): boolean {
  return existsSync(`${path}.checkpoints`);
}

export function completenessOf(results: Results): Completeness {
  const [, newest] = results.newest() ?? [];
  let [lastPosition, toRetry] = [0, 0];
  for (const entry of results.entries.values()) {
    lastPosition = Math.max(lastPosition, entry.position ?? 0);
    if (entry.isTransient && !isOfConversation(results.read(entry))) toRetry++;
  }
  const inputRows = newest && results.read(newest).inputRows;
  const missing = Math.max((inputRows ?? lastPosition) - results.entries.size, 0);
  const counts = { inputRows, missing, toRetry };
  const hasRowsLeft = hasUnfinishedRows(results.path) || readStatus(results.path).hasRowsLeft;
  if (missing > 0 || toRetry > 0 || hasRowsLeft) return { isComplete: false, ...counts };
  return inputRows === undefined ? counts : { isComplete: true, ...counts };
}

/** A conversation gives a failed run as its result only once it has stopped retrying it. */
function isOfConversation({ position, row }: ResultLine): boolean {
  return position === undefined && valueAt(row, ["conversation"]) !== undefined;
}

/** What an incomplete job lacks. */
export function describeIncomplete({ inputRows, missing, toRetry }: Completeness): Text {
  const ofInput = inputRows === undefined ? `at least ${plural(missing, "row")}` : plural(missing, "row");
  const gaps = missing > 0 ? `no result yet for ${ofInput} of the input` : "";
  const retries = toRetry > 0 ? text`${count(toRetry, { retry: "yes" }, "run")} to be retried` : "";
  if (gaps && retries) return text`${gaps}, and ${retries}`;
  return gaps || retries || "the job stopped before the end of its input";
}
