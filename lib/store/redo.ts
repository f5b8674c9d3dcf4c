import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { deepEqual, tryParseJson, valueAt } from "../base/json.js";
import type { Stop } from "../record/run.js";
import type { Entry, Results } from "./results.js";

/** Which lines are to be run again. It is kept in a file, so that a redo that is cut short does not start over. */
export class Redo {
  readonly #stops: Stop[];
  /** The length of the results when this redo began. Later lines are its own. */
  readonly #before: number;

  constructor(
    private readonly path: string,
    stops: readonly Stop[],
    results: Results,
  ) {
    this.#stops = stops.toSorted();
    const begun = existsSync(path) ? tryParseJson(readFileSync(path, "utf8")) : undefined;
    const isContinued = deepEqual(valueAt(begun, ["stops"]), this.#stops);
    this.#before = isContinued ? Number(valueAt(begun, ["before"])) : results.size;
    if (stops.length > 0 && !isContinued)
      writeFileSync(path, `${JSON.stringify({ stops: this.#stops, before: this.#before })}\n`);
  }

  includes({ stop, offset }: Entry): boolean {
    return offset < this.#before && this.#stops.includes(stop);
  }

  /** For a job that is complete. The next redo is a new one. */
  end(): void {
    rmSync(this.path, { force: true });
  }
}
