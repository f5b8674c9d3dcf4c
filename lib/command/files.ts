import { statSync } from "node:fs";
import { Results } from "../store/results.js";
import { escapeControlCharacters } from "./terminal.js";

/** Opens results to read them. It takes no lock, so a job that is running can be looked at. */
export async function withResults(path: string, use: (results: Results) => void): Promise<void> {
  const results = await Results.open(path, "read");
  try {
    if (results.wasTorn)
      console.error(escapeControlCharacters(`finial: The last line of ${path} is incomplete, and is left out.`));
    use(results);
  } finally {
    await results.close();
  }
}

export function isSameFile(...paths: [string, string]): boolean {
  const [a, b] = paths.map((path) => statSync(path, { throwIfNoEntry: false, bigint: true }));
  return a !== undefined && a.ino === b?.ino && a.dev === b.dev;
}
