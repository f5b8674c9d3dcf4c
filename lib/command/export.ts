import { listIds, plural } from "../core/base/text.js";
import { number } from "../data/report/format.js";
import { whyNotOneJob } from "../data/report/gates.js";
import { oneLine } from "../data/report/terminal.js";
import { toLabels } from "../data/review/labels.js";
import { Review } from "../data/review/review.js";
import { describeReviewers, describeStatus } from "../data/review/statement.js";
import { type Command, type FlagValues, REPEATED, TEXT } from "./arguments.js";
import { warnOfUnfinishedRows, withResults } from "./files.js";
import { checkOut, writeExport } from "./overwrite.js";
import type { Terminal } from "./terminal.js";
import { Where } from "./where.js";

const HELP = `finial export RESULTS --out FILE [options]

Writes a table with a row for each id, in the input's order: the row's own columns, then stop, payload.FIELD
for each field, confidence if the agent votes, and costUsd. After \`finial review\` it has people's answers,
and the column source says whose each answer is: person, model or open.

  --out FILE           a .csv, .xlsx or .jsonl file. One that exists is replaced only if it is an untouched export
  --where PATH=VALUE   only the rows with this value, such as payload.intent=refund. Also !=. May be repeated

Exit: 0 if the file was written; 1 if the export failed;
2 for a wrong command line, or an --out that may hold someone's work.`;

const FLAGS = { out: TEXT, where: REPEATED } as const;

type Flags = FlagValues<typeof FLAGS>;

export const command: Command<typeof FLAGS> = { help: HELP, operands: ["RESULTS"], flags: FLAGS, run };

async function run([file = ""]: string[], flags: Flags, terminal: Terminal): Promise<number> {
  const { out = "" } = flags;
  checkOut(out, file);
  const where = new Where(flags.where);

  await withResults(file, terminal, async (results) => {
    warnOfUnfinishedRows(file, terminal);
    const review = new Review(results);
    const labels = toLabels(review, (line) => where.matchesLine(line, review));
    where.assertPathsWereFound();
    await writeExport(out, labels);

    if (!labels.isInInputOrder)
      terminal.warn(`${file} does not record the input's order, so the rows keep the order of that file.`);
    const ofAll = where.isEmpty ? "" : `, of ${number(results.entries.size)} in all`;
    terminal.note(oneLine(`Wrote ${plural(labels.ids.length, "row")} to ${out}${ofAll}.`));
    if (review.hasBegun) await describeLabels(review, labels.ids, terminal);
  });
  return 0;
}

/** The promise is about the whole file, so it is not made of a part. */
async function describeLabels(review: Review, ids: readonly string[], terminal: Terminal): Promise<void> {
  const open = ids.filter((id) => review.sourceOf(id) === "open");
  if (open.length > 0) terminal.warn(`The source is \`open\` for ${plural(open.length, "row")}: ${listIds(open)}.`);
  const fault = review.lastPlan && whyNotOneJob(review.results);
  const sentences = review.lastPlan ? describeStatus(review) : describeReviewers(review);
  if (fault) await terminal.print(oneLine(`No accuracy is promised, because ${fault}`));
  else if (review.lastPlan && ids.length < review.results.entries.size)
    await terminal.print("No accuracy is promised for a part of the rows. Export them all for the statement.");
  else if (sentences.length > 0) await terminal.print(sentences.map(oneLine).join("\n"));
}
