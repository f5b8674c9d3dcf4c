// How a call's outcome is written into the conversation.

import { isObject } from "../base/json.js";
import { isBlank } from "../base/text.js";
import { calling } from "../base/wording.js";
import type { ToolResult, ToolUse } from "./content.js";
import type { Call, FailedCall } from "./run.js";

export function failedCall({ id, name, input }: ToolUse, result: string): FailedCall {
  return { id, name, input, ok: false, result };
}

export function toToolResult({ id, ok, result }: Call): ToolResult {
  return { type: "tool_result", tool_use_id: id, content: toContent(result), ...(!ok && { is_error: true }) };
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

/** The test is strict, so that a list of records that happen to have a `type` is sent as the JSON that it is. */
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
