// Checks a message and stores it. That takes no lease, and asks no model.

import type { Definition } from "../../core/agent/definition.js";
import { assertFilesFit, withFilesThatFit } from "../../core/agent/input.js";
import { BadInput, storedInput, type Task, toTask, userMessage } from "../../core/agent/task.js";
import type { Content } from "../../core/agent/types.js";
import { deepEqual, isTooDeep, MAX_DEPTH } from "../../core/base/json.js";
import { assert } from "../../core/base/misuse.js";
import type { Block } from "../../core/record/run.js";
import { hasContent } from "../../core/record/tool-result.js";
import type { Desk } from "./desk.js";
import { assigneeOf } from "./handover.js";
import type { Log, Received } from "./log.js";
import { hasKey } from "./messages.js";
import { fromStoreInTime, notFound } from "./store-calls.js";

/** In characters of JSON. A larger message could not be sent to a model. */
const MAX_MESSAGE_LENGTH = 32 * 2 ** 20;
/** The rest of a message's room is left for its text. */
const MAX_ATTACHMENTS_LENGTH = 30 * 2 ** 20;
const BLOCK_TYPES = ["text", "image", "document", "search_result", "container_upload"];

/** What `send` takes. */
export interface Sending<Input = unknown> {
  /** The customer's message, as text or content blocks. On a new id it starts the conversation. */
  message?: Content | undefined;
  /** Starts the conversation, for an agent that has an `input` schema. */
  input?: Input | undefined;
  /** Names the message, such as by its email's id. The same key again adds nothing. */
  key?: string | undefined;
}

/** A message that has passed its checks. */
export interface Checked {
  readonly received: Received;
  /** What it starts a conversation with, or the reason why it cannot start one. */
  readonly start: Task | Error;
  /** Stands in for the digest of its key. */
  readonly digest?: string | undefined;
}

export async function checkMessage(definition: Definition, id: string, given: Sending): Promise<Checked> {
  const { input, key } = given;
  if (input !== undefined) {
    const task = toTask(definition, input);
    const { messages, json, typedInput } = task;
    await storedInput(definition, { input: json, messages, progress: { typedInput } })().catch(() => task.input());
    assertFilesFit(definition, messages);
    assert(!isTooDeep(json), `The input nests deeper than ${MAX_DEPTH} levels.`, "invalid_input");
    const start = { earlier: messages.slice(0, -1), json, typedInput };
    return { received: { message: messages.at(-1)?.content ?? JSON.stringify(json), start, key }, start: task };
  }
  const message = withFilesThatFit(definition, given.message, MAX_ATTACHMENTS_LENGTH);
  const received = { message: userMessage(message, "`message`").content, key };
  for (const block of Array.isArray(message) ? message : []) checkBlock(block);
  if (!definition.input) return { received, start: toTask(definition, message, message) };
  const why = `This agent has an \`input\` schema, so conversation ${JSON.stringify(id)} must start with \`input\`, and not with \`message\`.`;
  return { received, start: new BadInput(why) };
}

/** The API would refuse a bad block only later, and end a run that may hold an approval. */
export function checkBlock(block: Block): void {
  assert(
    block.type === "container_upload" || (BLOCK_TYPES.includes(block.type) && hasContent({ ...block })),
    `A message's blocks must be whole, and of the types ${BLOCK_TYPES.join(", ")}.`,
    "invalid_input",
  );
}

/** Whether the conversation has begun with this input already. It throws if it has begun with another. */
export function isRepeatedInput(id: string, log: Log, { received: { start, message, key } }: Checked): boolean {
  const [first] = log.inbox;
  if (!start || !first) return false;
  const isSame =
    start.json === undefined
      ? deepEqual(message, first.message)
      : deepEqual(start.json, first.start?.json ?? log.record?.input);
  assert(
    isSame || hasKey(log, key),
    `Conversation ${JSON.stringify(id)} has begun with another \`input\`. Go on with a \`message\`.`,
    "invalid_input",
  );
  return true;
}

export async function send(desk: Desk, id: string, given: Sending): Promise<{ duplicate: boolean; assignee: string }> {
  const checked = await checkMessage(desk.definition, id, given);
  const log = given.input === undefined ? undefined : await desk.read(id);
  if (log && isRepeatedInput(id, log, checked)) {
    if (given.key !== undefined) await storeKey(desk, id, given.key);
    return { duplicate: true, assignee: assigneeOf(log, desk.definition) };
  }
  const { position, assignee } = await storeMessage(desk, id, checked);
  desk.wakeWorkers();
  return { duplicate: position === undefined, assignee: assignee || (await desk.assigneeOf(id)) };
}

/** `position` is the message's among those that the store counts. There is none if its key has come before. */
export async function storeMessage(
  { store, name }: Desk,
  id: string,
  { received, start, digest }: Checked,
  signal?: AbortSignal,
): Promise<{ position: number | undefined; assignee: string }> {
  const text = toStoredText(received);
  digest ??= received.key === undefined ? undefined : await digestOf(id, received.key);
  signal?.throwIfAborted();
  const envelope = { id, text, digest, mayStart: "messages" in start, assignee: name };
  const sent = await fromStoreInTime(id, () => store.send(envelope), signal);
  if (!sent) throw start;
  return sent;
}

export function toStoredText(received: Received): string {
  const text = JSON.stringify(received);
  assert(
    text.length <= MAX_MESSAGE_LENGTH,
    `The message has ${text.length} characters as JSON, and the most is ${MAX_MESSAGE_LENGTH}.`,
    "invalid_input",
  );
  return text;
}

/** Keeps a key whose message adds nothing to the conversation, so that it is known if it comes again. */
export async function storeKey(desk: Desk, id: string, key: string): Promise<void> {
  await storeMessage(desk, id, { received: { key }, start: notFound(id) });
}

/** The migration in postgres-tables.ts computes the same digest. */
export async function digestOf(id: string, key: string): Promise<string> {
  const bytes = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(`${id} ${JSON.stringify(key)}`));
  return Array.from(new Uint8Array(bytes), (byte) => byte.toString(16).padStart(2, "0")).join("");
}
