// From a caller's input to the messages that a run begins with.

import { CallbackError, invokeCallback } from "../base/callback.js";
import {
  deepCopy,
  deepEqual,
  deepFreeze,
  formatPath,
  isObject,
  isTooDeep,
  jsonClone,
  MAX_DEPTH,
  valueAt,
} from "../base/json.js";
import { Misuse } from "../base/misuse.js";
import { shareClass } from "../base/shared.js";
import { tryOrUndefined } from "../base/try.js";
import type { Checkpoint, Message, Progress } from "../record/run.js";
import { sendable } from "../record/sendable.js";
import { isSource } from "../record/tool-result.js";
import { validate } from "../schema/source.js";
import type { Schema } from "../schema/standard.js";
import { fromTypedJson, toTypedJson } from "./typed-input.js";
import type { AgentOptions, Content } from "./types.js";

/** What a run begins with. */
export interface Task {
  /** Empty if the agent's `prompt` has yet to render the input. */
  readonly messages: Message[];
  /** What `prompt` and `verify` get. It rejects with `BadInput` if the input fails the agent's schema. */
  input(): Promise<unknown>;
  /** What is stored. */
  readonly json: unknown;
  /** Stored too, if JSON loses something of the input. */
  readonly typedInput?: string | undefined;
}

/** The part of an agent's definition that says what its input is. */
export type Prompting = Pick<AgentOptions, "input" | "prompt">;

/** What an error calls the content that a prompt has given. */
export const RENDERED = "What `prompt` renders";

/** An input that the agent cannot take. */
export class BadInput extends Misuse {
  static {
    shareClass("BadInput", BadInput);
  }

  override readonly code = "invalid_input";
}

/**
 * Converts an input to a task. The user's schema and `prompt` run later, inside the run, where its deadline applies.
 *
 * @param content Stands in for what the agent's own `prompt` would render.
 */
export function toTask({ input: schema }: Prompting, input: unknown, content?: Content): Task {
  if (schema) {
    // An input that JSON cannot hold still runs. Only code that reads it after a resume fails.
    const json = tryOrUndefined(() => jsonClone(input));
    const messages = content === undefined ? [] : [userMessage(content, RENDERED)];
    const typedInput = deepEqual(json, input) ? undefined : toTypedJson(input);
    return { messages, input: once(() => parseInput(schema, input)), json, typedInput };
  }
  if (typeof content === "object") {
    const messages = [userMessage(content, RENDERED)];
    return { messages, input: async () => messages, json: undefined };
  }
  if (typeof input === "string")
    return { messages: [userMessage(input, "The input")], input: async () => input, json: input };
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
  return { messages, input: async () => input, json: undefined };
}

/** The input of a stored run. One that no longer parses, such as an instance of a class, fails only code that reads it. */
export function storedInput(
  { input: schema }: Prompting,
  { input, messages, progress }: Pick<Checkpoint, "input" | "messages"> & { progress: Partial<Progress> },
): Task["input"] {
  if (!schema) return async () => input ?? deepFreeze(messages.slice(0, progress.inputMessages));
  return once(async () => {
    const given = progress.typedInput === undefined ? deepCopy(input) : fromTypedJson(progress.typedInput, input);
    return parseInput(schema, given).catch((cause) => {
      if (!(cause instanceof BadInput)) throw cause;
      const why =
        "A stored input cannot hold a function or an instance of your own class, and a handover does not change it.";
      throw new CallbackError("The stored input", { cause: new Error(`${cause.message} ${why}`) });
    });
  });
}

/** An agent without a `prompt` is shown the input as JSON. That happens when it is given another agent's conversation. */
export async function renderPrompt(
  { prompt = (value) => JSON.stringify(value) }: Prompting,
  input: Task["input"],
  { context, signal = new AbortController().signal }: { context: unknown; signal: AbortSignal | undefined },
): Promise<Content> {
  const value = await input();
  try {
    return await prompt(value, { context, signal });
  } catch (cause) {
    throw cause instanceof BadInput ? cause : new CallbackError("prompt", { cause });
  }
}

function once<T>(make: () => Promise<T>): () => Promise<T> {
  let made: Promise<T> | undefined;
  return () => (made ??= make());
}

async function parseInput(schema: Schema, input: unknown): Promise<unknown> {
  const result = await invokeCallback("The `input` schema", () => validate(schema, input));
  if (!result.errors) return result.value;
  const faults = result.errors.slice(0, 5).map(({ path, message }) => {
    if (path.length === 0) return message;
    return `\`${formatPath(path)}\`${valueAt(input, path) === undefined ? " is missing" : `: ${message}`}`;
  });
  throw new BadInput(`The input does not fit the agent's \`input\` schema: ${faults.join("; ")}.`);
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
