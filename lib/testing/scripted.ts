import type Anthropic from "@anthropic-ai/sdk";
import type { JsonObject } from "../core/base/json.js";
import { assert, Misuse } from "../core/base/misuse.js";
import { messageOf, plural } from "../core/base/text.js";
import { rejection } from "../core/base/wording.js";
import { STATUS_BY_TYPE } from "../core/model/anthropic/errors.js";
import type { Request } from "../core/model/client.js";
import { MAX_REQUEST_BYTES } from "../core/model/limits.js";
import { partsIn, textsOf } from "../core/record/content.js";
import { CHARS_PER_TOKEN, measure, mediaTokens } from "../core/record/size.js";
import { signature } from "./history-rules.js";
import { messageResponse, type TestClient, type TestClientOptions, testClient, type WireMessage } from "./http.js";
import { whyRefused } from "./rules.js";

/** Text, a tool call, thinking, or any block as the API writes it. */
type ScriptedBlock =
  | string
  | { call: string; input?: unknown; id?: string }
  | { thinking: string }
  | { type: string; [field: string]: unknown };

interface ScriptedMessage {
  /** The blocks of the reply. */
  content: readonly ScriptedBlock[];
  /** The reply's stop reason. By default it is `tool_use` if the reply has a call, and otherwise `end_turn`. */
  stop_reason?: string | null;
  /** The reply's token counts. By default, four characters make a token, and each image or PDF is estimated. */
  usage?: Partial<Anthropic.Usage>;
  /** If true, the connection drops before the reply is complete. @default false */
  breaks?: boolean;
  [field: string]: unknown;
}

export interface ScriptedError {
  /** The HTTP status, such as 429. */
  status: number;
  /** The error's message. @default "A scripted error." */
  message?: string;
  /** The API's `error_code`. */
  code?: string;
  /** Response headers, such as `retry-after`. */
  headers?: Record<string, string>;
}

/** One reply: a block, a list of blocks, a message with its own stop reason or usage, an HTTP error, or a raw response. */
export type ScriptedTurn = ScriptedBlock | readonly ScriptedBlock[] | ScriptedMessage | ScriptedError | Response;

export type Script =
  | readonly ScriptedTurn[]
  | ((request: Anthropic.MessageCreateParams, index: number) => ScriptedTurn | Promise<ScriptedTurn>);

/**
 * Returns a real SDK client that answers from a script, streamed or not. A request that the real API would reject gets
 * a 400, and uses no turn. If the script runs out or throws, the run rejects, because the test itself is wrong.
 *
 * @param script The turns in order, or a function of the request.
 * @example
 * const client = scriptedClient([
 *   ["Let me look.", { call: "lookup_order", input: { id: "A1" } }],
 *   { call: "finish", input: { status: "resolved", answer: "It ships today." } },
 * ]);
 */
export function scriptedClient(script: Script, options: TestClientOptions = {}): TestClient {
  const next = scriptReader(script, "scriptedClient()");
  return testClient(async (request, bytes) => {
    if (bytes > MAX_REQUEST_BYTES) return errorResponse({ status: 413, message: "Request exceeds the maximum size" });
    const refusal = whyRefused(request);
    const turn = refusal ? { status: 400, message: refusal } : await next(request, bytes);
    if (turn instanceof Response) return turn;
    return "reply" in turn ? messageResponse(turn.reply, request, turn.breaks) : errorResponse(turn);
  }, options);
}

function errorResponse({ status, message = "A scripted error.", code, headers }: ScriptedError): Response {
  const type = Object.keys(STATUS_BY_TYPE).find((name) => STATUS_BY_TYPE[name] === status) ?? "api_error";
  const error = { type, message, ...(code && { details: { error_code: code } }) };
  return Response.json({ type: "error", error }, { status, headers });
}

type ScriptedResponse = Response | ScriptedError | { reply: WireMessage; breaks: boolean | undefined };

