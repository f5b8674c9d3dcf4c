// The requests that the real API answers with a 400.

import { deepEqual, wellFormed } from "../core/base/json.js";
import { isBlank } from "../core/base/text.js";
import { MAX_MARKS, marksIn } from "../core/model/anthropic/cache.js";
import type { Request } from "../core/model/client.js";
import { blocksOf } from "../core/record/content.js";
import type { Block } from "../core/record/run.js";
import { type Faults, historyFaults } from "./history-rules.js";
import { toolFaults } from "./tool-rules.js";

/** Why the API would refuse the request, if it would. */
export function whyRefused(request: Request): string | undefined {
  return [toolFaults, historyFaults, otherFaults].map((faults) => faults(request).next().value).find(Boolean);
}

function* otherFaults(request: Request): Faults {
  const { model, max_tokens, tools = [], system, messages, tool_choice, thinking, output_config } = request;
  const systemBlocks = Array.isArray(system) ? system : [];
  if (!deepEqual(request, wellFormed(request))) yield "The request body is not valid JSON: it has a lone surrogate";
  if (systemBlocks.some(({ text }) => isBlank(text))) yield "system: text blocks must not be empty";

  const hourLong = [...tools, ...systemBlocks, ...messages, request].flatMap(marksIn).map(({ ttl }) => ttl === "1h");
  if (hourLong.length > MAX_MARKS) yield `at most ${MAX_MARKS} blocks may have cache_control`;
  if (hourLong.some((is, at) => is && hourLong[at - 1] === false)) yield "a 1h cache_control cannot follow a 5m one";

  for (const name of ["temperature", "top_p", "top_k", "betas"]) if (name in request) yield `${name}: not supported`;
  if (thinking?.type === "enabled" && thinking.budget_tokens >= max_tokens)
    yield "`max_tokens` must be greater than `thinking.budget_tokens`";
  const refusesForce = thinking?.type === "enabled" || /(opus|sonnet)-5-[56]|(fable|mythos)-5-[12]/.test(model);
  if (refusesForce && (tool_choice?.type === "any" || tool_choice?.type === "tool"))
    yield "tool_choice: a tool cannot be forced here";
  const cites = (block: Block): boolean => block.type === "document" && block.citations?.enabled === true;
  if (output_config?.format && messages.flatMap(blocksOf).some(cites))
    yield "output_config.format cannot be used with citations";
}
