import { valueAt } from "../../base/json.js";
import type { Usage } from "../../record/run.js";
import { toCount } from "../prices.js";

/** Reads either API's counters. Their input includes the cached tokens, which finial counts apart. */
export function toUsage(counters: unknown): Usage {
  const count = (...path: string[]): number => toCount(valueAt(counters, path));
  const detail = (name: string): number => count("prompt_tokens_details", name) || count("input_tokens_details", name);
  const input = count("prompt_tokens") || count("input_tokens");
  // Some servers report more cached tokens than input.
  const cacheReadTokens = Math.min(detail("cached_tokens"), input);
  const cacheWriteTokens = Math.min(detail("cache_write_tokens"), input - cacheReadTokens);
  return {
    inputTokens: input - cacheReadTokens - cacheWriteTokens,
    // Some count reasoning in the total alone.
    outputTokens: Math.max(count("completion_tokens"), count("output_tokens"), count("total_tokens") - input),
    cacheReadTokens,
    cacheWriteTokens,
  };
}
