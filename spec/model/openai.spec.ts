import { defineAgent, tool } from "finial";
import { batchClient } from "finial/batch";
import { runDataset } from "finial/dataset";
import { chatClient, responsesClient } from "finial/openai";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { scratch } from "../support/files.ts";
import { finish, lookup, OK, resultsIn, shop, TRANSPORTS } from "../support/shop";
import { clientOver, OPENAI_CLIENTS, openaiOver } from "../support/wires.ts";
import { call, chunk, completion, over, response, sse } from "./servers.ts";

const json = JSON.stringify;
const image = { type: "image", source: { type: "base64", media_type: "image/png", data: "AAAA" } };
const pdf = { type: "document", source: { type: "base64", media_type: "application/pdf", data: "BBBB" } };

describe.each(Object.keys(OPENAI_CLIENTS))("over %s", (wire) => {
  const Node = z.object({
    name: z.string(),
    note: z.string().optional(),
    parent: z.string().nullish(),
    size: z.int().default(1),
    get children() {
      return z.array(
        z.discriminatedUnion("kind", [
          z.object({ kind: z.literal("a"), x: z.int().optional() }),
          z.object({ kind: z.literal("b"), x: z.null(), node: Node.optional() }),
        ]),
      );
    },
  });
  const leaf = { name: "b", note: null, parent: null, size: null, children: [] };
  const sentByModel = {
    ...leaf,
    children: [
      { kind: "a", x: null },
      { kind: "b", x: null, node: leaf },
    ],
  };
  const cleanLeaf = { name: "b", parent: null, size: 1, children: [] };
  const payload = { ...cleanLeaf, children: [{ kind: "a" }, { kind: "b", x: null, node: cleanLeaf }] };

  test.each([
    [{ strict: true }, [finish(sentByModel)]],
    [{ exit: "format" }, [json(sentByModel)]],
    [{ exit: "final_call" }, ["Done.", json(sentByModel)]],
  ])(
    "under %o every field is required, recursion passes, and the added nulls are taken out",
    async (options, script) => {
      const { go, client } = over(wire, script, { finish: Node, tools: [], ...options });
      expect((await go()).payload).toStrictEqual(payload);
      const { tools, output_config } = client.requests.at(-1);
      const schema = tools?.[0].input_schema ?? output_config.format.schema;
      expect([schema.required, schema.properties.note]).toEqual([
        Object.keys(leaf),
        { anyOf: [{ type: "string" }, { type: "null" }] },
      ]);
    },
  );

  test("a stream gives partial payloads, and a tool says that it is not strict", async () => {
    const { agent, sent } = over(wire, [finish()]);
    const partials = [];
    await agent.stream("Hi", { onEvent: (event) => event.unvalidated && partials.push(event.unvalidated) }).result;
    expect([partials[0], partials.at(-1)]).toEqual([{ status: "resol" }, OK]);
    expect(sent[0].tools.map((tool) => (tool.function ?? tool).strict)).toEqual([false, false, false]);
  });

  test.each([
    [{ input_tokens: 1e5, cache_read_input_tokens: 1e5, output_tokens: 1e5 }, 1.21],
    [{ input_tokens: 1e6, output_tokens: 1e6 }, 19],
  ])("%o costs $%d", async (usage, dollars) => {
    expect((await over(wire, [{ content: [finish()], usage }]).go()).costUsd).toBeCloseTo(dollars, 9);
  });

  test("what the API cannot carry is refused by name", async () => {
    expect(() => over(wire, [], { tools: [{ type: "web_search_20260318", name: "web_search" }] })).toThrow(
      /server tool web_search/,
    );
    expect(() => over(wire, [], { lookup: { name: "x".repeat(65) } })).toThrow(/64 characters/);
    expect(() => batchClient(clientOver(wire, []))).toThrow(/chatClient\(\) and responsesClient\(\) cannot be batched/);
    const { go, sent } = over(wire, []);
    const run = await go({}, [{ role: "user", content: [{ type: "image", source: { type: "file", file_id: "f" } }] }]);
    expect([run.stop, run.error.message, sent]).toEqual([
      "api_error",
      expect.stringContaining("source of type file"),
      [],
    ]);
  });

  test("a quota that has run out halts a job", async () => {
    const { agent } = over(wire, () => ({ status: 429, code: "insufficient_quota" }));
    await expect(runDataset(agent, ["a", "b"], { out: scratch()("out") })).rejects.toThrow(/every row would fail/);
  });

  test("a connection that fails is retryable, and an error never holds the key", async () => {
    const failing = (fetch) => shop([], { client: OPENAI_CLIENTS[wire](openaiOver(fetch)) }).go();
    expect((await failing(() => Promise.reject(new TypeError("fetch failed")))).error.retryable).toBe(true);
    const { error } = await failing(async () =>
      Response.json({ error: { message: "Bad key not-a-key" } }, { status: 401 }),
    );
    expect([error.message, error.retryable]).toEqual(["401 Bad key [key]", false]);
  });
});

