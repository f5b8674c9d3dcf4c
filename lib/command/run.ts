import { existsSync, rmSync, statSync } from "node:fs";
import { extname, resolve } from "node:path";
import { setFlagsFromString } from "node:v8";
import { createJiti } from "jiti";
import { definitionOf } from "../agent/agent.js";
import type { Definition } from "../agent/definition.js";
import { messageOf, plural } from "../base/text.js";
import { type BatchStatus, batchClient } from "../batch/index.js";
import { runJob, type Source } from "../dataset/job.js";
import { checkOptions } from "../dataset/options.js";
import { neededColumns } from "../dataset/rows.js";
import type { DatasetOptions, DatasetResult } from "../dataset/types.js";
import { readRows } from "../input/file.js";
import { isEncoding } from "../input/lines.js";
import { STOPS, type Stop } from "../record/run.js";
import { CommandLineError, parse, toNumber } from "./arguments.js";
import { isSameFile } from "./files.js";
import { ProgressLine } from "./progress.js";
import { oneLine } from "./terminal.js";

export const help = `finial run AGENT_FILE INPUT --out RESULTS [options]

Runs an agent on every row of INPUT, a CSV, TSV or JSON Lines file, and appends a line for each to RESULTS.
AGENT_FILE, TypeScript or JavaScript, default-exports the agent and may export its \`context\`.
The same command again skips what is done, retries transient failures and continues unfinished rows.

  --out FILE          the results, as JSON Lines
  --prompt TEMPLATE   what the model sees of a row, such as '{subject}: {body}' (default: the agent's prompt)
  --id COLUMN         the column of ids (default: id, or else the row's number)
  --concurrency N     rows at once (default: 8, or 10000 with --batch)
  --limit N           read only the first N rows
  --max-cost USD      stop when RESULTS has cost this much, earlier starts included
  --redo STOP,...     run rows that ended with these stops again, from the start
  --encoding NAME     the input's encoding, such as windows-1252 (default: UTF-8, or as its byte order mark says)
  --batch             send requests as Message Batches, at half the price
  --poll-ms N         how often to ask whether a batch has ended (default: every second at first, then less often)

Exit: 0 if every row was run, whatever its stop; 1 if a row could not be run or the job failed;
2 for a wrong command line; 3 at the cost cap; 130 after Ctrl-C.`;

const BATCH_CONCURRENCY = 10_000;
const TEXT = { type: "string" } as const;

