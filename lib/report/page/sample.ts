// Chooses the runs that a page holds, and their order.

import { isSuccess } from "../findings.js";
import type { RowOutcome } from "../report.js";

export const MAX_TRANSCRIPTS = 500;
/** Wrong runs past the transcripts are listed with their input and their ending alone. */
const MAX_BRIEF = 4500;
/** Transcripts that wrong runs leave to the others. */
const KEPT_FOR_OTHERS = 100;

export interface Sample {
  /** Wrong runs come first, then those that failed. */
  readonly whole: RowOutcome[];
  readonly brief: RowOutcome[];
}

export function chooseSample(outcomes: RowOutcome[]): Sample {
  const wrong = outcomes.filter(isWrong);
  const others = outcomes.filter((outcome) => !isWrong(outcome));
  const wrongWhole = spread(wrong, MAX_TRANSCRIPTS - Math.min(others.length, KEPT_FOR_OTHERS));
  const othersWhole = spread(others, MAX_TRANSCRIPTS - wrongWhole.length);
  const chosen = new Set(wrongWhole);
  const wrongLeft = wrong.filter((outcome) => !chosen.has(outcome));
  return {
    whole: [...wrongWhole, ...othersWhole.sort((a, b) => Number(isSuccess(a.stop)) - Number(isSuccess(b.stop)))],
    brief: spread(wrongLeft, MAX_BRIEF),
  };
}

export function isWrong({ verdict }: RowOutcome): boolean {
  return verdict?.isRight === false;
}

/** Each stop and each kind of change gets an even share, so that the rare ones, which a reader looks for, are all there. */
function spread(outcomes: RowOutcome[], most: number): RowOutcome[] {
  const byKind = new Map<string, RowOutcome[]>();
  for (const outcome of outcomes) {
    const kind = `${outcome.stop} ${outcome.change}`;
    if (!byKind.get(kind)?.push(outcome)) byKind.set(kind, [outcome]);
  }
  const groups = [...byKind.values()].sort((a, b) => a.length - b.length);
  const chosen = new Set<RowOutcome>();
  for (const [at, group] of groups.entries()) {
    const share = Math.min(group.length, Math.floor((most - chosen.size) / (groups.length - at)));
    for (const [index, outcome] of group.entries()) if ((index * share) % group.length < share) chosen.add(outcome);
  }
  return outcomes.filter((outcome) => chosen.has(outcome));
}