describe("chatClient", () => {
  test.each(['{"id":"A1"', "[1]", '{"status":"resolved","answer":"x"}}'])(
    "runs and accepts nothing from the arguments %s",
    async (args) => {
      const calls = ["refund", "finish"].map((name) => completion({ tool_calls: [call(name, args)] }, "tool_calls"));
      const { go, refunded, sent } = over("chat", [...calls, finish()], {
        repair: true,
        refund: { input: z.looseObject({}) },
      });
      const run = await go();
      expect([run.steps, refunded.mock.calls, resultsIn(run).map(({ is_error }) => is_error)]).toEqual([
        3,
        [],
        [true, true, undefined],
      ]);
      expect(JSON.parse(sent[2].messages[2].tool_calls[0].function.arguments)).toEqual({ INVALID_JSON: args });
    },
  );

  test.each([
    ["stop", { tool_calls: [call("finish", json(OK))] }, "finish"],
    ["eos", { content: "Hi." }, "end_turn_without_finish"],
    ["model_length", { tool_calls: [call("finish", json(OK))] }, "max_tokens"],
    ["sensitive", { content: "Hm" }, "refusal"],
    ["stop", { refusal: "No." }, "refusal"],
    ["network_error", { tool_calls: [call("finish", json(OK))] }, "api_error"],
    ["tool_calls", { content: "Hi." }, "unknown_stop_reason"],
    ["function_call", { tool_calls: [call("finish", json(OK))] }, "unknown_stop_reason"],
    ["tool_use", { tool_calls: [call("finish", json(OK))] }, "unknown_stop_reason"],
  ])("the finish reason %s with %j ends with %s", async (reason, message, stop) => {
    const run = await over("chat", [completion(message, reason)], { maxTokensCeiling: 8192 }).go();
    expect([run.stop, run.apiStopReason]).toEqual([stop, reason]);
  });

  test("joins calls that share an index or have none", async () => {
    const piece = (id, name, args, index) =>
      chunk({ tool_calls: [{ id, index, function: { name, arguments: args } }] });
    const pieces = [
      piece("a", "lookup", '{"id":', 0),
      piece("", "", '"A"}', 0),
      piece("b", "lookup", '{"id":"B"}', 0),
      piece("", "lookup", '{"id":"C"}'),
    ];
    const run = await over("chat", [sse(...pieces, chunk({}, "stop")), finish()], { transport: "stream" }).go();
    expect(run.calls.map(({ input }) => input.id)).toEqual(["A", "B", "C"]);
  });

  test.each(TRANSPORTS)("keeps reasoning between tags out of the text, over %s", async (transport) => {
    const { go } = over("chat", [`<think>Let me think about it.</think>\n${json(OK)}`], { exit: "format", transport });
    const texts = [];
    const run = await go({ onEvent: ({ text }) => text && texts.push(text) });
    expect([run.payload, texts.join("")]).toEqual([OK, json(OK)]);
  });

  test("returns reasoning as it came, and only to the model that wrote it", async () => {
    const extra_content = { google: { thought_signature: "sig" } };
    const reply = completion(
      { reasoning_content: "", tool_calls: [call("lookup", '{"id":"A"}', { extra_content })] },
      "tool_calls",
    );
    const { agent, go, sent } = over("chat", [reply, { status: 500 }, finish(), finish()]);
    const stopped = json(await go());
    await agent.resume(stopped, { system: "Changed." });
    await agent.resume(stopped, { model: "other" });
    expect(sent[2].messages[2]).toMatchObject({ reasoning_content: "", tool_calls: [{ extra_content }] });
    expect(json(sent[3])).not.toMatch(/reasoning|sig/);
  });

  test.each([
    ["gpt-6.1-sol", ["tool", "tool", "user"]],
    ["mistral-large-latest", ["tool", "tool", "assistant", "user"]],
  ])("sends a result's media after all the results, to %s", async (model, roles) => {
    const { go, sent } = over("chat", [[lookup("A"), lookup("B")], finish()], {
      model,
      lookup: { run: () => [image, pdf] },
    });
    await go();
    expect(sent[1].messages.slice(3).map(({ role }) => role)).toEqual(roles);
    expect(sent[1].messages.at(-1).content.slice(1, 3)).toEqual([
      { type: "image_url", image_url: { url: "data:image/png;base64,AAAA" } },
      { type: "file", file: { filename: "document.pdf", file_data: "data:application/pdf;base64,BBBB" } },
    ]);
  });

  test.each([
    ["gpt-6.1-sol", {}, "max_completion_tokens"],
    ["llama", {}, "max_tokens"],
    ["llama", { maxTokensField: "max_completion_tokens" }, "max_completion_tokens"],
  ])("names the cap for %s with %o as %s, and an error about it names the option", async (model, chat, field) => {
    const { go, sent } = over("chat", [{ status: 400, message: `Unsupported parameter: '${field}'` }], { model, chat });
    expect((await go()).error.message).toContain("`maxTokensField`");
    expect(Object.keys(sent[0]).filter((key) => key.startsWith("max_"))).toEqual([field]);
  });

  test("tells the schema in the prompt to a server that takes none", async () => {
    const { go, sent } = over("chat", [json(OK)], { model: "deepseek-chat", exit: "format" });
    expect((await go()).payload).toEqual(OK);
    expect([sent[0].response_format, sent[0].messages[0].content]).toEqual([
      { type: "json_object" },
      expect.stringContaining("needs_human"),
    ]);
  });

  test.each([
    ["llama", true],
    ["gpt-6.1-sol", false],
  ])("gives %s the schema as its format, and in the prompt too: %s", async (model, isInPrompt) => {
    const { go, sent } = over("chat", [json(OK)], { model, exit: "format" });
    expect((await go()).payload).toEqual(OK);
    expect(json(sent[0].response_format)).toContain("needs_human");
    expect(json(sent[0].messages).includes("needs_human")).toBe(isInPrompt);
  });
});

