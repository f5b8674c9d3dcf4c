// How a call's outcome is written into the conversation.

import { isObject, isTooDeep, type JsonObject, valueAt } from "../base/json.js";
import { isError, isMapOrSet } from "../base/shared.js";
import { isBlank } from "../base/text.js";
import { calling } from "../base/wording.js";
import { type ResultPart, type ToolResult, textsOf } from "./content.js";
import type { Call, CallOutcome } from "./run.js";

const MAX_RESULT_DEPTH = 500;

/** The keys that each kind of block may have, besides `type` and `cache_control`. */
const BLOCK_KEYS: Record<string, string[]> = {
  text: ["text", "citations"],
  image: ["source", "transformations"],
  document: ["source", "title", "context", "citations"],
  search_result: ["source", "title", "content", "citations"],
  tool_reference: ["tool_name"],
};
/** The key that each kind of source must have. */
const SOURCE_KEYS: Record<string, string> = {
  base64: "data",
  text: "data",
  content: "content",
  url: "url",
  file: "file_id",
};

/** What the model was shown stands in the conversation, so the call need not hold it too. */
export function withoutShown(answer: CallOutcome): Call {
  if (answer.shown === undefined) return answer;
  const { shown, ...call } = answer;
  return call;
}

/** What a tool returned, as JSON. Throws for a value that cannot be. */
export function toStoredResult(value: unknown): unknown {
  if (typeof value === "string") return value;
  const result = JSON.parse(JSON.stringify(value, toJsonValue) ?? "null");
  if (isTooDeep(result, MAX_RESULT_DEPTH)) throw new RangeError(`it nests deeper than ${MAX_RESULT_DEPTH} levels`);
  return result;
}

/** Converts values that JSON refuses, or would write as `{}` or `null`, which would mislead the model. */
function toJsonValue(_key: string, value: unknown): unknown {
  if (isMapOrSet(value)) return [...value];
  if (isError(value) && Object.keys(value).length === 0) return String(value);
  return typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value)) ? String(value) : value;
}

export function toToolResult({ id, ok, result, shown = result }: CallOutcome): ToolResult {
  return { type: "tool_result", tool_use_id: id, content: toContent(shown), ...(!ok && { is_error: true }) };
}

/** Tells the model of a person's edit. It is added last, so that it stays when the result itself cannot be sent. */
export function withEditNote(result: ToolResult, call: Call | undefined): ToolResult {
  if (!call?.edited) return result;
  const { content = [] } = result;
  const text = calling.edited(JSON.stringify(call.input));
  return {
    ...result,
    content: typeof content === "string" ? `${text}\n${content}` : [{ type: "text", text }, ...content],
  };
}

/** The start and the end of a result's text, in `room` characters. A result that fits comes back as it is. */
export function shorten(result: unknown, room: number = Infinity): unknown {
  if (room === Infinity) return result;
  const content = toContent(result);
  const parts: ResultPart[] = typeof content === "string" ? [{ type: "text", text: content }] : content;
  const total = parts.reduce((sum, part) => sum + (part.type === "text" ? part.text.length : 0), 0);
  if (total <= room) return result;
  const [from, to] = [Math.ceil(room / 2), total - Math.floor(room / 2)];
  let end = 0;
  const shortened = parts.map((part) => {
    if (part.type !== "text") return part;
    const start = end;
    end += part.text.length;
    const note = start <= from && from < end ? calling.shortened(total - room) : "";
    return {
      ...part,
      text: part.text.slice(0, Math.max(from - start, 0)) + note + part.text.slice(Math.max(to - start, 0)),
    };
  });
  return typeof content === "string" ? textsOf(shortened).join("") : shortened;
}

/** Text goes as it is, and so do content blocks. Any other value goes as JSON. */
function toContent(result: unknown): string | ResultPart[] {
  if (typeof result === "string") return isBlank(result) ? calling.noOutput : result;
  const parts = [result].flat();
  // One object that is not in a list is data, unless that would send an image as text.
  const isList = Array.isArray(result) || valueAt(result, ["type"]) === "image";
  return isList && parts.length > 0 && parts.every(isBlock) ? parts : JSON.stringify(result);
}

/** The test is strict, so that a list of records that happen to have a `type` is sent as the JSON that it is. */
function isBlock(item: unknown): item is ResultPart {
  if (!isObject(item) || !Object.hasOwn(BLOCK_KEYS, String(item.type))) return false;
  const allowed = ["type", "cache_control", ...(BLOCK_KEYS[String(item.type)] ?? [])];
  return Object.keys(item).every((key) => allowed.includes(key)) && hasContent(item);
}

export function hasContent({ type, text, source, content, tool_name }: JsonObject): boolean {
  if (type === "text") return typeof text === "string";
  if (type === "tool_reference") return typeof tool_name === "string";
  if (type === "search_result") return typeof source === "string" && Array.isArray(content);
  return isSource(source);
}

/** Whether this can be the source of an image or a document. */
export function isSource(source: unknown): boolean {
  return isObject(source) && Boolean(source[SOURCE_KEYS[String(source.type)] ?? ""]);
}
