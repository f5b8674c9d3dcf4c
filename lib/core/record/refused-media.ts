// Finds the images and documents to give up when the API cannot download or read one.

import { valueAt } from "../base/json.js";
import { truncate } from "../base/text.js";
import { history } from "../base/wording.js";
import { blocksOf, isBoundThinking, isMedia, type MediaBlock, mapBlocks, partsIn, withoutBlocks } from "./content.js";
import { type Conversation, firstUnseen, inBytes, withoutNewMedia, withUnansweredAsText } from "./oversized.js";
import type { Message } from "./run.js";
import { visibleMessages } from "./summary.js";

const ABOUT_A_LINK = /download|fetch|retriev|expired|not found/i;

/**
 * Removes the refused files, beginning with those that the model has not seen yet. It never changes the user's latest
 * message, because an answer that lacked its file would look like any other. Only `withoutAttachment` does that.
 *
 * @param why The API's message.
 * @param named The `source` of each block that the API's error points to.
 */
export function withoutRefusedMedia(
  conversation: Conversation,
  why: string,
  named: readonly unknown[] = [],
): Message[] | undefined {
  const media = mediaIn(visibleMessages(conversation));
  const words = new Set(why.split(/[.,:;]?(?:[\s"'`]|$)/));
  const certain = media.filter((block) => named.includes(block.source) || words.has(linkOf(block) ?? " "));
  const suspects = certain.length > 0 ? certain : ABOUT_A_LINK.test(why) ? media.filter(linkOf) : [];
  if (suspects.length === 0) return withUnansweredAsText(conversation) ?? withoutNewMedia(conversation, why);

  const isSuspect = (part: object): boolean => suspects.some((suspect) => suspect === part);
  const older = mediaIn(conversation.messages.slice(0, firstUnseen(conversation))).filter(isSuspect);
  return (
    withUnansweredAsText(conversation, isSuspect) ??
    withoutNewMedia(conversation, why, isSuspect) ??
    // If the API does not say which link has failed, the oldest is the likeliest to have expired.
    withNotes(conversation.messages, certain.length > 0 ? older : older.slice(0, 1))
  );
}

/**
 * Puts a line in the place of an attachment that the model has not seen yet. That is the one that the API has named, or
 * else the largest of the kind that its message mentions.
 */
export function withoutAttachment(
  conversation: Conversation,
  why: string,
  named: readonly unknown[] = [],
): Message[] | undefined {
  const { messages } = conversation;
  const attachments = messages.slice(firstUnseen(conversation)).flatMap(blocksOf).filter(isMedia);
  const bySize = attachments.sort((a, b) => inBytes(b) - inBytes(a));
  const refused =
    bySize.find(({ source }) => named.includes(source)) ??
    bySize.find(({ type }) => (type === "image" ? /image/i : /pdf|document/i).test(why)) ??
    bySize[0];
  return (
    refused && mapBlocks(messages, (block) => (block === refused ? lineFor(refused, history.refusedAttachment) : block))
  );
}

/** The line that the model reads in place of an attachment. */
export function lineFor(block: MediaBlock, why: string): { type: "text"; text: string } {
  const facts = [valueAt(block, ["title"]), valueAt(block, ["source", "media_type"]) ?? block.type];
  // The sender chose the title and the type, so they are quoted and kept short.
  const what = facts.flatMap((fact) => (typeof fact === "string" ? JSON.stringify(truncate(fact, 100)) : []));
  return { type: "text", text: history.attachment(what.join(" of the type "), why) };
}

function mediaIn(messages: readonly Message[]): MediaBlock[] {
  return partsIn(messages).filter(isMedia);
}

/** The URL or the file id of a block that does not hold its own bytes. */
function linkOf({ source }: MediaBlock): string | undefined {
  const link = valueAt(source, ["url"]) ?? valueAt(source, ["file_id"]);
  return typeof link === "string" ? link : undefined;
}

function withNotes(messages: readonly Message[], lost: readonly object[]): Message[] | undefined {
  if (lost.length === 0) return undefined;
  const orNote = <Part extends { type: string }>(part: Part): Part | { type: "text"; text: string } =>
    lost.includes(part) ? { type: "text", text: history.lostMedia(part.type) } : part;
  const changed = mapBlocks(messages, (block) =>
    block.type === "tool_result" && Array.isArray(block.content)
      ? { ...block, content: block.content.map(orNote) }
      : orNote(block),
  );
  // Thinking that came after a block is valid only with that block, so it must go too.
  return withoutBlocks(changed, isBoundThinking);
}
