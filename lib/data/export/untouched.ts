// Decides whether an existing file is an export that nobody has changed. Any other file may hold a person's work.

import { createHash } from "node:crypto";
import { createReadStream, existsSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { valueAt } from "../../core/base/json.js";
import type { Source } from "../../runners/dataset/sources.js";
import { replaceLines } from "../../runners/journal/disk.js";
import type { ReadOptions } from "../tables/options.js";
import type { Table } from "./table.js";

/** The word after the digest in the digest file, if the export contains decisions made by people. */
const REVIEWED = "reviewed";

/**
 * Adds the digest of a new export to the hidden file beside it. Call this before the export is replaced. The digest of
 * the export that is there stays, so that a crash between the two steps leaves a file that is still known.
 */
export async function keepDigest(path: string, digest: string, { decided }: Table): Promise<void> {
  const old = await findDigest(path);
  replaceLines(digestPathOf(path), [decided?.size ? `${digest} ${REVIEWED}` : digest, ...(old ? [old] : [])]);
}

/** The line of the digest file that matches the file as it is now. A file without one is not known to be an export. */
async function findDigest(path: string): Promise<string | undefined> {
  if (!existsSync(path) || !existsSync(digestPathOf(path))) return undefined;
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(path)) hash.update(chunk);
  const digest = hash.digest("hex");
  const lines = readFileSync(digestPathOf(path), "utf8").split("\n");
  return lines.find((line) => line.startsWith(digest));
}

function digestPathOf(path: string): string {
  return join(dirname(path), `.${basename(path)}.sha256`);
}

/** Says why the file at `path` must not be replaced with this table, if there is a reason. */
export async function objectionTo(path: string, table: Table): Promise<string | undefined> {
  const digest = await findDigest(path);
  if (digest === undefined || (await mayBeInput(path, table))) return "has been edited or is not an export";
  const id = digest.includes(REVIEWED) ? await findDroppedReview(path, table) : undefined;
  return id === undefined ? id : `has a person's decision on the id ${JSON.stringify(id)} that this export lacks`;
}

/**
 * A job can be run on an export, which must then be kept like any other input. The job's own export has one more column
 * of costs than that input: `row.costUsd`, or `row.row.costUsd` at the next stage.
 */
async function mayBeInput(path: string, { columns }: Table): Promise<boolean> {
  const inputCosts = columns.filter(({ name }) => /^(row\.)+costUsd$/.test(name));
  if (inputCosts.length === 0) return false;
  for await (const first of rowsOf(path, { needed: [] }))
    return !("row" in first) || inputCosts.some(({ name }) => valueAt(first.row, [name]) === undefined);
  return false;
}

/**
 * Finds an id that a person reviewed in the export at `path`, and whose review the new export would lose. That export
 * may be the last copy of the correction.
 */
async function findDroppedReview(path: string, { decided, idColumn }: Table): Promise<string | undefined> {
  for await (const source of rowsOf(path, { needed: ["source"] })) {
    if (!("row" in source) || valueAt(source.row, ["source"]) !== "person") continue;
    const id = String(valueAt(source.row, [idColumn])).trim();
    if (!decided?.has(id)) return id;
  }
  return undefined;
}

/** The readers are loaded on demand, because they bring in the SDK, and most exports need only a digest. */
async function* rowsOf(path: string, options: ReadOptions): AsyncGenerator<Source> {
  const { readFileRows } = await import("../tables/file.js");
  yield* readFileRows(path, options);
}
