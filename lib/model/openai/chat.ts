// Chat Completions: a prompt as a request, and a completion as a reply.

import { isObject, type JsonObject, valueAt } from "../../base/json.js";
import { history } from "../../base/wording.js";
import { blocksOf, textsOf, toolResults, toolUses } from "../../record/content.js";
import type { Block } from "../../record/run.js";
import type { Prompt } from "../provider.js";
import type { ChatQuirks } from "./chat-options.js";
import { chatAssembler, textOfParts } from "./chat-stream.js";
import * as content from "./content.js";
import type { Reading, Wire } from "./provider.js";
import { allRequired } from "./strict.js";
import { splitThinking } from "./think-tags.js";

/** What a server wrote beside its text and calls, to be sent back as it came. */
interface Replay {
  /** Fields of the message. */
  fields: JsonObject;
  /** Gemini's signature on each call. */
  calls: unknown[];
  /** Mistral's thinking, which is part of `content`. */
  parts: JsonObject[];
  tagged: string;
}

const REASONING_FIELDS = ["reasoning_content", "reasoning", "reasoning_details", "extra_content"];

const STOP_REASONS: Record<string, string[]> = {
  error: ["error", "insufficient_system_resource", "network_error"],
  refusal: ["content_filter", "sensitive"],
  max_tokens: ["length", "model_length"],
  model_context_window_exceeded: ["model_context_window_exceeded"],
  end_turn: ["stop", "eos", "eos_token", "stop_sequence"],
  tool_use: ["tool_calls"],
};

export function chatWire(quirksOf: (model: string) => ChatQuirks): Wire {
  return {
    name: "chatClient()",
    ownParams: ["max_completion_tokens", "response_format", "functions", "n"],
    toRequest: (prompt) => toRequest(prompt, quirksOf(prompt.model)),
    streamParams: ({ model }) => ({
      stream: true,
      ...(quirksOf(model).streamUsage && { stream_options: { include_usage: true } }),
    }),
    read,
    assembler: chatAssembler,
  };
}

function toRequest(prompt: Prompt, quirks: ChatQuirks): JsonObject {
  const schema = prompt.format && allRequired(prompt.format);
  const takesSchema = quirks.format === "json_schema";
  const isShown = takesSchema && quirks.showsSchema;
  const system = [content.systemText(prompt), schema && !isShown && history.format(JSON.stringify(schema))];
  const functions = content.toFunctions(prompt);
  const messages: JsonObject[] = system.some(Boolean)
    ? [{ role: "system", content: system.filter(Boolean).join("\n\n") }]
    : [];
  for (const message of prompt.messages) {
    const blocks = blocksOf(message);
    for (const next of message.role === "assistant" ? [toAssistant(blocks, prompt, quirks)] : toUser(blocks)) {
      const needsReply = quirks.replyAfterTools && next.role === "user" && messages.at(-1)?.role === "tool";
      if (needsReply) messages.push({ role: "assistant", content: history.afterResults });
      messages.push(next);
    }
  }
  return {
    model: prompt.model,
    [quirks.maxTokensField]: prompt.maxTokens,
    ...content.paramsOf(prompt),
    messages,
    ...(functions.length > 0 && { tools: functions.map((declared) => ({ type: "function", function: declared })) }),
    ...(schema && {
      response_format: {
        type: quirks.format,
        ...(takesSchema && { json_schema: { name: "result", strict: true, schema } }),
      },
    }),
  };
}

function toAssistant(blocks: Block[], { model }: Prompt, { needsReasoning }: ChatQuirks): JsonObject {
  // The cast is to what `read` stored.
  const {
    fields,
    calls = [],
    parts = [],
    tagged = "",
  } = (content.replayIn(blocks, `chat ${model}`) ?? {}) as Partial<Replay>;
  const text = tagged + textsOf(blocks).join("");
  const tool_calls = toolUses(blocks).map(({ id, name, input }, at) => ({
    id,
    type: "function",
    function: { name: name.slice(0, 64), arguments: JSON.stringify(input) },
    extra_content: calls[at] ?? undefined,
  }));
  const textParts = text ? [{ type: "text", text }] : [];
  return {
    role: "assistant",
    content: parts.length > 0 ? [...parts, ...textParts] : text || (tool_calls.length > 0 ? null : ""),
    ...(tool_calls.length > 0 && { tool_calls, ...(needsReasoning && { reasoning_content: "" }) }),
    ...fields,
  };
}

