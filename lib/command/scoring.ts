// The options that say what is right, which `report` and `show` share.

import { isObject } from "../base/json.js";
import { plural, truncate } from "../base/text.js";
import { cellOf, findColumn, listColumns } from "../dataset/columns.js";
import { hasPayload } from "../record/run.js";
import { DEFAULT_FIELD, payloadField } from "../results/field.js";
import { type GoldSource, goldMatcher, isLabel } from "../results/gold.js";
import type { Scorer, Scoring } from "../results/judge.js";
import { findLine, idColumnsOf, linesOf } from "../results/read.js";
import type { Results } from "../store/results.js";
import { CommandLineError, TEXT, toEncoding } from "./arguments.js";
import { importFile, warn } from "./files.js";

export const SCORING_FLAGS = {
  by: TEXT,
  gold: TEXT,
  "gold-from": TEXT,
  id: TEXT,
  sheet: TEXT,
  encoding: TEXT,
  score: TEXT,
};

export const SCORING_HELP = `  --by FIELD          the payload field to count and compare (default: status)
  --gold COLUMN       the column of labels that this field should equal
  --gold-from FILE    take that column from FILE, joined by id; --id, --sheet and --encoding say how to read it
  --score FILE        judge by FILE's default export, which takes a results line and returns a boolean or 0 to 1`;

type Flags = { [Name in keyof typeof SCORING_FLAGS]?: string | undefined };

export async function toScoring(results: Results, flags: Flags): Promise<Scoring & { by: string }> {
  const { gold: column, "gold-from": file } = flags;
  if (file !== undefined && column === undefined)
    throw new CommandLineError("Name the column of labels in --gold-from with --gold.");
  if (file === undefined && (flags.id ?? flags.sheet ?? flags.encoding) !== undefined)
    throw new CommandLineError("--id, --sheet and --encoding are for the file in --gold-from.");

  const by = toField(results, flags);
  const scorer = flags.score === undefined ? undefined : await loadScorer(flags.score);
  if (column === undefined) return { by, scorer };
  const labelOf = file === undefined ? labelsInRows(results, column) : await labelsInFile(results, file, column, flags);
  return { by, scorer, gold: goldMatcher({ column, by, labelOf }, linesOf(results)) };
}

/** The payload's own spelling of the field. Labels go with its only field, if it has no other. */
function toField(results: Results, flags: Flags): string {
  const example = findLine(results, ({ run }) => hasPayload(run))?.run.payload;
  const fields = isObject(example) ? Object.keys(example) : [];
  const hasDefault = (): boolean => !!findLine(results, ({ run }) => payloadField(run, DEFAULT_FIELD) !== undefined);
  const only = flags.gold !== undefined && fields.length === 1 && !hasDefault() ? fields[0] : undefined;
  const asked = flags.by ?? only ?? DEFAULT_FIELD;
  const by = findColumn(example, asked) ?? asked;
  const isNeeded = example !== undefined && (flags.by ?? flags.gold) !== undefined;
  if (isNeeded && !findLine(results, ({ run }) => payloadField(run, by) !== undefined))
    throw new CommandLineError(
      `No payload has the field "${by}". Name one with --by: ${listColumns(example) || "none"}.`,
    );
  return by;
}

async function loadScorer(file: string): Promise<Scorer> {
  const { default: score } = await importFile(file);
  if (typeof score === "function") return { file, score: (line) => score(line) };
  throw new Error(`The default export of ${file} must be a function that takes a results line.`);
}

function labelsInRows(results: Results, column: string): GoldSource["labelOf"] {
  const [first] = linesOf(results);
  if (first && !findLine(results, ({ row }) => isLabel(cellOf(row, column))))
    throw new CommandLineError(
      `No row has a label in "${column}". The columns are: ${listColumns(first.row) || "none"}.`,
    );
  return ({ row }) => cellOf(row, column);
}

async function labelsInFile(
  results: Results,
  file: string,
  column: string,
  flags: Flags,
): Promise<GoldSource["labelOf"]> {
  const { readLabels } = await import("../input/labels.js");
  const [first] = linesOf(results);
  const ownIdColumns = idColumnsOf(results);
  const labels = await readLabels(file, {
    column,
    idColumns: flags.id === undefined ? [...ownIdColumns, "id"] : [flags.id],
    mayBeNumbered: flags.id === undefined && ownIdColumns.length === 0 && /^\d+$/.test(first?.id ?? ""),
    sheet: flags.sheet,
    encoding: toEncoding(flags.encoding),
    onNotice: warn,
  });
  if (labels.size === 0) throw new CommandLineError(`No row of ${file} has a label in "${column}".`);

  const strays = [...labels.keys()].filter((id) => !results.entries.has(id));
  const example = JSON.stringify(truncate(strays[0] ?? "", 80));
  if (first && strays.length === labels.size) {
    throw new CommandLineError(
      `No id in ${file} is in the results: it has ${example}, and they have ${JSON.stringify(first.id)}. Name its column of ids with --id.`,
    );
  }
  if (strays.length > 0) warn(`${file} labels ${plural(strays.length, "id")} with no result, such as ${example}.`);
  return ({ id }) => labels.get(id);
}
