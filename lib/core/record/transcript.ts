import { isObject, type JsonObject, mapChildren } from "../base/json.js";
import { toUnicodeEscape } from "../base/text.js";
import { finalCall } from "../base/wording.js";
import { blocksOf, isThinking } from "./content.js";
import type { Block, Message } from "./run.js";

/** These are left out of a transcript, because they tell the model nothing and some are large. */
const NOISE = ["cache_control", "citations", "caller", "encrypted_content", "encrypted_stdout"];

/**
 * A conversation as data inside one user message. Thinking is bound to the tools before it, so the real history
 * cannot be replayed without them. As JSON with `<` escaped, no tool output can end its line or the transcript.
 */
export function transcriptMessage(messages: readonly Message[]): Message {
  const attachments: Block[] = [];

  const plain = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(plain);
    if (!isObject(value)) return value;
    const block: JsonObject = Object.fromEntries(Object.entries(value).filter(([key]) => !NOISE.includes(key)));
    if (block.type !== "image" && block.type !== "document") {
      // Only `content` holds blocks. A call's `input` is the model's data, whatever it looks like.
      return mapChildren(block, (child, key) => (key === "content" ? plain(child) : child));
    }
    const attachment = attachments.length / 2 + 1;
    // The block goes as the API accepted it before, but without citations, which an output format forbids.
    attachments.push({ type: "text", text: finalCall.attachment(attachment) }, block as unknown as Block);
    return { type: block.type, attachment };
  };

  const lines = messages.flatMap((message) =>
    blocksOf(message)
      .filter((block) => !isThinking(block))
      .map((block) => toJsonLine({ from: message.role, ...Object(plain(block)) })),
  );
  const text = [finalCall.opening, "<transcript>", ...lines, "</transcript>", finalCall.closing].join("\n");
  return { role: "user", content: [...attachments, { type: "text", text }] };
}

/** JSON that holds no line break and no tag. */
export function toJsonLine(value: unknown): string {
  return JSON.stringify(value).replace(/[<\u2028\u2029]/g, toUnicodeEscape);
}
