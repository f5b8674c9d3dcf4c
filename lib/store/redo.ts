import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { deepEqual, tryParseJson, valueAt } from "../base/json.js";
import { STOPS } from "../record/run.js";
import type { Entry } from "./results.js";

export const REDO_KINDS = [...STOPS, "failed", "changed"] as const;
export type RedoKind = (typeof REDO_KINDS)[number];

/** Which lines are to be run again. It is kept in a file, so that a redo that is cut short does not start over. */
export class Redo {
  readonly #stops: RedoKind[];
  /** The length of the results when this redo began. Later lines are its own. */
  readonly #before: number;

  constructor(
    private readonly path: string,
    kinds: readonly RedoKind[],
    resultsSize: number,
  ) {
    this.#stops = kinds.toSorted();
    const begun = existsSync(path) ? tryParseJson(readFileSync(path, "utf8")) : undefined;
    const isContinued = deepEqual(valueAt(begun, ["stops"]), this.#stops);
    this.#before = isContinued ? Number(valueAt(begun, ["before"])) : resultsSize;
  }

  begin(): void {
    if (this.#stops.length > 0)
      writeFileSync(this.path, `${JSON.stringify({ stops: this.#stops, before: this.#before })}\n`);
  }

  /** A transient failure is not `failed`: any start continues it, which repeats none of its calls. */
  includes({ stop, offset, hasAnswer, isTransient }: Entry): boolean {
    const isFailed = this.#stops.includes("failed") && !hasAnswer && !isTransient;
    return offset < this.#before && (isFailed || this.#stops.includes(stop));
  }

  /** It needs no offset: a row that this redo has replaced is no longer another agent's. */
  get includesChanged(): boolean {
    return this.#stops.includes("changed");
  }

  /** For a job that is complete. The next redo is a new one. */
  end(): void {
    rmSync(this.path, { force: true });
  }
}
