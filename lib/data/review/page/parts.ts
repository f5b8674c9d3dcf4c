// A row's input as the page shows it: texts with their quotes marked, files, and a conversation's earlier turns.

import { isObject, tryParseJson, valueAt } from "../../../core/base/json.js";
import { isBlank, truncate } from "../../../core/base/text.js";
import { finalCall } from "../../../core/base/wording.js";
import { splitAtQuotes } from "../../../core/quotes/marks.js";
import { Sources } from "../../../core/quotes/passages.js";
import { blocksOf, partsOf, type ResultPart, toolResults } from "../../../core/record/content.js";
import type { Block, Message, Run } from "../../../core/record/run.js";
import { sourcesIn } from "../../../core/record/sources.js";
import { leavesOf } from "../../scoring/fields.js";
import { inputOf } from "../rows.js";
import { toText } from "./labels.js";
import type { Part } from "./protocol.js";

/** A part as the server has it. A file's bytes are those that the model was sent, so no path is ever opened. */
export interface StoredPart extends Omit<Part, "pieces" | "file"> {
  readonly text: string;
  /** Set on a text that no quote may come from. */
  readonly origin?: "model";
  readonly file?: { readonly media_type: string; readonly data: string };
}

export interface PartOptions {
  readonly finishName: string | undefined;
  /** Set if the row is blind. They are the values that the reviewer chooses from. */
  readonly labels: readonly unknown[] | undefined;
}

/** No browser runs a script from a file of these types in the origin that serves it. */
const SAFE_TYPES = /^(image\/(png|jpeg|gif|webp)|application\/pdf)$/;
const MAX_TITLE_LENGTH = 200;

/** What the model was given and, unless the row is blind, what its tools returned. */
export function partsOfRun(run: Run, { finishName, labels }: PartOptions): StoredPart[] {
  const { messages, calls } = run;
  const { length } = inputOf(run);
  const callsById = new Map(calls.map((call) => [call.id, call]));
  const failed = new Set(
    toolResults(messages.flatMap(blocksOf)).flatMap((one) => (one.is_error ? one.tool_use_id : [])),
  );
  const textsIn = (message: Message): string[] =>
    sourcesIn({ messages: [message], calls }, finishName).map(({ text }) => text);
  // finial's own reminders and rejections are no source. Neither they nor the reply before them reached the user.
  const isFromFinial = (message?: Message): boolean =>
    message?.role === "user" && typeof message.content === "string" && textsIn(message).length === 0;

  function returnedIn(block: Block & { tool_use_id: string }): StoredPart[] {
    if (block.type !== "tool_result")
      return textsIn({ role: "assistant", content: [block] }).map((text) => ({
        kind: "text",
        title: block.type,
        text,
      }));
    const call = callsById.get(block.tool_use_id);
    if (!call) return [];
    const title = `${truncate(`${call.name} ${JSON.stringify(call.input)}`, MAX_TITLE_LENGTH)} ${call.ok ? "returned" : "failed"}`;
    const isSource = call.ok && !call.fromAgent;
    return partsOf(block).flatMap((part) =>
      toParts(part, title).map((one) => (isSource ? one : { ...one, origin: "model" })),
    );
  }

  /** An earlier answer has labels of its own, which belong to another blind row and hint at this one's. */
  function saidIn(block: Block): StoredPart[] {
    const isAnswer = block.type === "tool_use" && block.name === finishName && !failed.has(block.id);
    const text = block.type === "text" ? block.text.replace(finalCall.recorded(""), "") : undefined;
    const said = isAnswer ? block.input : text && (tryParseJson(text) ?? text);
    const isLabel = (value: unknown): boolean => [value].flat().every((item) => labels?.includes(item));
    return fieldsOf(said, isLabel).map((part) => ({
      ...part,
      title: `the agent${part.title && `: ${part.title}`}`,
      turn: "agent",
      origin: "model",
    }));
  }

  return messages.slice(0, labels ? length : undefined).flatMap((message, at) =>
    blocksOf(message).flatMap((block): StoredPart[] => {
      if ("tool_use_id" in block) return returnedIn(block);
      if (at >= length || isFromFinial(message)) return [];
      if (message.role === "assistant") return at + 1 < length && isFromFinial(messages[at + 1]) ? [] : saidIn(block);
      if (length === 1) return toParts(block, "");
      const isLatest = at === length - 1;
      return toParts(block, isLatest ? "the message to answer" : "the user").map((part) =>
        isLatest ? { ...part, turn: "latest" } : part,
      );
    }),
  );
}

/** A row that the model saw as JSON reads better field by field, unless a quote spans its fields. */
export function withMarks(stored: StoredPart[], quotes: string[]): Part[] {
  const asFields = stored.flatMap((part) => {
    const json = part.title === "" ? tryParseJson(part.text) : undefined;
    return isObject(json) ? fieldsOf(json) : [part];
  });
  const hasAll = quotes.length === 0 || new Sources(asFields.map(({ text }) => text)).find(quotes).every(Boolean);
  const [parts, wanted] = [hasAll ? asFields : stored, quotes.map((text) => ({ text }))];
  const pieces = splitAtQuotes(parts, wanted);
  const files = stored.filter(({ file }) => file);
  return parts.map((part, at) => ({
    kind: part.kind,
    title: part.title,
    turn: part.turn,
    pieces: pieces[at] ?? [],
    file: files.indexOf(part),
  }));
}

function toParts(block: Block | ResultPart, title: string): StoredPart[] {
  if (block.type === "text") return [{ kind: "text", title, text: block.text }];
  if (block.type === "search_result") return block.content.flatMap((part) => toParts(part, block.title));
  if (block.type !== "image" && block.type !== "document") return [];
  const { source } = block;
  const name = (block.type === "document" && block.title) || title || block.type;
  if (source.type === "text") return [{ kind: "text", title: name, text: source.data }];
  if (source.type === "content")
    return blocksOf({ role: "user", content: source.content }).flatMap((part) => toParts(part, name));
  if (source.type === "base64" && SAFE_TYPES.test(source.media_type))
    return [{ kind: source.media_type === "application/pdf" ? "pdf" : "image", title: name, text: "", file: source }];
  const where = source.type === "url" ? ` It is at ${source.url}` : "";
  return [{ kind: "text", title: name, text: `This page cannot show the file.${where}` }];
}

/** A part for each value in an object, named by its path. */
export function fieldsOf(value: unknown, isHidden: (leaf: unknown) => boolean = () => false): StoredPart[] {
  return leavesOf(value).flatMap((field) => {
    const leaf = valueAt(value, field);
    const text = toText(leaf);
    return isBlank(text) || isHidden(leaf) ? [] : [{ kind: "text", title: field.join("."), text }];
  });
}
