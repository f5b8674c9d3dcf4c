import { once } from "node:events";
import { existsSync } from "node:fs";
import { foldCase, listIds, plural, truncate } from "../core/base/text.js";
import { hasPayload } from "../core/record/run.js";
import { number } from "../data/report/format.js";
import { whyNotOneJob } from "../data/report/gates.js";
import { oneLine } from "../data/report/terminal.js";
import { ensurePlan, type PlanOptions } from "../data/review/plan.js";
import { hasSameTarget, Review } from "../data/review/review.js";
import { errorsAllowed, wrongRowsToPass } from "../data/review/sampling.js";
import type { PayloadSchema } from "../data/review/schema.js";
import { toSheet } from "../data/review/sheet/write.js";
import { describeStatus } from "../data/review/statement.js";
import { type Field, leavesOf, outerFieldsOf, WHOLE_PAYLOAD } from "../data/scoring/fields.js";
import { chooseConfidenceField } from "../data/scoring/payload-fields.js";
import { findLine } from "../data/scoring/read.js";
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
import { type LoadedAgent, loadAgent, readCorrections } from "./corrections.js";
import { withResults } from "./files.js";
import { checkOut, writeExport } from "./overwrite.js";
import type { Terminal } from "./terminal.js";

const HELP = `finial review RESULTS --agent AGENT_FILE [options]

Has people decide as few rows as it takes to promise an accuracy for the whole file: first a random sample, and then
the rows that the sample shows to be doubtful. Decisions are kept beside RESULTS, where export and report find them.

The first call makes a plan, which remembers these:
  --agent AGENT_FILE     the agent, whose schema checks people's answers
  --overall-accuracy X   the share of all rows that must end up right (default: 0.95)
  --by FIELD,...         the fields that must be right (default: the vote's, or else the whole payload)
  --confidence FIELD     take the confidence from this number in the payload (default: the vote's)
  --sample N             the size of the sample (default: about 7 times the square root of the rows, at 0.95)
  --seed S               the seed of the draw (default: 0)

  --out FILE             write the rows that wait now, as .xlsx, .csv or .jsonl
  --corrections FILE     read such a file back, whole or in part. May be repeated
  --sheet NAME           the sheet that has the corrections, in a workbook that has several
  --encoding NAME        the encoding of the corrections, such as windows-1252 (default: UTF-8)
  --json                 print { state, rows, decided, waiting, accuracy }
  --port N               without --out, --corrections and --json, a page is served, on this port (default: a free one)

Exit: 0 whatever the state; 1 if a row was refused, or the job is unfinished or mixes agents;
2 for a wrong command line, or an --out that may hold someone's work.`;

const FLAGS = {
  agent: TEXT,
  "overall-accuracy": TEXT,
  by: REPEATED,
  confidence: TEXT,
  sample: TEXT,
  seed: TEXT,
  out: TEXT,
  corrections: REPEATED,
  sheet: TEXT,
  encoding: TEXT,
  json: SWITCH,
  port: TEXT,
} as const;

const DEFAULT_ACCURACY = 0.95;
const PROGRESS_MS = 1000;
const MAX_PORT = 65_535;

type Flags = FlagValues<typeof FLAGS>;

export const command: Command<typeof FLAGS> = { help: HELP, operands: ["RESULTS"], flags: FLAGS, run };

async function run([file = ""]: string[], flags: Flags, terminal: Terminal): Promise<number> {
  const { out, json } = flags;
  if (out !== undefined) checkOut(out, file, flags.corrections);
  if (!flags.corrections && (flags.sheet ?? flags.encoding) !== undefined)
    throw new CommandLineError("--sheet and --encoding go with --corrections.");
  const isPage = (out ?? flags.corrections ?? json) === undefined;
  const port = toNumber("port", flags.port, "whole");
  if (port !== undefined && !isPage)
    throw new CommandLineError("--port is for the page, so leave out --out, --corrections and --json.");
  if ((port ?? 0) > MAX_PORT) throw new CommandLineError(`--port takes a number up to ${MAX_PORT}.`);

  return withResults(file, terminal, async (results) => {
    const fault = results.entries.size === 0 ? `${file} has no rows.` : whyNotOneJob(results);
    if (fault) throw new Error(fault);
    const review = new Review(results);
    const agent = await loadAgent(flags.agent, review);
    const { schema } = agent;
    const options = toPlanOptions(flags, review, agent);

    // The sheets are read first, so that a new plan need not sample the rows that they decide.
    review.by = options.by;
    const refused = await readCorrections(flags, review, schema, terminal);
    const isNew = !review.plans.some((plan) => hasSameTarget(plan, { ...options, results: review.digest }));
    await ensurePlan(review, schema, options, showProgress(terminal));
    if (isNew) describePlan(review, terminal);
    else warnOfIgnoredFlags(flags, options, review, terminal);

    if (isPage) await servePage(review, schema, port ?? 0, terminal);
    if (out !== undefined) {
      const table = toSheet(review, review.waiting(), schema);
      await writeExport(out, table);
      terminal.note(oneLine(`Wrote ${plural(table.ids.length, "row")} to ${out}.`));
    }
    if (refused > 0) terminal.warn(`${plural(refused, "row")} could not be taken. All the others are saved.`);
    const summary = [...describeStatus(review), nextStep(file, review, flags, refused)].map(oneLine).join("\n");
    if (json) terminal.note(summary);
    await terminal.print(json ? JSON.stringify(review.status()) : summary);
    return refused > 0 ? 1 : 0;
  });
}

