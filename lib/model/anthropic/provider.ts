// The Messages API, over the SDK's client or any other that has `messages.create`.

import type Anthropic from "@anthropic-ai/sdk";
import { isObject, valueAt } from "../../base/json.js";
import { truncate } from "../../base/text.js";
import { batchingOf, type Client, type Request, type RequestOptions } from "../client.js";
import { rethrowMisuse, withoutKeys } from "../failure.js";
import type { Failure, Outcome, Prompt, Provider, Reply, SendOptions } from "../provider.js";
import { toFailure } from "./errors.js";
import { isContent, toReply } from "./reply.js";
import { toRequest } from "./request.js";
import { MessageBuilder } from "./stream.js";

const SDK_TIMEOUT_MS = 600_000;
const MS_PER_TOKEN = 3_600_000 / 128_000;
/** The lowest cap above which the SDK, for some model, refuses to send a request that has no timeout. */
const UNTIMED_CAP = 8192;

export function anthropicProvider(client: Client): Provider {
  const sdk = batchingOf(client)?.client ?? client;

  async function send(prompt: Prompt, body: Request, { listener, onStart, ...options }: SendOptions): Promise<Outcome> {
    try {
      if (listener) return await stream(prompt, body, options, { listener, onStart });
      const message = await client.messages.create(body, { ...options, ...timeoutFor(sdk, body.max_tokens) });
      return readMessage(prompt, message, valueAt(message, ["_request_id"]));
    } catch (thrown) {
      rethrowMisuse(thrown);
      return toFailure(thrown, sdk);
    }
  }

  async function stream(prompt: Prompt, body: Request, options: RequestOptions, hooks: SendOptions): Promise<Reply> {
    const pending = client.messages.create({ ...body, stream: true }, options);
    // `Client` says nothing of what comes back, so that any client fits.
    const events = (await pending) as AsyncIterable<Anthropic.RawMessageStreamEvent>;
    const response = await (pending as { asResponse?(): Promise<Response> }).asResponse?.();
    const builder = new MessageBuilder(hooks.listener);
    const reply = (cause?: Failure): Reply => {
      const { message, failure } = builder.result(cause);
      return { ...toReply(message, prompt, response?.headers.get("request-id")), failure };
    };
    hooks.onStart?.(reply);
    try {
      for await (const event of events) builder.add(event);
      return reply();
    } catch (thrown) {
      return reply(toFailure(thrown, sdk, true));
    }
  }

  function readMessage(prompt: Prompt, message: unknown, requestId: unknown): Outcome {
    if (isObject(message) && isContent(message.content)) return toReply(message, prompt, requestId);
    const shown = truncate(withoutKeys(JSON.stringify(message) ?? "nothing", sdk), 200);
    const error = { name: "NotAMessage", message: `The reply was no message: ${shown}`, retryable: true };
    if (!isObject(message) || !isObject(message.usage)) return { kind: "transient", error };
    // A body that has usage was billed, and so must be counted.
    return {
      ...toReply(message, prompt, requestId),
      failure: { kind: "other", error: { ...error, retryable: false } },
    };
  }

  return {
    name: "anthropic",
    prepare(prompt) {
      const body = toRequest(prompt);
      return { body, send: (options) => send(prompt, body, options) };
    },
  };
}

function timeoutFor({ timeout = SDK_TIMEOUT_MS }: Client, maxTokens: number): RequestOptions {
  if (maxTokens <= UNTIMED_CAP) return {};
  return { timeout: timeout === SDK_TIMEOUT_MS ? Math.max(timeout, Math.ceil(maxTokens * MS_PER_TOKEN)) : timeout };
}