describe("responsesClient", () => {
  const message = (text, phase) => ({
    type: "message",
    id: `msg_${phase}`,
    phase,
    content: [{ type: "output_text", text }],
  });

  test("stores nothing, replays reasoning and phases in place, and takes commentary for no output", async () => {
    const [first, dangling] = ["one", "two"].map((encrypted_content) => ({
      type: "reasoning",
      id: "rs",
      encrypted_content,
    }));
    const reply = response(first, message("Let me see.", "commentary"), message("Hello.", "final_answer"), dangling);
    const { agent, go, sent } = over("responses", [reply, "Bye."], { finish: undefined });
    const run = await go();
    await agent.resume(json(run), { message: "More." });
    expect([run.output, sent[0].store, sent[0].include]).toEqual(["Hello.", false, ["reasoning.encrypted_content"]]);
    expect(sent[1].input.slice(1, -1)).toMatchObject([
      first,
      { id: "msg_commentary", phase: "commentary" },
      { phase: "final_answer" },
    ]);
  });

  test.each([
    ["incomplete", "max_output_tokens", "max_tokens"],
    ["incomplete", "content_filter", "refusal"],
    ["incomplete", "steered", "unknown_stop_reason"],
    ["in_progress", undefined, "unknown_stop_reason"],
    ["failed", undefined, "api_error"],
  ])("a call under %s, %s is not run, and the run ends with %s", async (status, reason, stop) => {
    const output = [{ type: "function_call", call_id: "a", name: "refund", arguments: '{"id":"A1"}' }];
    const reply = Response.json({ status, incomplete_details: reason && { reason }, output, usage: {} });
    const { go, refunded } = over("responses", [reply], { maxTokensCeiling: 8192 });
    expect([await go(), refunded.mock.calls]).toMatchObject([{ stop, apiStopReason: status }, []]);
  });

  test("sends media inside a result", async () => {
    const { go, sent } = over("responses", [lookup(), finish()], { lookup: { run: () => [image, pdf] } });
    await go();
    expect(sent[1].input.at(-1).output.map(({ type }) => type)).toEqual(["input_image", "input_file"]);
  });

  test("takes an error event for a failure", async () => {
    const { go } = over("responses", [sse({ type: "error", code: "context_length_exceeded", message: "Too long." })], {
      transport: "stream",
    });
    expect((await go()).stop).toBe("model_context_window_exceeded");
  });
});

