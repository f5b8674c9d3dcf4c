import { deepEqual } from "../base/json.js";
import { blocksOf, toolResults } from "../record/content.js";
import type { Ending, Turn } from "../record/run.js";
import { totalInput } from "../record/usage.js";
import { usesOf } from "./answers.js";
import type { Session, State } from "./session.js";

const LONGEST_CYCLE = 4;

/** The limit, if any, that forbids the next paid call. Guards read only the state, so they hold across a resume. */
export function guard(session: Session): Ending | undefined {
  const { limits, state } = session;
  const { finalCall, rejections } = state.progress;
  // The final call always gets one attempt, even when it follows `invalid_finish`.
  const isFirstFinalCall = finalCall?.attempts.length === 0;
  if (rejections > limits.rejections && !isFirstFinalCall) {
    const rejected = state.turns.findLast((turn) => turn.rejected)?.rejected;
    return { stop: "invalid_finish", rejected };
  }
  if (!finalCall && isStuck(session)) return { stop: "stuck" };
  if (!finalCall && state.turns.length >= limits.steps) return { stop: "max_steps" };
  return overBudget(session);
}

function overBudget({ state: { usage, costUsd }, limits, parent }: Session): Ending | undefined {
  if (totalInput(usage) + usage.outputTokens >= (limits.tokens ?? Infinity)) return { stop: "token_budget" };
  if ((costUsd ?? 0) >= (limits.costUsd ?? Infinity)) return { stop: "cost_budget" };
  return parent && overBudget(parent);
}

/** Whether the latest turns are one short cycle, `repeats` times over, of more than polling. */
function isStuck({ state, limits: { repeats }, plan }: Session): boolean {
  const { turns } = state;
  for (let period = 1; period <= LONGEST_CYCLE && period * repeats <= turns.length; period++) {
    // The first difference ends the search, which is cheaper than hashing each result.
    const span = period * (repeats - 1);
    let back = 1;
    while (back <= span && isRepeat(state, turns.at(-back), turns.at(-back - period))) back++;
    if (back <= span) continue;
    const cycle = turns.slice(-period).flatMap((turn) => usesOf(state, turn));
    if (cycle.some(({ name }) => !plan.tools.get(name)?.polling)) return true;
  }
  return false;
}

function isRepeat(state: State, a: Turn | undefined, b: Turn | undefined): boolean {
  if (a?.decision !== "tools" || b?.decision !== "tools") return false;
  const inputs = (turn: Turn): unknown => usesOf(state, turn).map(({ name, input }) => [name, input]);
  const results = ({ message = 0 }: Turn): unknown =>
    toolResults(blocksOf(state.messages[message + 1])).map(({ content }) => content);
  return deepEqual(inputs(a), inputs(b)) && deepEqual(results(a), results(b));
}
