import type Anthropic from "@anthropic-ai/sdk";
import { isForeignThinking, withoutBlocks } from "../../record/content.js";
import type { Request, RequestOptions } from "../client.js";
import type { Prompt } from "../provider.js";
import { withCacheMarks } from "./cache.js";

/** The request fields that are the user's to set. */
export type Params = Partial<
  Omit<Request, "model" | "messages" | "system" | "tools" | "max_tokens" | "stream"> &
    Omit<Anthropic.Beta.MessageCreateParams, keyof Request>
>;

/** The SDK moves `betas` to its header only under `beta.messages`, which not every client has. */
export function betaHeaders({ betas = [] }: Params): Pick<RequestOptions, "headers"> {
  return betas.length > 0 ? { headers: { "anthropic-beta": betas.join(",") } } : {};
}

/** Builds the request body. Keep the key order: a batch journal recognises paid requests by a digest of their JSON. */
export function toRequest(prompt: Prompt): Request {
  const { model, maxTokens, format, container, isFinalCall } = prompt;
  const { betas, ...params }: Params = prompt.params;
  const { system, tools, messages } = withCacheMarks({
    ...prompt,
    tools: prompt.tools.map((tool) =>
      "input_schema" in tool && tool.name === prompt.streamedTool ? { ...tool, eager_input_streaming: true } : tool,
    ),
    messages: withoutBlocks(prompt.messages, isForeignThinking),
  });
  const { tool_choice, container: _, ...paramsWithoutTools } = params;
  return {
    model,
    max_tokens: maxTokens,
    ...(isFinalCall ? paramsWithoutTools : params),
    ...(system.length > 0 && { system }),
    ...(tools.length > 0 && !isFinalCall && { tools }),
    ...(tools.length > 0 && prompt.forbidsCalls && { tool_choice: { type: "none" } }),
    messages,
    ...(format && { output_config: { ...params.output_config, format: { type: "json_schema", schema: format } } }),
    ...(container && !isFinalCall && { container: withId(params.container, container) }),
  };
}

function withId(given: Request["container"], id: string): Request["container"] {
  return typeof given === "object" && given !== null ? { ...given, id } : id;
}
