// Makes any messages ones that the API takes, whether the model, a tool or the user wrote them.
// Messages that it already takes come back equal, so thinking stays bound and the cache stays warm.

import { wellFormed } from "../base/json.js";
import { isBlank } from "../base/text.js";
import { calling, history } from "../base/wording.js";
import {
  blocksOf,
  isThinking,
  partsOf,
  type ToolResult,
  type ToolUse,
  toolResults,
  toolUses,
  withBlocks,
} from "./content.js";
import type { Block, Message } from "./run.js";

export const IMAGE_TYPES = ["image/jpeg", "image/png", "image/gif", "image/webp"];
/** As base64. */
export const MAX_IMAGE_LENGTH = 10 * 2 ** 20;
export const MAX_TEXT_LENGTH = 9_000_000;
export const TOOL_NAME = /^[\w-]{1,128}$/;

/**
 * Calls at the very end are left open.
 *
 * @param before The conversation that `messages` will follow.
 * @param taken The call ids in `before`. The new ones are added to it.
 */
export function sendable(
  messages: readonly Message[],
  before: readonly Message[] = [],
  taken: Set<string> = new Set(),
): Message[] {
  const earlier = taken.size;
  /** The calls that await results: each one's id as it was given, and as it is now. */
  let open = toolUses(blocksOf(before.at(-1))).map(({ id }) => ({ given: id, id }));

  function withLegalId(use: ToolUse): ToolUse {
    let id = use.id.replace(/[^\w-]/g, "_");
    while (!id || taken.has(id)) id += `_${before.length}_${taken.size - earlier}`;
    taken.add(id);
    open.push({ given: use.id, id });
    return { ...use, id };
  }

  return groupByRole(wellFormed(messages).flatMap(cleanMessage)).flatMap((turn) => {
    const asked = open;
    open = [];
    if (turn[0]?.role !== "assistant") return withResults(turn, asked);
    return turn.map((message) =>
      mapBlocks(message, (block) => (block.type === "tool_use" ? withLegalId(block) : block)),
    );
  });
}

/** The API reads messages in a row from one side as one turn. */
export function groupByRole(messages: readonly Message[]): Message[][] {
  const turns: Message[][] = [];
  for (const message of messages) {
    const last = turns.at(-1);
    if (last?.[0]?.role === message.role) last.push(message);
    else turns.push([message]);
  }
  return turns;
}

function mapBlocks(message: Message, change: (block: Block) => Block): Message {
  return typeof message.content === "string" ? message : withBlocks(message, message.content.map(change));
}

/** Leaves out blank text, thinking at the end, and a message that is then empty. */
function cleanMessage(message: Message): Message[] {
  const blocks = blocksOf(message).filter(isNotBlank);
  const kept = blocks.slice(0, blocks.findLastIndex((block) => !isThinking(block)) + 1);
  if (kept.length === 0) return [];
  return [typeof message.content === "string" ? message : withBlocks(message, kept.map(cleanBlock))];
}

function isNotBlank(block: { type: string; text?: string }): boolean {
  return block.type !== "text" || !isBlank(block.text ?? "");
}

function cleanBlock(block: Block): Block {
  if (block.type === "tool_result") return cleanResult(block);
  if (block.type !== "tool_use" || TOOL_NAME.test(block.name)) return block;
  // The suffix keeps the new name from being a real tool's.
  return { ...block, name: `${block.name.slice(0, 40).replace(/[^\w-]/g, "_")}__not_a_name` };
}

function cleanResult(result: ToolResult): ToolResult {
  const parts = partsOf(result).filter(isNotBlank);
  const fault = parts.map(whyUnsendable).find(Boolean);
  if (fault) return errorResult(result.tool_use_id, fault);
  if (!result.is_error && !Array.isArray(result.content)) return result;
  if (!result.is_error) return { ...result, content: parts.length > 0 ? parts : calling.noOutput };
  // An error takes text alone, and no `status`.
  const { status: _, ...error } = result;
  const texts = parts.map((part) => (part.type === "text" ? part : text(history.leftOut(part.type))));
  if (texts.length === 0) return { ...error, content: calling.noOutput };
  return typeof result.content === "string" ? error : { ...error, content: texts };
}

function whyUnsendable(part: ReturnType<typeof partsOf>[number]): string | undefined {
  if (part.type === "text" && part.text.length > MAX_TEXT_LENGTH) return calling.tooLarge(part.text.length);
  if (part.type !== "image" || part.source?.type !== "base64") return undefined;
  const { data, media_type } = part.source;
  if (data.length > MAX_IMAGE_LENGTH) return calling.tooLarge(data.length);
  return IMAGE_TYPES.includes(media_type) ? undefined : calling.unreadable(`its type is ${media_type}`);
}

/** A turn that begins with one result for each call. A result without a call stays, as text. */
function withResults(turn: Message[], asked: { given: string; id: string }[]): Message[] {
  const blocks = turn.flatMap(blocksOf);
  const unused = new Set(toolResults(blocks));
  const results = asked.map(({ given, id }) => {
    const result = [...unused].find(({ tool_use_id }) => tool_use_id === given);
    if (!result) return errorResult(id, history.noResult);
    unused.delete(result);
    return given === id ? result : { ...result, tool_use_id: id };
  });
  const leading = new Set(blocks.slice(0, asked.length));
  if (unused.size === 0 && results.every((result) => leading.has(result))) return turn;
  const strays = [...unused].flatMap((result) => [text(history.strayResult), ...partsOf(result)] as Block[]);
  return [
    {
      role: "user",
      content: [...results, ...strays.filter(isNotBlank), ...blocks.filter(({ type }) => type !== "tool_result")],
    },
  ];
}

export function errorResult(id: string, content: string): ToolResult {
  return { type: "tool_result", tool_use_id: id, content, is_error: true };
}

function text(text: string): { type: "text"; text: string } {
  return { type: "text", text };
}
