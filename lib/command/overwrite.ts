// Writes the command's output files, but never over one that may hold a person's work.

import { createHash, type Hash } from "node:crypto";
import { createWriteStream, realpathSync, statSync } from "node:fs";
import { mkdir, readFile, rename, rm } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import type { Table } from "../data/export/table.js";
import { findDroppedReview, isUntouchedExport, keepDigest } from "../data/export/untouched.js";
import { writerFor } from "../data/export/write.js";
import { Log } from "../data/review/log.js";
import { CommandLineError } from "./arguments.js";
import { isSameFile } from "./files.js";

type Content = Iterable<string> | AsyncIterable<string | Buffer>;

const DIGEST_COMMENT = "<!-- finial sha256 ";

/** Checks `--out` before any work is done. */
export function checkOut(out: string, results: string, corrections: string[] = []): void {
  if (!writerFor(out)) throw new CommandLineError("Name a .csv, .xlsx or .jsonl file with --out.");
  if (isSameFile(out, results)) throw new CommandLineError("--out would overwrite the results.");
  if (resolve(out) === resolve(new Log(results).path))
    throw new CommandLineError("--out would overwrite the decisions.");
  if (corrections.some((path) => isSameFile(out, path)))
    throw new CommandLineError("--out would overwrite the corrections. Choose another name.");
}

export async function writeExport(path: string, table: Table): Promise<void> {
  const hash = createHash("sha256");
  await replaceFile(path, hashing(writerFor(path)?.(table) ?? [], hash), async () => {
    if (!(await isUntouchedExport(path, table)))
      return `--out would overwrite ${path}, which has been edited or is not an export.`;
    const id = await findDroppedReview(path, table);
    if (id === undefined) return undefined;
    return `--out would overwrite ${path}, which has a person's decision on the id ${JSON.stringify(id)} that this export lacks.`;
  });
  keepDigest(path, hash.digest("hex"), table);
}

/** Writes an HTML report. Its digest goes in a final comment, because the page is often shared without other files. */
export async function writePage(path: string, pieces: Iterable<string>): Promise<void> {
  await replaceFile(path, withDigest(pieces), async () =>
    isUntouchedPage(await readFile(path, "utf8"))
      ? undefined
      : `--html would overwrite ${path}, which has been edited or is not a report.`,
  );
}

async function* withDigest(pieces: Content): AsyncGenerator<string | Buffer> {
  const hash = createHash("sha256");
  yield* hashing(pieces, hash);
  yield toComment(hash);
}

function isUntouchedPage(text: string): boolean {
  const at = text.lastIndexOf(DIGEST_COMMENT);
  return at >= 0 && text.slice(at) === toComment(createHash("sha256").update(text.slice(0, at)));
}

function toComment(hash: Hash): string {
  return `${DIGEST_COMMENT}${hash.digest("hex")} -->\n`;
}

async function* hashing(pieces: Content, hash: Hash): AsyncGenerator<string | Buffer> {
  for await (const piece of pieces) {
    hash.update(piece);
    yield piece;
  }
}

/**
 * Replaces the file atomically, so that a failure never leaves a partial file.
 *
 * @param findObjection Returns a reason to keep the existing file, if there is one. It is not called for an empty file.
 */
async function replaceFile(
  path: string,
  content: Content,
  findObjection: () => Promise<string | undefined>,
): Promise<void> {
  const stats = statSync(path, { throwIfNoEntry: false });
  // A pipe or a device, such as /dev/stdout, holds nothing to lose, and must not be replaced by a file.
  if (stats && !stats.isFile()) return pipeline(content, createWriteStream(path));
  const before = stateOf(path);
  const objection = stats?.size ? await findObjection() : undefined;
  if (objection !== undefined) throw new CommandLineError(`${objection} Choose another name, or delete it.`);

  const target = stats ? realpathSync(path) : path;
  const draft = `${target}.${process.pid}.part`;
  await mkdir(dirname(path), { recursive: true });
  try {
    await pipeline(content, createWriteStream(draft));
    if (stateOf(path) !== before) throw new Error(`Another program has just saved ${path}, so it was not replaced.`);
    await rename(draft, target);
  } finally {
    await rm(draft, { force: true });
  }
}

function stateOf(path: string): string | undefined {
  const stats = statSync(path, { throwIfNoEntry: false });
  return stats && `${stats.size} ${stats.mtimeMs}`;
}
