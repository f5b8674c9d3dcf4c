// A checkpoint as the difference from the one before. Storing whole ones would take quadratic space.

import { assert } from "../base/misuse.js";
import type { Checkpoint } from "./run.js";

/** How many entries of each list are as they were. */
export type Kept = Record<"messages" | "turns" | "calls", number>;

export interface Delta {
  readonly kept: Kept;
  /** Its lists hold only what follows the kept entries. */
  readonly checkpoint: Checkpoint;
}

export const NOTHING_KEPT: Kept = { messages: 0, turns: 0, calls: 0 };

export function applyDelta(before: Checkpoint | undefined, { kept, checkpoint }: Delta): Checkpoint {
  return {
    ...checkpoint,
    messages: join(before?.messages, kept.messages, checkpoint.messages),
    turns: join(before?.turns, kept.turns, checkpoint.turns),
    calls: join(before?.calls, kept.calls, checkpoint.calls),
  };
}

function join<T>(old: readonly T[] = [], kept: number, added: readonly T[]): T[] {
  assert(old.length >= kept, "It continues a checkpoint that is missing.");
  return old.slice(0, kept).concat(added);
}
