// Writes the command's output files, but never over one that may hold a person's work.

import { createHash, type Hash } from "node:crypto";
import { createWriteStream, mkdirSync, statSync, writeFile } from "node:fs";
import { readFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import { promisify } from "node:util";
import type { Table } from "../data/export/table.js";
import { keepDigest, objectionTo } from "../data/export/untouched.js";
import { writerFor } from "../data/export/write.js";
import { Log } from "../data/review/log.js";
import { Draft } from "../runners/journal/disk.js";
import { CommandLineError } from "./arguments.js";
import { isSameFile } from "./files.js";

type Content = Iterable<string> | AsyncIterable<string | Buffer>;

const write = promisify(writeFile);
const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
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
  await replaceFile(path, {
    flag: "--out",
    content: hashing(writerFor(path)?.(table) ?? [], hash),
    findObjection: () => objectionTo(path, table),
    beforeCommit: () => keepDigest(path, hash.digest("hex"), table),
  });
}

/** Writes an HTML report. Its digest goes in a final comment, because the page is often shared without other files. */
export async function writePage(path: string, pieces: Iterable<string>): Promise<void> {
  await replaceFile(path, {
    flag: "--html",
    content: withDigest(pieces),
    findObjection: async () =>
      isUntouchedPage(await readFile(path, "utf8")) ? undefined : "has been edited or is not a report",
  });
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

interface Replacement {
  /** The flag that named the file. */
  readonly flag: string;
  readonly content: Content;
  /** Gives a reason to keep the file that is there, if there is one. It is not called for an empty file. */
  findObjection(): Promise<string | undefined>;
  beforeCommit?(): Promise<void>;
}

/** Replaces the file in one step, so that a failure never leaves a part of it. */
async function replaceFile(path: string, { flag, content, findObjection, beforeCommit }: Replacement): Promise<void> {
  const stats = statSync(path, { throwIfNoEntry: false });
  // A pipe or a device, such as /dev/stdout, holds nothing to lose, and must not be replaced by a file.
  if (stats && !stats.isFile()) return pipeline(content, createWriteStream(path));
  const before = stateOf(path);
  const objection = stats?.size ? await findObjection() : undefined;
  if (objection !== undefined)
    throw new CommandLineError(
      `${flag} would overwrite ${path}, which ${objection}. Choose another name, or delete it.`,
    );

  mkdirSync(dirname(path), { recursive: true });
  const draft = new Draft(path);
  const stop = (signal: NodeJS.Signals): void => {
    draft.discard();
    process.kill(process.pid, signal);
  };
  for (const signal of STOP_SIGNALS) process.once(signal, stop);
  try {
    for await (const piece of content) await write(draft.fd, piece);
    await beforeCommit?.();
    if (stateOf(path) !== before) throw new Error(`Another program has just saved ${path}, so it was not replaced.`);
    draft.commit();
  } finally {
    for (const signal of STOP_SIGNALS) process.off(signal, stop);
    draft.discard();
  }
}

function stateOf(path: string): string | undefined {
  const stats = statSync(path, { throwIfNoEntry: false });
  return stats && `${stats.size} ${stats.mtimeMs}`;
}
