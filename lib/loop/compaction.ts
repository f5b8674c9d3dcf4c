// When a conversation's older turns are summarised, and where the newest begin.

import { blocksOf, systemBlocks, toolUses } from "../record/content.js";
import type { Summary } from "../record/run.js";
import { estimateTokens } from "../record/size.js";
import { cutsIn, listCalls, taskOf, visibleMessages } from "../record/summary.js";
import { wasNotRun } from "../record/tool-result.js";
import { totalTokens } from "../record/usage.js";
import type { Session } from "./session.js";

/** The share of the conversation that stays as it is, if that is more than its last turn. */
const NEWEST_SHARE = 1 / 8;
/** A summary must replace this share of `atTokens`, or a large system prompt would cause one at every step. */
const LEAST_SAVING = 1 / 4;

/** Where the next summary could end, oldest first. None if compaction is off, or there is nothing older to summarise. */
export function possibleCuts({ plan, state }: Session): number[] {
  const { messages, progress } = state.current;
  if (plan.compactAt === undefined || progress.finalCall) return [];
  return cutsIn(messages).filter((index) => index > (progress.summary?.upTo ?? 1));
}

export function isSummaryDue(session: Session): boolean {
  const { plan, state, settings, model } = session;
  const { messages, turns, progress } = state.current;
  const cuts = possibleCuts(session);
  if (cuts.length === 0 || plan.compactAt === undefined) return false;
  const estimate = estimateTokens([
    ...systemBlocks(settings.system),
    ...model.tools,
    ...visibleMessages(state.current),
  ]);
  // The API's own count is the better one, for all that it has seen.
  const last = turns.findLast(({ message }) => message !== undefined && message >= (progress.summary?.at ?? 0));
  const counted = last ? totalTokens(last.usage) + estimateTokens(messages.slice((last.message ?? 0) + 1)) : 0;
  const size = Math.max(estimate, counted);
  const older = estimateTokens(messages.slice(progress.summary?.upTo ?? 1, firstKept(session, cuts)));
  return size > plan.compactAt && (size * older) / estimate >= plan.compactAt * LEAST_SAVING;
}

function firstKept({ state }: Session, cuts: number[]): number {
  const { messages, progress } = state.current;
  const room = estimateTokens(messages.slice(progress.summary?.upTo ?? 1)) * NEWEST_SHARE;
  return cuts.find((index) => estimateTokens(messages.slice(index)) <= room) ?? Math.max(...cuts);
}

/** The model's summary, and beside it the calls that have had their effect, which finial does not leave to its memory. */
export function toSummary(session: Session, text: string, cuts: number[]): Summary {
  const { plan, state } = session;
  const { messages, calls } = state.current;
  const upTo = firstKept(session, cuts);
  const stillShown = new Set(
    messages.slice(upTo).flatMap((message) => toolUses(blocksOf(message)).map(({ id }) => id)),
  );
  const done = calls.filter(
    (call) => !stillShown.has(call.id) && !wasNotRun(call) && !plan.tools.get(call.name)?.idempotent,
  );
  // As many characters as `atTokens`, which is about a quarter of it.
  return {
    text,
    calls: listCalls(done, plan.compactAt ?? 0),
    task: taskOf(state.current, upTo),
    upTo,
    at: messages.length,
  };
}
