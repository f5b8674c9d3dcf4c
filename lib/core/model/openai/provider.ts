// What Chat Completions and Responses have in common: sending, failing, and pricing a reply.

import { isObject, type JsonObject, stringOf, valueAt } from "../../base/json.js";
import { assert } from "../../base/misuse.js";
import { onAbort } from "../../base/waiting.js";
import { NO_USAGE, totalTokens } from "../../record/usage.js";
import { brokenStream, notAReply, rethrowMisuse } from "../failure.js";
import { priceOf, priceOfReply } from "../prices.js";
import {
  type Api,
  isFailure,
  type ModelRequest,
  type Outcome,
  type Prompt,
  type Provider,
  type Reply,
  type SendOptions,
  type StreamListener,
} from "../provider.js";
import { MAX_UNSTREAMED_TOKENS, openResponse, readStream } from "../streaming.js";
import { UnsupportedContent } from "./content.js";
import { stopReasonIn, toFailure } from "./errors.js";
import { MAX_NAME_LENGTH } from "./history.js";
import { OPENAI_STRICT } from "./strict.js";
import { costOfReply, costOfRequest, toUsage } from "./usage.js";

/** The `openai` package's client, as far as finial uses it. */
export interface Sdk {
  readonly baseURL?: string;
}

export interface Endpoint {
  create(body: never, options?: never): PromiseLike<unknown>;
}

/** Converts requests and replies for one API: Chat Completions or Responses. */
export interface Wire {
  /** The API's name in error messages. */
  readonly name: string;
  /** Request fields that finial sets, and `params` therefore must not. */
  readonly ownParams: readonly string[];
  /** @throws {UnsupportedContent} */
  toRequest(prompt: Prompt): JsonObject;
  /** The extra fields of a streamed request. */
  streamParams(prompt: Prompt): JsonObject;
  /** Reads a response body. Returns `undefined` if it is not a model response. */
  read(body: JsonObject, prompt: Prompt): ParsedReply | undefined;
  /** Joins a stream's events into the body that a request without a stream would have got. */
  assembler(listener: StreamListener | undefined): Assembler;
}

export interface ParsedReply
  extends Pick<Reply, "content" | "stopReason" | "apiStopReason" | "stopDetails" | "narration"> {
  /** An error that came with the status 200. */
  readonly error?: unknown;
}

export interface Assembler {
  add(event: JsonObject): void;
  body(): JsonObject;
  isComplete(): boolean;
}

