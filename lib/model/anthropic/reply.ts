import { isObject, isTooDeep, type JsonObject, prune } from "../../base/json.js";
import { isThinking, unansweredServerCalls } from "../../record/content.js";
import type { Block } from "../../record/run.js";
import type { Prompt, Reply } from "../provider.js";
import { billOf } from "./bill.js";

/** Reads a message as the API sends it. Malformed content reads as none. */
export function toReply(message: JsonObject, prompt: Prompt, premium: number, requestId: unknown): Reply {
  const { content, stop_reason, stop_details, stop_sequence, container } = message;
  const apiStopReason = typeof stop_reason === "string" ? stop_reason : null;
  return {
    content: isContent(content) ? withoutVoid(content).map(storable) : [],
    // After the API's own compaction, the reply is sent back as it is, as after a pause.
    stopReason: apiStopReason === "compaction" ? "pause_turn" : apiStopReason,
    apiStopReason,
    stopDetails: isObject(stop_details) ? stop_details : stop_sequence ? { stop_sequence } : undefined,
    ...billOf(message, prompt, premium),
    requestId: typeof requestId === "string" ? requestId : undefined,
    container: isObject(container) && typeof container.id === "string" ? container.id : undefined,
  };
}

export function isContent(content: unknown): content is Block[] {
  return Array.isArray(content) && content.every(isBlock);
}

function isBlock(block: unknown): boolean {
  if (!isObject(block) || typeof block.type !== "string") return false;
  if (block.type === "tool_use") return typeof block.id === "string" && typeof block.name === "string";
  return block.type !== "text" || typeof block.text === "string";
}

/** A `fallback` block says that a model declined and another took over. The first one's calls must not run. */
function withoutVoid(content: Block[]): Block[] {
  const takeover = content.findLastIndex(({ type }) => String(type) === "fallback");
  if (takeover < 0) return content;
  const unanswered = unansweredServerCalls(content);
  const isVoid = (block: Block): boolean =>
    ["tool_use", "connector_text"].includes(block.type) || isThinking(block) || unanswered.has(block);
  return content.filter((block, at) => at >= takeover || !isVoid(block));
}

function storable(block: Block): Block {
  if (block.type !== "tool_use" && block.type !== "server_tool_use") return block;
  if (block.input === undefined) return { ...block, input: {} };
  return isTooDeep(block.input) ? { ...block, input: prune(block.input) } : block;
}
