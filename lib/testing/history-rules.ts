// Checks a conversation against the API's rules. Each generator yields the messages of the errors that it finds.

import { canonicalJson, isObject } from "../core/base/json.js";
import { isBlank } from "../core/base/text.js";
import type { Request } from "../core/model/client.js";
import { blocksOf, isThinking, partsIn, toolResults, toolUses } from "../core/record/content.js";
import { fingerprintOf } from "../core/record/fingerprint.js";
import { CALL_ID, groupByRole, IMAGE_TYPES, MAX_IMAGE_LENGTH, MAX_TEXT_LENGTH } from "../core/record/sendable.js";

export type Faults = Generator<string, undefined>;

export function* historyFaults(request: Request): Faults {
  for (const faults of [idFaults, conversationFaults, thinkingFaults]) yield* faults(request);
}

/** The rules that hold for the OpenAI-shaped APIs too. */
export function* conversationFaults(request: Request): Faults {
  for (const faults of [messageFaults, sizeFaults, pairingFaults]) yield* faults(request);
}

function* messageFaults({ messages }: Request): Faults {
  if (messages.length === 0) yield "messages: at least one message is required";
  for (const [at, message] of messages.entries()) {
    const blocks = blocksOf(message);
    const last = blocks.at(-1);
    if (!last) yield `messages.${at}: content must not be empty`;
    else if (message.role === "assistant" && isThinking(last))
      yield `messages.${at}: an assistant message cannot end in thinking`;
    for (const block of blocks) {
      const inner = block.type === "tool_result" && Array.isArray(block.content) ? block.content : [block];
      if (inner.some((part) => part.type === "text" && isBlank(part.text)))
        yield `messages.${at}: text blocks must not be empty`;
      if (block.type === "tool_use" && !/^.{1,200}$/s.test(block.name))
        yield `messages.${at}: a tool_use name must have 1 to 200 characters`;
      if (block.type === "tool_use" && !isObject(block.input))
        yield `messages.${at}: tool_use.input: Input should be a valid dictionary`;
      if (block.type !== "tool_result" || !block.is_error) continue;
      if ("status" in block) yield `messages.${at}: a result cannot have both status and is_error`;
      const isText = typeof block.content === "string" || inner.every((part) => part.type === "text");
      if (!block.content?.length || !isText) yield `messages.${at}: an error result needs text, and only text`;
    }
  }
}

function* sizeFaults({ messages }: Request): Faults {
  if (messages.length > 100_000) yield "messages: at most 100000 are allowed";
  let [images, textLength] = [0, 0];
  for (const part of partsIn(messages)) {
    if (part.type === "text") textLength += part.text.length;
    if (part.type === "image" && ++images > 600) yield "messages: at most 600 images are allowed";
    if (part.type !== "image" || part.source?.type !== "base64") continue;
    if (part.source.data.length > MAX_IMAGE_LENGTH) yield "messages: image exceeds 10 MB maximum";
    if (!IMAGE_TYPES.includes(part.source.media_type)) yield "messages: image has an unsupported media_type";
  }
  if (textLength > MAX_TEXT_LENGTH) yield `too many total text bytes: ${textLength} > ${MAX_TEXT_LENGTH}`;
}

function* pairingFaults({ messages }: Request): Faults {
  const turns = groupByRole(messages).map((turn) => ({ role: turn[0]?.role, blocks: turn.flatMap(blocksOf) }));
  for (const [at, { role, blocks }] of turns.entries()) {
    const answers = toolResults(turns[at + 1]?.blocks ?? []).map((result) => result.tool_use_id);
    for (const { id } of toolUses(blocks)) {
      if (!answers.includes(id)) yield `messages: tool_use ${id} has no tool_result in the next message`;
    }
    const asked = new Set(toolUses(turns[at - 1]?.blocks ?? []).map(({ id }) => id));
    for (const [position, { tool_use_id }] of toolResults(blocks).entries()) {
      if (!asked.delete(tool_use_id))
        yield `messages: tool_result ${tool_use_id} has no tool_use in the previous message`;
      if (blocks[position]?.type !== "tool_result") yield "messages: tool results must come before other content";
    }
    const isPause = blocks.some(
      (block) => ["server_tool_use", "compaction"].includes(block.type) || "tool_use_id" in block,
    );
    if (at === turns.length - 1 && role === "assistant" && !isPause)
      yield "messages: prefill is not supported; end with a user message";
  }
}

function* idFaults({ messages }: Request): Faults {
  const seen = new Set<string>();
  for (const { id } of toolUses(messages.flatMap(blocksOf))) {
    if (!CALL_ID.test(id) || seen.has(id)) yield `messages: tool_use id ${id} is illegal or used twice`;
    seen.add(id);
  }
}

const SIGNATURE = /^scripted:(\d+):(\w+)$/;

/**
 * Signs a thinking block with its number and a digest of the earlier conversation, so that checking it needs no state.
 */
export function signature(request: Request, earlierInReply: number): string {
  const last = request.messages.flatMap(blocksOf).findLast((block) => block.type === "thinking");
  const number = Number(SIGNATURE.exec(last?.signature ?? "")?.[1] ?? 0) + earlierInReply + 1;
  return `scripted:${number}:${prefixDigests(request, request.messages.length)[0]}`;
}

/**
 * Digests of the first `length` messages. The first ignores key order, as the API does. The second matches signatures
 * that older versions stored.
 */
function prefixDigests({ system = [], tools = [], messages }: Request, length: number): string[] {
  const history = messages
    .slice(0, length)
    .map((message) => [message.role, blocksOf(message).filter((block) => !isThinking(block))]);
  const declared = tools.map((tool) => ({ ...tool, eager_input_streaming: undefined }));
  const prefix = [typeof system === "string" ? [{ type: "text", text: system }] : system, declared, history];
  return [JSON.parse(canonicalJson(prefix)), prefix].map(fingerprintOf);
}

function* thinkingFaults(request: Request): Faults {
  let previous: number | undefined;
  for (const [at, message] of request.messages.entries()) {
    for (const block of blocksOf(message)) {
      const [, number, digest] = (block.type === "thinking" && SIGNATURE.exec(block.signature)) || [];
      if (!digest) continue;
      const hasGap = previous !== undefined && Number(number) !== previous + 1;
      if (hasGap || !prefixDigests(request, at).includes(digest))
        yield `messages.${at}: a thinking block is bound to a different conversation`;
      previous = Number(number);
    }
  }
}