test("misuse names the fix", () => {
  const openai = openaiOver(fetch);
  expect(() => defineAgent({ model: "m", client: openai })).toThrow(/chatClient\(\) or responsesClient\(\)/);
  expect(() => chatClient({})).toThrow(/instance of the openai package/);
  expect(() => chatClient(openai, { maxTokens: 1 })).toThrow(/no option/);
  expect(() => defineAgent({ model: "m", client: responsesClient(openai), params: { input: [] } })).toThrow(
    /set by finial/,
  );
  const labels = z.object({ label: z.enum(Array.from({ length: 1001 }, (_, at) => `l${at}`)) });
  const tools = [tool({ name: "t", description: "", input: labels, run() {} })];
  expect(() => defineAgent({ model: "m", client: chatClient(openai), tools, strict: true })).toThrow(
    /1001 enum values/,
  );
});

describe("the pieces of a streamed call", () => {
  const piece = (index, id, name, json) => chunk({ tool_calls: [{ index, id, function: { name, arguments: json } }] });
  async function inputsOf(...pieces) {
    const lookup = { input: z.object({ id: z.string().optional() }) };
    const { go, looked } = over("chat", [sse(...pieces, chunk({}, "tool_calls")), finish()], {
      lookup,
      transport: "stream",
    });
    const { calls } = await go();
    expect(calls).toHaveLength(looked.mock.calls.length);
    return looked.mock.calls.map(([input]) => input);
  }

  test.each([
    ["a new id and no name", [0, "b", undefined], [0, "c", ""]],
    ["a new id and the name again", [0, "b", "lookup"], [0, "c", "lookup"]],
    ["a new id and no index", [undefined, "b", undefined], [undefined, "c", undefined]],
    ["a new index and no name", [1, undefined, undefined], [2, "c", undefined]],
  ])("make one call if the later ones have %s", async (_, second, third) => {
    const pieces = [piece(0, "a", "lookup", ""), piece(...second, '{"id":'), piece(...third, '"A1"}')];
    expect(await inputsOf(...pieces)).toEqual([{ id: "A1" }]);
  });

  test("make two calls if a whole one is followed by a name, under the same index", async () => {
    const pieces = [
      piece(0, "a", "lookup", '{"id":"A1"}'),
      piece(0, "b", "lookup", ""),
      piece(0, "c", "", '{"id":"B2"}'),
    ];
    expect(await inputsOf(...pieces)).toEqual([{ id: "A1" }, { id: "B2" }]);
  });
});
