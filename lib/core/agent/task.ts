// From a caller's input to the messages that a run begins with.

import { deepEqual, formatPath, isObject, isTooDeep, jsonClone, MAX_DEPTH, valueAt } from "../base/json.js";
import { Misuse } from "../base/misuse.js";
import { shareClass } from "../base/shared.js";
import { messageOf } from "../base/text.js";
import type { Plan } from "../loop/session/plan.js";
import type { Message } from "../record/run.js";
import { sendable } from "../record/sendable.js";
import { isSource } from "../record/tool-result.js";
import { validate } from "../schema/source.js";
import type { Schema } from "../schema/standard.js";
import { toTypedJson } from "./typed-input.js";
import type { AgentOptions, Content } from "./types.js";

/** An input that has been checked and rendered. */
export interface Task {
  messages: Message[];
  /** What `verify` gets. */
  input: unknown;
  /** What is stored. */
  json: unknown;
  /** Stored too, if `verify` may read something that JSON loses. */
  typedInput?: string | undefined;
}

/** The part of an agent's definition that says what its input is. */
export interface Prompting extends Pick<AgentOptions, "input" | "prompt"> {
  readonly plan: Pick<Plan, "verify">;
}

/** An input that the agent cannot take. */
export class BadInput extends Misuse {
  static {
    shareClass("BadInput", BadInput);
  }

  override readonly code = "invalid_input";
}

/** `content` stands in for what the agent's own `prompt` would render. */
export async function toTask(definition: Prompting, input: unknown, content?: Content): Promise<Task> {
  if (definition.input) {
    const json = asJson(input);
    const typedInput = definition.plan.verify && !deepEqual(json, input) ? toTypedJson(input) : undefined;
    return { ...(await renderTask(definition, await parseInput(definition.input, input), json, content)), typedInput };
  }
  if (typeof content === "object") {
    const messages = [userMessage(content, "What `prompt` renders")];
    return { messages, input: messages, json: undefined };
  }
  if (typeof input === "string") return { messages: [userMessage(input, "The input")], input, json: input };
  const isMessage = (message: unknown): boolean =>
    isObject(message) && typeof message.role === "string" && Boolean(message.content) && isContent(message.content);
  const isConversation = Array.isArray(input) && input.every(isMessage);
  if (!isConversation)
    throw new BadInput(
      "The input must be text or a list of messages. For other values, give the agent `input` and `prompt`.",
    );
  const messages = sendable(jsonClone(input) as Message[]);
  if (messages.at(-1)?.role === "assistant" || messages.length === 0)
    throw new BadInput("The list of messages must end with a user message that is not empty.");
  return { messages, input, json: undefined };
}

/** For an input that has passed the agent's `input` schema. `value` is that schema's output, and `json` its input. */
export async function renderTask(
  { prompt }: Prompting,
  value: unknown,
  json: unknown,
  content?: Content,
): Promise<Task> {
  return { messages: [userMessage(content ?? (await prompt?.(value)), "What `prompt` renders")], input: value, json };
}

export async function parseInput(schema: Schema, input: unknown): Promise<unknown> {
  const result = await validate(schema, input).catch((thrown) => ({
    errors: [{ path: [], message: messageOf(thrown) }],
  }));
  if (!result.errors) return result.value;
  const faults = result.errors.slice(0, 5).map(({ path, message }) => {
    if (path.length === 0) return message;
    return `\`${formatPath(path)}\`${valueAt(input, path) === undefined ? " is missing" : `: ${message}`}`;
  });
  throw new BadInput(`The input does not fit the agent's \`input\` schema: ${faults.join("; ")}.`);
}

function asJson(input: unknown): unknown {
  try {
    return jsonClone(input);
  } catch {
    // Such an input still runs; only a `verify` that reads it after a resume fails.
    return undefined;
  }
}

export function userMessage(content: unknown, owner: string): Message {
  // Only the model can make a call or think.
  const isModels = Array.isArray(content) && content.some((block) => /(tool_use|thinking)$/.test(block?.type));
  const [message] = isContent(content) && !isModels ? sendable([jsonClone({ role: "user", content }) as Message]) : [];
  if (message) return message;
  throw new BadInput(`${owner} must be text or content blocks, and not empty.`);
}

function isContent(content: unknown): boolean {
  return (
    typeof content === "string" ||
    (Array.isArray(content) && !isTooDeep(content, 2 * MAX_DEPTH) && content.every(isBlock))
  );
}

/** A kind of block that is unknown here passes, since the API keeps adding kinds. */
function isBlock(block: unknown): boolean {
  if (!isObject(block) || typeof block.type !== "string") return false;
  if (block.type === "text") return typeof block.text === "string";
  return (block.type !== "image" && block.type !== "document") || isSource(block.source);
}
