import type Anthropic from "@anthropic-ai/sdk";
import { isObject, isTooDeep, type JsonObject, prune } from "../../base/json.js";
import type { Block, Usage } from "../../record/run.js";
import { costOf, priceOf, toCount } from "../prices.js";
import type { Prompt, Reply } from "../provider.js";

export const BATCH_DISCOUNT = 0.5;
const US_ONLY_PREMIUM = 1.1;
const WEB_SEARCH_USD = 0.01;

/** Reads a message as the API sends it. Malformed content reads as none. */
export function toReply(message: JsonObject, prompt: Prompt, requestId: unknown): Reply {
  const { content, stop_reason, stop_details, stop_sequence, container } = message;
  const billed: Partial<Anthropic.Usage> = isObject(message.usage) ? message.usage : {};
  const usage: Usage = {
    inputTokens: toCount(billed.input_tokens),
    outputTokens: toCount(billed.output_tokens),
    cacheReadTokens: toCount(billed.cache_read_input_tokens),
    cacheWriteTokens: toCount(billed.cache_creation_input_tokens),
  };
  const price = priceOf(prompt.model, prompt.prices);
  const hourWrites = Math.min(toCount(billed.cache_creation?.ephemeral_1h_input_tokens), usage.cacheWriteTokens);
  const factor =
    (billed.service_tier === "batch" ? BATCH_DISCOUNT : 1) * (billed.inference_geo === "us" ? US_ONLY_PREMIUM : 1);
  const searches = toCount(billed.server_tool_use?.web_search_requests);
  return {
    content: isContent(content) ? content.map(storable) : [],
    stopReason: typeof stop_reason === "string" ? stop_reason : null,
    stopDetails: isObject(stop_details) ? stop_details : stop_sequence ? { stop_sequence } : undefined,
    usage,
    costUsd: price && costOf(usage, price, hourWrites) * factor + searches * WEB_SEARCH_USD,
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

function storable(block: Block): Block {
  if (block.type !== "tool_use" && block.type !== "server_tool_use") return block;
  if (block.input === undefined) return { ...block, input: {} };
  return isTooDeep(block.input) ? { ...block, input: prune(block.input) } : block;
}
