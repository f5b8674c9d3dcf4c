import Anthropic, { APIConnectionError } from "@anthropic-ai/sdk";
import { batchClient } from "finial/batch";
import { replayClient, scriptedClient } from "finial/testing";
import { describe, expect, test } from "vitest";
import { at, finish, HUMAN, MODEL, OK, refund, shop, TRANSPORTS } from "../support/shop";

const MILLION = 1_000_000;
const OPUS = "claude-opus-5-6";
const over = (fetch) =>
  new Anthropic({ apiKey: "none", authToken: null, baseURL: "http://127.0.0.1", fetch, maxRetries: 0 });
const message = {
  content: [{ type: "tool_use", id: "a", name: "finish", input: OK }],
  stop_reason: "tool_use",
  usage: {},
};
const fallback = (category) => ({
  type: "fallback",
  from: { model: OPUS },
  to: { model: MODEL },
  trigger: { category },
});

describe("a large cap", () => {
  test("is streamed under `run`, whose listener still hears text whole", async () => {
    const { go, client } = shop([["A text of more than one piece.", finish()]], { maxTokens: 32_000 });
    const events = [];
    await go({ onEvent: (event) => events.push(event.text ?? event.type) });
    expect([client.requests[0].stream, events]).toEqual([true, ["step", "A text of more than one piece.", "stop"]]);
  });

  test.each([
    ["a client", { messages: { create: async () => message } }],
    ["a server", over(async () => Response.json(message))],
  ])("works with %s that answers with a whole message", async (_, client) => {
    expect((await shop([], { maxTokens: 32_000, client }).go()).payload).toEqual(OK);
  });
});

test("betas go in the header, and in a batch so does the workspace", async () => {
  const seen = [];
  const client = over(async (url, { headers, body }) => {
    seen.push([headers.get("anthropic-beta"), headers.get("anthropic-workspace-id"), /betas|workspace/.test(body)]);
    const { pathname } = new URL(url);
    if (pathname === "/v1/messages") return Response.json(message);
    if (body) seen.id = JSON.parse(body).requests[0].custom_id;
    if (pathname === "/results") return Response.json({ custom_id: seen.id, result: { type: "succeeded", message } });
    return Response.json({ id: "b", processing_status: "ended", results_url: "http://127.0.0.1/results" });
  });
  const { go } = shop([], { params: { betas: ["a", "b"], workspace_id: "w" } });
  for (const each of [client, batchClient(client, { gatherMs: 1 })])
    expect((await go({ client: each })).payload).toEqual(OK);
  expect(new Set(seen.map(String))).toEqual(new Set(["a,b,w,false"]));
});

