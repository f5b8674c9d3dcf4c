// An agent as a typed function in an application: whose client it uses, and what the program's own code can do to a run.

import { contextOf, defineAgent, tool } from "finial";
import { batchClient } from "finial/batch";
import { conversations, memoryStore } from "finial/conversations";
import { runDataset } from "finial/dataset";
import { replayClient, scriptedClient } from "finial/testing";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { batchServer } from "../support/batch-server.ts";
import { linesOf, scratch } from "../support/files.ts";
import { finish, lookup, MODEL, never, OK, refund, resultsIn, shop, stored, Ticket } from "../support/shop";
import { clientOver } from "../support/wires.ts";

const SECRET = "postgres://shop:hunter2@db";
const fail = () => Promise.reject(new Error(SECRET));

describe("a child agent without a client", () => {
  const child = defineAgent({ model: MODEL, system: "Child.", finish: Ticket });
  const isChilds = ({ system }) => JSON.stringify(system ?? "").includes("Child.");
  const script = (request) =>
    isChilds(request) || request.messages.length > 1 || request.tools.length === 1
      ? finish()
      : { call: "child", input: { task: "Go." } };
  const input = z.object({ task: z.string() });
  const named = { name: "child", description: "" };
  const PARENTS = {
    asTool: { tools: [child.asTool(named)] },
    "a tool's `parent`": { tools: [tool({ ...named, input, run: ({ task }, parent) => child.run(task, { parent }) })] },
    "a judge": { verify: async (_, parent) => Boolean(await child.invoke("Judge.", { parent })) },
  };
  const parentWith = (way) => defineAgent({ model: MODEL, finish: Ticket, ...PARENTS[way] });

  test.each(Object.keys(PARENTS))("takes the client of the run above it, through %s", async (way) => {
    const client = scriptedClient(script);
    const run = await parentWith(way).run("Go.", { client });
    expect([run.stop, client.requests.filter(isChilds).length]).toEqual(["finish", 1]);
  });

  test("is refused before any request if that client is for another API", async () => {
    const client = clientOver("chat", script);
    await expect(parentWith("asTool").run("Go.", { client })).rejects.toThrow(/child agent child has no `client`/);
    expect(client.requests).toEqual([]);
  });

  test.each(["a tool's `parent`", "a judge"])("ends the run if %s starts it under another API", async (way) => {
    const client = clientOver("chat", script);
    const { stop, error } = await parentWith(way).run("Go.", { client });
    expect([stop, error.message, client.requests.length]).toEqual([
      "callback_error",
      expect.stringMatching(/no `client`/),
      1,
    ]);
  });

  test.each([
    ["asTool", 3],
    ["a judge", 2],
    ["a tool's `parent`", 2],
  ])("under a batch, through %s, leads to %i batches", async (way, count) => {
    const model = scriptedClient(script);
    const api = await batchServer(model);
    api.client.messages.create = (request) => model.messages.create(request);
    const run = await parentWith(way).run("Go.", { client: batchClient(api.client, { pollMs: 5, gatherMs: 5 }) });
    expect([run.stop, model.requests.filter(isChilds).length, api.batches.length]).toEqual(["finish", 1, count]);
  });

  test("takes no replies from a replay", async () => {
    const run = await parentWith("a judge").run("Go.", { client: scriptedClient(script) });
    const again = await parentWith("a judge").run("Go.", { client: replayClient(run) });
    expect(again.error.message).toMatch(/replay has no replies/);
  });
});

describe("a throw in the program ends the run with callback_error, and no model reads it", () => {
  const failOnce = () => vi.fn().mockImplementationOnce(fail).mockResolvedValue(true);
  const Id = z.object({ id: z.string() });
  const childWith = (options) => ({
    tools: [
      shop([finish()], { input: Id, prompt: () => "Go.", ...options }).agent.asTool({
        name: "lookup",
        description: "",
      }),
    ],
  });

  test.each([
    ["the finish schema", [finish()], (check) => ({ finish: Ticket.refine(check) })],
    ["a format's schema", [JSON.stringify(OK)], (check) => ({ exit: "format", finish: Ticket.refine(check) })],
    ["a transform", [finish()], (check) => ({ finish: Ticket.transform(async (value) => (await check()) && value) })],
    ["a tool's schema", [lookup(), finish()], (check) => ({ lookup: { input: Id.refine(check) } })],
    ["the input schema", [finish()], (check) => ({ input: z.string().refine(check), prompt: String })],
    ["prompt", [finish()], (check) => ({ input: z.string(), prompt: async () => `${await check()}` })],
    ["a child's schema", [lookup(), finish()], (check) => childWith({ finish: Ticket.refine(check) })],
    ["a child's prompt", [lookup(), finish()], (check) => childWith({ prompt: async () => `${await check()}` })],
  ])("in %s, and a resume pays for no reply again", async (_, script, options) => {
    const { agent, client, go } = shop(script, options(failOnce()));
    const run = await go();
    expect([run.stop, run.error.message]).toEqual(["callback_error", expect.stringContaining(SECRET)]);
    expect((await agent.resume(stored(run))).payload).toEqual(OK);
    expect([client.requests.length, JSON.stringify(client.requests).includes("hunter2")]).toEqual([
      script.length,
      false,
    ]);
  });

  test("one while a decision is checked is not the reviewer's mistake", async () => {
    const input = Id.refine(({ id }) => id === "A1" || fail());
    const { agent, go } = shop([refund()], { refund: { needsApproval: true, input } });
    const run = await go();
    const thrown = await agent
      .resume(run, { approvals: { [run.pending[0].id]: { input: { id: "B2" } } } })
      .catch((e) => e);
    expect([thrown.code, thrown.cause.message]).toEqual([undefined, SECRET]);
  });
});