/** A result holds text alone, so its images and documents follow all the results, in a user message. */
function toUser(blocks: Block[]): JsonObject[] {
  const results: JsonObject[] = [];
  const rest: content.Part[] = [];
  for (const result of toolResults(blocks)) {
    const parts = content.resultParts(result);
    const media = parts.filter(({ kind }) => kind !== "text");
    results.push({
      role: "tool",
      tool_call_id: result.tool_use_id,
      content: content.textIn(parts) || history.mediaFollows,
    });
    if (media.length > 0) rest.push({ kind: "text", text: history.mediaOf(result.tool_use_id) }, ...media);
  }
  rest.push(...blocks.filter(({ type }) => type !== "tool_result").flatMap(content.toParts));
  if (rest.length === 0) return results;
  const isText = rest.every(({ kind }) => kind === "text");
  return [...results, { role: "user", content: isText ? content.textIn(rest) : rest.map(toContentPart) }];
}

function toContentPart(part: content.Part): JsonObject {
  if (part.kind === "text") return { type: "text", text: part.text };
  if (part.kind === "image") return { type: "image_url", image_url: { url: part.url } };
  if (part.url.startsWith("data:")) return { type: "file", file: { filename: part.name, file_data: part.url } };
  throw new content.UnsupportedContent("Chat Completions cannot read a document by its URL. Send it as base64.");
}

function read(body: JsonObject, { model }: Prompt): Reading | undefined {
  const [choice] = content.objectsIn(body.choices);
  if (!choice || !isObject(choice.message)) return undefined;
  const { message } = choice;
  const parts = content.objectsIn(message.content).filter(({ type }) => type === "thinking");
  const { tagged, thinking, text } = splitThinking(textOfParts(message.content));
  const refusal = content.stringOf(message.refusal);
  const calls = content.objectsIn(message.tool_calls);
  const fields = Object.fromEntries(
    REASONING_FIELDS.flatMap((name) => (message[name] == null ? [] : [[name, message[name]]])),
  );
  const replay: Replay = { fields, calls: calls.map(({ extra_content }) => extra_content ?? null), parts, tagged };

  const blocks: Block[] = [];
  if (tagged || parts.length > 0 || Object.keys(fields).length > 0 || replay.calls.some(Boolean)) {
    const inParts = parts.map((part) => textOfParts(part.thinking)).join("");
    const shown = content.stringOf(message.reasoning_content ?? message.reasoning) || inParts || thinking;
    blocks.push(content.toThinking(`chat ${model}`, shown, replay));
  }
  if (text || refusal) blocks.push({ type: "text", text: text + refusal });
  for (const { id, function: called } of calls) {
    blocks.push(content.toToolUse(id, valueAt(called, ["name"]), valueAt(called, ["arguments"])));
  }

  const apiStopReason = typeof choice.finish_reason === "string" ? choice.finish_reason : null;
  const stopReason = stopReasonOf(apiStopReason, choice.native_finish_reason, refusal !== "", calls.length > 0);
  const error =
    body.error ?? choice.error ?? (stopReason === "error" && { message: `The reply ended with ${apiStopReason}.` });
  return { content: blocks, stopReason, apiStopReason, error };
}

function stopReasonOf(
  finishReason: string | null,
  native: unknown,
  hasRefusal: boolean,
  hasCalls: boolean,
): string | null {
  const reason = Object.keys(STOP_REASONS).find((name) => STOP_REASONS[name]?.includes(finishReason ?? "")) ?? null;
  if (reason === "error" || reason === "refusal") return reason;
  if (hasRefusal) return "refusal";
  // OpenRouter says `tool_calls` also of a call that was cut off.
  if (/^(length|max_(output_)?tokens)$/i.test(String(native))) return "max_tokens";
  return reason === "end_turn" && hasCalls ? "tool_use" : reason;
}
