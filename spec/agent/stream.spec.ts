import { expect, test, vi } from "vitest";
import { z } from "zod";
import { at, finish, HUMAN, lookup, never, OK, refund, shop } from "../support/shop";

const collect = async (stream) => {
  const events = [];
  for await (const event of stream) events.push(event);
  return events;
};
const frames = (events) => events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join("");
const sse = (body) => new Response(body, { headers: { "content-type": "text/event-stream" } });
const opening = (partial_json) => [
  { type: "message_start", message: { content: [], usage: { input_tokens: 50, output_tokens: 1 } } },
  { type: "content_block_start", index: 0, content_block: { type: "tool_use", id: "a", name: "finish", input: {} } },
  { type: "content_block_delta", index: 0, delta: { type: "input_json_delta", partial_json } },
];
const closing = [
  { type: "content_block_stop", index: 0 },
  { type: "message_delta", delta: { stop_reason: "tool_use" }, usage: { output_tokens: 9 } },
  { type: "message_stop" },
];
const script = [
  [{ thinking: "Hm." }, "Let me look at that order.", lookup()],
  at("max_tokens", "Half"),
  finish({}),
  finish(),
];

test("events tell the run as it happens, and the result is the same as `run` gives", async () => {
  const events = await collect(shop(script).agent.stream("Hi", { id: "x" }));
  expect(
    events
      .map(({ type }) => type)
      .filter((type, at, all) => type !== all[at - 1])
      .join(" "),
  ).toBe(
    "step text tool_call tool_result step text discarded step partial_payload rejection step partial_payload stop",
  );
  const partials = events.filter(({ type }) => type === "partial_payload").map(({ unvalidated }) => unvalidated);
  expect(partials.slice(1)).toEqual(
    [{ status: "resol" }, { status: "resolved", answer: "" }, OK].with(
      1,
      expect.objectContaining({ status: "resolved" }),
    ),
  );
  const timeless = (run) => ({ ...run, startedAt: 0, turns: run.turns.map((turn) => ({ ...turn, ms: 0 })) });
  expect(timeless(events.at(-1).run)).toEqual(timeless(await shop(script).agent.run("Hi", { id: "x" })));
});

test("a partial payload is unwrapped, also under a format", async () => {
  const { agent } = shop([JSON.stringify({ result: ["a long first item", "b"] })], {
    exit: "format",
    finish: z.array(z.string()),
  });
  const partials = (await collect(agent.stream("Hi"))).filter(({ type }) => type === "partial_payload");
  expect([partials[0].unvalidated, partials.at(-1).unvalidated]).toEqual([["a lo"], ["a long first item", "b"]]);
});

test("a listener that throws or rejects never harms a run", async () => {
  const throwing = vi.fn(() => {
    throw new Error("Listener");
  });
  expect((await shop(script).go({ onEvent: throwing })).stop).toBe("finish");
  expect((await shop(script).go({ onEvent: () => Promise.reject(new Error("Listener")) })).stop).toBe("finish");
  expect(throwing.mock.calls[1][0]).toEqual({ type: "text", text: "Let me look at that order." });
});

test("breaking out interrupts the run, and misuse reaches the reader", async () => {
  const stream = shop([refund()], { refund: { run: never } }).agent.stream("Hi");
  for await (const event of stream) if (event.type === "tool_call") break;
  expect((await stream.result).stop).toBe("interrupted");
  await expect(collect(shop([]).agent.stream(""))).rejects.toThrow(/not empty/);
});

test.each([
  ["ends early", opening(JSON.stringify(OK))],
  ["ends just before its last event", [...opening(JSON.stringify(OK)), ...closing.slice(0, 2)]],
  [
    "reports an overload",
    [...opening("{"), { type: "error", error: { type: "overloaded_error", message: "Overloaded" } }],
  ],
])("a stream that %s yields no payload, is paid for, and is asked again twice", async (_, events) => {
  const mended = await shop([sse(frames(events)), finish(HUMAN)]).agent.stream("Hi").result;
  expect(mended).toMatchObject({
    payload: HUMAN,
    turns: [{ reason: "broken_stream", usage: { inputTokens: 50 } }, {}],
  });
  const lost = await shop(() => sse(frames(events))).agent.stream("Hi").result;
  expect(lost).toMatchObject({
    stop: "api_error",
    error: { retryable: true },
    usage: { inputTokens: 150 },
    messages: { length: 1 },
  });
});

test("a stream that the API ends for good is not asked again", async () => {
  const events = [...opening("{"), { type: "error", error: { type: "invalid_request_error", message: "No." } }];
  expect(await shop([sse(frames(events))]).agent.stream("Hi").result).toMatchObject({
    stop: "api_error",
    error: { retryable: false },
  });
});

test("a reply that is interrupted midway is counted", async () => {
  const body = new ReadableStream({
    start: (controller) => controller.enqueue(new TextEncoder().encode(frames(opening('{"status":"res')))),
  });
  const stream = shop([sse(body)]).agent.stream("Hi");
  for await (const event of stream) if (event.type === "partial_payload") break;
  expect(await stream.result).toMatchObject({
    stop: "interrupted",
    usage: { inputTokens: 50 },
    messages: { length: 1 },
  });
});

test("a connection that fails after the last event has delivered its reply", async () => {
  const chunks = [new TextEncoder().encode(frames([...opening(JSON.stringify(OK)), ...closing]))];
  const pull = (controller) =>
    chunks.length > 0 ? controller.enqueue(chunks.pop()) : controller.error(new Error("Reset"));
  const run = await shop([sse(new ReadableStream({ pull }, { highWaterMark: 0 }))]).agent.stream("Hi").result;
  expect([run.payload, run.steps]).toEqual([OK, 1]);
});

test("failures that take turns do not keep the final call going", async () => {
  const failures = [{ content: ["{"], breaks: true }, at("schema_enforcement_failed")];
  const { agent } = shop((_, index) => (index === 0 ? "Done." : failures[index % 2]), { exit: "final_call" });
  expect(await agent.stream("Hi").result).toMatchObject({ stop: "api_error", steps: 7 });
});

test.each(["run", "stream"])("a reply with a malformed block is counted, over %s", async (transport) => {
  const run = await shop(() => ({ content: [{ type: "tool_use" }], usage: { input_tokens: 9 } }), { transport }).go();
  expect([run.stop, run.steps > 0, run.usage.inputTokens]).toEqual(["api_error", true, 9 * run.steps]);
});

test("a tool's input that would validate if it were mended is a broken stream, and runs nothing", async () => {
  const events = JSON.parse(JSON.stringify([...opening('{"id":"A1"'), ...closing]).replace('"finish"', '"refund"'));
  const { agent, refunded } = shop([sse(frames(events)), finish()]);
  const run = await agent.stream("Hi").result;
  expect([run.turns[0].reason, refunded.mock.calls]).toEqual(["broken_stream", []]);
});
