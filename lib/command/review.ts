import { once } from "node:events";
import { existsSync } from "node:fs";
import { foldCase, listIds, number, plural } from "../core/base/text.js";
import { describeReview } from "../data/report/labelling.js";
import { oneLine } from "../data/report/terminal.js";
import { isMeasure } from "../data/review/log.js";
import type { OnProgress } from "../data/review/order.js";
import { reviewerOf } from "../data/review/outcome.js";
import { ensurePlan, type PlanOptions } from "../data/review/plan.js";
import { Review } from "../data/review/review.js";
import type { PayloadSchema } from "../data/review/schema.js";
import { toSheet } from "../data/review/sheet/write.js";
import { quoteForShell } from "../data/review/statement.js";
import {
  type Command,
  CommandLineError,
  type FlagValues,
  REPEATED,
  SWITCH,
  TEXT,
  toNumber,
  toTarget,
} from "./arguments.js";
import { loadAgent, readCorrections } from "./corrections.js";
import { withResults } from "./files.js";
import { checkOut, writeExport } from "./overwrite.js";
import type { Terminal } from "./terminal.js";

const HELP = `finial review RESULTS --agent AGENT_FILE [options]

Has people decide as few rows as it takes to promise an accuracy for the whole file: the most doubtful rows, then a random
sample, and then the rows that the sample shows to be doubtful. A sheet holds one round, so repeat until the state is done.
Decisions are kept beside RESULTS, where export and report find them.

The first call makes a plan, which remembers these:
  --agent AGENT_FILE     the agent, whose schema checks people's answers
  --overall-accuracy X   the share of all rows that must end up right (default: 0.95)
  --measure              ask for a sample alone, and state the agent's accuracy
  --by FIELD,...         the fields that must be right (default: the vote's, or else the whole payload)
  --confidence FIELD     take the confidence from this number in the payload (default: the vote's)
  --sample N             the size of the sample (default: up to 5 times the square root of the rows, at 0.95)
  --seed S               the seed of the draw (default: 0)

  --out FILE             write the rows that wait now, as .xlsx, .csv or .jsonl
  --corrections FILE     read such a file back, whole or in part. May be repeated
  --gold COLUMN          take the labels in this column of the input as decisions
  --gold-from FILE       take that column from FILE, joined by id; --id names its column of ids
  --sheet NAME           the sheet that has the corrections or labels, in a workbook that has several
  --encoding NAME        their encoding, such as windows-1252 (default: UTF-8)
  --drop-reviewer NAME   set this person's decisions aside, so that their rows wait again. May be repeated
  --json                 print { state, rows, decided, waiting, accuracy }
  --port N               the port of the page (default: a free one). It is served unless a flag above asks for something else

Exit: 0 whatever the state; 1 if a row was refused; 2 for a wrong command line, or an --out that may hold someone's work.`;

const FLAGS = {
  agent: TEXT,
  "overall-accuracy": TEXT,
  measure: SWITCH,
  by: REPEATED,
  confidence: TEXT,
  sample: TEXT,
  seed: TEXT,
  out: TEXT,
  corrections: REPEATED,
  gold: TEXT,
  "gold-from": TEXT,
  id: TEXT,
  "drop-reviewer": REPEATED,
  sheet: TEXT,
  encoding: TEXT,
  json: SWITCH,
  port: TEXT,
} as const;

const PROGRESS_MS = 1000;
const MAX_PORT = 65_535;

type Flags = FlagValues<typeof FLAGS>;

export const command: Command<typeof FLAGS> = { help: HELP, operands: ["RESULTS"], flags: FLAGS, run };

async function run([file = ""]: string[], flags: Flags, terminal: Terminal): Promise<number> {
  const { out, json } = flags;
  if (out !== undefined) checkOut(out, file, flags.corrections);
  const isPage = (out ?? flags.corrections ?? flags.gold ?? flags["drop-reviewer"] ?? json) === undefined;
  const port = toNumber("port", flags.port, "whole");
  checkFlags(flags, isPage);
  const options = toPlanOptions(flags);

  return withResults(file, terminal, async (results) => {
    const review = new Review(results);
    review.onProgress = showProgress(terminal);
    for (const warning of review.log.warnings()) terminal.warn(warning);
    const { schema, file: agentFile } = await loadAgent(flags.agent, review);
    for (const notice of await ensurePlan(review, schema, options, agentFile)) terminal.note(oneLine(notice));
    // Sheets and labels are read before the stage can end, so that the sample need not ask for rows that they decide.
    const refused = await readCorrections(flags, review, schema, terminal);
    for (const name of flags["drop-reviewer"] ?? []) dropReviewer(review, name);
    review.advance();

    if (isPage) await servePage(review, schema, port ?? 0, terminal);
    if (out !== undefined) {
      const table = toSheet(review, schema);
      await writeExport(out, table);
      terminal.note(oneLine(`Wrote ${plural(table.ids.length, "row")} to ${out}.`));
    }
    if (refused > 0) terminal.warn(`${plural(refused, "row")} could not be taken. All the others are saved.`);
    const summary = [...describeReview(review), nextStep(file, review, flags, refused)].map(oneLine).join("\n");
    if (json) terminal.note(summary);
    await terminal.print(json ? JSON.stringify(review.status()) : summary);
    return refused > 0 ? 1 : 0;
  });
}

