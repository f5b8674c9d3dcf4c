import type Anthropic from "@anthropic-ai/sdk";
import { isObject, valueAt } from "../base/json.js";
import { Misuse } from "../base/misuse.js";
import { truncate } from "../base/text.js";
import type { RunError } from "../record/run.js";
import { Assembly, type StreamListener } from "./assembly.js";
import type { Client, Request, RequestOptions } from "./client.js";
import { toRunError, withoutKeys } from "./errors.js";
import { type Reply, toReply } from "./reply.js";

export interface Streaming extends StreamListener {
  /** Hands over the reply in the making, so that a run that is halted can still count what it was billed. */
  opened(assembly: Assembly): void;
}

const SDK_TIMEOUT_MS = 600_000;
const MS_PER_TOKEN = 3_600_000 / 128_000;
/** The lowest cap above which the SDK, for some model, refuses to send a request that has no timeout. */
const UNTIMED_CAP = 8192;

/** Sends one request. It throws for misuse only: a failure comes back as a value. */
export async function ask(
  client: Client,
  request: Request,
  signal: AbortSignal | undefined,
  streaming?: Streaming,
): Promise<Reply | RunError> {
  try {
    if (streaming) return await askStreaming(client, request, { signal }, streaming);
    const message = await client.messages.create(request, { signal, ...timeoutFor(client, request.max_tokens) });
    const requestId = valueAt(message, ["_request_id"]);
    return toReply(message, requestId) ?? notAMessage(message, requestId, client);
  } catch (thrown) {
    // The SDK wraps what its `fetch` throws, such as a test's script running out.
    const misuse = [thrown, valueAt(thrown, ["cause"])].find((error) => error instanceof Misuse);
    if (misuse) throw misuse;
    // The SDK lets the parser's error through when a 200 holds broken JSON.
    return { ...toRunError(thrown, client), ...(thrown instanceof SyntaxError && { retryable: true }) };
  }
}

async function askStreaming(
  client: Client,
  request: Request,
  options: RequestOptions,
  streaming: Streaming,
): Promise<Reply> {
  const pending = client.messages.create({ ...request, stream: true }, options);
  // The cast is the wire: `Client` says nothing of what comes back, so that any client fits.
  const events = (await pending) as AsyncIterable<Anthropic.RawMessageStreamEvent>;
  const response =
    "asResponse" in pending ? await (pending as { asResponse(): Promise<Response> }).asResponse() : undefined;
  const assembly = new Assembly(streaming, response?.headers.get("request-id"));
  streaming.opened(assembly);
  try {
    for await (const event of events) assembly.add(event);
    return assembly.reply();
  } catch (thrown) {
    // Without the API's own verdict, a failure in mid-stream is the connection's.
    const hasVerdict = isObject(thrown) && typeof thrown.type === "string";
    return assembly.reply({ ...toRunError(thrown, client), ...(!hasVerdict && { retryable: true }) });
  }
}

function timeoutFor(client: Client, maxTokens: number): RequestOptions {
  if (maxTokens <= UNTIMED_CAP) return {};
  const { timeout = SDK_TIMEOUT_MS } = client;
  return { timeout: timeout === SDK_TIMEOUT_MS ? Math.max(timeout, Math.ceil(maxTokens * MS_PER_TOKEN)) : timeout };
}

function notAMessage(body: unknown, requestId: unknown, client: Client): Reply | RunError {
  const shown = truncate(withoutKeys(JSON.stringify(body) ?? "nothing", client), 200);
  const error = { name: "NotAMessage", message: `The reply was no message: ${shown}`, retryable: true };
  // One that has usage was billed, and so must be counted.
  const billed = isObject(body) && isObject(body.usage) && toReply({ ...body, content: [] }, requestId);
  return billed ? { ...billed, broken: { ...error, retryable: false } } : error;
}
