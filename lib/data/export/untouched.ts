// Decides whether an existing file is an export that nobody has changed. Any other file may hold a person's work.

import { createHash } from "node:crypto";
import { createReadStream, existsSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { valueAt } from "../../core/base/json.js";
import type { Source } from "../../runners/dataset/sources.js";
import type { ReadOptions } from "../tables/options.js";
import type { Table } from "./table.js";

/** The word after the digest in the digest file, if the export contains decisions made by people. */
const REVIEWED = "reviewed";

/** Keeps the digest of a new export in a hidden file beside it. */
export function keepDigest(path: string, digest: string, { decided }: Table): void {
  writeFileSync(digestPathOf(path), decided?.size ? `${digest} ${REVIEWED}\n` : `${digest}\n`);
}

function readDigestFile(path: string): string[] {
  const digestPath = digestPathOf(path);
  return existsSync(digestPath) ? readFileSync(digestPath, "utf8").trim().split(" ") : [];
}

function digestPathOf(path: string): string {
  return join(dirname(path), `.${basename(path)}.sha256`);
}

async function digestOfFile(path: string): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(path)) hash.update(chunk);
  return hash.digest("hex");
}

/** A file without a digest is not known to be an export, so it does not count as one. */
export async function isUntouchedExport(path: string, table: Table): Promise<boolean> {
  const [kept] = readDigestFile(path);
  return kept !== undefined && kept === (await digestOfFile(path)) && !(await mayBeInput(path, table));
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
export async function findDroppedReview(path: string, { decided, idColumn }: Table): Promise<string | undefined> {
  if (!readDigestFile(path).includes(REVIEWED)) return undefined;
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
