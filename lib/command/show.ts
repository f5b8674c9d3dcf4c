import { number, plural, truncate } from "../core/base/text.js";
import { STOPS } from "../core/record/run.js";
import { escapeControlCharacters } from "../data/report/terminal.js";
import { runToListItem, runToText } from "../data/report/text.js";
import type { Review } from "../data/review/review.js";
import { lineOf, linesOf } from "../data/scoring/read.js";
import type { ResultLine, Results } from "../runners/journal/results.js";
import { type Command, CommandLineError, type FlagValues, REPEATED, SWITCH, toStops } from "./arguments.js";
import { withResults } from "./files.js";
import { assertScored, chooseScorer, SCORING_FLAGS, SCORING_HELP } from "./scoring.js";
import type { Terminal } from "./terminal.js";
import { Where } from "./where.js";

const HELP = `finial show RESULTS ID [options]
finial show RESULTS [options]

Prints the last run of one row, turn by turn. Without an id, lists the rows, one a line,
with tabs between the id, the stop, the value, the verdict and the start of the prompt.

  --stop STOP,...     list the rows that ended with these stops, or with \`failed\` those without a payload
  --where PATH=VALUE  list the rows with this value, such as payload.intent=refund. Also !=. May be repeated
  --wrong             list the rows that are wrong, by --gold, --score or --judged
${SCORING_HELP}
  --json              print the stored lines instead`;

const FLAGS = {
  ...SCORING_FLAGS,
  stop: REPEATED,
  where: REPEATED,
  wrong: SWITCH,
  json: SWITCH,
} as const;

type Flags = FlagValues<typeof FLAGS>;

export const command: Command<typeof FLAGS> = { help: HELP, operands: ["RESULTS", "[ID]"], flags: FLAGS, run };

async function run([file = "", id]: string[], flags: Flags, terminal: Terminal): Promise<number> {
  const { wrong, json } = flags;
  const stops = toStops("stop", flags.stop, [...STOPS, "failed"] as const);
  const where = new Where(flags.where);
  if (id !== undefined && (stops || wrong || !where.isEmpty))
    throw new CommandLineError("--stop, --where and --wrong list rows, so leave out the id.");

  await withResults(file, terminal, async (results) => {
    const { by, scorer, review } = await chooseScorer(results, flags, terminal);
    if (wrong) assertScored(scorer, "wrong");
    if (id !== undefined) {
      const line = lineOf(results, id) ?? refuseId(results, file, id);
      return terminal.print(json ? toJson(line, 2) : runToText(line, await scorer?.score(line)));
    }
    assertPathsExist(where, results, review);
    let [listed, unlabelled] = [0, 0];
    for (const entry of results.entries.values()) {
      const isListed = stops?.some((stop) => (stop === "failed" ? !entry.hasAnswer : stop === entry.stop)) ?? true;
      if (!isListed) continue;
      const line = results.read(entry);
      if (!where.matchesLine(line, review)) continue;
      const verdict = await scorer?.score(line);
      if (wrong && !verdict) unlabelled++;
      if (wrong && verdict?.isRight !== false) continue;
      listed++;
      await terminal.print(json ? toJson(line) : runToListItem(line, by, verdict));
    }
    const skipped = unlabelled > 0 ? `; ${number(unlabelled)} without a label` : "";
    terminal.note(`${number(listed)} of ${plural(results.entries.size, "row")}${skipped}.`);
  });
  return 0;
}

/** Checks the paths before listing, because a misspelt path with `!=` would otherwise print every row first. */
function assertPathsExist(where: Where, results: Results, review: Review): void {
  for (const line of linesOf(results)) {
    if (where.hasFoundAllPaths) return;
    where.matchesLine(line, review);
  }
  where.assertPathsWereFound();
}

function refuseId(results: Results, file: string, id: string): never {
  const some = [...results.entries.keys()].slice(0, 3).join(", ");
  throw new Error(`${file} has no row with the id "${id}".${some && ` Its first ids are ${truncate(some, 200)}.`}`);
}

function toJson(line: ResultLine, indent?: number): string {
  return escapeControlCharacters(JSON.stringify(line, null, indent));
}
