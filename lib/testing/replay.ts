import type Anthropic from "@anthropic-ai/sdk";
import { Stream } from "@anthropic-ai/sdk/core/streaming";
import { isObject } from "../base/json.js";
import { assert } from "../base/misuse.js";
import { plural } from "../base/text.js";
import { MessageBuilder } from "../model/anthropic/stream.js";
import {
  jsonResponse,
  messageResponse,
  sseResponse,
  type TestClient,
  type TestClientOptions,
  testClient,
  type WireMessage,
} from "./http.js";

/** One recorded HTTP exchange: a JSON body in `response`, or the text of an event stream in `sse`. */
export interface Exchange {
  /** @default 200 */
  status?: number;
  response?: unknown;
  sse?: string;
  /** Not compared with what is sent. */
  request?: unknown;
}

/**
 * A real SDK client that gives recorded replies in order. A reply that was recorded whole can be streamed, and a
 * recorded stream can be read whole. If the recording runs out, the run rejects.
 */
export function replayClient(exchanges: readonly Exchange[], options: TestClientOptions = {}): TestClient {
  assert(
    Array.isArray(exchanges),
    "replayClient() takes a list of exchanges, each `{ status, response }` or `{ status, sse }`.",
  );
  let taken = 0;
  return testClient(async (request) => {
    const exchange: Exchange | undefined = exchanges[taken++];
    assert(
      exchange,
      `The recording ran out after ${plural(exchanges.length, "exchange")}, and the run asked for another.`,
    );
    const { status = 200, response, sse } = exchange;
    if (sse !== undefined) return request.stream ? sseResponse(sse) : jsonResponse(await assemble(sse));
    const isMessage = status === 200 && isObject(response) && Array.isArray(response.content);
    return isMessage ? messageResponse(response as WireMessage, request) : jsonResponse(response, status);
  }, options);
}

async function assemble(sse: string): Promise<object> {
  const builder = new MessageBuilder();
  const events = Stream.fromSSEResponse<Anthropic.RawMessageStreamEvent>(sseResponse(sse), new AbortController());
  for await (const event of events) builder.add(event);
  const { message, failure } = builder.result();
  if (failure) throw new TypeError(failure.error.message);
  return message;
}
