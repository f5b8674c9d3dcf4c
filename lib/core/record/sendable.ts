// Repairs messages that the Messages API would refuse, whether the model, a tool or the user wrote them.
// Valid messages come back unchanged, so that their thinking stays valid and the prompt cache still matches.

import { isObject, wellFormed } from "../base/json.js";
import { isBlank } from "../base/text.js";
import { calling, history } from "../base/wording.js";
import {
  blocksOf,
  isMedia,
  isThinking,
  mapBlocks,
  NOT_AN_OBJECT,
  partsOf,
  type ResultPart,
  type ToolResult,
  type ToolUse,
  toolResults,
  withBlocks,
} from "./content.js";
import { withTrueType } from "./image.js";
import type { Block, Message } from "./run.js";

export const IMAGE_TYPES = ["image/jpeg", "image/png", "image/gif", "image/webp"];
/** The size is counted in characters of base64. */
export const MAX_IMAGE_LENGTH = 10 * 2 ** 20;
export const MAX_TEXT_LENGTH = 9_000_000;
export const CALL_ID = /^[\w-]+$/;
export const TOOL_NAME = /^[\w-]{1,128}$/;

/** Repairs a whole conversation. Calls in its last message are left without results. */
export function sendable(messages: readonly Message[]): Message[] {
  const withLegalId = idMender(new Set(), 0);
  /** The calls that await results: each one's id as it was given, and as it is now. */
  let open: { given: string; id: string }[] = [];

  function ask(given: ToolUse): ToolUse {
    const use = withLegalId(given);
    open.push({ given: given.id, id: use.id });
    return use;
  }

  return groupByRole(messages.flatMap((message) => cleanMessage(wellFormed(message)) ?? [])).flatMap((turn) => {
    const asked = open;
    open = [];
    return turn[0]?.role === "assistant" ? mapCalls(turn, ask) : withResults(turn, asked);
  });
}

/**
 * Repairs one message that the loop is about to append. Returns `undefined` if nothing in it can be sent.
 *
 * @param index Where the message will stand.
 * @param taken The conversation's call ids. The new ones are added to it.
 */
export function sendableNext(message: Message, index: number, taken: Set<string>): Message | undefined {
  const clean = cleanMessage(wellFormed(message));
  return clean?.role === "assistant" ? mapCalls([clean], idMender(taken, index))[0] : clean;
}

function idMender(taken: Set<string>, index: number): (use: ToolUse) => ToolUse {
  const earlier = taken.size;
  return (use) => {
    let id = use.id.replace(/[^\w-]/g, "_");
    while (!id || taken.has(id)) id += `_${index}_${taken.size - earlier}`;
    taken.add(id);
    return id === use.id ? use : { ...use, id };
  };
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

function mapCalls(messages: Message[], change: (use: ToolUse) => ToolUse): Message[] {
  return mapBlocks(messages, (block) => (block.type === "tool_use" ? change(block) : block));
}

/** Leaves out blank text, thinking at the end, and a message that is then empty. */
function cleanMessage(message: Message): Message | undefined {
  const blocks = blocksOf(message).filter(isNotBlank);
  const kept = blocks.slice(0, blocks.findLastIndex((block) => !isThinking(block)) + 1);
  if (kept.length === 0) return undefined;
  return typeof message.content === "string" ? message : withBlocks(message, kept.map(cleanBlock));
}

function isNotBlank(block: { type: string; text?: string }): boolean {
  return block.type !== "text" || !isBlank(block.text ?? "");
}

function cleanBlock(block: Block): Block {
  if (block.type === "tool_result") return cleanResult(block);
  if (isMedia(block)) return withTrueType(block);
  if (block.type !== "tool_use") return block;
  // The API takes back only an object as a call's input, though a model may have sent something else.
  if (!isObject(block.input)) return cleanBlock({ ...block, input: { [NOT_AN_OBJECT]: block.input ?? null } });
  if (TOOL_NAME.test(block.name)) return block;
  // The suffix keeps the new name from being a real tool's.
  return { ...block, name: `${block.name.slice(0, 40).replace(/[^\w-]/g, "_")}__not_a_name` };
}

function cleanResult(result: ToolResult): ToolResult {
  const parts = partsOf(result)
    .filter(isNotBlank)
    .map((part) => (isMedia(part) ? withTrueType(part) : part));
  const fault = parts.map(whyUnsendable).find(Boolean);
  if (fault) return errorResult(result.tool_use_id, fault);
  if (!result.is_error && !Array.isArray(result.content)) return result;
  if (!result.is_error) return { ...result, content: parts.length > 0 ? parts : calling.noOutput };
  // An error takes text alone, and no `status`.
  const { status: _, ...error } = result;
  const texts = parts.map((part) => (part.type === "text" ? part : textBlock(history.leftOut(part.type))));
  if (texts.length === 0) return { ...error, content: calling.noOutput };
  return typeof result.content === "string" ? error : { ...error, content: texts };
}

function whyUnsendable(part: ResultPart): string | undefined {
  if (part.type === "text" && part.text.length > MAX_TEXT_LENGTH) return calling.tooLarge(part.text.length);
  if (part.type !== "image" || part.source?.type !== "base64") return undefined;
  const { data, media_type } = part.source;
  if (data.length > MAX_IMAGE_LENGTH) return calling.tooLarge(data.length);
  return IMAGE_TYPES.includes(media_type) ? undefined : calling.unreadable(`its type is ${media_type}`);
}

/** Makes a user's turn begin with one result for each call. A result that has no call is kept as text. */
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
  const strays = [...unused].flatMap((result) => [textBlock(history.strayResult), ...partsOf(result)] as Block[]);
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

export function textBlock(text: string): { type: "text"; text: string } {
  return { type: "text", text };
}

/** The text, with a note in place of anything that is not text. */
export function asText(parts: readonly (Block | ResultPart)[]): string {
  return parts.map((part) => (part.type === "text" ? part.text : history.leftOut(part.type))).join("\n");
}
