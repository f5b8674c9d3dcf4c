// What the rows that were asked twice show about the reviewers. The thresholds were chosen by simulation.

import type { Course, Ledger } from "./ledger.js";
import { areTwoPeople, reviewerOf, type Vote } from "./outcome.js";
import type { Progress } from "./progress.js";

export interface Suspect {
  readonly name: string;
  /** `confirms` takes the model's answer without reading, and `differs` seems to answer at random. */
  readonly fault: "confirms" | "differs";
}

type Pair = readonly [Vote, Vote];

/** A reviewer who confirms this many rows in a row, and among them this many that another answer corrects, is not reading. */
const LONG_RUN = 12;
const MOST_MISSES = 4;
/** Nor is one whose disagreements, over some stretch, outnumber their agreements by this many. */
const MOST_DISAGREEMENTS = 8;

export function pairsOf({ questions }: Ledger): Pair[] {
  return [...questions.values()].flatMap(({ outcome: { pair } }) => (pair ? [pair] : []));
}

export function agrees([first, second]: Pair): boolean {
  return first.key === second.key;
}

/** Only a disagreement counts against anyone, so a reviewer who makes no mistake is never a suspect on their own. */
export function findSuspect(ledger: Ledger): Suspect | undefined {
  const tallies = new Map<
    string,
    { name: string; run: number; misses: number; lead: number; differs: boolean; all: number; confirmed: number }
  >();
  for (const vote of ledger.votes) {
    if (vote.confirms === undefined || vote.isGold) continue;
    const name = vote.reviewer ?? reviewerOf(vote);
    const tally = tallies.get(reviewerOf(vote)) ?? {
      name,
      run: 0,
      misses: 0,
      lead: 0,
      differs: false,
      all: 0,
      confirmed: 0,
    };
    tallies.set(reviewerOf(vote), tally);
    const { pair, answer, decisions } = ledger.outcomeOf(vote.id);
    const isUpheld =
      answer !== undefined &&
      decisions.some((other) => other.round > 0 && other.key === vote.key && areTwoPeople(vote, other));
    const isContested = pair?.includes(vote) === true && !agrees(pair) && !isUpheld;

    tally.all++;
    if (vote.confirms) tally.confirmed++;
    tally.run = vote.confirms ? tally.run + Number(vote.isFirst) : 0;
    tally.misses = vote.confirms ? tally.misses + Number(isContested) : 0;
    if (tally.run >= LONG_RUN && tally.misses >= MOST_MISSES) return { name, fault: "confirms" };
    // A reviewer who gave both answers of a pair has it counted once.
    const isCounted = pair?.[1] === vote || (pair?.[0] === vote && reviewerOf(pair[1]) !== reviewerOf(vote));
    if (isCounted) tally.lead = Math.max(tally.lead + (isContested ? 1 : -1), 0);
    tally.differs ||= tally.lead >= MOST_DISAGREEMENTS;
  }
  // It takes two to disagree. The one who is further from the model is the likelier to be guessing.
  const [worst] = [...tallies.values()]
    .filter(({ differs }) => differs)
    .sort((a, b) => a.confirmed / a.all - b.confirmed / b.all);
  return worst && { name: worst.name, fault: "differs" };
}

/**
 * Estimates how many rows are wrong, once people's mistakes are allowed for.
 *
 * @returns Those among the rows that people decided, and those among the answers that stand.
 */
export function estimateErrors(
  ledger: Ledger,
  { plan, draw }: Course,
  { cut, decided, standing }: Progress,
): { decided: number; standing: number } {
  const shareOf = <Item>(items: readonly Item[], test: (item: Item) => boolean): number =>
    items.filter(test).length / (items.length || 1);
  const aboveCut = [...(draw?.sample ?? [])].filter((id) => (draw?.places.get(id) ?? cut) < cut);
  const wrongShare = shareOf(aboveCut, (id) => !ledger.isRight(id));
  const pairs = pairsOf(ledger);
  if (plan.isBlind) {
    // Two answers agree if neither is a slip. The extra repeats of corrected rows would overstate how often one is.
    const isTypical = ([{ id }, second]: Pair): boolean => !second.isRepeat || ledger.isPicked(id);
    const slips = 1 - Math.sqrt(1 - shareOf(pairs.filter(isTypical), (pair) => !agrees(pair)));
    return { decided: slips * decided, standing: Math.max(wrongShare - slips, 0) * standing };
  }
  // A reviewer who sees the model's answer errs by overlooking its mistake, and so finds only a share of them.
  const corrections = pairs.filter(([first]) => first.confirms === false);
  const found = (corrections.filter(agrees).length + 1) / (corrections.length + 1);
  const corrected = [...ledger.questions.values()].filter(
    ({ id, outcome }) => outcome.answer && !ledger.isRight(id),
  ).length;
  return {
    decided: Math.min(corrected / found - corrected, decided),
    standing: Math.min(wrongShare / found, 1) * standing,
  };
}
