// Checks the command line of `finial run`, loads its agent and opens its input.

import { existsSync, readFileSync } from "node:fs";
import { definitionOf } from "../core/agent/agent.js";
import type { Definition } from "../core/agent/definition.js";
import { oneLine } from "../data/report/terminal.js";
import { type Input, openInput } from "../data/tables/input.js";
import type { ReadOptions } from "../data/tables/options.js";
import { checkOptions } from "../runners/dataset/options.js";
import type { ReaderOptions } from "../runners/dataset/row-reader.js";
import type { RowSource, Sources } from "../runners/dataset/sources.js";
import { columnsOf } from "../runners/dataset/task.js";
import type { DatasetOptions } from "../runners/dataset/types.js";
import { REDO_KINDS } from "../runners/journal/redo.js";
import {
  CommandLineError,
  type FlagValues,
  REPEATED,
  SWITCH,
  TEXT,
  toEncoding,
  toNumber,
  toStops,
} from "./arguments.js";
import { importFile, isSameFile } from "./files.js";
import type { Terminal } from "./terminal.js";
import { Where } from "./where.js";

const BATCH_CONCURRENCY = 10_000;

export const FLAGS = {
  out: TEXT,
  prompt: TEXT,
  attach: REPEATED,
  where: REPEATED,
  id: TEXT,
  concurrency: TEXT,
  limit: TEXT,
  "dry-run": SWITCH,
  sample: TEXT,
  seed: TEXT,
  model: TEXT,
  "max-cost": TEXT,
  redo: REPEATED,
  prune: SWITCH,
  encoding: TEXT,
  sheet: TEXT,
  "env-file": REPEATED,
  batch: SWITCH,
  "poll-ms": TEXT,
} as const;

export type Flags = FlagValues<typeof FLAGS>;

/** A command line that has been checked, with its agent loaded. */
export interface PreparedJob {
  readonly definition: Definition;
  readonly options: ReaderOptions;
  readonly input: Input;
  readonly where: Where;
  readonly batch: { readonly pollMs: number | undefined } | undefined;
  /** Reads the input from its start. */
  rows(onNotice?: (text: string) => void): Sources;
  describe(problem: { readonly where: string; readonly message: string }): string;
}

export async function prepareJob(
  agentFile: string,
  paths: string[],
  flags: Flags,
  terminal: Terminal,
): Promise<PreparedJob> {
  const given = toOptions(flags);
  const { out, prompt } = given;
  const { sheet, attach = [] } = flags;
  const encoding = toEncoding(flags.encoding);
  const pollMs = toNumber("poll-ms", flags["poll-ms"], "count");
  const where = new Where(flags.where);
  checkPaths(paths, out);
  if (!flags.batch) assertNoOpenBatches(out);

  const input = openInput(paths, out);
  const hasFiles = input.isDocuments || attach.length > 0;
  if (prompt !== undefined && !hasFiles && !/\{.+\}/.test(prompt)) {
    throw new CommandLineError("--prompt names no column. Write one as {column}.");
  }
  warnOfLikelyMistakes(out, prompt, terminal);
  // `loadEnvFile` keeps variables that are already set. Loading in reverse makes the last file win, as in Node.
  for (const file of flags["env-file"]?.toReversed() ?? []) process.loadEnvFile(file);
  const exported = await importFile(agentFile);
  const definition = definitionOf(exported.default, `The default export of ${agentFile}`);
  const context: unknown = await exported.context;
  if (!definition.input && prompt === undefined && !hasFiles && !input.mayBeJson) {
    throw new CommandLineError(
      "Say what the model should see of each row: use --prompt '{column}', or `input` and `prompt` in the agent.",
    );
  }
  // A dry run needs no results file.
  checkOptions(definition, { ...given, context, out: out || "none" });

  const { needed, optional } = columnsOf(definition, given);
  // A pipe cannot be searched for a misspelt --where before the job starts, so its header must have those columns.
  const inHeader = input.canReadAgain() ? [] : where.paths;
  const reading: ReadOptions = {
    needed: [...needed, ...attach, ...inHeader],
    optional: optional && [...optional, ...where.paths],
    attach,
    encoding,
    sheet,
  };
  const matches = ({ row, line }: RowSource): boolean => (line ? where.matchesLine(line) : where.matchesRow(row));
  return {
    definition,
    options: { ...given, context, matches: where.isEmpty ? undefined : matches },
    input,
    where,
    batch: flags.batch ? { pollMs } : undefined,
    rows: (onNotice) => input.read({ ...reading, onNotice }),
    describe: (problem) => oneLine(`${input.locate(problem.where)}: ${problem.message}`),
  };
}

function toOptions(flags: Flags): DatasetOptions & { prompt: string | undefined } {
  const { out = "", prompt, id, model } = flags;
  if (flags.seed !== undefined && flags.sample === undefined) throw new CommandLineError("--seed goes with --sample.");
  if (!out && !flags["dry-run"]) throw new CommandLineError("Name the results file with --out.");
  return {
    out,
    prompt,
    id,
    model,
    concurrency: toNumber("concurrency", flags.concurrency, "count") ?? (flags.batch ? BATCH_CONCURRENCY : undefined),
    limit: toNumber("limit", flags.limit, "count"),
    sample: toNumber("sample", flags.sample, "count"),
    seed: toNumber("seed", flags.seed, "whole"),
    maxCost: toNumber("max-cost", flags["max-cost"], "amount"),
    prune: flags.prune,
    redo: toStops("redo", flags.redo, REDO_KINDS),
  };
}

function checkPaths(paths: string[], out: string): void {
  if (paths.some((path) => isSameFile(out, path)))
    throw new CommandLineError("--out names the input. Choose another file.");
  // The words of a prompt that was typed without quotes end up here.
  const stray = paths.slice(1).find((path) => path !== "-" && !existsSync(path));
  if (stray !== undefined) throw new CommandLineError(`Unexpected argument: ${stray}. There is no such file.`);
}

function assertNoOpenBatches(out: string): void {
  const journal = `${out}.batches`;
  if (!existsSync(journal) || !readFileSync(journal, "utf8").includes('"batch":"')) return;
  throw new CommandLineError(
    `${journal} lists batches that may be paid for. Add --batch to collect them, or delete that file.`,
  );
}

function warnOfLikelyMistakes(out: string, prompt: string | undefined, terminal: Terminal): void {
  if (/\.(csv|tsv|xlsx?|parquet)$/i.test(out))
    terminal.warn(
      `${out} will hold JSON Lines, whatever its name. To get a table, run \`finial export\` on the results.`,
    );
  if (prompt?.includes("\\n")) {
    terminal.warn(
      "The model will see the \\n in --prompt as a backslash and an n. For a line break, press Enter inside the quotes, or write $'A\\n{text}' in bash or zsh.",
    );
  }
}
