// Between the stored blocks and what both OpenAI-shaped APIs carry.

import type Anthropic from "@anthropic-ai/sdk";
import { isObject, isTooDeep, type JsonObject, prune, tryParseJson } from "../../base/json.js";
import { calling, history } from "../../base/wording.js";
import {
  FOREIGN_SIGNATURE,
  INVALID_ARGUMENTS,
  partsOf,
  systemBlocks,
  type ToolResult,
  type ToolUse,
} from "../../record/content.js";
import type { Block } from "../../record/run.js";
import type { Prompt } from "../provider.js";
import { allRequired } from "./strict.js";

export class UnsupportedContent extends Error {}

/** A piece of a user's message or of a tool's result. `url` may be a data URL. */
export type Part =
  { kind: "text"; text: string } | { kind: "image"; url: string } | { kind: "pdf"; url: string; name: string };

export function toParts(block: Block | ReturnType<typeof partsOf>[number]): Part[] {
  switch (block.type) {
    case "text":
      return [{ kind: "text", text: block.text }];
    case "image":
      return [{ kind: "image", url: urlOf(block.source) }];
    case "document": {
      const { source, title, context } = block;
      const heading: Part[] = [title, context].flatMap((text) => (text ? [{ kind: "text", text }] : []));
      if (source.type === "text") return [...heading, { kind: "text", text: source.data }];
      if (source.type !== "content") return [...heading, { kind: "pdf", url: urlOf(source), name: "document.pdf" }];
      const { content } = source;
      return [
        ...heading,
        ...(typeof content === "string" ? [{ kind: "text" as const, text: content }] : content.flatMap(toParts)),
      ];
    }
    case "search_result":
      return [{ kind: "text", text: `${block.title} (${block.source})` }, ...block.content.flatMap(toParts)];
    default:
      throw new UnsupportedContent(`An OpenAI-shaped API cannot carry a block of type ${block.type}.`);
  }
}

function urlOf(source: Anthropic.ImageBlockParam["source"] | Anthropic.DocumentBlockParam["source"]): string {
  if (source.type === "url") return source.url;
  if (source.type === "base64") return `data:${source.media_type};base64,${source.data}`;
  throw new UnsupportedContent(
    `An OpenAI-shaped API cannot read a source of type ${source.type}. Use base64 or a URL.`,
  );
}

/** Neither API can mark a result as an error, so its text says so. */
export function resultParts(result: ToolResult): Part[] {
  const parts = partsOf(result).flatMap((part): Part[] =>
    part.type === "tool_reference" ? [{ kind: "text", text: part.tool_name }] : toParts(part),
  );
  if (parts.length === 0) return [{ kind: "text", text: calling.noOutput }];
  return result.is_error ? [{ kind: "text", text: history.error(textIn(parts)) }] : parts;
}

export function textIn(parts: Part[]): string {
  return parts.flatMap((part) => (part.kind === "text" ? [part.text] : [])).join("\n\n");
}

export function systemText({ system }: Prompt): string {
  return systemBlocks(system)
    .map(({ text }) => text)
    .join("\n\n");
}

/** `strict` is always sent, since Responses would take its absence for true. */
export function toFunctions({ tools, isFinalCall }: Prompt): JsonObject[] {
  return (isFinalCall ? [] : tools).flatMap((tool) => {
    if (!("input_schema" in tool)) return [];
    const { name, description, input_schema, strict = false } = tool;
    return {
      name,
      description,
      parameters: strict ? allRequired(input_schema) : { properties: {}, ...input_schema },
      strict,
    };
  });
}

/** A request without tools must not have the parameters that go with them. */
export function paramsOf(prompt: Prompt): JsonObject {
  const { tool_choice, parallel_tool_calls, ...rest }: JsonObject = { ...prompt.params };
  if (prompt.isFinalCall) return rest;
  return { ...prompt.params, ...(prompt.forbidsCalls && prompt.tools.length > 0 && { tool_choice: "none" }) };
}

/** Arguments that are no JSON object are kept as text under a marker, which stops the call and is valid to send back. */
export function toToolUse(id: unknown, name: unknown, json: unknown): ToolUse {
  const text = typeof json === "string" ? json : JSON.stringify(json ?? null);
  const input = ["", "null"].includes(text.trim()) ? {} : tryParseJson(text);
  return {
    type: "tool_use",
    id: typeof id === "string" ? id : "",
    name: typeof name === "string" ? name : "",
    input: !isObject(input) ? { [INVALID_ARGUMENTS]: text } : isTooDeep(input) ? prune(input) : input,
  };
}

/** Reasoning is stored as a thinking block. Its signature holds what must go back, and names who may be sent it. */
export function toThinking(author: string, thinking: string, replay: unknown): Block {
  return { type: "thinking", thinking, signature: FOREIGN_SIGNATURE + JSON.stringify({ author, replay }) };
}

export function replayIn(blocks: readonly Block[], author: string): unknown {
  const signature = blocks.find((block) => block.type === "thinking")?.signature;
  const stored = signature?.startsWith(FOREIGN_SIGNATURE) && tryParseJson(signature.slice(FOREIGN_SIGNATURE.length));
  return isObject(stored) && stored.author === author ? stored.replay : undefined;
}

export function objectsIn(list: unknown): JsonObject[] {
  return Array.isArray(list) ? list.filter(isObject) : [];
}

export function stringOf(value: unknown): string {
  return typeof value === "string" ? value : "";
}
