// Takes right and wrong from the results of a judge: a second agent that was run on the first one's results.

import { deepEqual, isObject, valueAt } from "../../core/base/json.js";
import { plural, truncate } from "../../core/base/text.js";
import { hasAnswer, hasPayload, type Run } from "../../core/record/run.js";
import type { Results } from "../../runners/journal/results.js";
import { linesOf } from "./read.js";
import { type Scorer, toScore, toVerdict } from "./scorer.js";

/** The booleans and numbers in one of the judge's payloads, by field. One of them is its verdict. */
type Candidates = Record<string, boolean | number>;

/** A payload that is a single value is treated as an object with one field of this name. */
const WHOLE_PAYLOAD = "";
const MAX_REASON_LENGTH = 1000;

/**
 * Joins the judge's results to `results` by id. A row without a verdict is left out, as a row without a label is.
 *
 * @param warn Called with a message about the rows that are left out, and why.
 */
export function judgeScorer(results: Results, judge: Results, file: string, warn: (text: string) => void): Scorer {
  const candidates = new Map<string, Candidates>();
  const reasons = new Map<string, string>();
  const [strays, outdated]: [string[], string[]] = [[], []];
  for (const { id, row, run } of linesOf(judge)) {
    const entry = results.entries.get(id);
    if (!entry) strays.push(id);
    else if (!entry.hasAnswer) continue;
    else if (sawAnotherAnswer(row, results.read(entry).run)) outdated.push(id);
    else {
      candidates.set(id, candidatesIn(run));
      reasons.set(id, reasonIn(run));
    }
  }
  if (strays.length === judge.entries.size)
    throw new Error(`No id in ${file} is in the results. Make it with \`finial run JUDGE RESULTS --out ${file}\`.`);

  const warnOf = (ids: string[], what: string): void => {
    if (ids.length > 0)
      warn(`${plural(ids.length, "row")}, such as ${JSON.stringify(truncate(ids[0] ?? "", 80))}: ${what}`);
  };
  warnOf(strays, `judged in ${file}, but not in the results.`);
  warnOf(
    outdated,
    `left out, because the answer has changed since ${file} judged it. Run the judge again with --redo changed.`,
  );
  const field = chooseVerdictField([...candidates.values()], file);
  const failed = [...candidates].filter(([, fields]) => fields[field] === undefined).map(([id]) => id);
  warnOf(failed, `left out, because the judge's run in ${file} gave no verdict.`);

  // A run without an answer is wrong, and a judge often cannot be run on it. But if only a sample was judged, adding
  // all such runs to that sample would skew it.
  const unseen = [...results.entries].filter(([id]) => !judge.entries.has(id));
  const isSample = unseen.some(([, entry]) => entry.hasAnswer);
  const unseenFailures = isSample ? unseen.filter(([, entry]) => !entry.hasAnswer).map(([id]) => id) : [];
  warnOf(unseenFailures, `no payload, but not counted as wrong, because ${file} holds only a part of the rows.`);

  return {
    file,
    leftBlank: [...failed, ...outdated],
    judged: { file, ...(judge.hasUnknownCost ? { knownCostUsd: judge.costUsd } : { costUsd: judge.costUsd }) },
    score({ id, run }) {
      if (hasAnswer(run)) return toVerdict(toScore(candidates.get(id)?.[field]), undefined, reasons.get(id));
      return isSample && !judge.entries.has(id) ? undefined : toVerdict(0);
    },
  };
}

/** Whether the answer has changed since it was judged. This is known only if the judge's row is a line of results. */
function sawAnotherAnswer(row: unknown, run: Run): boolean {
  const seen = valueAt(row, ["run"]);
  if (!isObject(seen) || seen.stop === undefined) return false;
  return !deepEqual(seen.payload, run.payload) || seen.output !== run.output;
}

function candidatesIn(run: Run): Candidates {
  const payload = hasPayload(run) ? run.payload : undefined;
  const fields = Object.entries(isObject(payload) ? payload : { [WHOLE_PAYLOAD]: payload });
  const isCandidate = (field: [string, unknown]): field is [string, boolean | number] =>
    typeof field[1] === "boolean" || typeof field[1] === "number";
  return Object.fromEntries(fields.filter(isCandidate));
}

/** The text in the judge's payload, whatever its fields are called. */
function reasonIn({ payload }: Run): string {
  const textsIn = (value: unknown): string[] =>
    typeof value === "string" ? [value] : Object.values(Object(value)).flatMap(textsIn);
  return truncate(textsIn(payload).join("\n"), MAX_REASON_LENGTH);
}

/** Picks the verdict's field for all rows: the only boolean or, if there is none, the only number within 0 to 1. */
function chooseVerdictField(payloads: Candidates[], file: string): string {
  const [booleans, numbers, outOfRange] = [new Set<string>(), new Set<string>(), new Set<string>()];
  for (const payload of payloads) {
    for (const [field, value] of Object.entries(payload)) {
      (typeof value === "boolean" ? booleans : numbers).add(field);
      if (toScore(value) === undefined) outOfRange.add(field);
    }
  }
  const fields = booleans.size > 0 ? [...booleans] : [...numbers].filter((field) => !outOfRange.has(field));
  const [field] = fields;
  if (field !== undefined && fields.length === 1) return field;

  const list = (names: Iterable<string>): string => truncate([...names].join(", "), 300) || "the payload";
  let found = "No run in it gives one for an answer in the results.";
  if (fields.length > 1) found = `It has several: ${list(fields)}.`;
  else if (outOfRange.size > 0) found = `Some values of ${list(outOfRange)} are outside that range.`;
  throw new Error(`A judge's payload must hold one boolean, or one number from 0 to 1, and ${file} does not. ${found}`);
}