function checkFlags(flags: Flags, isPage: boolean): void {
  const { corrections, gold, "gold-from": goldFrom, port } = flags;
  const fault = [
    !corrections &&
      goldFrom === undefined &&
      (flags.sheet ?? flags.encoding) !== undefined &&
      "--sheet and --encoding go with --corrections or --gold-from.",
    goldFrom !== undefined && gold === undefined && "Name the column of labels in --gold-from with --gold.",
    goldFrom === undefined && flags.id !== undefined && "--id is for the file in --gold-from.",
    flags.measure &&
      flags["overall-accuracy"] !== undefined &&
      "--measure promises no accuracy, so leave out --overall-accuracy.",
    port !== undefined &&
      !isPage &&
      "--port is for the page, so leave out --out, --corrections, --gold, --drop-reviewer and --json.",
    Number(port) > MAX_PORT && `--port takes a number up to ${MAX_PORT}.`,
  ].find(Boolean);
  if (fault) throw new CommandLineError(fault);
}

function toPlanOptions(flags: Flags): PlanOptions {
  return {
    overallAccuracy: toTarget(flags["overall-accuracy"]),
    measure: flags.measure,
    by: flags.by?.flatMap((list) => list.split(",")),
    confidence: flags.confidence,
    sample: toNumber("sample", flags.sample, "count"),
    seed: toNumber("seed", flags.seed, "whole"),
  };
}

function dropReviewer(review: Review, name: string): void {
  const votes = [...review.ledger.questions.values()].flatMap(({ history, carried }) =>
    [...history, carried ?? []].flat(),
  );
  const names = [...new Set(votes.map(reviewerOf))];
  const reviewer = names.find((known) => foldCase(known) === foldCase(name));
  if (reviewer === undefined)
    throw new CommandLineError(`No decision by "${name}" counts now. The reviewers are: ${listIds(names) || "none"}.`);
  review.append([{ type: "drop", reviewer }]);
}

/** Resolves after Ctrl-C. */
async function servePage(review: Review, schema: PayloadSchema, port: number, terminal: Terminal): Promise<void> {
  const { serveReview } = await import("../data/review/page/server.js");
  // This orders the rows now, while the terminal shows how far that has come.
  review.waiting();
  const server = await serveReview(review, schema, port);
  const interrupted = once(terminal.host.catchInterrupt(), "abort");
  terminal.note(describeReview(review).map(oneLine).join("\n"));
  await terminal.print(`Review at ${server.url}`);
  terminal.note("Each decision is saved at once. Press Ctrl-C to stop.");
  await interrupted;
  await server.close();
  review.refresh();
}

function showProgress(terminal: Terminal): OnProgress {
  let [shownAt, shownTenth] = [performance.now(), -1];
  return (done, rows) => {
    const tenth = Math.floor((10 * done) / rows);
    if (tenth === shownTenth || performance.now() - shownAt < PROGRESS_MS) return;
    [shownAt, shownTenth] = [performance.now(), tenth];
    terminal.note(`Ordering the rows: ${number(done)} of ${number(rows)}.`);
  };
}

function nextStep(file: string, review: Review, { out, corrections }: Flags, refused: number): string {
  const command = `finial review ${quoteForShell(file)}`;
  const { state } = review.status();
  if (refused > 0 && corrections)
    return `Next, correct the refused rows, and: ${command} ${corrections.map((path) => `--corrections ${quoteForShell(path)}`).join(" ")}`;
  if (state === "done" && isMeasure(review.plan)) return `Next: finial report ${quoteForShell(file)}`;
  if (state === "done") return `Next: finial export ${quoteForShell(file)} --out labels.csv`;
  if (out !== undefined) return `Next, when the sheet is filled in: ${command} --corrections ${quoteForShell(out)}`;
  return `Next: ${command} for a page, or ${command} --out ${unusedName(state)} for a sheet`;
}

/** An edited sheet is never replaced, so the name that is suggested must be a new one. */
function unusedName(stem: string, count: number = 1): string {
  const name = `${stem}${count > 1 ? `-${count}` : ""}.xlsx`;
  return existsSync(name) ? unusedName(stem, count + 1) : name;
}