export async function run(args: string[]): Promise<number> {
  const flags = parse(args, ["AGENT_FILE", "INPUT"], {
    out: TEXT,
    prompt: TEXT,
    id: TEXT,
    concurrency: TEXT,
    limit: TEXT,
    "max-cost": TEXT,
    redo: { ...TEXT, multiple: true },
    encoding: TEXT,
    batch: { type: "boolean" },
    "poll-ms": TEXT,
  });
  const { AGENT_FILE, INPUT, out, prompt, id, encoding, batch } = flags;
  if (!out) throw new CommandLineError("Name the results file with --out.");
  if (isSameFile(out, INPUT)) throw new CommandLineError("--out names the input. Choose another file.");
  if (encoding !== undefined && !isEncoding(encoding))
    throw new CommandLineError(`There is no encoding "${encoding}".`);
  const pollMs = toNumber("poll-ms", flags["poll-ms"], "count");
  const given = {
    out,
    prompt,
    id,
    concurrency: toNumber("concurrency", flags.concurrency, "count") ?? (batch ? BATCH_CONCURRENCY : undefined),
    limit: toNumber("limit", flags.limit, "count"),
    maxCost: toNumber("max-cost", flags["max-cost"], "amount"),
    redo: flags.redo?.flatMap((list) => list.split(",")).map(toStop),
  };
  const journal = `${out}.batches`;
  if (!batch && statSync(journal, { throwIfNoEntry: false })?.size) {
    throw new CommandLineError(
      `${journal} lists batches that are paid for. Add --batch to collect them, or delete that file.`,
    );
  }
  if (prompt !== undefined && !/\{.+\}/.test(prompt))
    throw new CommandLineError("--prompt names no column. Write one as {column}.");
  const { definition, context } = await load(AGENT_FILE);
  if (!definition.input && prompt === undefined && !/json/i.test(extname(INPUT))) {
    throw new CommandLineError(
      "Say what the model is to see of a row: --prompt '{column}', or `input` and `prompt` in the agent.",
    );
  }
  const options: DatasetOptions = { ...given, context };
  checkOptions(definition, options);

  // Left alone, V8 lets the heap grow to four times what is alive before it collects.
  setFlagsFromString("--heap-growing-percent=100");
  const needed = [...neededColumns(definition, prompt), ...(id === undefined ? [] : [id])];
  const rows = (notify?: (text: string) => void): AsyncIterable<Source> => readRows(INPUT, needed, encoding, notify);
  // The count reads the whole input, so a flaw in the file shows before any money is spent. A pipe reads only once.
  const progress = new ProgressLine(statSync(INPUT).isFile() ? await count(rows(), options.limit) : undefined);
  let result: DatasetResult | undefined;
  try {
    const onStatus = (status: BatchStatus): void => {
      progress.waitingFor = describe(status);
    };
    const onNotice = (text: string): void => progress.log(text);
    result = await runJob(definition, rows(onNotice), {
      ...options,
      onNotice,
      ...(batch && { client: batchClient(definition.client(), { pollMs, journal, onStatus }) }),
      signal: abortOnInterrupt(progress),
      onProgress: (latest) => {
        progress.latest = latest;
      },
      onProblem: ({ where, message }) => progress.log(`${INPUT}, ${where}: ${oneLine(message)}`),
    });
  } finally {
    progress.close(result);
  }
  if (batch && result.ended === "complete" && options.limit === undefined) rmSync(journal, { force: true });
  return reportEnding(result, out, progress);
}

function toStop(text: string): Stop {
  const stop = STOPS.find((name) => name === text.trim());
  if (!stop) throw new CommandLineError(`--redo takes stops, and "${text}" is none. They are: ${STOPS.join(", ")}.`);
  return stop;
}

async function load(path: string): Promise<{ definition: Definition; context: unknown }> {
  if (!existsSync(path)) throw new Error(`There is no file ${path}.`);
  const exported = await createJiti(import.meta.url, { interopDefault: false })
    .import<{ default?: unknown; context?: unknown }>(resolve(path))
    .catch((cause) => {
      throw new Error(`${path} could not be loaded: ${messageOf(cause)}`, { cause });
    });
  return {
    definition: definitionOf(exported.default, `The default export of ${path}`),
    context: await exported.context,
  };
}

async function count(rows: AsyncIterable<Source>, limit: number = Infinity): Promise<number> {
  let total = 0;
  for await (const _ of rows) if (++total >= limit) break;
  return total;
}

function abortOnInterrupt(progress: ProgressLine): AbortSignal {
  const controller = new AbortController();
  let firstPressAt = Infinity;
  const stop = (): void => {
    // npm passes on the Ctrl-C that the terminal has already delivered, and that copy must not count as a second press.
    if (Date.now() - firstPressAt > 300) process.exit(130);
    if (controller.signal.aborted) return;
    firstPressAt = Date.now();
    progress.log("Stopping once what is in flight has come back. Press Ctrl-C again to stop now.");
    controller.abort();
  };
  process.on("SIGINT", stop).on("SIGTERM", stop);
  return controller.signal;
}

function describe({ batches }: BatchStatus): string {
  const requests = batches.reduce((sum, { waiting }) => sum + waiting, 0);
  const which = batches.length === 1 ? `batch ${batches[0]?.id}` : `${batches.length} batches`;
  return batches.length > 0 ? `waiting for ${which} (${plural(requests, "request")})` : "";
}

function reportEnding({ ended, problems }: DatasetResult, out: string, progress: ProgressLine): number {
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
