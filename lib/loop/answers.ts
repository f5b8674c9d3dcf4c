// How calls are answered in the history.

import { isObject } from "../base/json.js";
import { isBlank } from "../base/text.js";
import { calling, finishing } from "../base/wording.js";
import { blocksOf, type ToolResult, type ToolUse, toolUses } from "../record/content.js";
import type { Call, FailedCall, Turn } from "../record/run.js";
import type { State } from "./session.js";

export function failed({ id, name, input }: ToolUse, result: string): FailedCall {
  return { id, name, input, ok: false, result };
}

export function openUses(state: State): ToolUse[] {
  return toolUses(blocksOf(state.messages.at(-1)));
}

export function usesOf({ messages }: State, turn: Turn | undefined): ToolUse[] {
  return turn?.message === undefined ? [] : toolUses(blocksOf(messages[turn.message]));
}

/**
 * Closes the open turn: one result for each call, in the order of the calls. A call keeps the answer that it has; one
 * that began has an unknown outcome; `otherwise` answers the rest, finish calls among them.
 */
export function closeCalls(state: State, finishName: string | undefined, otherwise: (use: ToolUse) => Call): void {
  const { open } = state.progress;
  if (open?.kind !== "calls") return;
  const answers = openUses(state).map(
    (use) =>
      open.answers.find(({ id }) => id === use.id) ??
      (open.started.includes(use.id) ? failed(use, calling.outcomeUnknown) : otherwise(use)),
  );
  state.messages.push({ role: "user", content: answers.map(toResult) });
  for (const call of answers) if (call.name !== finishName) state.calls.push(call);
  state.progress.open = undefined;
}

/** Closes a turn that the loop will not finish. `why` answers the calls that never began. */
export function abandonCalls(state: State, finishName: string | undefined, why: string): void {
  closeCalls(state, finishName, (use) => failed(use, use.name === finishName ? finishing.unchecked : why));
}

function toResult({ id, ok, result }: Call): ToolResult {
  const content = toContent(result);
  return ok
    ? { type: "tool_result", tool_use_id: id, content }
    : { type: "tool_result", tool_use_id: id, content, is_error: true };
}

type ResultBlock = Exclude<NonNullable<ToolResult["content"]>, string>[number];

function toContent(result: unknown): string | ResultBlock[] {
  if (typeof result === "string") return isBlank(result) ? calling.noOutput : result.toWellFormed();
  if (!Array.isArray(result) || result.length === 0 || !result.every(isResultBlock)) return JSON.stringify(result);
  const blocks = result
    .filter((block) => block.type !== "text" || !isBlank(block.text))
    .map((block) => (block.type === "text" ? { ...block, text: block.text.toWellFormed() } : block));
  return blocks.length > 0 ? blocks : calling.noOutput;
}

const TEXT_KEYS = ["type", "text", "citations", "cache_control"];

/** Strictly, so that a list of records that happen to have a `type` is sent as the JSON that it is. */
function isResultBlock(item: unknown): item is ResultBlock {
  if (!isObject(item)) return false;
  switch (item.type) {
    case "text":
      return typeof item.text === "string" && Object.keys(item).every((key) => TEXT_KEYS.includes(key));
    case "image":
    case "document":
      return isObject(item.source) && typeof item.source.type === "string";
    case "search_result":
      return typeof item.source === "string" && Array.isArray(item.content);
    case "tool_reference":
      return typeof item.tool_name === "string";
    default:
      return false;
  }
}
