import { statSync } from "node:fs";
import { isObject } from "../base/json.js";
import { plural } from "../base/text.js";
import { readRows } from "../input/file.js";
import { oneLine } from "../report/terminal.js";
import { writerFor, writeTable } from "../results/export.js";
import { type Table, toTable } from "../results/table.js";
import { CommandLineError, parse, TEXT } from "./arguments.js";
import { isSameFile, warn, warnOfUnfinishedRows, withResults } from "./files.js";

export const help = `finial export RESULTS --out FILE

Writes a table with a row for each id, in the input's order: the row's own columns, then stop,
payload.FIELD for each field, and costUsd. A run without a payload has empty cells.

  --out FILE   a .csv, .xlsx or .jsonl file. One that exists is replaced only if it is an earlier export`;

export async function run(args: string[]): Promise<number> {
  const { RESULTS, out = "" } = parse(args, ["RESULTS"], { out: TEXT });
  const writer = writerFor(out);
  if (!writer) throw new CommandLineError("Name a .csv, .xlsx or .jsonl file with --out.");
  if (isSameFile(out, RESULTS)) throw new CommandLineError("--out would overwrite the results.");

  await withResults(RESULTS, async (results) => {
    warnOfUnfinishedRows(RESULTS);
    const table = toTable(results);
    if (statSync(out, { throwIfNoEntry: false })?.size && !(await isEarlierExport(out, table)))
      throw new CommandLineError(
        `--out would overwrite ${out}, which may be an input. Choose another name, or delete it.`,
      );
    await writeTable(table, writer, out);
    if (!table.isInInputOrder)
      warn(`${RESULTS} does not record the input's order, so the rows keep the order of that file.`);
    console.error(oneLine(`Wrote ${plural(table.rowCount, "row")} to ${out}.`));
  });
  return 0;
}

/** Results do not name their input, so every file is taken for one, unless its columns end as an export's do. */
async function isEarlierExport(path: string, { columns }: Table): Promise<boolean> {
  const wasRunOnExport = columns.some(({ name }) => name === "row.costUsd");
  if (wasRunOnExport) return false;
  try {
    for await (const source of readRows(path, { needed: ["stop", "costUsd"] })) {
      const names = "row" in source && isObject(source.row) ? Object.keys(source.row) : [];
      return names.includes("stop") && names.at(-1) === "costUsd";
    }
    // It has the header and no row.
    return true;
  } catch {
    return false;
  }
}
