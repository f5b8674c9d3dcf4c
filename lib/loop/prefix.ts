import type Anthropic from "@anthropic-ai/sdk";
import { extend, withoutUndefined } from "../base/json.js";
import { isBlank } from "../base/text.js";

export type System = string | Anthropic.TextBlockParam[];

/** The part of a request that all of an agent's runs share. */
interface Head {
  system?: System;
  tools?: Anthropic.ToolUnion[];
}

export interface Prefix {
  readonly plain: Head;
  /** The same with a cache mark at its end. */
  readonly marked: Head;
  /** Cache marks that the user has set in it. */
  readonly marks: Anthropic.CacheControlEphemeral[];
  readonly fingerprint: string;
}

const MARK: Anthropic.CacheControlEphemeral = { type: "ephemeral" };

export function toPrefix(given: System | undefined, tools: Anthropic.ToolUnion[], cache: boolean): Prefix {
  const blocks = typeof given === "string" ? [{ type: "text" as const, text: given }] : (given ?? []);
  const system = blocks.filter(({ text }) => !isBlank(text));
  const head = (system: System, tools: Anthropic.ToolUnion[]): Head =>
    withoutUndefined({ system: system.length > 0 ? system : undefined, tools: tools.length > 0 ? tools : undefined });
  // A deferred tool is no part of the prefix, and takes no mark.
  const lastTool = tools.findLastIndex((tool) => !("defer_loading" in tool && tool.defer_loading));
  return {
    plain: head(!cache && typeof given === "string" && system.length > 0 ? given : system, tools),
    marked: system.length > 0 ? head(markAt(system, system.length - 1), tools) : head([], markAt(tools, lastTool)),
    marks: [...tools, ...system].flatMap(marksIn),
    fingerprint: fingerprintOf([system, tools]),
  };
}

export function markAt<T extends object>(items: readonly T[], index: number): T[] {
  return items.map((item, at) => (at === index ? extend(item, { cache_control: MARK }) : item));
}

export function marksIn(block: object): Anthropic.CacheControlEphemeral[] {
  const { cache_control, content } = block as { cache_control?: Anthropic.CacheControlEphemeral; content?: unknown };
  const marks = cache_control ? [cache_control] : [];
  if (Array.isArray(content)) for (const inner of content) marks.push(...marksIn(inner));
  return marks;
}

/** A digest of what thinking is bound to, which cache marks are no part of. */
export function fingerprintOf(content: unknown): string {
  const text = JSON.stringify(content, (key, value) => (key === "cache_control" ? undefined : value));
  // Two lanes of FNV-1a. It only has to notice a change, and Web Crypto has no synchronous hash.
  let [a, b] = [0x811c9dc5, 0x2545f491];
  for (let at = 0; at < text.length; at++) {
    a = Math.imul(a ^ text.charCodeAt(at), 0x01000193);
    b = Math.imul(b ^ text.charCodeAt(at), 0x5bd1e995) ^ (b >>> 15);
  }
  return [a, b].map((lane) => (lane >>> 0).toString(16).padStart(8, "0")).join("");
}
