import { setFlagsFromString } from "node:v8";
import { plural } from "../core/base/text.js";
import { batchClient } from "../runners/batch/index.js";
import { dryRun } from "../runners/dataset/dry-run.js";
import { runJob } from "../runners/dataset/job.js";
import { limitPreview } from "../runners/dataset/prompt-limits.js";
import { isWanted, type Source, select } from "../runners/dataset/sources.js";
import type { DatasetResult } from "../runners/dataset/types.js";
import type { Command } from "./arguments.js";
import { describeDryRun } from "./dry-run.js";
import { FLAGS, type Flags, type PreparedJob, prepareJob } from "./prepare-job.js";
import { ProgressLine } from "./progress.js";
import type { Terminal } from "./terminal.js";

const HELP = `finial run AGENT_FILE INPUT... --out RESULTS [options]

Runs an agent on every row of INPUT, and appends a line for each to RESULTS.
INPUT is a table: CSV, TSV, JSON Lines or a JSON array, also as .gz or as - for standard input; or .xlsx or .parquet.
It may also be an earlier job's results, several tables, or a folder. A PDF, an image or a text file there is one row.
AGENT_FILE, TypeScript or JavaScript, default-exports the agent and may export its \`context\`.
The same command again skips what is done, retries transient failures and continues unfinished rows.

  --out FILE          the results, as JSON Lines
  --prompt TEMPLATE   what the model sees of a row, such as '{user.name}: {body}' (default: the agent's prompt)
  --attach COLUMN     show the model the PDF, image or text file that this cell names or holds; may be repeated
  --where PATH=VALUE  run only the rows that have this value, or with != those that do not; may be repeated
  --id COLUMN         the column of ids (default: id, or else the row's number)
  --concurrency N     rows at once (default: 8, or 10000 with --batch)
  --limit N           read only the first N rows, or the first N that match --where
  --dry-run           check every row, show the first prompts and estimate the cost; send and write nothing
  --sample N          run N rows drawn at random; a later full run skips them
  --seed S            draw another sample (default: 0)
  --model NAME        in place of the agent's own
  --max-cost USD      stop when RESULTS has cost this much, earlier starts included
  --redo STOP,...     run rows that ended with these stops again, from the start. Also \`failed\`, for rows
                      without a payload, and \`changed\`, for rows that another model, prompt or schema made
  --prune             take rows that INPUT no longer has out of RESULTS; one that comes back is not run again
  --encoding NAME     the input's encoding, such as windows-1252 (default: UTF-8, or as its byte order mark says)
  --sheet NAME        the sheet to read, of a workbook that has several
  --env-file FILE     set environment variables, such as the API key, from FILE before the agent is loaded
  --batch             send requests as Message Batches, at half the price
  --poll-ms N         how often to ask whether a batch has ended (default: every second at first, then less often)

Exit: 0 if every row was run, whatever its stop; 1 if a row could not be run or the job failed;
2 for a wrong command line; 3 at the cost cap; 130 after Ctrl-C.`;

interface Survey {
  /** The rows that this start of the job covers. */
  selected: number;
  /** All rows that match `--where`. It is unknown if `--limit` ends the reading before the input ends. */
  inputRows: number | undefined;
  /** Where the rows are that the survey has reported as too large, so that the job does not report them again. */
  readonly tooLarge: Set<string>;
}

export const command: Command<typeof FLAGS> = { help: HELP, operands: ["AGENT_FILE", "INPUT..."], flags: FLAGS, run };

async function run([agentFile = "", ...paths]: string[], flags: Flags, terminal: Terminal): Promise<number> {
  const job = await prepareJob(agentFile, paths, flags, terminal);
  // Lowers peak memory. By default, V8 lets the heap grow to four times the live data before it collects garbage.
  setFlagsFromString("--heap-growing-percent=100");
  return flags["dry-run"] ? estimate(job, terminal) : execute(job, terminal);
}

async function estimate(
  { definition, options, where, batch, rows, describe }: PreparedJob,
  terminal: Terminal,
): Promise<number> {
  const found = await dryRun(definition, rows(terminal.warn), {
    ...options,
    onNotice: terminal.warn,
    onProblem: (problem) => terminal.warn(describe(problem)),
  });
  where.assertPathsWereFound();
  await terminal.print(describeDryRun(found, batch !== undefined));
  return found.counts.problems > 0 ? 1 : 0;
}

async function execute(job: PreparedJob, terminal: Terminal): Promise<number> {
  const { definition, options, input, where, batch, rows } = job;
  const surveyed = input.canReadAgain() ? await survey(job, terminal) : undefined;
  const progress = new ProgressLine(terminal.host.stderr, surveyed?.selected);
  const signal = terminal.host.catchInterrupt();
  signal.addEventListener("abort", () =>
    progress.log("Stopping when the running requests and tools have finished. Press Ctrl-C again to stop now."),
  );
  let result: DatasetResult | undefined;
  try {
    const onNotice = (text: string): void => progress.log(text);
    result = await runJob(definition, rows(onNotice), {
      ...options,
      inputRows: surveyed?.inputRows,
      onNotice,
      ...(batch && { client: batchClient(definition.client(), { ...batch, onStatus: progress.onBatches }) }),
      signal,
      onProgress: progress.onProgress,
      onProblem: (problem) => {
        if (!surveyed?.tooLarge.has(problem.where)) progress.log(job.describe(problem));
      },
    });
  } finally {
    progress.close(result);
  }
  if (result.ended === "complete") where.assertPathsWereFound();
  return reportEnding(result, options.out, progress);
}

/**
 * Reads the whole input once before any money is spent. This counts the rows, finds errors in the file, and reports
 * rows that exceed the API's limits.
 */
async function survey(
  { definition, options, where, rows, describe }: PreparedJob,
  terminal: Terminal,
): Promise<Survey> {
  const findExceededLimit = limitPreview(definition, options);
  const found: Survey = { selected: 0, inputRows: undefined, tooLarge: new Set() };
  async function* counted(): AsyncGenerator<Source> {
    let matching = 0;
    for await (const source of rows()) {
      if (isWanted(source, options)) matching++;
      yield source;
    }
    found.inputRows = matching;
  }
  for await (const source of select(counted(), options)) {
    found.selected++;
    const message = "row" in source ? await findExceededLimit(source) : undefined;
    if (message === undefined) continue;
    found.tooLarge.add(source.where);
    terminal.note(describe({ where: source.where, message }));
  }
  where.assertPathsWereFound();
  return found;
}

function reportEnding(result: DatasetResult, out: string, progress: ProgressLine): number {
  const { ended, problems, costUsd, hasUnknownCost } = result;
  if (hasUnknownCost && costUsd !== undefined)
    progress.log("The rest of the cost is unknown: a model without a price has replied.");
  if (problems > 0)
    progress.log(`${plural(problems, "row")} could not be run. Fix the input, and run the command again.`);
  switch (ended) {
    case "interrupted":
      progress.log("Stopped. Run the same command to continue.");
      return 130;
    case "max_cost":
      progress.log("Stopped at the cost cap. Raise --max-cost to continue.");
      return 3;
    case "complete":
      progress.log(`Next: finial report ${out}`);
      return problems > 0 ? 1 : 0;
  }
}
