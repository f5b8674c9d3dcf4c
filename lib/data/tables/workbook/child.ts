// The program that `read.ts` starts. It prints a sheet's rows as JSON Lines.

import { pipeline } from "node:stream/promises";
import { isBlank, messageOf } from "../../../core/base/text.js";
import type { Source } from "../../../runners/dataset/sources.js";
import { findHeader, type Header } from "../header.js";
import { isUsed, type ReadOptions } from "../options.js";
import { toRow } from "../table.js";
import { fillMergedCells, joinHeaderRows } from "./merged.js";
import { ROUNDED_INTEGER } from "./prepare.js";
import { headOf, loadSheet, type Sheet, UNCALCULATED } from "./sheet.js";

export interface Job {
  readonly path: string;
  readonly options: ReadOptions;
  /** The limit on what is unpacked, and on what is printed. Both are held outside the heap. */
  readonly maxBytes: number;
}

export type Message = Source | { notice: string } | { error: string };

const job: Job = JSON.parse(process.argv[2] ?? "");
void pipeline(printed(job), process.stdout);

async function* printed({ path, options, maxBytes }: Job): AsyncGenerator<string> {
  const line = (message: Message): string => `${JSON.stringify(message)}\n`;
  const onNotice = (notice: string): boolean => process.stdout.write(line({ notice }));
  try {
    const sheet = await loadSheet(path, { ...options, onNotice }, maxBytes);
    for (const source of rowsOf(path, sheet, { ...options, onNotice })) yield line(source);
  } catch (thrown) {
    yield line({ error: messageOf(thrown) });
  }
}

function* rowsOf(path: string, sheet: Sheet, options: ReadOptions): Generator<Source> {
  const { grid, faults, merges } = sheet;
  const header = headerOf(path, sheet, options);
  fillMergedCells(grid, merges, header);
  fillMergedCells(faults, merges, header);
  const columns = header.names.map((name, at) => ({ name: name.trim(), at })).filter(({ name }) => !isBlank(name));
  const used = columns.filter(({ name }) => isUsed(name, options));
  const exact = options.isForReview ? [] : columns.filter(({ name }) => isUsed(name, { ...options, optional: ["id"] }));

  for (const [row, cells] of grid.entries()) {
    if (row < header.number) continue;
    const where = `line ${row + 1}`;
    const broken = used.find(({ at }) => faults[row]?.[at]);
    const rounded = exact.find(({ at }) => ROUNDED_INTEGER.test(cells[at] ?? ""));
    if (broken) yield { where, fault: `\`${broken.name}\` holds ${faults[row]?.[broken.at]}` };
    else if (rounded) {
      const fault = `The number in \`${rounded.name}\` has lost digits, since Excel keeps only 15. Format the column as text, and fill it again.`;
      yield { where, fault };
    } else yield* toRow(where, cells, header);
  }
}

function headerOf(path: string, { grid, faults, merges }: Sheet, options: ReadOptions): Header {
  const head = headOf(grid);
  try {
    return findHeader(path, [joinHeaderRows(head, merges, options.needed)], options);
  } catch (cause) {
    if (!faults.slice(0, head[0]?.number).flat().includes(UNCALCULATED)) throw cause;
    throw new Error(`${messageOf(cause)} The top of the sheet has ${UNCALCULATED}`, { cause });
  }
}
