// How a call's outcome is written into the conversation.

import { isObject, type JsonObject } from "../base/json.js";
import { isBlank } from "../base/text.js";
import { calling } from "../base/wording.js";
import type { ResultPart, ToolResult, ToolUse } from "./content.js";
import { fromMcpContent } from "./mcp-content.js";
import type { Call, FailedCall } from "./run.js";

/** The keys that each kind of block may have, besides `type` and `cache_control`. */
const BLOCK_KEYS: Record<string, string[]> = {
  text: ["text", "citations"],
  image: ["source", "transformations"],
  document: ["source", "title", "context", "citations"],
  search_result: ["source", "title", "content", "citations"],
  tool_reference: ["tool_name"],
};
/** The key that each kind of source must have. */
const SOURCE_KEYS: Record<string, string> = {
  base64: "data",
  text: "data",
  content: "content",
  url: "url",
  file: "file_id",
};

export function failedCall({ id, name, input }: ToolUse, result: string): FailedCall {
  return { id, name, input, ok: false, result };
}

export function toToolResult({ id, ok, result }: Call): ToolResult {
  return { type: "tool_result", tool_use_id: id, content: toContent(result), ...(!ok && { is_error: true }) };
}

/** Text goes as it is, and so do content blocks, the API's or MCP's. Any other value goes as JSON. */
export function toContent(result: unknown): string | ResultPart[] {
  if (typeof result === "string") return isBlank(result) ? calling.noOutput : result;
  const parts = [result].flat().map((item) => (isBlock(item) ? item : fromMcpContent(item)));
  // One object that is not in a list is data, unless that would send an image as text.
  const isList = Array.isArray(result) || parts[0]?.type === "image";
  return isList && parts.length > 0 && parts.every((part) => part !== undefined) ? parts : JSON.stringify(result);
}

/** The test is strict, so that a list of records that happen to have a `type` is sent as the JSON that it is. */
function isBlock(item: unknown): item is ResultPart {
  if (!isObject(item) || !Object.hasOwn(BLOCK_KEYS, String(item.type))) return false;
  const allowed = ["type", "cache_control", ...(BLOCK_KEYS[String(item.type)] ?? [])];
  return Object.keys(item).every((key) => allowed.includes(key)) && hasContent(item);
}

function hasContent({ type, text, source, content, tool_name }: JsonObject): boolean {
  if (type === "text") return typeof text === "string";
  if (type === "tool_reference") return typeof tool_name === "string";
  if (type === "search_result") return typeof source === "string" && Array.isArray(content);
  return isObject(source) && Boolean(source[SOURCE_KEYS[String(source.type)] ?? ""]);
}
