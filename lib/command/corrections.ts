// Loads the agent's schema for a review, and reads in reviewers' sheets and a team's labels.

import { dirname, relative, resolve } from "node:path";
import { definitionOf } from "../core/agent/agent.js";
import { listIds, number, plural } from "../core/base/text.js";
import { oneLine } from "../data/report/terminal.js";
import { toGoldDecisions } from "../data/review/given.js";
import type { NewDecision, Review } from "../data/review/review.js";
import { PayloadSchema } from "../data/review/schema.js";
import { readSheet, type Sheet, withoutKnown } from "../data/review/sheet/read.js";
import { nameOf } from "../data/tables/text.js";
import { CommandLineError, toEncoding } from "./arguments.js";
import { importFile } from "./files.js";
import { loadLabels } from "./scoring.js";
import type { Terminal } from "./terminal.js";

interface Flags {
  readonly corrections?: string[] | undefined;
  readonly gold?: string | undefined;
  readonly "gold-from"?: string | undefined;
  readonly id?: string | undefined;
  readonly sheet?: string | undefined;
  readonly encoding?: string | undefined;
}

const MAX_PROBLEMS_SHOWN = 50;

/** Loads the agent that is named, or else the one that the plan remembers. `file` is relative to the results' folder. */
export async function loadAgent(
  named: string | undefined,
  { results, agentFile }: Review,
): Promise<{ file: string; schema: PayloadSchema }> {
  const folder = dirname(results.path);
  const path = named ?? (agentFile && resolve(folder, agentFile));
  if (path === undefined)
    throw new CommandLineError("Name the agent's file with --agent. Its schema reads and checks people's answers.");
  const { default: agent } = await importFile(path);
  const schema = new PayloadSchema(definitionOf(agent, `The default export of ${path}`).plan);
  return { file: relative(folder, path), schema };
}

/**
 * Stores the decisions in `--gold` and in each file of `--corrections`, and says what each held.
 *
 * @returns How many rows were refused. Each has been reported.
 */
export async function readCorrections(
  flags: Flags,
  review: Review,
  schema: PayloadSchema,
  terminal: Terminal,
): Promise<number> {
  const { corrections = [], gold: column, sheet, encoding } = flags;
  let refused = 0;
  const onProblem = (text: string): void => {
    if (++refused <= MAX_PROBLEMS_SHOWN) terminal.warn(oneLine(text));
  };
  if (column !== undefined) {
    const labels = await loadLabels(review.results, column, flags, terminal);
    const decisions = await toGoldDecisions(review, schema, { ...labels, column }, onProblem);
    record(withoutKnown(decisions, review).decisions, review, terminal);
    terminal.note(oneLine(`The column "${column}" decides ${plural(decisions.length, "row")}.`));
  }
  const options = { sheet, encoding: toEncoding(encoding), onNotice: terminal.warn, onProblem };
  for (const path of corrections) {
    const read = await readSheet(path, review, schema, options);
    record(read.decisions, review, terminal);
    terminal.note(oneLine(describeSheet(path, read)));
  }
  if (refused > MAX_PROBLEMS_SHOWN) terminal.warn(`Only the first ${MAX_PROBLEMS_SHOWN} refused rows are listed.`);
  return refused;
}

/** An answer that was given without a dispute in view cannot overrule the one that settled it, and the user must know. */
function record(decisions: readonly NewDecision[], review: Review, terminal: Terminal): void {
  review.record(decisions);
  const overruled = decisions.filter(({ id, answer, round }) => {
    const [standing] = review.outcomeOf(id).decisions;
    return answer && standing && standing.round > round && standing.key !== review.ledger.keyOf(answer.payload);
  });
  const ids = [...new Set(overruled.map(({ id }) => id))];
  const warning = `The answers on ${listIds(ids)} do not count, because a later decision has settled those rows otherwise. To reopen one, change it in an export, and read that with --corrections.`;
  if (ids.length > 0) terminal.warn(oneLine(warning));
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
