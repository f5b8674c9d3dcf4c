// Says where a review stands, and what can be promised of its labels.

import { exactPercent, listIds, number, percent, plural } from "../../core/base/text.js";
import { LAPSES, type Question } from "./ledger.js";
import { isMeasure } from "./log.js";
import type { Review } from "./review.js";
import { agrees, estimateErrors, findSuspect, pairsOf, type Suspect } from "./reviewers.js";
import { weigh } from "./weights.js";

/** People's mistakes are spelt out once they seem to make this share of the file wrong. */
const NOTABLE_SHARE = 0.005;

/** The first sentence is the promise, or says that there is none yet. */
export function describeStatus(review: Review): string[] {
  if (!review.hasPlan)
    return [
      "No accuracy is promised, because the results have changed since their review was planned.",
      ...describeOpenRows(review),
    ];
  // A status that promises something has no suspect, and finding one takes a pass over all decisions.
  const suspect = review.status().accuracy > 0 ? undefined : findSuspect(review.ledger);
  const pairs = pairsOf(review.ledger);
  const agreement = `The two answers agreed on ${number(pairs.filter(agrees).length)} of ${plural(pairs.length, "row")} asked twice.`;
  return [
    ...(suspect ? describeSuspect(suspect) : describeStage(review)),
    ...(pairs.length > 0 ? [agreement] : []),
    ...(suspect ? [] : describeTruth(review)),
    ...describeOpenRows(review),
  ];
}

function describeStage(review: Review): string[] {
  const { state, rows, decided, waiting, accuracy } = review.status();
  const { plan, stage, course } = review;
  const fields = plan.by.map((field) => field.join(".")).join(", ");
  const taken = `People have decided ${plural(decided, "row")}, and their answers are taken as right.`;
  if (stage === "learning")
    return [
      `No accuracy is promised yet: the most doubtful rows come first, and this round has ${number(waiting)} left to decide.`,
      `People have decided ${plural(decided, "row")}.`,
    ];
  if (!review.progress.isStageOver && stage === "sample") {
    const sample = [...(course.draw?.sample ?? [])];
    const blank = sample.filter((id) => review.outcomeOf(id).kind === "none");
    const named = blank.length > 0 && blank.length < sample.length / 2 ? ` Left blank: ${listIds(blank)}.` : "";
    return [
      `No accuracy is promised yet: this round holds the sample of ${plural(sample.length, "row")}, and has ${number(waiting)} left to decide.${named}`,
    ];
  }
  const left = waiting > 0 ? [`To finish, decide ${plural(waiting, "more row")}.`] : [];
  if (isMeasure(plan))
    return [describeAccuracy(review) ?? "No accuracy can be stated, because no row is decided.", taken, ...left];
  // The share is rounded down, so that it never claims more than is known.
  const share = state === "done" ? plan.accuracy : Math.min(Math.floor(accuracy * 1000 + 1e-9) / 1000, plan.accuracy);
  return [
    `At least ${exactPercent(share)} of these ${number(rows)} labels are right, with 95% confidence.`,
    `${taken}${fields && ` The promise is about ${fields}.`}`,
    ...(share < plan.accuracy
      ? [`To reach ${exactPercent(plan.accuracy)}, decide ${plural(waiting, "more row")}.`]
      : left),
  ];
}

/** How accurate the agent is by itself. It is undefined until people have been through a sample. */
export function describeAccuracy(review: Review): string | undefined {
  const weights = weigh(review.ledger);
  if (!weights) return undefined;
  const mean = weights.accuracy;
  const [low, high] = mean.scoreInterval().map((share) => percent(share));
  const [covered, rows] = [Math.round(weights.covered), review.results.entries.size];
  const interval = `95% interval ${low} to ${high}`;
  if (covered >= rows)
    return `The agent alone is right on ${percent(mean.value)} of these ${plural(rows, "row")}; ${interval}.`;
  return `About ${number(rows - covered)} of these ${plural(rows, "row")} are undecided or new, and nothing is known of them. The agent alone is right on ${percent(mean.value)} of the others; ${interval}.`;
}

function describeSuspect({ name, fault }: Suspect): string[] {
  const evidence =
    fault === "confirms"
      ? "confirmed the model's answer on row after row, even where another answer had corrected it"
      : "mostly differs from the other answer on rows that were asked twice";
  return [
    `No accuracy is promised, because ${JSON.stringify(name)} ${evidence}.`,
    `To have that person's rows decided again, run finial review with --drop-reviewer ${quoteForShell(name)}`,
  ];
}

function describeTruth(review: Review): string[] {
  const { ledger, course, progress, results, stage } = review;
  if (stage !== "cut" || pairsOf(ledger).filter((pair) => !agrees(pair)).length < 2) return [];
  const wrong = estimateErrors(ledger, course, progress);
  if (wrong.decided < NOTABLE_SHARE * results.entries.size) return [];
  const share = (progress.decided - wrong.decided + progress.standing - wrong.standing) / results.entries.size;
  return [
    `They differ often enough that some of people's answers must be wrong. In truth, expect about ${Math.floor(share * 100)}% of the labels to be right.`,
  ];
}

/** The rows that people have looked at, and that still have no answer. */
function describeOpenRows({ ledger, results }: Review): string[] {
  const open = [...ledger.questions.values()].filter(({ id, outcome }) => !outcome.answer && results.entries.has(id));
  const describe = (opening: string, test: (question: Question) => boolean): string[] => {
    const ids = open.filter(test).map(({ id }) => id);
    return ids.length > 0 ? [`${opening}: ${listIds(ids)}.`] : [];
  };
  return [
    ...describe("Open because they disagree", ({ outcome }) => outcome.kind === "disputed"),
    ...describe("Open because a reviewer was unsure", ({ outcome }) => outcome.kind === "unsure"),
    ...Object.entries(LAPSES).flatMap(([kind, reason]) =>
      describe(`Waiting again because ${reason}`, ({ id }) => ledger.lapseOf(id) === kind),
    ),
  ];
}

export function quoteForShell(word: string): string {
  return /^[\w./:\\-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
