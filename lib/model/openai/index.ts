import { valueAt } from "../../base/json.js";
import { assert, assertOneOf, assertOptions, assertType, Misuse } from "../../base/misuse.js";
import type { Client, OtherApiClient } from "../client.js";
import { PROVIDER } from "../providers.js";
import { chatWire } from "./chat.js";
import { type ChatOptions, guessOptions } from "./chat-options.js";
import { type Endpoint, openaiProvider, type Sdk, type Wire } from "./provider.js";
import { responsesWire } from "./responses.js";

export type { ChatOptions };

/**
 * A client for Chat Completions, which most servers offer: llama.cpp, vLLM, Ollama, Groq, OpenRouter and others.
 *
 * @param openai An instance of the `openai` package, 6 or 7.
 * @param options For a server whose needs cannot be told from its address or the model's name.
 * @example
 * defineAgent({ model: "local", client: chatClient(new OpenAI({ baseURL, apiKey })), finish });
 */
export function chatClient(
  openai: Sdk & { chat: { completions: Endpoint } },
  options: ChatOptions = {},
): OtherApiClient {
  assertOptions("chatClient()", options, ["maxTokensField", "format", "streamUsage", "replyAfterTools"]);
  assertOneOf("maxTokensField", options.maxTokensField, ["max_tokens", "max_completion_tokens"]);
  assertOneOf("format", options.format, ["json_schema", "json_object"]);
  for (const name of ["streamUsage", "replyAfterTools"] as const) assertType(name, options[name], "boolean");
  const wire = chatWire((model) => guessOptions(openai.baseURL ?? "", model, options));
  return toClient(openai, openai?.chat?.completions, wire);
}

/**
 * A client for the Responses API, which OpenAI's reasoning models need in order to use tools. Nothing is stored there.
 *
 * @param openai An instance of the `openai` package, 6 or 7.
 * @example
 * defineAgent({ model: "gpt-6.1-sol", client: responsesClient(new OpenAI()), finish });
 */
export function responsesClient(openai: Sdk & { responses: Endpoint }): OtherApiClient {
  return toClient(openai, openai?.responses, responsesWire);
}

function toClient(sdk: Sdk, endpoint: Endpoint | undefined, wire: Wire): OtherApiClient {
  assert(typeof endpoint?.create === "function", `${wire.name} takes an instance of the openai package: new OpenAI().`);
  const create = (): Promise<never> =>
    Promise.reject(
      new Misuse(`${wire.name} does not speak the Messages API. Give it to an agent as it is, unwrapped.`),
    );
  const maxRetries = Number(valueAt(sdk, ["maxRetries"]) ?? 2);
  const client: Client = { messages: { create }, maxRetries, ...{ [PROVIDER]: openaiProvider(sdk, endpoint, wire) } };
  return client as OtherApiClient;
}
