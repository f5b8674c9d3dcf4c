// The Responses API: a prompt as a request, and a response as a reply.

import { isObject, type JsonObject, valueAt } from "../../base/json.js";
import { isBlank } from "../../base/text.js";
import { blocksOf, toolResults } from "../../record/content.js";
import type { Block } from "../../record/run.js";
import type { Prompt } from "../provider.js";
import * as content from "./content.js";
import type { Reading, Wire } from "./provider.js";
import { responsesAssembler } from "./responses-stream.js";
import { allRequired } from "./strict.js";
import { splitThinking } from "./think-tags.js";

const { objectsIn, stringOf } = content;

export const responsesWire: Wire = {
  name: "responsesClient()",
  ownParams: ["input", "instructions", "max_output_tokens", "previous_response_id", "conversation", "background"],
  toRequest,
  streamParams: () => ({ stream: true }),
  read,
  assembler: responsesAssembler,
};

function toRequest(prompt: Prompt): JsonObject {
  const params = content.paramsOf(prompt);
  const functions = content.toFunctions(prompt);
  const format = prompt.format && {
    type: "json_schema",
    name: "result",
    strict: true,
    schema: allRequired(prompt.format),
  };
  return {
    model: prompt.model,
    max_output_tokens: prompt.maxTokens,
    // The conversation is finial's to keep, so reasoning comes back encrypted and is sent again with each request.
    store: false,
    ...params,
    include: [...new Set(["reasoning.encrypted_content", ...(Array.isArray(params.include) ? params.include : [])])],
    instructions: content.systemText(prompt) || undefined,
    input: prompt.messages.flatMap((message) =>
      message.role === "assistant" ? toAssistant(blocksOf(message), prompt) : toUser(blocksOf(message)),
    ),
    ...(functions.length > 0 && { tools: functions.map((declared) => ({ type: "function", ...declared })) }),
    ...(format && { text: { ...(isObject(params.text) && params.text), format } }),
  };
}

/**
 * For each text and call, `read` has stored the item's id and phase, and the reasoning that came before it. The API
 * wants reasoning back in its place, and only together with the item that followed it.
 */
function toAssistant(blocks: Block[], { model }: Prompt): JsonObject[] {
  const stored = objectsIn(content.replayIn(blocks, `responses ${model}`));
  const items = blocks.filter((block) => block.type === "text" || block.type === "tool_use");
  return items.flatMap((block, at): JsonObject[] => {
    const { id, phase, tagged = "", reasoning } = stored[at] ?? {};
    if (block.type === "tool_use") {
      const call = { id, call_id: block.id, name: block.name.slice(0, 64), arguments: JSON.stringify(block.input) };
      return [...objectsIn(reasoning), { type: "function_call", ...call }];
    }
    const text = `${tagged}${block.text}`;
    const whole = id
      ? { id, status: "completed", content: [{ type: "output_text", text, annotations: [] }] }
      : { content: text };
    return [...objectsIn(reasoning), { type: "message", role: "assistant", phase, ...whole }];
  });
}

function toUser(blocks: Block[]): JsonObject[] {
  const toContent = (parts: content.Part[]): unknown =>
    parts.every(({ kind }) => kind === "text") ? content.textIn(parts) : parts.map(toContentPart);
  const results = toolResults(blocks).map((result) => ({
    type: "function_call_output",
    call_id: result.tool_use_id,
    output: toContent(content.resultParts(result)),
  }));
  const rest = blocks.filter(({ type }) => type !== "tool_result").flatMap(content.toParts);
  return rest.length > 0 ? [...results, { role: "user", content: toContent(rest) }] : results;
}

function toContentPart(part: content.Part): JsonObject {
  if (part.kind === "text") return { type: "input_text", text: part.text };
  if (part.kind === "image") return { type: "input_image", image_url: part.url, detail: "auto" };
  return {
    type: "input_file",
    ...(part.url.startsWith("data:") ? { filename: part.name, file_data: part.url } : { file_url: part.url }),
  };
}

function read(body: JsonObject, prompt: Prompt): Reading | undefined {
  if (!Array.isArray(body.output)) return undefined;
  const blocks: Block[] = [];
  const stored: JsonObject[] = [];
  const narration: string[] = [];
  const thoughts: string[] = [];
  let reasoning: JsonObject[] = [];
  let isRefused = false;

  for (const item of objectsIn(body.output)) {
    const parts = objectsIn(item.content);
    if (item.type === "reasoning") {
      reasoning.push(item);
      thoughts.push(...[...objectsIn(item.summary), ...parts].map(({ text }) => stringOf(text)));
      continue;
    }
    isRefused ||= parts.some(({ type }) => type === "refusal");
    const { tagged, thinking, text } = splitThinking(parts.map((part) => stringOf(part.text ?? part.refusal)).join(""));
    if (item.type === "function_call") blocks.push(content.toToolUse(item.call_id, item.name, item.arguments));
    else if (item.type === "message" && !isBlank(text)) blocks.push({ type: "text", text });
    if (item.phase === "commentary") narration.push(text);
    if (thinking) thoughts.push(thinking);
    if (blocks.length > stored.length) stored.push({ id: item.id, phase: item.phase ?? undefined, tagged, reasoning });
    reasoning = [];
  }

  const hasCalls = blocks.some(({ type }) => type === "tool_use");
  if (thoughts.length > 0 || stored.some(({ phase, reasoning }) => phase || objectsIn(reasoning).length > 0)) {
    blocks.unshift(content.toThinking(`responses ${prompt.model}`, thoughts.join("\n\n"), stored));
  }
  const { status, error } = body;
  const why = stringOf(valueAt(body, ["incomplete_details", "reason"]));
  // vLLM says `completed` also of a text that it cut off at the cap.
  const isAtCap = !hasCalls && valueAt(body, ["usage", "output_tokens"]) === prompt.maxTokens;
  let stopReason: string | null = null;
  if (isRefused || why === "content_filter") stopReason = "refusal";
  else if (why === "max_output_tokens" || (status === "completed" && isAtCap)) stopReason = "max_tokens";
  else if (status === "completed") stopReason = hasCalls ? "tool_use" : "end_turn";
  return {
    content: blocks,
    narration,
    stopReason,
    apiStopReason: typeof status === "string" ? status : null,
    stopDetails: isObject(body.incomplete_details) ? body.incomplete_details : undefined,
    error: error ?? (status === "failed" && { message: "The response failed." }),
  };
}
