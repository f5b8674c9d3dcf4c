// Which rows of the input a job reads.

import { createHash } from "node:crypto";
import type { DatasetOptions } from "./types.js";

/** A row, or why there is none, and where it stands: "row 3", or "line 4" of a file. */
export type Source = { where: string; row: unknown } | { where: string; fault: string };
export type Sources = Iterable<Source> | AsyncIterable<Source>;

/** `position` counts the input's rows from 1. */
export type Selected = Source & { position: number };

export function select(
  sources: Sources,
  { limit, sample, seed = 0 }: Pick<DatasetOptions, "limit" | "sample" | "seed">,
): AsyncIterable<Selected> {
  return sample === undefined ? first(sources, limit) : drawn(first(sources, limit), sample, seed);
}

async function* first(sources: Sources, limit: number = Infinity): AsyncGenerator<Selected> {
  let position = 0;
  for await (const source of sources) {
    yield { ...source, position: ++position };
    if (position >= limit) return;
  }
}

/** The rows whose positions have the lowest hashes. So one pass will do, and a larger sample holds a smaller one. */
async function* drawn(sources: AsyncIterable<Selected>, size: number, seed: number): AsyncGenerator<Selected> {
  let kept: { rank: number; source: Selected }[] = [];
  const lowest = (): typeof kept => kept.sort((a, b) => a.rank - b.rank).slice(0, size);
  for await (const source of sources) {
    const rank = createHash("sha256").update(`${seed} ${source.position}`).digest().readUIntBE(0, 6);
    if ("row" in source && kept.push({ rank, source }) > 2 * size) kept = lowest();
  }
  yield* lowest()
    .map(({ source }) => source)
    .sort((a, b) => a.position - b.position);
}
