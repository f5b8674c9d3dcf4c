// The Messages API, over the SDK's client or any other that has `messages.create`.

import type Anthropic from "@anthropic-ai/sdk";
import { isObject, type JsonObject, valueAt } from "../../base/json.js";
import { batchingOf, type Client, type Request } from "../client.js";
import { notAReply, rethrowMisuse } from "../failure.js";
import { costOf, priceOf, REGIONAL_PREMIUM } from "../prices.js";
import type { Outcome, Prompt, Provider, SendOptions } from "../provider.js";
import { MAX_UNSTREAMED_TOKENS, openResponse, readStream } from "../streaming.js";
import { MESSAGES_API } from "./api.js";
import { HOUR_WRITE_FACTOR, priceFactor } from "./bill.js";
import { toFailure, withDetails } from "./errors.js";
import { isContent, toReply } from "./reply.js";
import { betaHeaders, toRequest } from "./request.js";
import { MessageBuilder } from "./stream.js";

export function anthropicProvider(client: Client): Provider {
  const batching = batchingOf(client);
  const sdk = batching?.client ?? client;
  const name = String(Reflect.get(sdk, "_genAIProviderName") ?? "anthropic");
  // Vertex names its region in the client, and Bedrock in the model's id.
  const premium = name === "gcp.vertex_ai" && Reflect.get(sdk, "region") !== "global" ? REGIONAL_PREMIUM : 1;

  async function send(prompt: Prompt, body: Request, { listener, onStart, ...rest }: SendOptions): Promise<Outcome> {
    const options = { ...rest, ...betaHeaders(prompt.params) };
    const isStreamed = listener !== undefined || (!batching && body.max_tokens > MAX_UNSTREAMED_TOKENS);
    const pending = client.messages.create(isStreamed ? { ...body, stream: true } : body, options);
    const { events, whole, requestId } = await openResponse<Anthropic.RawMessageStreamEvent>(pending, "request-id");
    if (!events) {
      if (!isObject(whole)) return notAReply(whole, sdk);
      const reply = toReply(whole, prompt, premium, requestId);
      if (!isContent(whole.content)) return notAReply(whole, sdk, isObject(whole.usage) ? reply : undefined);
      for (const block of reply.content) if (block.type === "text") listener?.text(block.text);
      return reply;
    }
    const builder = new MessageBuilder(listener, prompt.streamedTool);
    return readStream(events, onStart, {
      add: (event) => builder.add(event),
      toFailure: (thrown) => toFailure(thrown, sdk, true),
      reply(cause) {
        const { message, failure } = builder.result(cause);
        return { ...toReply(message, prompt, premium, requestId), failure };
      },
    });
  }

  return {
    name,
    // The SDK does so by default, also behind a client that wraps it, but not for the requests in a batch.
    tracesRequests: !batching && valueAt(Reflect.get(sdk, "openTelemetry"), ["traces", "enabled"]) !== false,
    api: MESSAGES_API,
    prepare(prompt) {
      const body = toRequest(prompt);
      return {
        body,
        costOf(usage) {
          const price = priceOf(prompt.model, prompt.prices);
          const terms: JsonObject = { ...prompt.params, service_tier: batching && "batch" };
          const hourWrites = { tokens: batching ? usage.cacheWriteTokens : 0, factor: HOUR_WRITE_FACTOR };
          return price && costOf(usage, price, hourWrites) * priceFactor(terms) * premium;
        },
        send: (options) =>
          send(prompt, body, options).catch((thrown) => {
            rethrowMisuse(thrown);
            return withDetails(toFailure(thrown, sdk), body);
          }),
      };
    },
  };
}
