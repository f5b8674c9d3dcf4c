// The one notion of right and wrong, for the report, the page, comparisons and `show`.

import { messageOf, truncate } from "../base/text.js";
import { hasPayload } from "../record/run.js";
import type { ResultLine } from "../store/results.js";
import type { GoldMatcher, Match } from "./gold.js";

/** A user's function from a results line to a boolean, or to a number from 0 to 1. */
export interface Scorer {
  readonly file: string;
  score(line: ResultLine): unknown;
}

/** How runs are judged. If both are given, the scorer decides. */
export interface Scoring {
  readonly gold?: GoldMatcher | undefined;
  readonly scorer?: Scorer | undefined;
}

export interface Verdict {
  /** From 0 to 1. */
  readonly score: number;
  /** Only a full score is right. */
  readonly isRight: boolean;
  readonly match: Match | undefined;
}

/**
 * Undefined if there is nothing to judge the line by.
 *
 * @param labelled The line whose label counts. Both runs of a compared pair are held to the same one.
 */
export async function judge(
  { gold, scorer }: Scoring,
  line: ResultLine,
  labelled: ResultLine = line,
): Promise<Verdict | undefined> {
  const match = gold?.match(labelled, line.run);
  const score = scorer ? await callScorer(scorer, line) : match && Number(match.isRight);
  return score === undefined ? undefined : { score, isRight: score === 1, match };
}

async function callScorer({ file, score }: Scorer, line: ResultLine): Promise<number> {
  const failure = (what: string, cause?: unknown): Error => {
    const hint = hasPayload(line.run) ? "" : ` That run ended with ${line.run.stop}, and has no payload.`;
    return new Error(`${file}, for the id ${JSON.stringify(line.id)}, ${what}.${hint}`, { cause });
  };
  let result: unknown;
  try {
    // A copy, so that a scorer that sorts a list in place does not change what is reported.
    result = await score(structuredClone(line));
  } catch (cause) {
    throw failure(`threw: ${messageOf(cause)}`, cause);
  }
  if (typeof result === "boolean" || (typeof result === "number" && result >= 0 && result <= 1)) return Number(result);
  const shown = typeof result === "string" ? JSON.stringify(result) : messageOf(result);
  throw failure(`returned ${truncate(shown, 80)} and not a boolean or a number from 0 to 1`);
}
