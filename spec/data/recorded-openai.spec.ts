import { defineAgent, parseRun, tool } from "finial";
import { jsonSchema } from "finial/json-schema";
import { describe, expect, test } from "vitest";
import { expectSendable, TRANSPORTS } from "../support/shop";
import { OPENAI_CLIENTS, openaiOver } from "../support/wires.ts";
import { rowsOf } from "./rows";

const rows = rowsOf("recorded-openai.jsonl");
const exchanges = rows.flatMap((row) =>
  row.exchanges.map((exchange, at) => ({ ...row, at, exchange, next: row.exchanges[at + 1] })),
);

/** The exchanges that do not simply end in text or in calls, by `row#index`. */
const STOPS = {
  max_tokens:
    "deepseek/4#0 huggingface/1#0 llamacpp/6#0 openai/2#0 openai/20#0 openai/22#0 openrouter/4#0 openrouter/5#0",
  refusal: "openai/5#0 openai/18#0 openrouter/2#0",
  model_context_window_exceeded: "llamacpp/2#0 ollama/2#0 openai/13#0 perplexity/1#0",
  schema_enforcement_failed: "groq/4#0 groq/5#0",
  unknown_stop_reason: "snowflake/1#0 snowflake/2#0 snowflake/2#1",
  api_error:
    "llamacpp/3#0 mistral/3#0 openai/1#0 openai/10#0 openai/11#0 openai/12#0 openai/25#1 openrouter/7#0 openrouter/7#1 openrouter/7#2 openrouter/8#0 xai/3#0",
};

/** A plain reading of a recording, which shares no code with finial's. */
function read({ response, sse }) {
  const events = sse ? Array.from(sse.matchAll(/^data: ?(\{.*)$/gm), ([, json]) => JSON.parse(json)) : [];
  const deltas = events.flatMap(({ choices }) => choices?.[0]?.delta ?? []);
  const message = response?.choices?.[0].message;
  const items =
    response?.output ?? events.flatMap(({ type, item }) => (type === "response.output_item.done" ? item : []));
  const calls = [];
  for (const { function: piece } of deltas.flatMap(({ tool_calls }) => tool_calls ?? [])) {
    if (piece.name) calls.push({ name: piece.name, arguments: "" });
    calls.at(-1).arguments += piece.arguments ?? "";
  }
  calls.push(
    ...(message?.tool_calls ?? []).map((call) => call.function),
    ...items.filter(({ type }) => type === "function_call"),
  );
  const usage = response?.usage ?? events.map((event) => event.usage ?? event.response?.usage).findLast(Boolean);
  return { calls, usage, items };
}

function setUp({ api, exchange }, options) {
  const sent = [];
  async function fetch(_, { body }) {
    sent.push(JSON.parse(body));
    const { status, sse, response } = exchange;
    return sse
      ? new Response(sse, { headers: { "content-type": "text/event-stream" } })
      : Response.json(response, { status });
  }
  const client = OPENAI_CLIENTS[api === "responses" ? "responses" : "chat"](openaiOver(fetch));
  const names = new Set(read(exchange).calls.map(({ name }) => name));
  const tools = [...names].map((name) =>
    tool({ name, description: "", input: jsonSchema({ type: "object" }), run: () => "A result." }),
  );
  // A recorded stream can only answer a streamed request, which `run` makes under a large cap.
  const maxTokens = exchange.sse ? 9000 : 8000;
  const model = exchange.request?.model ?? "m";
  return {
    sent,
    define: (more) =>
      defineAgent({ model, client, tools, maxTokens, maxTokensCeiling: maxTokens, ...options, ...more }),
  };
}

describe.each(TRANSPORTS)("over %s", (transport) => {
  const go = (agent) => (transport === "run" ? agent.run("Go.") : agent.stream("Go.").result);

  test.each(exchanges)("$id #$at gives its stop, calls and usage", async (row) => {
    const { calls, usage } = read(row.exchange);
    const odd = Object.keys(STOPS).find((stop) => STOPS[stop].split(" ").includes(`${row.id}#${row.at}`));
    const steps = odd === "schema_enforcement_failed" ? 2 : 1;
    const run = await go(setUp(row).define({ limits: { steps } }));
    expect(run.stop).toBe(odd ?? (calls.length > 0 ? "max_steps" : "end_turn"));
    expect(run.calls.map(({ ok, name, input }) => [ok, name, input])).toEqual(
      odd ? [] : calls.map(({ name, arguments: json }) => [true, name, JSON.parse(json || "{}") ?? {}]),
    );
    if (odd === "api_error") expect(run.error.retryable).toBe(row.id === "openrouter/7");
    else if (usage) {
      const { inputTokens, cacheReadTokens, cacheWriteTokens, outputTokens } = run.usage;
      const input = usage.prompt_tokens ?? usage.input_tokens;
      expect([inputTokens + cacheReadTokens + cacheWriteTokens, outputTokens]).toEqual([
        input,
        usage.total_tokens - input,
      ]);
    }
    expect(parseRun(JSON.stringify(run))).toEqual(run);
    await expectSendable(run);
  });

  const endings = exchanges.filter(
    ({ tags, next, exchange }) => tags.includes("output_tool") && !next && read(exchange).calls.length > 0,
  );
  test.each(endings)("$id gives its payload", async (row) => {
    const { name, arguments: json } = read(row.exchange).calls.at(-1);
    const declared = row.exchange.request.tools.map((tool) => tool.function ?? tool).find((tool) => tool.name === name);
    const options = {
      tools: [],
      finish: jsonSchema(declared.parameters),
      finishTool: { name },
      finishWithOthers: "accept",
    };
    expect((await go(setUp(row).define(options))).payload).toEqual(JSON.parse(json));
  });

  const formats = exchanges.filter(
    ({ tags, next }) => tags.includes("json_schema") && !tags.includes("refusal") && !next,
  );
  test.each(formats)("$id gives its formatted payload", async (row) => {
    const { response_format, text } = row.exchange.request;
    const finish = jsonSchema((response_format?.json_schema ?? text.format).schema);
    expect(await go(setUp(row).define({ finish, exit: "format" }))).toMatchObject({ stop: "finish", steps: 1 });
  });

  const continued = exchanges.filter(
    ({ id, exchange, next }) => next?.request && read(exchange).calls.length > 0 && id !== "snowflake/2",
  );
  test.each(continued)("$id #$at is carried back as the recorded client carried it", async (row) => {
    const { sent, define } = setUp(row);
    await go(define({ limits: { steps: 2 } }));
    const [before, recorded] = [row.exchange.request, row.next.request].map(({ messages, input }) => messages ?? input);
    const [theirs, ours] = [
      recorded.slice(typeof before === "string" ? 1 : before.length),
      sent[1].messages ?? sent[1].input,
    ];
    const found = (value, key) => {
      const all = [];
      JSON.stringify(value, (name, held) => {
        if (name === key && held) all.push(held);
        return held;
      });
      return all;
    };
    for (const key of ["encrypted_content", "signature", "thought_signature", "phase"]) {
      expect(found(ours, key)).toEqual(expect.arrayContaining(found(theirs, key)));
    }
    // Recorded clients rename this field, and finial returns it under the name that it came by.
    const reasoning = (value) =>
      [...found(value, "reasoning_content"), ...found(value, "reasoning")].map((text) => text.trim());
    expect(reasoning(ours)).toEqual(expect.arrayContaining(reasoning(theirs)));
    const inputs = (value) => found(value, "arguments").map((json) => JSON.parse(json) ?? {});
    expect(inputs(ours)).toEqual(expect.arrayContaining(inputs(theirs)));
  });
});
