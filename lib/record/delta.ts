// A checkpoint as the difference from the one before. Storing whole ones would take quadratic space.

import { mapChildren, valueAt } from "../base/json.js";
import { assert } from "../base/misuse.js";
import type { Checkpoint, OpenCalls, Progress } from "./run.js";

/** How many entries of each list are as they were. */
export interface Kept {
  messages: number;
  turns: number;
  calls: number;
  /** The same for the lists in `progress.open`, while it holds the same turn's calls. */
  open?: Record<string, number> | undefined;
  /** Set if `progress.summary` is as it was, and so is left out. */
  summary?: true | undefined;
}

export interface Delta {
  readonly kept: Kept;
  /** Its lists hold only what follows the kept entries. It has `input` only if no message is kept. */
  readonly checkpoint: Checkpoint;
}

export const NOTHING_KEPT: Readonly<Kept> = { messages: 0, turns: 0, calls: 0 };

export function lengthsOf({ messages, turns, calls, progress: { open, summary } }: Checkpoint): Kept {
  const lists = Object.entries(open?.kind === "calls" ? open : {}).filter(([, list]) => Array.isArray(list));
  const inOpen = lists.length > 0 ? Object.fromEntries(lists.map(([name, list]) => [name, list.length])) : undefined;
  return {
    messages: messages.length,
    turns: turns.length,
    calls: calls.length,
    open: inOpen,
    summary: summary && true,
  };
}

/** A copy of the checkpoint without what is kept. */
export function withoutKept(whole: Checkpoint, kept: Kept): Checkpoint {
  return {
    ...whole,
    progress: mapOpenLists(kept.summary ? { ...whole.progress, summary: undefined } : whole.progress, (list, name) =>
      list.slice(kept.open?.[name]),
    ),
    input: kept.messages === 0 ? whole.input : undefined,
    messages: whole.messages.slice(kept.messages),
    turns: whole.turns.slice(kept.turns),
    calls: whole.calls.slice(kept.calls),
  };
}

/** It extends the lists of `before` in place, so that its time depends on the delta alone. */
export function applyDelta(before: Checkpoint | undefined, { kept, checkpoint }: Delta): Checkpoint {
  const progress = kept.summary ? { ...checkpoint.progress, summary: before?.progress.summary } : checkpoint.progress;
  const oldList = (name: string): unknown[] => (valueAt(before, ["progress", "open", name]) as unknown[]) ?? [];
  return {
    ...checkpoint,
    progress: mapOpenLists(progress, (list, name) => extend(oldList(name), kept.open?.[name] ?? 0, list)),
    input: kept.messages === 0 ? checkpoint.input : before?.input,
    messages: extend(before?.messages, kept.messages, checkpoint.messages),
    turns: extend(before?.turns, kept.turns, checkpoint.turns),
    calls: extend(before?.calls, kept.calls, checkpoint.calls),
  };
}

function mapOpenLists(progress: Progress, change: (list: unknown[], name: string) => unknown[]): Progress {
  if (progress.open?.kind !== "calls") return progress;
  const open = mapChildren(progress.open, (field, name) => (Array.isArray(field) ? change(field, name) : field));
  return { ...progress, open: open as OpenCalls };
}

function extend<T>(old: readonly T[] = [], kept: number, added: readonly T[]): T[] {
  assert(old.length >= kept, "It continues a checkpoint that is missing.");
  const list = kept === 0 ? [] : (old as T[]);
  list.length = kept;
  for (const entry of added) list.push(entry);
  return list;
}
