import type Anthropic from "@anthropic-ai/sdk";
import { valueAt } from "../base/json.js";
import { isBlank } from "../base/text.js";
import type { Block, Message, Turn } from "./run.js";

export type ToolUse = Anthropic.ToolUseBlockParam;
export type ToolResult = Anthropic.ToolResultBlockParam;
export type MediaBlock = Anthropic.ImageBlockParam | Anthropic.DocumentBlockParam;
export type ResultPart = Exclude<NonNullable<ToolResult["content"]>, string>[number];

/** How the signature of a thinking block begins if another API than the Messages API wrote it. */
export const FOREIGN_SIGNATURE = "finial:";
/** The key under which a call's input holds arguments that were no JSON object. */
export const INVALID_ARGUMENTS = "INVALID_JSON";
/** The key under which a call's input holds what Claude sent in place of an object, such as a string or a list. */
export const NOT_AN_OBJECT = "NOT_AN_OBJECT";

export function blocksOf(message: Message | undefined): Block[] {
  const content = message?.content ?? [];
  return typeof content === "string" ? [{ type: "text", text: content }] : content;
}

/** A system prompt as blocks. Blank ones are left out, because the API refuses them. */
export function systemBlocks(system: string | Anthropic.TextBlockParam[] = []): Anthropic.TextBlockParam[] {
  const blocks = typeof system === "string" ? [{ type: "text" as const, text: system }] : system;
  return blocks.filter(({ text }) => !isBlank(text));
}

/** A copy of the message with these blocks. The cast is safe, because callers pass only blocks of that message. */
export function withBlocks(message: Message, content: Block[]): Message {
  return (content === message.content ? message : { ...message, content }) as Message;
}

export function mapBlocks(messages: readonly Message[], change: (block: Block) => Block): Message[] {
  return messages.map((message) =>
    typeof message.content === "string" ? message : withBlocks(message, message.content.map(change)),
  );
}

export function toolUses(blocks: readonly Block[]): ToolUse[] {
  return blocks.filter((block) => block.type === "tool_use");
}

/** A stored call with its input as the model sent it. */
export function asSent(use: ToolUse): ToolUse {
  const input = valueAt(use.input, [NOT_AN_OBJECT]);
  return input === undefined ? use : { ...use, input };
}

/** The calls that a turn's reply made. */
export function usesOf(messages: readonly Message[], turn: Turn | undefined): ToolUse[] {
  return turn?.message === undefined ? [] : toolUses(blocksOf(messages[turn.message]));
}

export function toolResults(blocks: readonly Block[]): ToolResult[] {
  return blocks.filter((block) => block.type === "tool_result");
}

export function textsOf(blocks: readonly (Block | ResultPart)[]): string[] {
  return blocks.filter((block) => block.type === "text").map((block) => block.text);
}

export function isMedia(block: { type: string }): block is MediaBlock {
  return block.type === "image" || block.type === "document";
}

export function isThinking(block: Block): boolean {
  return block.type === "thinking" || block.type === "redacted_thinking";
}

export function isForeignThinking(block: Block): boolean {
  return block.type === "thinking" && String(block.signature).startsWith(FOREIGN_SIGNATURE);
}

/** Claude's thinking is valid only after the very system prompt, tools and messages that it was written under. */
export function isBoundThinking(block: Block): boolean {
  return isThinking(block) && !isForeignThinking(block);
}

export function partsOf({ content = [] }: ToolResult): ResultPart[] {
  return typeof content === "string" ? [{ type: "text", text: content }] : content;
}

/** Every block of the messages, with each tool result replaced by its parts. */
export function partsIn(messages: readonly Message[]): (Block | ResultPart)[] {
  const blocks = messages.flatMap(blocksOf);
  return blocks.flatMap((block): (Block | ResultPart)[] => (block.type === "tool_result" ? partsOf(block) : [block]));
}

/** Calls of the API's own tools that have no result among these blocks. */
export function unansweredServerCalls(blocks: readonly Block[]): Set<Block> {
  const answered = new Set(blocks.flatMap((block) => ("tool_use_id" in block ? [block.tool_use_id] : [])));
  return new Set(blocks.filter((block) => block.type === "server_tool_use" && !answered.has(block.id)));
}

/** Leaves out the blocks, and any message that is then empty. */
export function withoutBlocks(messages: readonly Message[], isUnwanted: (block: Block) => boolean): Message[] {
  if (!messages.some((message) => blocksOf(message).some(isUnwanted))) return [...messages];
  return messages.flatMap((message) => {
    if (typeof message.content === "string") return [message];
    const content = message.content.filter((block) => !isUnwanted(block));
    return content.length > 0 ? [withBlocks(message, content)] : [];
  });
}
