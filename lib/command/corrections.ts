// Loads the agent's schema for a review, and reads reviewers' sheets back.

import { dirname, relative, resolve } from "node:path";
import { definitionOf } from "../core/agent/agent.js";
import { plural } from "../core/base/text.js";
import { number } from "../data/report/format.js";
import { oneLine } from "../data/report/terminal.js";
import type { Review } from "../data/review/review.js";
import { PayloadSchema } from "../data/review/schema.js";
import { readSheet, type Sheet } from "../data/review/sheet/read.js";
import { nameOf } from "../data/tables/text.js";
import { CommandLineError, toEncoding } from "./arguments.js";
import { importFile } from "./files.js";
import type { Terminal } from "./terminal.js";

export interface LoadedAgent {
  /** Its file, relative to the folder of the results. */
  readonly file: string;
  readonly schema: PayloadSchema;
  readonly voteFields: string[] | undefined;
}

interface Flags {
  readonly corrections?: string[] | undefined;
  readonly sheet?: string | undefined;
  readonly encoding?: string | undefined;
}

const MAX_PROBLEMS_SHOWN = 50;

/** Loads the agent that is named, or else the one that the plan remembers. */
export async function loadAgent(named: string | undefined, { results, lastPlan }: Review): Promise<LoadedAgent> {
  const folder = dirname(results.path);
  const path = named ?? (lastPlan && resolve(folder, lastPlan.agent));
  if (path === undefined)
    throw new CommandLineError("Name the agent's file with --agent. Its schema reads and checks people's answers.");
  const { default: agent } = await importFile(path);
  const { finish, vote } = definitionOf(agent, `The default export of ${path}`).plan;
  if (!finish) throw new Error(`The agent in ${path} has no \`finish\` schema, so it has no payloads to review.`);
  return { file: relative(folder, path), schema: new PayloadSchema(finish), voteFields: vote?.fields };
}

/**
 * Reads the files of `--corrections` in turn, stores their decisions, and says what each file held.
 *
 * @returns How many rows were refused. Each has been reported.
 */
export async function readCorrections(
  { corrections = [], sheet, encoding }: Flags,
  review: Review,
  schema: PayloadSchema,
  terminal: Terminal,
): Promise<number> {
  let refused = 0;
  const onProblem = (text: string): void => {
    if (++refused <= MAX_PROBLEMS_SHOWN) terminal.warn(oneLine(text));
  };
  const options = { sheet, encoding: toEncoding(encoding), onNotice: terminal.warn, onProblem };
  for (const path of corrections) {
    const read = await readSheet(path, review, schema, options);
    review.record(read.decisions);
    terminal.note(oneLine(describeSheet(path, read)));
  }
  if (refused > MAX_PROBLEMS_SHOWN) terminal.warn(`Only the first ${MAX_PROBLEMS_SHOWN} refused rows are listed.`);
  return refused;
}

function describeSheet(path: string, { counts, decisions, changed }: Sheet): string {
  const { edited, confirmed, unsure, untouched } = counts;
  const known = edited + confirmed + unsure - decisions.length;
  return [
    `${nameOf(path)}: ${plural(edited, "row")} edited, ${number(confirmed)} confirmed, ${number(unsure)} unsure, and ${number(untouched)} untouched.`,
    known > 0 && `${number(known)} had been read before.`,
    changed > 0 && `Reviewers have replaced ${plural(changed, "earlier answer")} of their own.`,
  ]
    .filter(Boolean)
    .join(" ");
}
