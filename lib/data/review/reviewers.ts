// What the rows that were asked twice show about the reviewers. The thresholds were chosen by simulation.

import type { Course, Ledger } from "./ledger.js";
import { areTwoPeople, NO_OUTCOME, type Outcome, type Vote } from "./outcome.js";
import type { Progress } from "./progress.js";

export interface Suspect {
  readonly name: string;
  /** `confirms` takes the model's answer without reading, and `differs` seems to answer at random. */
  readonly fault: "confirms" | "differs";
}

type Pair = readonly [Vote, Vote];

/** A reviewer who confirms this many rows that another answer corrects, and corrects none meanwhile, is not reading. */
const MOST_MISSES = 4;
/**
 * Those corrections may have been slips, if the review is blind or fewer than `PROVEN_CORRECTIONS` have been borne out by a
 * second answer. The reviewer's run must then be long enough to hold `EXPECTED_CORRECTIONS` at the review's usual rate.
 */
const PROVEN_CORRECTIONS = 2;
const EXPECTED_CORRECTIONS = 8;
/** In a run that long, this many are enough if they were settled against the reviewer, since those corrections were no slips. */
const MOST_PROVEN_MISSES = 2;
/** Nor is one whose disagreements, over some stretch, outnumber their agreements by this many. */
const MOST_DISAGREEMENTS = 8;

export function pairsOf({ paired }: Ledger): Pair[] {
  return [...paired].flatMap(({ outcome: { pair } }) => (pair ? [pair] : []));
}

export function agrees([first, second]: Pair): boolean {
  return first.key === second.key;
}

/** Only a disagreement counts against anyone, so a reviewer who makes no mistake is never a suspect on their own. */
export function findSuspect(ledger: Ledger): Suspect | undefined {
  const byReviewer = new Map<string, Vote[]>();
  for (const vote of ledger.votes) {
    if (vote.confirms === undefined || vote.isGold) continue;
    if (!byReviewer.get(vote.author)?.push(vote)) byReviewer.set(vote.author, [vote]);
  }
  const outcomes = new Map<number, Outcome>();
  for (const { outcome } of ledger.paired) for (const { index } of outcome.pair ?? []) outcomes.set(index, outcome);
  const proven = pairsOf(ledger).filter((pair) => agrees(pair) && pair[0].confirms === false);
  const rate = ledger.votes.filter(({ confirms }) => confirms === false).length / ledger.votes.length;
  const mayBeSlips = ledger.current?.plan.isBlind || proven.length < PROVEN_CORRECTIONS;
  const records = Array.from(byReviewer, ([key, votes]) => ({
    name: votes[0]?.reviewer ?? key,
    ...judge(votes, outcomes, EXPECTED_CORRECTIONS / rate, mayBeSlips),
  }));
  // It takes two to disagree. The cause is the one who never corrects the model, or else the one furthest from it.
  const differing = records.filter(({ differs }) => differs).sort((a, b) => a.confirmedShare - b.confirmedShare);
  const confirming = records.find(({ skims, differs, confirmedShare }) => skims && (!differs || confirmedShare === 1));
  if (confirming) return { name: confirming.name, fault: "confirms" };
  return differing[0] && { name: differing[0].name, fault: "differs" };
}

/**
 * @param votes One reviewer's answers, oldest first.
 * @param outcomes For each answer that is one of a pair, by its index: the outcome of its row.
 */
function judge(
  votes: Vote[],
  outcomes: Map<number, Outcome>,
  longRun: number,
  mayBeSlips: boolean,
): { skims: boolean; differs: boolean; confirmedShare: number } {
  let [run, misses, provenMisses, lead] = [0, 0, 0, 0];
  let [skims, differs] = [false, false];
  for (const vote of votes) {
    const { pair, answer, decisions } = outcomes.get(vote.index) ?? NO_OUTCOME;
    const upholds = (other: Vote): boolean => other.round > 0 && other.key === vote.key && areTwoPeople(vote, other);
    const isContested = pair !== undefined && !agrees(pair) && !(answer && decisions.some(upholds));
    run = vote.confirms ? run + Number(vote.isFirst) : 0;
    misses = vote.confirms ? misses + Number(isContested) : 0;
    const isOverruled = isContested && answer !== undefined && decisions[0]?.key !== vote.key;
    provenMisses = vote.confirms ? provenMisses + Number(isOverruled) : 0;
    skims ||= misses >= MOST_MISSES && (run >= longRun || !mayBeSlips);
    skims ||= provenMisses >= MOST_PROVEN_MISSES && run >= longRun;
    // A reviewer who gave both answers of a pair has it counted once.
    const isCounted = pair?.[1] === vote || (pair?.[0] === vote && pair[1].author !== vote.author);
    if (isCounted) lead = Math.max(lead + (isContested ? 1 : -1), 0);
    differs ||= lead >= MOST_DISAGREEMENTS;
  }
  return { skims, differs, confirmedShare: votes.filter(({ confirms }) => confirms).length / votes.length };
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