/** Resolves after Ctrl-C. */
async function servePage(review: Review, schema: PayloadSchema, port: number, terminal: Terminal): Promise<void> {
  const { serveReview } = await import("../data/review/page/server.js");
  const server = await serveReview(review, schema, port);
  const interrupted = once(terminal.host.catchInterrupt(), "abort");
  terminal.note(describeStatus(review).map(oneLine).join("\n"));
  await terminal.print(`Review at ${server.url}`);
  terminal.note("Each decision is saved at once. Press Ctrl-C to stop.");
  await interrupted;
  await server.close();
  review.refresh();
}

/** A flag that is not given keeps its value from the last plan. */
function toPlanOptions(flags: Flags, { results, lastPlan }: Review, agent: LoadedAgent): PlanOptions {
  const { file, schema, voteFields } = agent;
  const first = findLine(results, ({ run }) => hasPayload(run))?.run;
  const given = leavesOf(first?.payload);
  const written = leavesOf(first?.payloadInput);
  if (written.length > 0 && written.every((field) => schema.shapesOf(field).length === 0))
    throw new CommandLineError(
      `The payloads in ${results.path} do not fit this agent's schema. Name their agent with --agent.`,
    );
  const known = [...schema.leaves(), ...given].flatMap((field) => [field, ...outerFieldsOf(field)]);
  const names = flags.by?.flatMap((list) => list.split(",")) ?? lastPlan?.by.map((field) => field.join("."));
  const asked = names?.map((name) => findField(name, known)) ?? voteFields?.map((name) => [name]) ?? WHOLE_PAYLOAD;
  const blind = schema.blindFields(asked);
  return {
    agent: file,
    accuracy: toTarget(flags["overall-accuracy"]) ?? lastPlan?.accuracy ?? DEFAULT_ACCURACY,
    by: [...new Map((blind ?? asked).map((field) => [field.join("."), field])).values()].sort(),
    isBlind: blind !== undefined,
    confidence: chooseConfidenceField(results, flags.confidence) ?? lastPlan?.confidence,
    seed: toNumber("seed", flags.seed, "whole") ?? lastPlan?.seed ?? 0,
    sampleSize: toNumber("sample", flags.sample, "count") ?? lastPlan?.sampleSize,
  };
}

function findField(name: string, known: Field[]): Field {
  const isNamed = (spell: (path: string) => string) => (field: Field) => spell(field.join(".")) === spell(name);
  const field =
    known.find(isNamed(String)) ?? known.find(isNamed((path) => foldCase(path).replace(/^payload(\.|$)/, "")));
  if (field) return field;
  const list = truncate([...new Set(known.map((one) => one.join(".")))].filter(Boolean).join(", "), 300);
  throw new CommandLineError(
    `The payload has no field "${name}". Name its fields with --by: ${list || "it has none"}.`,
  );
}

function showProgress(terminal: Terminal): (done: number, rows: number) => void {
  let [shownAt, shownTenth] = [performance.now(), -1];
  return (done, rows) => {
    const tenth = Math.floor((10 * done) / rows);
    if (tenth === shownTenth || performance.now() - shownAt < PROGRESS_MS) return;
    [shownAt, shownTenth] = [performance.now(), tenth];
    terminal.note(`Ordering the rows: ${number(done)} of ${number(rows)}.`);
  };
}

function describePlan({ plan, results, log, changedRows }: Review, terminal: Terminal): void {
  const { order, sample, accuracy } = plan;
  const settled = results.entries.size - order.length;
  const kept =
    settled > 0 ? `, and ${number(settled)} more stay as people decided them, or are known to need a person` : "";
  const size = `${number(sample.length)} of ${plural(order.length, "row")}`;
  terminal.note(oneLine(`The plan samples ${size}${kept}. It is in ${log.path}.`));
  if (changedRows.length > 0)
    terminal.warn(
      `The decisions on ${plural(changedRows.length, "row")} no longer count, because the input's cells or columns have changed: ${listIds(changedRows)}. They count again if you run those rows as they were.`,
    );
  if (wrongRowsToPass(order.length, sample.length, errorsAllowed(results.entries.size, accuracy)) < 0)
    terminal.warn("This sample is too small to vouch for any other row, so people will decide them all.");
}

function warnOfIgnoredFlags(flags: Flags, asked: PlanOptions, { plan }: Review, terminal: Terminal): void {
  const ignored = [
    flags.seed !== undefined && asked.seed !== plan.seed && "--seed",
    flags.sample !== undefined && asked.sampleSize !== plan.sampleSize && "--sample",
    flags.confidence !== undefined && asked.confidence !== plan.confidence && "--confidence",
  ].filter(Boolean);
  if (ignored.length > 0)
    terminal.warn(
      `The plan stands, and ignores ${ignored.join(" and ")}: drawing again until a sample is lucky would break the promise.`,
    );
}

function nextStep(file: string, review: Review, { out, corrections = [] }: Flags, refused: number): string {
  const quoted = (path: string): string => (/^[\w./:\\-]+$/.test(path) ? path : `'${path.replaceAll("'", "'\\''")}'`);
  const command = `finial review ${quoted(file)}`;
  const { state } = review.status();
  if (refused > 0)
    return `Next, correct the refused rows, and: ${command} ${corrections.map((path) => `--corrections ${quoted(path)}`).join(" ")}`;
  if (state === "done") return `Next: finial export ${quoted(file)} --out labels.csv`;
  if (out !== undefined) return `Next, when the sheet is filled in: ${command} --corrections ${quoted(out)}`;
  return `Next: ${command} for a page, or ${command} --out ${unusedName(state)} for a sheet`;
}

/** An edited sheet is never replaced, so the name that is suggested must be a new one. */
function unusedName(stem: string, count: number = 1): string {
  const name = `${stem}${count > 1 ? `-${count}` : ""}.xlsx`;
  return existsSync(name) ? unusedName(stem, count + 1) : name;
}
