import { definitionOf } from "./core/agent/agent.js";
import type { Agent } from "./core/agent/types.js";
import { assert } from "./core/base/misuse.js";
import { plural } from "./core/base/text.js";
import { sourcesOf } from "./data/tables/rows.js";
import { runJob } from "./runners/dataset/job.js";
import { checkOptions } from "./runners/dataset/options.js";
import { columnsOf } from "./runners/dataset/task.js";
import type { DatasetOptions, DatasetResult } from "./runners/dataset/types.js";

export { type OpenReview, openReview, readResults } from "./data/review/open.js";
export { fileBlock } from "./data/tables/file-block.js";
export { readRows } from "./data/tables/rows.js";
export type { DatasetOptions, DatasetProgress, DatasetResult } from "./runners/dataset/types.js";
export type { ResultLine } from "./runners/journal/results.js";

const PROBLEMS_NAMED = 10;

/**
 * Runs an agent on each row, and appends the result to the file `out`. If you call it again, it skips finished rows,
 * retries rows that failed with a transient error, and continues unfinished rows.
 *
 * @throws If the API rejects the key or the model, `out` is locked or cannot be written, or an option is invalid.
 * @example
 * const { ended, stops } = await runDataset(triage, tickets, { out: "results.jsonl", prompt: "{text}", maxCost: 20 });
 */
export async function runDataset<Row, Context>(
  agent: Pick<Agent<unknown, never, Context>, "resume">,
  rows: Iterable<Row> | AsyncIterable<Row>,
  options: DatasetOptions<Row> & (unknown extends Context ? unknown : { context: Context }),
): Promise<DatasetResult> {
  const definition = definitionOf(agent, "The first argument of runDataset()");
  assert(
    typeof rows === "object" && rows !== null && (Symbol.iterator in rows || Symbol.asyncIterator in rows),
    "runDataset() takes rows as a list or another iterable. To read a file, pass readRows(path).",
  );
  checkOptions(definition, options);
  const named: string[] = [];
  const { onProblem = ({ where, message }) => named.length < PROBLEMS_NAMED && named.push(`${where}: ${message}`) } =
    options;
  const onNotice = process.emitWarning;
  const sources = await sourcesOf(rows, options.out, { ...columnsOf(definition, options), onNotice });
  const inputRows = Array.isArray(rows) ? rows.length : undefined;
  const result = await runJob(definition, sources, { ...options, inputRows, onProblem, onNotice });
  if (named.length === 0) return result;
  const heading = `${plural(result.problems, "row")} could not be run. What was run is in ${options.out}.`;
  throw new Error([heading, ...named].join("\n"));
}
