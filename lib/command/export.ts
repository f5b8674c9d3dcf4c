import { listIds, number, plural } from "../core/base/text.js";
import { describeReview } from "../data/report/labelling.js";
import { oneLine } from "../data/report/terminal.js";
import { toLabels } from "../data/review/labels.js";
import { Review } from "../data/review/review.js";
import { type Command, type FlagValues, REPEATED, TEXT } from "./arguments.js";
import { warnOfUnfinishedRows, withResults } from "./files.js";
import { checkOut, writeExport } from "./overwrite.js";
import type { Terminal } from "./terminal.js";
import { Where } from "./where.js";

const HELP = `finial export RESULTS --out FILE [options]

Writes a table with a row for each id, in the input's order: the row's own columns, then stop, payload.FIELD
for each field, confidence if the agent votes, and costUsd. After \`finial review\` it has people's answers,
and more columns: source says whose each answer is (person, model or open), reviewer who gave it,
and model.FIELD what the model said.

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
    for (const warning of review.log.warnings()) terminal.warn(warning);
    if (review.hasBegun) await describeLabels(review, labels.ids, terminal);
    else
      terminal.note(oneLine(`They are the model's own answers, since there are no decisions in ${review.log.path}.`));
  });
  return 0;
}

/** The promise is about the whole file, so it is not made of a part. */
async function describeLabels(review: Review, ids: readonly string[], terminal: Terminal): Promise<void> {
  const open = ids.filter((id) => review.sourceOf(id) === "open");
  if (open.length > 0) terminal.warn(`The source is \`open\` for ${plural(open.length, "row")}: ${listIds(open)}.`);
  const isPart = ids.length < review.results.entries.size;
  const sentences = isPart
    ? ["No accuracy is promised for a part of the rows. Export them all for the statement."]
    : describeReview(review);
  await terminal.print(sentences.map(oneLine).join("\n"));
}
