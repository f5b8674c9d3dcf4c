import { existsSync, readFileSync, rmSync } from "node:fs";
import { deepEqual, tryParseJson, valueAt } from "../../core/base/json.js";
import { STOPS } from "../../core/record/run.js";
import { replaceLines } from "./disk.js";
import type { Entry } from "./results.js";

export const REDO_KINDS = [...STOPS, "failed", "changed"] as const;
export type RedoKind = (typeof REDO_KINDS)[number];

/** Decides which rows `redo` runs again. Its state is saved, so that an interrupted redo continues where it stopped. */
export class Redo {
  readonly #kinds: RedoKind[];
  /** The size of the results file when this redo began. Lines after that offset were written by this redo. */
  readonly #before: number;

  constructor(
    private readonly path: string,
    kinds: readonly RedoKind[],
    resultsSize: number,
  ) {
    this.#kinds = kinds.toSorted();
    const begun = existsSync(path) ? tryParseJson(readFileSync(path, "utf8")) : undefined;
    const isContinued = deepEqual(valueAt(begun, ["stops"]), this.#kinds);
    this.#before = isContinued ? Number(valueAt(begun, ["before"])) : resultsSize;
  }

  begin(): void {
    if (this.#kinds.length > 0) replaceLines(this.path, [JSON.stringify({ stops: this.#kinds, before: this.#before })]);
  }

  /** `failed` excludes transient errors. Every start resumes those rows anyway, without repeating their tool calls. */
  includes({ stop, offset, hasAnswer, isTransient }: Entry): boolean {
    const isFailed = this.#kinds.includes("failed") && !hasAnswer && !isTransient;
    return offset < this.#before && (isFailed || this.#kinds.includes(stop));
  }

  /**
   * Whether to redo rows from a different agent. Rows that this redo has replaced no longer differ, so no offset is
   * needed.
   */
  get includesChanged(): boolean {
    return this.#kinds.includes("changed");
  }

  /** Deletes the saved state once the job is complete, so that the next redo starts afresh. */
  end(): void {
    rmSync(this.path, { force: true });
  }
}