describe.each([
  ["deadline", () => ({ limits: { timeMs: 20 } })],
  ["interrupted", () => ({ signal: AbortSignal.timeout(20) })],
])("a run ends with %s", (stop, halt) => {
  test("while its prompt hangs, and a resume or a follow-up renders it again", async () => {
    const signals = [];
    const prompt = ({ at }, { context, signal }) =>
      signals.push(signal) === 1 ? never() : `${context} ${at.getFullYear()}`;
    const { agent, client } = shop(() => finish(), { input: z.object({ at: z.date() }), prompt, context: contextOf() });
    const run = stored(await agent.run({ at: new Date(2030, 5) }, { context: "Hi", ...halt() }));
    expect([run.stop, signals[0].aborted, client.requests]).toEqual([stop, true, []]);

    const done = await agent.resume(run, { context: "Hi" });
    expect([done.payload, done.messages[0].content, done.progress.typedInput]).toEqual([OK, "Hi 2030", undefined]);
    const next = await agent.resume(run, { context: "Hi", message: "Hello?" });
    expect(next.messages.slice(0, 2).map(({ content }) => content)).toEqual(["Hi 2030", "Hello?"]);
  });

  test.each([
    ["input", { input: z.string().refine(never), prompt: String }],
    ["finish", { finish: Ticket.refine(never) }],
  ])("while its %s schema hangs", async (_, options) => {
    expect((await shop([finish()], options).go(halt())).stop).toBe(stop);
  });

  test("or rejects and changes nothing, if the check of a decision hangs", async () => {
    const input = z.object({ id: z.string() }).refine(({ id }) => id === "A1" || never());
    const { agent, go } = shop([refund()], { refund: { needsApproval: true, input } });
    const run = await go();
    const approvals = { [run.pending[0].id]: { input: { id: "B2" } } };
    await expect(agent.resume(run, { approvals, ...halt() })).rejects.toThrow(/Nothing has changed/);
  });
});

test("a prompt gets the context in a dataset and in a conversation's worker", async () => {
  const options = { input: z.object({ id: z.string() }), prompt: ({ id }, { context }) => `${context.shop} ${id}` };
  const { agent, client } = shop(() => finish(), options);
  const context = { shop: "Acme" };
  await runDataset(agent, [{ id: "A1" }], { out: scratch()("out.jsonl"), context });
  const desk = conversations(agent, memoryStore());
  await desk.send("T", { input: { id: "B2" } });
  await desk.work({ context, untilIdle: true, onResult() {} });
  expect(client.requests.map(({ messages }) => messages[0].content[0].text)).toEqual(["Acme A1", "Acme B2"]);
});

test("a dataset's prompt that hangs is one row's problem after the deadline, and an abort ends the job", async () => {
  const typed = { input: z.object({ id: z.string() }), prompt: ({ id }) => (id === "a" ? never() : id) };
  const [at, rows] = [scratch(), [{ id: "a" }, { id: "b" }]];
  const timed = shop(() => finish(), { ...typed, limits: { timeMs: 1000 } }).agent;
  const { problems } = await runDataset(timed, rows, { out: at("1.jsonl"), onProblem() {} });
  expect([problems, linesOf(at("1.jsonl")).map(({ id }) => id)]).toEqual([1, ["b"]]);
  const job = runDataset(shop([], typed).agent, rows, { out: at("2.jsonl"), signal: AbortSignal.timeout(50) });
  expect(await job).toMatchObject({ ended: "interrupted", problems: 0 });
});

