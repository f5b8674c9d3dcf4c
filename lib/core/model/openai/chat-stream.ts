// Joins the chunks of a streamed chat completion.

import { isObject, type JsonObject, objectsIn, stringOf, tryParseJson } from "../../base/json.js";
import type { StreamListener } from "../provider.js";
import type { Assembler } from "./provider.js";
import { textWithoutThinking } from "./think-tags.js";

interface Call extends JsonObject {
  index: unknown;
  id: string;
  function: { name: string; arguments: string };
}

/** The fields of `reasoning_details` that come in pieces. The others come whole, the signature last. */
const DETAIL_TEXTS = ["text", "summary"];

/** `content` is text, or a list of parts. */
export function textOfParts(content: unknown): string {
  if (!Array.isArray(content)) return stringOf(content);
  return objectsIn(content)
    .map(({ type, text }) => (type === "text" ? stringOf(text) : ""))
    .join("");
}

/**
 * Some servers give every call the same index, or none, and others give every piece of one call a new id. So a piece
 * starts another call only if it names another tool, or names the same tool after that one's arguments are complete.
 */
function startsAnother(call: Call, { index, id, name }: { index: unknown; id: string; name: string }): boolean {
  const mayBeAnother = id && call.id ? id !== call.id : index == null;
  if (!mayBeAnother || name === "" || call.function.name === "") return false;
  return name !== call.function.name || tryParseJson(call.function.arguments) !== undefined;
}

export function chatAssembler(listener: StreamListener | undefined): Assembler {
  const head: JsonObject = {};
  const choice: JsonObject = {};
  const message: JsonObject = {};
  const calls: Call[] = [];
  const details: JsonObject[] = [];
  const showText = textWithoutThinking(listener);
  let [text, thinkingInParts] = ["", ""];
  let hasClosingUsage = false;

  function addDelta(delta: JsonObject): void {
    text += textOfParts(delta.content);
    showText(textOfParts(delta.content));
    const inParts = objectsIn(delta.content)
      .map((part) => textOfParts(part.thinking))
      .join("");
    thinkingInParts += inParts;
    const thinking = stringOf(delta.reasoning_content ?? delta.reasoning) || inParts;
    if (thinking) listener?.thinking(thinking);
    for (const name of ["refusal", "reasoning", "reasoning_content"]) {
      if (typeof delta[name] === "string") message[name] = stringOf(message[name]) + delta[name];
    }
    message.extra_content = delta.extra_content ?? message.extra_content;
    objectsIn(delta.reasoning_details).forEach(addDetail);
    objectsIn(delta.tool_calls).forEach(addCall);
  }

  function addDetail(piece: JsonObject): void {
    const isWhole = piece.type === "reasoning.encrypted";
    const detail = details.findLast(({ index, type }) => !isWhole && index === piece.index && type === piece.type);
    if (!detail) return void details.push({ ...piece });
    for (const [name, value] of Object.entries(piece)) {
      detail[name] = DETAIL_TEXTS.includes(name)
        ? stringOf(detail[name]) + stringOf(value)
        : value || (detail[name] ?? value);
    }
  }

  function addCall({ index, id: givenId, function: given, extra_content }: JsonObject): void {
    const piece = isObject(given) ? given : {};
    const [id, name] = [stringOf(givenId), stringOf(piece.name)];
    const json = isObject(piece.arguments) ? JSON.stringify(piece.arguments) : stringOf(piece.arguments);
    let call = index == null ? calls.at(-1) : calls.findLast((call) => call.index === index);
    // Arguments without a name cannot begin a call, whatever their index.
    if (name === "" && json !== "") call ??= calls.at(-1);
    if (!call || startsAnother(call, { index, id, name })) {
      call = { index, id, function: { name, arguments: "" } };
      calls.push(call);
    }
    call.id ||= id;
    call.function.name ||= name;
    call.function.arguments += json;
    call.extra_content ??= extra_content;
    listener?.toolInput(call.function.name, call.function.arguments);
  }

  return {
    add(chunk) {
      for (const name of ["model", "usage", "service_tier"]) head[name] = chunk[name] || head[name];
      const [first] = objectsIn(chunk.choices);
      hasClosingUsage = !first && isObject(chunk.usage) && Object.keys(message).length > 0;
      if (isObject(first?.delta)) addDelta(first.delta);
      // Some servers send a finish reason more than once. The first one is the true one.
      for (const name of ["finish_reason", "native_finish_reason", "error"])
        choice[name] ||= first?.[name] ?? choice[name];
    },
    isComplete: () => Boolean(choice.finish_reason) || hasClosingUsage,
    body() {
      const thinking = { type: "thinking", thinking: [{ type: "text", text: thinkingInParts }] };
      const content = thinkingInParts ? [thinking, { type: "text", text }] : text;
      const whole = {
        ...message,
        content,
        tool_calls: calls,
        reasoning_details: details.length > 0 ? details : undefined,
      };
      return { ...head, choices: [{ ...choice, message: whole }] };
    },
  };
}
