import { appendFileSync, rmSync, statSync } from "node:fs";
import { setImmediate as nextTick } from "node:timers/promises";
import { deltaBetween } from "../../core/record/delta.js";
import { parseRecord } from "../../core/record/parse.js";
import type { Checkpoint } from "../../core/record/run.js";
import { applyStoredDelta } from "../../core/record/upgrade.js";
import { Journal } from "./journal.js";
import type { Results } from "./results.js";

export interface RowKey {
  readonly id: string;
  /** The `attempt` number that the row's line in the results file will have. */
  readonly attempt: number;
  /** A digest of the row, to notice that the input has changed. */
  readonly row: string;
  /** What the row had cost before it started over. It goes into the row's line in the results file. */
  readonly earlierCostUsd?: number | undefined;
}

/** A row that is underway. */
interface Unfinished extends RowKey {
  readonly checkpoint: Checkpoint;
}

const MIN_BYTES_TO_COMPACT = 8 * 2 ** 20;
/** The file is compacted when it has grown by this factor, so that total writes stay proportional to the work done. */
const GROWTH_TO_COMPACT = 8;

/** Stores the latest checkpoint of each unfinished row. The file is next to the results file, and shares its lock. */
export class Checkpoints {
  readonly rows = new Map<string, Unfinished>();
  readonly #journal: Journal;
  #compactAt = MIN_BYTES_TO_COMPACT;

  private constructor(
    path: string,
    private readonly results: Results,
  ) {
    // Checkpoints hold transcripts, so a new file gets no wider permissions than the results have.
    appendFileSync(path, "", { mode: statSync(results.path).mode });
    this.#journal = new Journal(path, "a+", results.lock);
  }

  static async open(path: string, results: Results): Promise<Checkpoints> {
    const store = new Checkpoints(path, results);
    const stored = new Map<string, RowKey & { checkpoint: unknown }>();
    await store.#journal.scan('{"id":', (line) => {
      const { id, attempt, row, earlierCostUsd }: RowKey = Object(line);
      if (attempt < results.nextAttempt(id)) return;
      stored.set(id, {
        id,
        attempt,
        row,
        earlierCostUsd,
        checkpoint: applyStoredDelta(stored.get(id)?.checkpoint, line),
      });
    });
    for (const [id, row] of stored) store.rows.set(id, { ...row, checkpoint: parseRecord(row.checkpoint) });
    return store;
  }

  assertLocked(): void {
    this.results.lock?.assertHeld();
  }

  /** @param previous The checkpoint that this run saved last. The line holds only what has changed since. */
  save({ id, attempt, row, earlierCostUsd }: RowKey, checkpoint: Checkpoint, previous: Checkpoint | undefined): void {
    this.#journal.append(
      JSON.stringify({ id, attempt, row, earlierCostUsd, delta: deltaBetween(previous, checkpoint) }),
    );
    this.rows.set(id, { id, attempt, row, earlierCostUsd, checkpoint });
    if (this.#journal.size >= this.#compactAt) this.#compact();
  }

  /** Resolves once the saved checkpoints would survive a power cut. Rows that ask in the same tick share one sync. */
  async sync(): Promise<void> {
    await nextTick();
    this.#journal.sync();
  }

  /**
   * Rewrites the file with one line for each unfinished row. A failure is ignored, because the old file is still valid.
   */
  #compact(): void {
    const toLine = ({ checkpoint, ...row }: Unfinished): object => ({
      ...row,
      delta: deltaBetween(undefined, checkpoint),
    });
    try {
      // A finished row's checkpoints may go only once its result is on the disk, or its tools could run again.
      this.results.sync();
      this.#journal.rewrite(Array.from(this.rows.values(), (row) => JSON.stringify(toLine(row))));
    } catch {}
    this.#compactAt = Math.max(MIN_BYTES_TO_COMPACT, GROWTH_TO_COMPACT * this.#journal.size);
  }

  /** Removes the lines of finished rows, and deletes the file if all rows have finished. */
  close(): void {
    if (this.rows.size > 0) this.#compact();
    this.#journal.close();
    if (this.rows.size > 0 || !this.results.lock?.isHeld()) return;
    this.results.sync();
    rmSync(this.#journal.path, { force: true });
  }
}
