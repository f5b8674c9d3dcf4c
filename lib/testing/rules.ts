// The requests that the real API answers with a 400.

import { isObject } from "../base/json.js";
import { isBlank } from "../base/text.js";
import { marksIn } from "../model/anthropic/cache.js";
import type { Request } from "../model/client.js";
import { blocksOf, isThinking, toolResults, toolUses } from "../record/content.js";
import { fingerprintOf } from "../record/fingerprint.js";
import type { Block, Message } from "../record/run.js";
import { type Node, rewrite } from "../schema/node.js";

interface Turn {
  role: string;
  blocks: Block[];
}

/** Why the API would refuse the request, if it would. */
export function whyRefused(request: Request): string | undefined {
  return [toolFaults, messageFaults, pairingFaults, thinkingFaults, otherFaults]
    .map((faults) => faults(request).next().value)
    .find(Boolean);
}

type Faults = Generator<string, undefined>;

function* toolFaults({ tools = [], output_config }: Request): Faults {
  const names = tools.flatMap((tool) => ("name" in tool ? [tool.name] : []));
  if (new Set(names).size < names.length) yield "tools: tool names must be unique";
  if (tools.filter((tool) => "strict" in tool && tool.strict).length > 20) yield "tools: too many strict tools";
  for (const [at, tool] of tools.entries()) {
    if (!("input_schema" in tool)) continue;
    const schema: unknown = tool.input_schema;
    if (!/^[\w-]{1,128}$/.test(tool.name)) yield `tools.${at}.name: not a legal name`;
    if (!isObject(schema) || schema.type !== "object") yield `tools.${at}.input_schema.type: must be 'object'`;
    else if (schema.anyOf ?? schema.oneOf ?? schema.allOf)
      yield `tools.${at}.input_schema: no anyOf, oneOf or allOf at the top level`;
    if (tool.strict) yield* subsetFaults(schema, `tools.${at}.input_schema`);
  }
  if (output_config?.format) yield* subsetFaults(output_config.format.schema, "output_config.format.schema");
}

const BEYOND_STRICT =
  "oneOf not minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength maxItems uniqueItems prefixItems nullable".split(
    " ",
  );

function* subsetFaults(schema: unknown, where: string): Faults {
  const nodes: Node[] = [];
  rewrite(schema, (node) => {
    nodes.push(node);
    return node;
  });
  for (const node of nodes) {
    const keyword = BEYOND_STRICT.find((name) => name in node);
    if (keyword) yield `${where}: '${keyword}' is not supported`;
    if (Number(node.minItems) > 1) yield `${where}: 'minItems' may only be 0 or 1`;
    if (node.anyOf && node.type) yield `${where}: 'anyOf' is not supported beside 'type'`;
    if (node.type === "object" && node.additionalProperties !== false)
      yield `${where}: 'additionalProperties' must be false`;
  }
}

function* messageFaults({ messages }: Request): Faults {
  if (messages.length === 0) yield "messages: at least one message is required";
  for (const [at, message] of messages.entries()) {
    const blocks = blocksOf(message);
    const last = blocks.at(-1);
    if (!last) yield `messages.${at}: content must not be empty`;
    else if (message.role === "assistant" && isThinking(last))
      yield `messages.${at}: an assistant message cannot end in thinking`;
    for (const block of blocks) {
      const inner = block.type === "tool_result" && Array.isArray(block.content) ? block.content : [block];
      if (inner.some((part) => part.type === "text" && isBlank(part.text)))
        yield `messages.${at}: text blocks must not be empty`;
      if (block.type !== "tool_result" || !block.is_error) continue;
      const isText = typeof block.content === "string" || inner.every((part) => part.type === "text");
      if (!block.content?.length || !isText) yield `messages.${at}: an error result needs text, and only text`;
    }
  }
}