/** Returns a function that takes the script's next turn, and converts it to a reply or an error. */
export function scriptReader(
  script: Script,
  owner: string,
): (request: Request, bytes: number) => Promise<ScriptedResponse> {
  assert(
    Array.isArray(script) || typeof script === "function",
    `${owner} takes a list of turns, or a function of the request.`,
  );
  let taken = 0;
  return async (request, bytes) => {
    const turn = await nextTurn(script, request, taken++);
    if (turn instanceof Response) return turn;
    if (typeof turn === "object" && "status" in turn && typeof turn.status === "number") return turn as ScriptedError;
    const { breaks, ...message } = asMessage(turn as Exclude<ScriptedTurn, ScriptedError | Response>);
    return { reply: toWire(message, request, bytes), breaks };
  };
}

async function nextTurn(script: Script, request: Request, index: number): Promise<ScriptedTurn> {
  let turn: ScriptedTurn | undefined;
  try {
    turn = typeof script === "function" ? await script(request, index) : script[index];
  } catch (cause) {
    throw new Misuse(`The script threw at request ${index + 1}: ${messageOf(cause)}`, { cause });
  }
  if (turn !== undefined && turn !== null) return turn;
  throw new Misuse(
    `The script ran out after ${plural(index, "turn")}, and the run asked for another.${lastRejectionIn(request)}`,
  );
}

/** A script mostly runs out because a result or a call was rejected, and the test's author needs to know why. */
export function lastRejectionIn({ messages }: Request): string {
  const last = textsOf(partsIn(messages)).findLast((text) => text.startsWith(rejection.opening));
  return last ? ` The last rejection was:\n${last}` : "";
}

function asMessage(turn: ScriptedBlock | readonly ScriptedBlock[] | ScriptedMessage): ScriptedMessage {
  if (Array.isArray(turn)) return { content: turn };
  const isMessage = typeof turn === "object" && "content" in turn && (!("type" in turn) || turn.type === "message");
  return isMessage ? (turn as ScriptedMessage) : { content: [turn as ScriptedBlock] };
}

/** The fields that only ask for a stream are not counted, so that a streamed run has the usage of one that is not. */
function streamingBytes({ stream, tools = [] }: Request): number {
  const isEager = tools.some((tool) => "eager_input_streaming" in tool);
  return (stream ? ',"stream":true'.length : 0) + (isEager ? ',"eager_input_streaming":true'.length : 0);
}

function toWire({ content: blocks, usage, ...rest }: ScriptedMessage, request: Request, bytes: number): WireMessage {
  let thoughts = 0;
  const content = blocks.map((block, at): JsonObject => {
    // The id depends on the position in the conversation, so ids stay unique when another process resumes the run.
    const id = `toolu_${request.messages.length}_${at}`;
    if (typeof block === "string") return { type: "text", text: block };
    if ("type" in block) return block.type === "tool_use" ? { id, ...block } : block;
    if ("thinking" in block)
      return { type: "thinking", thinking: block.thinking, signature: signature(request, thoughts++) };
    if (typeof block.call !== "string")
      throw new Misuse(`The script holds something that is not a content block: ${JSON.stringify(block)}`);
    return {
      type: "tool_use",
      id: block.id ?? id,
      name: block.call,
      input: block.input === undefined ? {} : block.input,
    };
  });
  // Images and PDFs count by their pixels and pages, as they do for the API.
  const { media } = measure(request.messages);
  const textBytes = media.reduce((rest, { length }) => rest - length, bytes);
  const tokens = (characters: number): number => Math.ceil(characters / CHARS_PER_TOKEN);
  return {
    id: `msg_${request.messages.length}`,
    type: "message",
    role: "assistant",
    model: request.model,
    content,
    stop_reason: content.some(({ type }) => type === "tool_use") ? "tool_use" : "end_turn",
    stop_sequence: null,
    usage: {
      input_tokens: tokens(textBytes - streamingBytes(request)) + mediaTokens(media).likely,
      output_tokens: tokens(JSON.stringify(content).length),
      ...usage,
    },
    ...rest,
  };
}