export function openaiProvider(sdk: Sdk, endpoint: Endpoint, wire: Wire): Provider {
  async function send(prompt: Prompt, body: JsonObject, options: SendOptions): Promise<Outcome> {
    // The openai package never removes its abort listener, so each request gets its own signal to avoid a leak.
    const controller = new AbortController();
    const stopWatching = onAbort(options.signal ?? undefined, () => controller.abort());
    try {
      return asStopReason(await exchange(prompt, body, { ...options, signal: controller.signal }), prompt);
    } catch (thrown) {
      rethrowMisuse(thrown);
      return asStopReason(toFailure(thrown, sdk), prompt);
    } finally {
      stopWatching();
    }
  }

  async function exchange(
    prompt: Prompt,
    body: JsonObject,
    { listener, onStart, signal, maxRetries }: SendOptions,
  ): Promise<Outcome> {
    const isStreamed = listener !== undefined || prompt.maxTokens > MAX_UNSTREAMED_TOKENS;
    // The body is cast because it holds fields that only some servers know, which the package's types lack.
    const options = { signal, ...(maxRetries !== undefined && { maxRetries }) } as never;
    const pending = endpoint.create({ ...(isStreamed && wire.streamParams(prompt)), ...body } as never, options);
    const { events, whole, requestId } = await openResponse<JsonObject>(pending, "x-request-id");
    if (!events) {
      const reply = isObject(whole) ? toReply(whole, prompt, requestId) : undefined;
      if (!reply) return notAReply(whole, sdk);
      for (const block of reply.content) if (block.type === "text") listener?.text(block.text);
      return reply.failure && !valueAt(whole, ["usage"]) ? reply.failure : reply;
    }
    const assembler = wire.assembler(listener);
    return readStream(events, onStart, {
      add: (event) => assembler.add(event),
      toFailure: (thrown) => toFailure(thrown, sdk, true),
      reply(cause) {
        const reply = toReply(assembler.body(), prompt, requestId) ?? emptyReply(prompt);
        // The reply is complete if the connection failed only after the last event.
        const isDelivered = assembler.isComplete() && !valueAt(cause?.cause, ["error"]);
        return isDelivered
          ? reply
          : { ...reply, failure: cause ?? brokenStream("ended before the reply was complete") };
      },
    });
  }

  function toReply(body: JsonObject, prompt: Prompt, requestId: string | undefined): Reply | undefined {
    const reading = wire.read(body, prompt) ?? (body.error ? { ...emptyReply(prompt), error: body.error } : undefined);
    if (!reading) return undefined;
    const { error, ...fields } = reading;
    const model = stringOf(body.model) || prompt.model;
    // Without usage the cost is unknown, rather than zero.
    const price = isObject(body.usage) ? priceOfReply(prompt.model, model, prompt.prices) : undefined;
    return {
      ...fields,
      model,
      usage: toUsage(body.usage),
      costUsd: price && costOfReply(body.usage, body.service_tier, price),
      requestId,
      failure: error ? toFailure({ error }, sdk) : undefined,
    };
  }

  return {
    name: "openai",
    api: toApi(wire),
    prepare(prompt) {
      const price = priceOf(prompt.model, prompt.prices);
      const cost: ModelRequest["costOf"] = (usage) => price && costOfRequest(usage, prompt.params, price);
      try {
        const body = wire.toRequest(prompt);
        return { body, costOf: cost, send: (options) => send(prompt, body, options) };
      } catch (thrown) {
        if (!(thrown instanceof UnsupportedContent)) throw thrown;
        const error = { name: "UnsupportedContent", message: thrown.message, retryable: false };
        return { body: {}, costOf: cost, send: async () => ({ kind: "bad_media", error }) };
      }
    },
  };
}

/** If an error stands for a stop reason, such as a content filter, this turns it into a reply. Billed usage is kept. */
function asStopReason(outcome: Outcome, prompt: Prompt): Outcome {
  const failure = isFailure(outcome) ? outcome : outcome.failure;
  const stop = failure && stopReasonIn(failure);
  if (!failure || !stop) return outcome;
  const { message, requestId } = failure.error;
  const wasBilled = !isFailure(outcome) && totalTokens(outcome.usage) > 0;
  const reply = wasBilled ? outcome : { ...emptyReply(prompt), requestId };
  const stopDetails = stop.stopReason === "refusal" ? { type: "refusal", explanation: message } : undefined;
  return { ...reply, ...stop, stopDetails, failure: undefined, brokeOff: false };
}

function emptyReply({ model }: Prompt): Reply {
  return { content: [], stopReason: null, apiStopReason: null, model, usage: NO_USAGE, costUsd: 0 };
}

function toApi({ name, ownParams }: Wire): Api {
  return {
    name,
    strict: OPENAI_STRICT,
    check(tools, params) {
      for (const tool of tools) {
        assert("input_schema" in tool, `${name} cannot carry the server tool ${tool.type}. Remove it, or use Claude.`);
        assert(
          tool.name.length <= MAX_NAME_LENGTH,
          `${name} takes tool names of ${MAX_NAME_LENGTH} characters at most. Shorten ${tool.name}.`,
        );
      }
      for (const param of ownParams) assert(!(param in params), `\`params.${param}\` is set by finial under ${name}.`);
      assert(
        !valueAt(params, ["text", "format"]),
        '`params.text.format` is set by finial. Use `finish` with exit "format".',
      );
    },
  };
}
