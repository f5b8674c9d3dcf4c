import { rmSync } from "node:fs";
import { extend, isObject } from "../base/json.js";
import { assert } from "../base/misuse.js";
import type { Checkpoint } from "../record/run.js";
import { Journal } from "./journal.js";
import type { Results } from "./results.js";

/** A row that is underway. */
export interface Unfinished {
  readonly id: string;
  /** The attempt that its line of results will have. */
  readonly attempt: number;
  /** A digest of the row, to notice that the input has changed. */
  readonly row: string;
  readonly checkpoint: Checkpoint;
}

/** On disk, each list holds only what follows the `kept` entries of the line before. Whole ones would be quadratic. */
interface Line extends Unfinished {
  readonly kept: Record<List, number>;
}

type List = "messages" | "turns" | "calls";

const LEAST_TO_COMPACT = 8 * 2 ** 20;

/** The latest checkpoint of each unfinished row, in a file beside the results and under their lock. */
export class Checkpoints {
  readonly rows = new Map<string, Unfinished>();
  readonly #journal: Journal;
  #compactAt = LEAST_TO_COMPACT;

  private constructor(path: string) {
    this.#journal = new Journal(path, "a+");
  }

  static async open(path: string, results: Results): Promise<Checkpoints> {
    const store = new Checkpoints(path);
    await store.#journal.scan('{"id":', (value) => {
      const line = checkLine(value);
      if (line.attempt < results.nextAttempt(line.id)) return;
      store.rows.set(line.id, expand(line, store.rows.get(line.id)?.checkpoint));
    });
    return store;
  }

  save(row: Unfinished): void {
    this.#journal.append(toLine(row, this.rows.get(row.id)?.checkpoint));
    this.rows.set(row.id, row);
    if (this.#journal.size >= this.#compactAt) this.#compact();
  }

  #compact(): void {
    this.#journal.rewrite(Array.from(this.rows.values(), (row) => toLine(row)));
    this.#compactAt = Math.max(LEAST_TO_COMPACT, 3 * this.#journal.size);
  }

  /** Leaves no file if no row is unfinished, and no line of a finished one. */
  close(): void {
    try {
      if (this.rows.size > 0) this.#compact();
    } catch {
      // The file is whole as it is, only longer.
    }
    this.#journal.close();
    if (this.rows.size === 0) rmSync(this.#journal.path, { force: true });
  }
}

function toLine({ id, attempt, row, checkpoint }: Unfinished, before?: Checkpoint): string {
  const shared = (list: List): number => {
    const [old, now] = [before?.[list] ?? [], checkpoint[list]];
    const firstChange = old.findIndex((entry, at) => entry !== now[at]);
    return firstChange < 0 ? old.length : firstChange;
  };
  const kept = { messages: shared("messages"), turns: shared("turns"), calls: shared("calls") };
  const rest = extend(checkpoint, {
    messages: checkpoint.messages.slice(kept.messages),
    turns: checkpoint.turns.slice(kept.turns),
    calls: checkpoint.calls.slice(kept.calls),
  });
  return JSON.stringify({ id, attempt, row, kept, checkpoint: rest } satisfies Line);
}

function expand({ kept, checkpoint, ...about }: Line, before: Checkpoint | undefined): Unfinished {
  const whole = <L extends List>(list: L): Checkpoint[L][number][] => {
    const old = before?.[list] ?? [];
    assert(old.length >= kept[list], "It continues a line that is missing.");
    return [...old.slice(0, kept[list]), ...checkpoint[list]];
  };
  return {
    ...about,
    checkpoint: { ...checkpoint, messages: whole("messages"), turns: whole("turns"), calls: whole("calls") },
  };
}

/** The checkpoint itself is checked when it is resumed. */
function checkLine(line: unknown): Line {
  assert(isObject(line) && isObject(line.kept) && isObject(line.checkpoint), "It is not a row's checkpoint.");
  return line as unknown as Line;
}
