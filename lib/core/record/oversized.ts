// Finds what to give up when the API refuses a conversation for its size or its media. A refused request costs nothing,
// so each function gives up little, and the caller comes back for more if the next request is refused too.

import { calling, colleagues, history } from "../base/wording.js";
import {
  blocksOf,
  isBoundThinking,
  isMedia,
  mapBlocks,
  partsOf,
  type ResultPart,
  type ToolResult,
  toolResults,
  withoutBlocks,
} from "./content.js";
import type { Block, Call, Checkpoint, Message } from "./run.js";
import { asText, errorResult } from "./sendable.js";
import { CHARS_PER_TOKEN, estimateTokens } from "./size.js";
import { visibleMessages } from "./summary.js";
import { shorten, withEditNote } from "./tool-result.js";

export type Conversation = Pick<Checkpoint, "messages" | "calls" | "progress">;
type Part = Block | ResultPart;

/** Measures a block or a message, in characters. */
export type Measure = (part: object) => number;

/** The size that counts toward the API's limit on a request's bytes. */
export const inBytes: Measure = (part) => JSON.stringify(part).length;
/** The size that counts toward a model's window. There an image or a PDF takes far less room than its base64 text. */
export const inWindow: Measure = (part) => estimateTokens([part]) * CHARS_PER_TOKEN;

/** New results of this size are a likely cause, however long the rest of the conversation is. */
const LARGE = 100_000;
/** Content that is smaller than this is never treated as the cause of a refusal. */
const SMALL = 8000;
/** How many characters of a shortened text are kept. */
const SHORTENED = SMALL / 2;
/** The share of a request that older content must have to be taken for the cause. */
const LIKELY_SHARE = 1 / 4;

/** Replaces the larger of the results that the model has not seen yet by errors, if they can be the cause. */
export function withoutNewResults(conversation: Conversation, measure: Measure): Message[] | undefined {
  const suspects = newResults(conversation).filter(({ is_error }) => !is_error);
  const total = sizeOf(suspects, measure);
  const isLarge = total >= LARGE || (total >= SMALL && total >= sizeOf(conversation.messages, measure) / 2);
  if (!isLarge) return undefined;
  return withErrors(conversation, largerOf(suspects, measure), (result) =>
    calling.tooLarge(inBytes(Object(result.content))),
  );
}

/** Replaces new results by errors if they hold an image or a document that the API cannot read. */
export function withoutNewMedia(
  conversation: Conversation,
  why: string,
  isSuspect: (part: Part) => boolean = isMedia,
): Message[] | undefined {
  const suspects = newResults(conversation).filter((result) => partsOf(result).some(isSuspect));
  if (suspects.length === 0) return undefined;
  return withErrors(conversation, largerOf(suspects, inBytes), () => calling.unreadable(why));
}

/**
 * Shortens the largest result that the model is shown, if it is not a new one and is large enough to be the cause.
 *
 * @param summaryEnd Set if a request for a summary up to this message was refused. Nothing else can make that fit.
 */
export function withOlderResultShortened(conversation: Conversation, summaryEnd?: number): Message[] | undefined {
  const visible = visibleMessages(conversation, summaryEnd);
  const [largest] = toolResults(visible.flatMap(blocksOf)).sort((a, b) => inWindow(b) - inWindow(a));
  const least = summaryEnd === undefined ? Math.max(SMALL, sizeOf(visible, inWindow) * LIKELY_SHARE) : SMALL;
  if (!largest || inWindow(largest) < least || newResults(conversation).includes(largest)) return undefined;
  const messages = mapBlocks(conversation.messages, (block) =>
    block === largest ? { ...largest, content: shortened(partsOf(largest)) } : block,
  );
  // Thinking that came after the result is valid only with the original, so it must go too.
  return withoutBlocks(messages, isBoundThinking);
}

/**
 * Shortens the user's messages that were never answered and that a follow-up has replaced. Otherwise one message that
 * the API refuses would fail every later one.
 *
 * @param leastShare The share of the conversation that those messages must have to be taken for the cause.
 */
