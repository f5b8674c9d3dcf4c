import { deepEqual } from "../../base/json.js";
import { blocksOf, type ToolUse, toolResults, usesOf } from "../../record/content.js";
import type { Ending, Message, Turn } from "../../record/run.js";
import { knownCostOf, totalTokens } from "../../record/usage.js";
import type { Launch } from "./session.js";

const LONGEST_CYCLE = 4;

/** The limit, if any, that forbids the next request. Limits read only the state, so they hold across a resume. */
export function checkLimits(session: Launch): Ending | undefined {
  const { limits } = session.settings;
  const { turns, progress } = session.state.current;
  const { finalCall, rejections } = progress;
  // The final call always gets one attempt, even when it follows `invalid_finish`.
  if (rejections > limits.rejections && finalCall?.attempts.length !== 0) {
    return { stop: "invalid_finish", rejected: turns.findLast((turn) => turn.rejected)?.rejected };
  }
  if (!finalCall && isStuck(session)) return { stop: "stuck" };
  if (!hasStepLeft(session)) return { stop: "max_steps" };
  return checkBudgets(session);
}

/** Whether the run's steps and budgets allow another request, to this model or to another. */
export function mayAskAgain(session: Launch): boolean {
  return hasStepLeft(session) && !checkBudgets(session);
}

/** The final call and summaries are exempt, or turning them on could cost a run its answer. */
function hasStepLeft({ state, settings: { limits } }: Launch): boolean {
  const { turns, progress } = state.current;
  if (progress.finalCall || turns.length < limits.steps) return true;
  return turns.filter(({ summary, sample }) => !summary && !sample).length < limits.steps;
}

export function checkBudgets({ state, settings: { limits, parent } }: Launch): Ending | undefined {
  if (totalTokens(state.current.usage) >= (limits.tokens ?? Infinity)) return { stop: "token_budget" };
  if (knownCostOf(state.current) >= (limits.costUsd ?? Infinity)) return { stop: "cost_budget" };
  return parent && checkBudgets(parent.session);
}

/** Whether the latest turns are one short cycle, `repeats` times over, that does more than poll. */
function isStuck({ plan, state, settings }: Launch): boolean {
  const { messages, progress } = state.current;
  const { repeats } = settings.limits;
  // Twice the turns of the longest cycle leave room for the summaries between them.
  const from = Math.max(progress.earlierTurns ?? 0, state.current.turns.length - 2 * LONGEST_CYCLE * repeats);
  const turns = state.current.turns.slice(from).filter(({ summary }) => !summary);
  for (let period = 1; period <= LONGEST_CYCLE && period * repeats <= turns.length; period++) {
    const recent = turns.slice(-period * repeats);
    if (!recent.slice(period).every((turn, at) => isRepeat(messages, turn, recent[at]))) continue;
    const cycle = recent.slice(-period).flatMap((turn) => usesOf(messages, turn));
    if (cycle.some(({ name }) => !plan.tools.get(name)?.polling)) return true;
  }
  return false;
}

function isRepeat(messages: readonly Message[], a: Turn, b: Turn | undefined): boolean {
  if (a.decision !== "tools" || b?.decision !== "tools") return false;
  const [before, now] = [usesOf(messages, b), usesOf(messages, a)];
  const isSameCall = ({ name, input }: ToolUse, at: number): boolean =>
    name === before[at]?.name && deepEqual(input, before[at].input);
  const results = ({ message = 0 }: Turn): unknown =>
    toolResults(blocksOf(messages[message + 1])).map(({ content }) => content);
  return now.length === before.length && now.every(isSameCall) && deepEqual(results(a), results(b));
}
