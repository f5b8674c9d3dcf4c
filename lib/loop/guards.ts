import { equal } from "../base/json.js";
import { blocksOf, toolResults, toolUses } from "../record/content.js";
import type { Ending, Turn } from "../record/run.js";
import { wholeInput } from "../record/usage.js";
import type { Session } from "./session.js";

const LONGEST_CYCLE = 4;

/** The limit, if any, that forbids the next paid call. Guards read only the state, so they hold across a resume. */
export function guard(session: Session): Ending | undefined {
  const { limits, state } = session;
  const { finalCall, rejections } = state.progress;
  // The final call always gets one attempt, even when it follows `invalid_finish`.
  if (rejections > limits.rejections && finalCall?.attempts.length !== 0) {
    const rejected = state.turns.findLast((turn) => turn.rejected)?.rejected;
    return { stop: "invalid_finish", rejected };
  }
  if (!finalCall && isStuck(session)) return { stop: "stuck" };
  if (!finalCall && state.turns.length >= limits.steps) return { stop: "max_steps" };
  return overBudget(session);
}

function overBudget({ state: { usage, costUsd }, limits, parent }: Session): Ending | undefined {
  if (wholeInput(usage) + usage.outputTokens >= (limits.tokens ?? Infinity)) return { stop: "token_budget" };
  if ((costUsd ?? 0) >= (limits.costUsd ?? Infinity)) return { stop: "cost_budget" };
  return parent && overBudget(parent);
}

/** Compares the latest turns directly. The first difference ends the search, which is cheaper than hashing each result. */
function isStuck({ state: { turns, messages }, limits: { repeats }, plan }: Session): boolean {
  if (turns.length < repeats) return false;
  const usesOf = (turn?: Turn) => (turn?.decision === "tools" ? toolUses(blocksOf(messages[turn.message ?? -1])) : []);
  const resultsOf = (turn?: Turn) => toolResults(blocksOf(messages[(turn?.message ?? -2) + 1]));
  const isRepeat = (a?: Turn, b?: Turn): boolean => {
    const [uses, earlier] = [usesOf(a), usesOf(b)];
    if (uses.length === 0 || uses.length !== earlier.length) return false;
    if (!uses.every(({ name, input }, at) => name === earlier[at]?.name && equal(input, earlier[at].input)))
      return false;
    const earlierResults = resultsOf(b);
    return resultsOf(a).every(({ content }, at) => equal(content, earlierResults[at]?.content));
  };

  for (let period = 1; period <= LONGEST_CYCLE && period * repeats <= turns.length; period++) {
    let back = 1;
    while (back <= period * (repeats - 1) && isRepeat(turns.at(-back), turns.at(-back - period))) back++;
    if (back <= period * (repeats - 1)) continue;
    if (
      turns
        .slice(-period)
        .flatMap(usesOf)
        .some(({ name }) => !plan.tools.get(name)?.polling)
    )
      return true;
  }
  return false;
}
