// Whether a job is unfinished or outdated. A report sees neither the input nor the agent, so the job leaves it this file.

import { existsSync, readFileSync, rmSync } from "node:fs";
import { tryParseJson } from "../../core/base/json.js";
import { replaceLines } from "./disk.js";

interface JobStatus {
  /** Set if the job ended before the end of an input whose size is unknown, as it does under `limit`. */
  readonly hasRowsLeft?: boolean | undefined;
  /** Set if the file holds lines of another agent than the one that the job was last started with. */
  readonly isOutdated?: boolean | undefined;
}

/** @param out The path of the results file. */
export function readStatus(out: string): JobStatus {
  const path = `${out}.status`;
  return existsSync(path) ? Object(tryParseJson(readFileSync(path, "utf8"))) : {};
}

/** The file exists only while there is something to say. */
export function writeStatus(out: string, status: JobStatus): void {
  const path = `${out}.status`;
  if (status.hasRowsLeft || status.isOutdated) replaceLines(path, [JSON.stringify(status)]);
  else rmSync(path, { force: true });
}
