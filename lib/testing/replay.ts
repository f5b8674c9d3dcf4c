import type Anthropic from "@anthropic-ai/sdk";
import { Stream } from "@anthropic-ai/sdk/core/streaming";
import { isObject, tryParseJson, valueAt } from "../core/base/json.js";
import { assert, Misuse } from "../core/base/misuse.js";
import { plural } from "../core/base/text.js";
import { MessageBuilder } from "../core/model/anthropic/stream.js";
import { REPLAYS, type Request } from "../core/model/client.js";
import { reopened } from "../core/record/call-state.js";
import { parseRun } from "../core/record/parse.js";
import type { Call, Run } from "../core/record/run.js";
import {
  type Exchange,
  messageResponse,
  sseResponse,
  type TestClient,
  type TestClientOptions,
  testClient,
  type WireMessage,
} from "./http.js";
import { replyAs } from "./rerun.js";
import { lastRejectionIn } from "./scripted.js";

/**
 * Returns a real SDK client that replays recorded replies in order, streamed or not. If the recording runs out, the run
 * rejects. Requests are not compared with the recording, so a changed prompt goes unnoticed. A call that ran a child
 * agent gives its stored result.
 *
 * @param recording A list of HTTP exchanges, or a stored run as an object or as JSON text.
 * @example
 * const again = await agent.run("Where is order A1?", { client: replayClient(stored) });
 */
export function replayClient(
  recording: readonly Exchange[] | Run | string,
  options: TestClientOptions = {},
): TestClient {
  assert(
    Array.isArray(recording) || typeof recording === "string" || valueAt(recording, ["version"]),
    "replayClient() takes a list of exchanges, each `{ status, response }` or `{ status, sse }`, or a stored result. Of a dataset's line, pass its `run`.",
  );
  if (Array.isArray(recording)) {
    const exchanges = recording.values();
    return serve(() => exchanges.next().value, [], options);
  }
  const isLine = typeof recording === "string" && valueAt(tryParseJson(recording), ["run", "version"]);
  assert(!isLine, "This is a line of a dataset's results. Pass its `run` to replayClient().");
  const run = parseRun(recording);
  return serve(replyAs(run), reopened(run).calls, options);
}

function serve(
  next: (request: Request) => Exchange | undefined,
  calls: readonly Call[],
  options: TestClientOptions,
): TestClient {
  let served = 0;
  const client = testClient(async (request) => {
    const exchange = next(request);
    if (!exchange) {
      const ranOut = `The recording ran out after ${plural(served, "exchange")}, and the run asked for another.`;
      throw new Misuse(ranOut + lastRejectionIn(request));
    }
    served++;
    const { status = 200, response, sse } = exchange;
    if (sse !== undefined) return request.stream ? sseResponse(sse) : Response.json(await assemble(sse));
    const isMessage = status === 200 && isObject(response) && Array.isArray(response.content);
    return isMessage ? messageResponse(response as WireMessage, request) : Response.json(response ?? null, { status });
  }, options);
  return Object.assign(client, { [REPLAYS]: new Map(calls.map((call) => [call.id, call])) });
}

async function assemble(sse: string): Promise<object> {
  const builder = new MessageBuilder();
  const events = Stream.fromSSEResponse<Anthropic.RawMessageStreamEvent>(sseResponse(sse), new AbortController());
  for await (const event of events) builder.add(event);
  const { message, failure } = builder.result();
  if (failure) throw new TypeError(failure.error.message);
  return message;
}
