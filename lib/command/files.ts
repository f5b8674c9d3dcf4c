import { existsSync, realpathSync, statSync } from "node:fs";
import { relative } from "node:path";
import { messageOf } from "../core/base/text.js";
import { hasUnfinishedRows } from "../data/report/completeness.js";
import { Results } from "../runners/journal/results.js";
import type { Terminal } from "./terminal.js";

/** Opens results to read them. It takes no lock, so a job that is running can be looked at. */
export async function withResults<T>(
  path: string,
  { warn }: Terminal,
  use: (results: Results) => Promise<T>,
): Promise<T> {
  const results = await Results.open(path, "read");
  try {
    if (results.wasTorn) warn(`The last line of ${path} is incomplete, and is left out.`);
    return await use(results);
  } finally {
    await results.close();
  }
}

export function warnOfUnfinishedRows(path: string, { warn }: Terminal): void {
  if (hasUnfinishedRows(path)) warn(`Some rows are unfinished. They and their cost are left out of ${path}.`);
}

/** The exports of a user's TypeScript or JavaScript file. */
export async function importFile(path: string): Promise<Record<string, unknown>> {
  if (!existsSync(path)) throw new Error(`There is no file ${path}.`);
  const { createJiti } = await import("jiti");
  return createJiti(import.meta.url, { interopDefault: false })
    .import<Record<string, unknown>>(realpathSync(path))
    .catch((cause) => {
      throw new Error(`${path} could not be loaded: ${messageOf(cause)}`, { cause });
    });
}

export function isSameFile(...paths: [string, string]): boolean {
  const [a, b] = paths.map((path) => statSync(path, { throwIfNoEntry: false, bigint: true }));
  if (!a || !b) return false;
  // Some network drives on Windows give every file the inode 0.
  return a.ino === 0n ? relative(...paths) === "" : a.ino === b.ino && a.dev === b.dev;
}