describe("limits.stepMs", () => {
  const begun = { type: "message_start", message: { content: [], model: MODEL, usage: { input_tokens: 7 } } };
  const stalling = () =>
    new Response(
      new ReadableStream({
        start: (stream) => stream.enqueue(Buffer.from(`event: message_start\ndata: ${JSON.stringify(begun)}\n\n`)),
      }),
      { headers: { "content-type": "text/event-stream" } },
    );

  test.each([
    ["hangs", never, "run"],
    ["asks for a long wait", () => ({ status: 429, headers: { "retry-after": "20" } }), "run"],
    ["stalls in its stream", stalling, "stream"],
  ])("hands the run to a fallback if a model %s", async (_, slow, transport) => {
    const client = scriptedClient((request) => (request.model === MODEL ? slow() : finish()), { maxRetries: 2 });
    const options = { client, transport, limits: { stepMs: 500 } };
    expect((await shop([], { ...options, fallback: ["claude-haiku-5-5"] }).go()).payload).toEqual(OK);
    expect(client.requests).toHaveLength(2);
    expect(await shop([], options).go()).toMatchObject({
      stop: "api_error",
      error: { retryable: true, message: expect.stringContaining("limits.stepMs") },
      usage: { inputTokens: transport === "stream" ? 7 : 0 },
    });
  });

  test("is not tried again by a dataset, and does not cut a batch short", async () => {
    const at = scratch();
    const client = scriptedClient(({ model }) => (model === MODEL ? never() : finish()), { maxRetries: 2 });
    const { agent } = shop([], { client, limits: { stepMs: 500 }, fallback: ["claude-haiku-5-5"] });
    await runDataset(agent, ["Hi."], { out: at("out.jsonl") });
    expect([linesOf(at("out.jsonl"))[0].run.stop, client.requests.length]).toEqual(["finish", 2]);

    const batches = batchClient((await batchServer(scriptedClient([finish()]))).client, { pollMs: 5, gatherMs: 30 });
    expect((await agent.run("Hi.", { client: batches, limits: { stepMs: 1 } })).stop).toBe("finish");
  });
});

test("a payload can be sorted wherever it is typed as mutable, and only the caller's own copy changes", async () => {
  const sort = ({ items }) => void items.sort();
  const options = { finish: z.object({ items: z.array(z.int()) }), verify: sort, vote: { samples: 2, by: sort } };
  const { agent, go } = shop(() => finish({ items: [2, 1] }), options);
  const run = await go({ onEvent() {} });
  const desk = conversations(agent, memoryStore());
  const others = [await agent.parse(stored(run)), await desk.run("T", { message: "Hi." }), (await desk.get("T")).run];
  for (const { payload, payloadInput } of [run, ...others])
    expect([[...payload.items], payload.items.sort(), payloadInput.items]).toEqual([
      [2, 1],
      [1, 2],
      [2, 1],
    ]);
});

test("an agent's methods can be spied on", async () => {
  const { agent } = shop([]);
  vi.spyOn(agent, "invoke").mockResolvedValue(OK);
  expect(await agent.invoke("Hi.")).toBe(OK);
});

test("a script that runs out quotes the last rejection", async () => {
  await expect(shop([finish({ ...OK, status: "done" })]).go()).rejects.toThrow(/ran out.*`status`: got "done"/s);
});

describe("a streamed run", () => {
  test("asks for the finish tool's input eagerly, where the API has that, and keeps its fingerprint", async () => {
    const { agent, client } = shop(() => finish());
    const [plain, streamed] = [await agent.run("Hi."), await agent.stream("Hi.").result];
    const eager = client.requests.map(({ tools }) =>
      tools.flatMap((one) => (one.eager_input_streaming ? one.name : [])),
    );
    expect([eager, streamed.fingerprint]).toEqual([[[], ["finish"]], plain.fingerprint]);
    const chat = clientOver("chat", [finish()]);
    await agent.stream("Hi.", { client: chat }).result;
    expect(JSON.stringify(chat.sent)).not.toContain("eager");
  });

  test("rejects a finish that arrives as broken JSON, like any other", async () => {
    const events = [
      { type: "message_start", message: { content: [], model: MODEL, usage: {} } },
      {
        type: "content_block_start",
        index: 0,
        content_block: { type: "tool_use", id: "a", name: "finish", input: {} },
      },
      {
        type: "content_block_delta",
        index: 0,
        delta: { type: "input_json_delta", partial_json: '{"status": resolved}' },
      },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason: "tool_use" }, usage: {} },
      { type: "message_stop" },
    ];
    const body = events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join("");
    const broken = new Response(body, { headers: { "content-type": "text/event-stream" } });
    const run = await shop([broken, finish()], { transport: "stream" }).go();
    expect([run.payload, run.turns[0].decision]).toEqual([OK, "reject"]);
    expect(resultsIn(run)[0].content).toMatch(/expected one JSON object/);
  });
});