export function withUnansweredShortened(
  conversation: Conversation,
  measure: Measure,
  leastShare: number = LIKELY_SHARE,
): Message[] | undefined {
  const suspects = unansweredMessages(conversation).filter((message) => measure(message) >= SMALL);
  const isLikely = sizeOf(suspects, measure) >= sizeOf(visibleMessages(conversation), measure) * leastShare;
  return isLikely ? rewrite(conversation, suspects, shortened) : undefined;
}

/** Keeps only the text of such messages, for when the API has refused one of their blocks. */
export function withUnansweredAsText(
  conversation: Conversation,
  isSuspect: (part: Part) => boolean = () => true,
): Message[] | undefined {
  const suspects = unansweredMessages(conversation).filter(
    ({ content }) => typeof content !== "string" && content.some(isSuspect),
  );
  return rewrite(conversation, suspects, asText);
}

/**
 * Leaves out what an earlier run never got an answer to, since a filter that has refused it would refuse every later
 * request too. The first call removes the newest such message, the second the others, and the third the tool results.
 */
export function withoutUnanswered(conversation: Conversation): Message[] | undefined {
  const { messages, progress } = conversation;
  const unanswered = unansweredMessages(conversation);
  const isLeftOut = ({ content }: Message | ToolResult): boolean => content === history.refused;
  const newest = unanswered.at(-1);
  const suspects = newest && !isLeftOut(newest) ? [newest] : unanswered.filter((message) => !isLeftOut(message));
  if (suspects.length > 0) return rewrite(conversation, suspects, () => history.refused);
  const earlier = messages.slice(firstUnseen(conversation), progress.followUp ?? 0);
  const results = toolResults(earlier.flatMap(blocksOf)).filter((result) => !isLeftOut(result));
  if (results.length === 0) return undefined;
  // A result stays a success, or the model would make the call again.
  return mapBlocks(messages, (block) =>
    block.type === "tool_result" && results.includes(block) ? { ...block, content: history.refused } : block,
  );
}

function unansweredMessages(conversation: Conversation): Message[] {
  const { messages, progress } = conversation;
  return messages
    .slice(firstUnseen(conversation), progress.followUp ?? 0)
    .filter((message) => message.role === "user" && toolResults(blocksOf(message)).length === 0);
}

function rewrite(
  { messages }: Conversation,
  chosen: readonly Message[],
  toText: (parts: readonly Part[]) => string,
): Message[] | undefined {
  if (chosen.length === 0) return undefined;
  return messages.map((message) =>
    chosen.includes(message) ? { role: "user", content: toText(blocksOf(message)) } : message,
  );
}

/** The start and the end of the text. */
function shortened(parts: readonly Part[]): string {
  return String(shorten(asText(parts), SHORTENED)).toWellFormed();
}

export function firstUnseen({ messages }: Conversation): number {
  return messages.findLastIndex((message) => message.role === "assistant" && !isFromColleague(message)) + 1;
}

function isFromColleague({ role, content }: Message): boolean {
  return role === "assistant" && typeof content === "string" && content.startsWith(colleagues.opening);
}

function newResults(conversation: Conversation): ToolResult[] {
  return toolResults(conversation.messages.slice(firstUnseen(conversation)).flatMap(blocksOf));
}

function sizeOf(parts: readonly object[], measure: Measure): number {
  return parts.reduce((sum: number, part) => sum + measure(part), 0);
}

/** The results whose size is at least the mean. */
function largerOf(results: ToolResult[], measure: Measure): ToolResult[] {
  const total = sizeOf(results, measure);
  return results.filter((result) => measure(result) * results.length >= total);
}

function withErrors(
  { messages, calls }: Conversation,
  results: readonly ToolResult[],
  why: (result: ToolResult) => string,
): Message[] {
  const callOf = ({ tool_use_id }: ToolResult): Call | undefined => calls.findLast(({ id }) => id === tool_use_id);
  return mapBlocks(messages, (block) =>
    block.type === "tool_result" && results.includes(block)
      ? withEditNote(errorResult(block.tool_use_id, why(block)), callOf(block))
      : block,
  );
}
