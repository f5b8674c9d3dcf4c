import { withoutUndefined } from "../../base/json.js";

/** The options of `chatClient`. No one request fits every server, so each default goes by the address and the model. */
export interface ChatOptions {
  /** The name of the output cap. By default `max_completion_tokens` for OpenAI's own models, and else `max_tokens`. */
  maxTokensField?: "max_tokens" | "max_completion_tokens" | undefined;
  /** `json_object`, the default for DeepSeek, is for a server that takes no schema: it is then told in the prompt. */
  format?: "json_schema" | "json_object" | undefined;
  /** Whether a stream asks for its usage with `stream_options`. By default it does, except on Mistral. */
  streamUsage?: boolean | undefined;
  /** Puts a short assistant message between tool results and a user message. By default only for Mistral's models. */
  replyAfterTools?: boolean | undefined;
}

export interface ChatQuirks extends Required<ChatOptions> {
  /** DeepSeek refuses a turn of calls that has no `reasoning_content`, also one that another model wrote. */
  needsReasoning: boolean;
  /** OpenAI shows the model a format's schema. Other servers may only hold the reply to it, as a grammar. */
  showsSchema: boolean;
}

export function guessOptions(baseURL: string, model: string, given: ChatOptions): ChatQuirks {
  const isOpenAI = /\bopenai\.(azure\.)?com\b/.test(baseURL) || /^(gpt-\d|o\d|chatgpt)/.test(model);
  const isMistral = /\bmistral\.ai\b/.test(baseURL) || /^(open-)?(mi[sx]|minis|magis|codes|devs|pix)tral-/.test(model);
  const isDeepSeek = /\bdeepseek\.com\b/.test(baseURL) || /^deepseek-(chat|reasoner|v\d+-)/.test(model);
  return {
    maxTokensField: isOpenAI ? "max_completion_tokens" : "max_tokens",
    format: isDeepSeek ? "json_object" : "json_schema",
    streamUsage: !isMistral,
    replyAfterTools: isMistral || /\bmistral/i.test(model),
    needsReasoning: isDeepSeek,
    showsSchema: isOpenAI,
    ...withoutUndefined(given),
  };
}
