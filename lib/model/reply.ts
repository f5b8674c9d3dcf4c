import { isObject, isTooDeep, type JsonObject, prune } from "../base/json.js";
import type { Block, RunError } from "../record/run.js";
import type { ApiUsage } from "./prices.js";

/** What came back for one request, over either transport. */
export interface Reply {
  content: Block[];
  stopReason: string | null;
  stopDetails: JsonObject | undefined;
  usage: ApiUsage;
  requestId: string | undefined;
  container: string | undefined;
  /** Set if a stream failed or ended early. The content is then only what had arrived. */
  broken?: RunError;
}

/** Reads a message as the API sends it; `undefined` for anything else. */
export function toReply(message: unknown, requestId: unknown): Reply | undefined {
  if (!isObject(message) || !Array.isArray(message.content) || !message.content.every(isBlock)) return undefined;
  const { stop_reason, stop_details, stop_sequence, usage, container } = message;
  return {
    content: message.content.map(storable),
    stopReason: typeof stop_reason === "string" ? stop_reason : null,
    stopDetails: isObject(stop_details) ? stop_details : stop_sequence ? { stop_sequence } : undefined,
    usage: isObject(usage) ? usage : {},
    requestId: typeof requestId === "string" ? requestId : undefined,
    container: isObject(container) && typeof container.id === "string" ? container.id : undefined,
  };
}

function isBlock(block: unknown): block is Block {
  if (!isObject(block) || typeof block.type !== "string") return false;
  if (block.type === "tool_use") return typeof block.id === "string" && typeof block.name === "string";
  return block.type !== "text" || typeof block.text === "string";
}

function storable(block: Block): Block {
  if (block.type !== "tool_use" && block.type !== "server_tool_use") return block;
  if (block.input === undefined) return { ...block, input: {} };
  return isTooDeep(block.input) ? { ...block, input: prune(block.input) } : block;
}