describe.each(TRANSPORTS)("over %s", (transport) => {
  const setUp = (script, options) => shop(script, { transport, ...options });
  const input = { input_tokens: MILLION, output_tokens: 0 };

  test.each([
    ["another model's reply", "claude-haiku-5-5", { model: OPUS, usage: input }, 4],
    ["a reply under an unknown name", MODEL, { model: "proxied", usage: input }, 2],
    ["a deployment that the user has priced", "mine", { model: OPUS, usage: input }, 7],
    ["fast mode", OPUS, { usage: { ...input, speed: "fast" } }, 8],
    ["a regional endpoint", `eu.anthropic.${OPUS}`, { model: OPUS, usage: input }, 4.4],
    ["the global endpoint", `global.anthropic.${OPUS}`, { usage: input }, 4],
    ["Fable 5", "claude-fable-5", { usage: input }, 10],
    ["Mythos", "claude-mythos-5-1", { usage: input }, 10],
    ["a refusal before any output", MODEL, { ...at("refusal"), stop_details: { category: "cyber" }, usage: input }, 0],
    ["one that is billed", MODEL, { ...at("refusal"), stop_details: { category: "bio" }, usage: input }, 2],
    ["a refusal after output", MODEL, { ...at("refusal", "I was"), usage: input }, 2],
  ])("%s has its price", async (_, model, reply, dollars) => {
    const run = await setUp([{ content: [finish()], ...reply }], {
      model,
      prices: { mine: { input: 7, output: 7 } },
    }).go();
    expect(run.costUsd).toBeCloseTo(dollars, 9);
  });

  test.each([
    [[], [{ type: "compaction" }, { type: "advisor_message", model: "claude-fable-5" }, { type: "message" }], 3, 18],
    [
      [fallback("cyber")],
      [
        { type: "message", model: OPUS },
        { type: "fallback_message", model: MODEL },
      ],
      2,
      2,
    ],
    [
      [fallback("bio")],
      [
        { type: "message", model: null },
        { type: "fallback_message", model: MODEL },
      ],
      2,
      6,
    ],
  ])("iterations are summed, each at its own model's price: %#", async (blocks, iterations, millions, dollars) => {
    const usage = { input_tokens: 1000, iterations: iterations.map((entry) => ({ ...entry, ...input })) };
    const run = await setUp([{ content: [...blocks, finish()], usage }], { model: OPUS }).go();
    expect([run.usage.inputTokens, run.costUsd]).toEqual([millions * MILLION, expect.closeTo(dollars, 9)]);
  });

  test("the API's own compaction is kept and sent back, and the run goes on", async () => {
    const block = { type: "compaction", content: "So far.", encrypted_content: "opaque" };
    const { go, client } = setUp([at("compaction", block), finish()]);
    expect(await go()).toMatchObject({ stop: "finish", turns: [{ apiStopReason: "compaction" }, {}] });
    expect(client.requests[1].messages.at(-1)).toEqual({ role: "assistant", content: [block] });
  });

  test("calls before a fallback block are void", async () => {
    const turns = [
      ["Sure.", refund(), fallback("cyber"), refund()],
      [finish(), fallback("cyber"), finish(HUMAN)],
    ];
    const { go, refunded } = setUp(turns);
    const run = await go();
    expect([run.payload, refunded.mock.calls.length]).toEqual([HUMAN, 1]);
    expect(run.messages[1].content.map(({ type }) => type)).toEqual(["text", "fallback", "tool_use"]);
  });

  test.each([
    [{ status: 413, message: "Prompt is too long" }, "model_context_window_exceeded", false],
    [{ status: 400, message: "Input is too long for requested model." }, "model_context_window_exceeded", false],
    [
      { status: 400, message: "input length and `max_tokens` exceed context limit" },
      "model_context_window_exceeded",
      false,
    ],
    [{ status: 429, code: "enforced_spend_limit_reached" }, "api_error", false],
    [{ status: 429, code: "ramp_limit_exceeded" }, "api_error", true],
  ])("%o ends with %s", async (failure, stop, retryable) => {
    expect(await setUp([failure]).go()).toMatchObject({ stop, error: { retryable } });
  });
});

test.each([
  ["Could not load credentials from any providers", false],
  ["connect ETIMEDOUT", true],
])("cloud credentials that fail with %j are retryable: %s", async (why, retryable) => {
  const error = new APIConnectionError({ message: "Failed to resolve AWS credentials.", cause: new Error(why) });
  const run = await shop([]).go({ client: { messages: { create: () => Promise.reject(error) } } });
  expect(run.error.retryable).toBe(retryable);
});

test("Bedrock's throttling in mid-stream is asked again", async () => {
  const sse = 'event: error\ndata: {"type":"error","error":{"type":"throttlingException","message":"Slow."}}\n\n';
  const { agent } = shop([new Response(sse, { headers: { "content-type": "text/event-stream" } }), finish()]);
  expect((await agent.stream("Hi").result).payload).toEqual(OK);
});

test("a replayed stream keeps its model", async () => {
  const request = { model: OPUS, max_tokens: 9, messages: [{ role: "user", content: "Hi" }] };
  const sse = await (
    await scriptedClient(["Hello."])
      .messages.create({ ...request, stream: true })
      .asResponse()
  ).text();
  expect((await replayClient([{ sse }]).messages.create({ ...request, model: "m" })).model).toBe(OPUS);
});
