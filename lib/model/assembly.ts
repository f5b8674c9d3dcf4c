import type Anthropic from "@anthropic-ai/sdk";
import { type JsonObject, tryParseJson } from "../base/json.js";
import type { RunError } from "../record/run.js";
import { type Reply, toReply } from "./reply.js";

export interface StreamListener {
  text(delta: string): void;
  /** The input of a tool call so far, as unfinished JSON. */
  toolInput(name: string, json: string): void;
}

/** Replies from which the loop would take something, and which therefore must have arrived whole. */
const ACTED_ON = [null, "tool_use", "end_turn", "pause_turn"];

/**
 * Builds a reply from stream events. The SDK's own `MessageStream` will not do: it mends cut-off tool JSON into
 * something that may validate, and loses the usage of a stream that fails.
 */
export class Assembly {
  #message: JsonObject & { usage: JsonObject } = { usage: {} };
  #blocks: JsonObject[] = [];
  #unclosed = new Map<JsonObject, string>();
  #stopped = false;
  #badJson = false;
  readonly #listener: StreamListener;
  readonly #requestId: unknown;

  constructor(listener: StreamListener, requestId: unknown) {
    this.#listener = listener;
    this.#requestId = requestId;
  }

  add(event: Anthropic.RawMessageStreamEvent): void {
    switch (event.type) {
      case "message_start":
        this.#message = { ...event.message, usage: { ...event.message.usage } };
        for (const block of event.message.content ?? []) this.#blocks.push({ ...block });
        break;
      case "content_block_start":
        this.#blocks[event.index] = { ...event.content_block };
        this.#unclosed.set(this.#block(event.index), "");
        break;
      case "content_block_delta":
        this.#extend(this.#block(event.index), event.delta);
        break;
      case "content_block_stop":
        this.#close(this.#block(event.index));
        break;
      case "message_delta":
        Object.assign(this.#message, withoutNulls(event.delta));
        // These counters are totals so far, not increments.
        Object.assign(this.#message.usage, withoutNulls(event.usage ?? {}));
        break;
      case "message_stop":
        this.#stopped = true;
    }
  }

  /** The reply as it stands. It is `broken` if `failure` is given, or if something in it is unfinished. */
  reply(failure?: RunError): Reply {
    const read = (content: unknown[]): Reply | undefined => toReply({ ...this.#message, content }, this.#requestId);
    const whole = read(this.#blocks.map((block) => ({ ...block })).filter(Boolean));
    const reply = whole ?? (read([]) as Reply);
    const fault =
      (!whole && "held a malformed block") ||
      (this.#badJson && "carried a tool input that is not valid JSON") ||
      ((!this.#stopped || this.#unclosed.size > 0) && "ended before the reply was complete");
    // A connection that fails after the last event has delivered all there is.
    if (failure && fault) return { ...reply, broken: failure };
    if (!fault || !ACTED_ON.includes(reply.stopReason)) return reply;
    return { ...reply, broken: { name: "BrokenStream", message: `The stream ${fault}.`, retryable: true } };
  }

  #block(index: number): JsonObject {
    const block = this.#blocks[index];
    if (!block) throw new Error(`The stream went on with block ${index}, which it had not started.`);
    return block;
  }

  #extend(block: JsonObject, delta: Anthropic.RawContentBlockDelta): void {
    switch (delta.type) {
      case "text_delta":
        block.text = `${block.text ?? ""}${delta.text}`;
        this.#listener.text(delta.text);
        break;
      case "input_json_delta": {
        const json = `${this.#unclosed.get(block) ?? ""}${delta.partial_json}`;
        this.#unclosed.set(block, json);
        this.#listener.toolInput(String(block.name), json);
        break;
      }
      case "thinking_delta":
        block.thinking = `${block.thinking ?? ""}${delta.thinking}`;
        break;
      case "signature_delta":
        block.signature = delta.signature;
        break;
      case "citations_delta":
        block.citations = [...(Array.isArray(block.citations) ? block.citations : []), delta.citation];
    }
  }

  #close(block: JsonObject): void {
    const json = this.#unclosed.get(block);
    this.#unclosed.delete(block);
    if (!json) return;
    const input = tryParseJson(json);
    if (input === undefined) this.#badJson = true;
    else block.input = input;
  }
}

function withoutNulls(object: object): JsonObject {
  return Object.fromEntries(Object.entries(object).filter(([, value]) => value !== null));
}