function* pairingFaults({ messages }: Request): Faults {
  const turns = mergeTurns(messages);
  const seen = new Set<string>();
  for (const [at, { role, blocks }] of turns.entries()) {
    const answers = toolResults(turns[at + 1]?.blocks ?? []).map((result) => result.tool_use_id);
    for (const { id } of toolUses(blocks)) {
      if (!/^[\w-]+$/.test(id) || seen.has(id)) yield `messages: tool_use id ${id} is illegal or used twice`;
      if (!answers.includes(id)) yield `messages: tool_use ${id} has no tool_result in the next message`;
      seen.add(id);
    }
    const asked = new Set(toolUses(turns[at - 1]?.blocks ?? []).map(({ id }) => id));
    for (const [position, { tool_use_id }] of toolResults(blocks).entries()) {
      if (!asked.delete(tool_use_id))
        yield `messages: tool_result ${tool_use_id} has no tool_use in the previous message`;
      if (blocks[position]?.type !== "tool_result") yield "messages: tool results must come before other content";
    }
    const isPause = blocks.some((block) => block.type === "server_tool_use" || "tool_use_id" in block);
    if (at === turns.length - 1 && role === "assistant" && !isPause)
      yield "messages: prefill is not supported; end with a user message";
  }
}

/** The API reads messages in a row from one side as one turn. */
function mergeTurns(messages: Message[]): Turn[] {
  const turns: Turn[] = [];
  for (const message of messages) {
    const last = turns.at(-1);
    if (last?.role === message.role) last.blocks.push(...blocksOf(message));
    else turns.push({ role: message.role, blocks: [...blocksOf(message)] });
  }
  return turns;
}

const SIGNATURE = /^scripted:(\d+):(\w+)$/;

/** A signature holds its block's number in the conversation and a digest of what came before, so no state is kept. */
export function signature(request: Request, earlierInReply: number): string {
  const last = request.messages.flatMap(blocksOf).findLast((block) => block.type === "thinking");
  const number = Number(SIGNATURE.exec(last?.signature ?? "")?.[1] ?? 0) + earlierInReply + 1;
  return `scripted:${number}:${prefixDigest(request, request.messages.length)}`;
}

function prefixDigest({ system = [], tools = [], messages }: Request, length: number): string {
  const history = messages
    .slice(0, length)
    .map((message) => [message.role, blocksOf(message).filter((block) => !isThinking(block))]);
  return fingerprintOf([typeof system === "string" ? [{ type: "text", text: system }] : system, tools, history]);
}

function* thinkingFaults(request: Request): Faults {
  let previous: number | undefined;
  for (const [at, message] of request.messages.entries()) {
    for (const block of blocksOf(message)) {
      const [, number, digest] = (block.type === "thinking" && SIGNATURE.exec(block.signature)) || [];
      if (!digest) continue;
      const hasGap = previous !== undefined && Number(number) !== previous + 1;
      if (hasGap || digest !== prefixDigest(request, at))
        yield `messages.${at}: a thinking block is bound to a different conversation`;
      previous = Number(number);
    }
  }
}

function* otherFaults(request: Request): Faults {
  const { model, tools = [], system, messages, tool_choice, thinking, output_config } = request;
  const marked = [request, ...tools, ...(Array.isArray(system) ? system : []), ...messages];
  if (marked.flatMap(marksIn).length > 4) yield "at most 4 blocks may have cache_control";
  for (const name of ["temperature", "top_p", "top_k"]) if (name in request) yield `${name}: not supported`;
  const refusesForce = thinking?.type === "enabled" || /(opus|sonnet)-5-[56]|(fable|mythos)-5-[12]/.test(model);
  if (refusesForce && (tool_choice?.type === "any" || tool_choice?.type === "tool"))
    yield "tool_choice: a tool cannot be forced here";
  const cites = (block: Block): boolean => block.type === "document" && block.citations?.enabled === true;
  if (output_config?.format && messages.flatMap(blocksOf).some(cites))
    yield "output_config.format cannot be used with citations";
}
