// The arithmetic of the promise. docs/datasets.md describes the method.

import { firstWhere } from "../../core/base/search.js";
import { digestOf } from "../scoring/fields.js";

const SIGNIFICANCE = 0.05;
/** Found by simulation. A smaller sample cuts the order too cautiously, and a larger one is itself most of the work. */
const SAMPLE_FACTOR = 1.12;
const GOLDEN_RATIO = 0.618_033_988_75;

/** How many wrong rows a file may keep. The small term stops 0.05 × 100 from being rounded down to 4. */
export function errorsAllowed(rows: number, accuracy: number): number {
  return Math.floor((1 - accuracy) * rows + 1e-9);
}

/**
 * How many of the sample's wrong rows may stand above the cut. It is -1 if the sample is too small to allow any cut.
 *
 * Go down the wrong rows in order. More than `errors` of them are kept only if `errors + 1` unsampled ones come before
 * the sampled one at which we cut. The number of sampled ones that come first has a negative hypergeometric distribution.
 */
export function wrongRowsToPass(rows: number, sampled: number, errors: number): number {
  if (rows - sampled <= errors) return sampled;
  // Probabilities are kept as logarithms, because the first terms would underflow in a large file.
  let logProbability = 0;
  for (let at = 0; at <= errors; at++) logProbability += Math.log((rows - sampled - at) / (rows - at));
  let chance = 0;
  for (let passed = 0; passed < sampled; passed++) {
    chance += Math.exp(logProbability);
    if (chance > SIGNIFICANCE) return passed - 1;
    logProbability += Math.log(
      ((passed + errors + 1) * (sampled - passed)) / ((passed + 1) * (rows - passed - errors - 1)),
    );
  }
  return sampled - 1;
}

/** The default size of the sample. Of the sizes that let the same number of wrong rows pass, the smallest is least work. */
export function sampleSize(rows: number, errors: number): number {
  const enough = Math.max(rows - errors, 0);
  const rough = Math.ceil((SAMPLE_FACTOR * rows) / Math.sqrt(errors));
  if (!(rough < enough)) return enough;
  const wanted = Math.max(wrongRowsToPass(rows, rough, errors), 0);
  return firstWhere(0, enough, (size) => wrongRowsToPass(rows, size, errors) >= wanted);
}

/** A random sample that depends on the ids and the seed alone. It is the start of a Fisher-Yates shuffle. */
export function drawSample(ids: readonly string[], size: number, seed: unknown[]): string[] {
  const rest = ids.toSorted();
  return Array.from({ length: size }, (_, drawn) => {
    const at = Number.parseInt(digestOf([...seed, drawn]).slice(0, 12), 16) % rest.length;
    const id = rest[at] ?? "";
    rest[at] = rest.at(-1) ?? "";
    rest.pop();
    return id;
  });
}

/** Spreads whole numbers evenly between 0 and 1, with neighbours far apart. */
export function scatter(count: number): number {
  return (count * GOLDEN_RATIO) % 1;
}
