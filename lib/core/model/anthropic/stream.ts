import type Anthropic from "@anthropic-ai/sdk";
import { type JsonObject, tryParseJson } from "../../base/json.js";
import { INVALID_ARGUMENTS } from "../../record/content.js";
import { brokenStream } from "../failure.js";
import type { Failure, StreamListener } from "../provider.js";
import { isContent } from "./reply.js";

/** With these stop reasons the loop acts on the content, so the content must be complete. */
const ACTED_ON: unknown[] = [null, "tool_use", "end_turn", "pause_turn", "compaction"];

/**
 * Builds a message from stream events. The SDK's `MessageStream` is not used for two reasons. It repairs truncated tool
 * JSON into something that may validate, and it loses the usage of a failed stream.
 */
export class MessageBuilder {
  #message: JsonObject & { usage: JsonObject } = { usage: {} };
  #blocks: JsonObject[] = [];
  #unclosed = new Map<JsonObject, string>();
  #stopped = false;
  #badJson = false;

  /** @param eagerTool The API passes this tool's input on unchecked, so broken JSON in it is the model's mistake. */
  constructor(
    private readonly listener?: StreamListener,
    private readonly eagerTool?: string,
  ) {}

  add(event: Anthropic.RawMessageStreamEvent): void {
    switch (event.type) {
      case "message_start":
        this.#message = { ...event.message, usage: { ...event.message.usage } };
        for (const block of event.message.content ?? []) this.#blocks.push({ ...block });
        break;
      case "content_block_start":
        if (String(event.content_block.type) === "fallback") {
          // A model that declines may stop in the middle of a call. That call is dropped, and does not break the reply.
          this.#badJson = false;
          this.#unclosed.clear();
        }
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

  /** The message so far, and a failure if it is incomplete. `cause` is what ended the stream, if something did. */
  result(cause?: Failure): { message: JsonObject; failure?: Failure } {
    const blocks = this.#blocks.map((block) => ({ ...block })).filter(Boolean);
    const message = { ...this.#message, content: isContent(blocks) ? blocks : [] };
    const fault =
      (!isContent(blocks) && "held a malformed block") ||
      (this.#badJson && "carried a tool input that is not valid JSON") ||
      ((!this.#stopped || this.#unclosed.size > 0) && "ended before the reply was complete");
    // The reply is complete if the connection failed only after the last event.
    if (!fault) return { message };
    if (cause) return { message, failure: cause };
    if (!ACTED_ON.includes(this.#message.stop_reason ?? null)) return { message };
    return { message, failure: brokenStream(fault) };
  }

  #block(index: number): JsonObject {
    const block = this.#blocks[index];
    if (!block) throw new Error(`The stream sent an event for block ${index} before starting it.`);
    return block;
  }

  #extend(block: JsonObject, delta: Anthropic.Beta.BetaRawContentBlockDelta | Anthropic.RawContentBlockDelta): void {
    switch (delta.type) {
      case "text_delta":
        block.text = `${block.text ?? ""}${delta.text}`;
        this.listener?.text(delta.text);
        break;
      case "input_json_delta": {
        const json = `${this.#unclosed.get(block) ?? ""}${delta.partial_json}`;
        this.#unclosed.set(block, json);
        this.listener?.toolInput(String(block.name), json);
        break;
      }
      case "thinking_delta":
        block.thinking = `${block.thinking ?? ""}${delta.thinking}`;
        this.listener?.thinking(delta.thinking);
        break;
      case "signature_delta":
        block.signature = delta.signature;
        break;
      case "compaction_delta":
        Object.assign(block, { content: delta.content, encrypted_content: delta.encrypted_content });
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
    if (input !== undefined) block.input = input;
    else if (block.name === this.eagerTool) block.input = { [INVALID_ARGUMENTS]: json };
    else this.#badJson = true;
  }
}

function withoutNulls(object: object): JsonObject {
  return Object.fromEntries(Object.entries(object).filter(([, value]) => value !== null));
}
