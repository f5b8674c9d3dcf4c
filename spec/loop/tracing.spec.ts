import { context, SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { batchClient } from "finial/batch";
import { conversations, memoryStore } from "finial/conversations";
import { beforeEach, expect, test } from "vitest";
import { batchServer } from "../support/batch-server.ts";
import { finish, lookup, never, refund, shop } from "../support/shop";
import { clientOver } from "../support/wires.ts";

const exporter = new InMemorySpanExporter();
context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }));
beforeEach(() => exporter.reset());

const span = (name) => exporter.getFinishedSpans().find((found) => found.name === name);

test("a run's span holds its tools' and the SDK's, with the stop and no content", async () => {
  const run = await shop([[lookup("PRIVATE"), refund()], finish()], {
    refund: { run: () => Promise.reject(new Error("PRIVATE")) },
  }).go({}, "PRIVATE");
  const root = span("invoke_agent");
  expect(root.attributes).toMatchObject({
    "gen_ai.operation.name": "invoke_agent",
    "finial.stop": "finish",
    "gen_ai.aggregated_usage.output_tokens": run.usage.outputTokens,
  });
  const children = exporter
    .getFinishedSpans()
    .filter((child) => child.parentSpanContext?.spanId === root.spanContext().spanId);
  expect(children.map(({ name }) => name).sort()).toEqual([
    "anthropic.messages.create",
    "anthropic.messages.create",
    "execute_tool lookup",
    "execute_tool refund",
  ]);
  expect(span("execute_tool refund").status.code).toBe(SpanStatusCode.ERROR);
  expect(
    JSON.stringify(exporter.getFinishedSpans().map(({ attributes, events, status }) => [attributes, events, status])),
  ).not.toContain("PRIVATE");
});

test("a tool that hangs does not leave its span open", async () => {
  await shop([refund()], { refund: { run: never } }).go({ limits: { timeMs: 300 } });
  await new Promise(setImmediate);
  expect(span("invoke_agent").attributes).toMatchObject({ "finial.stop": "deadline", "error.type": "deadline" });
  expect(span("execute_tool refund").attributes["error.type"]).toBe("tool_error");
});

test("a resumed run's span has this part's tokens, and the client's provider", async () => {
  const usage = { input_tokens: 100, output_tokens: 10 };
  const { agent, go, client } = shop([lookup(), finish()].map((block) => ({ content: [block], usage })));
  const first = await go({ limits: { steps: 1 } });
  exporter.reset();
  await agent.resume(first, { client: Object.assign(client, { _genAIProviderName: "aws.bedrock" }) });
  expect(span("invoke_agent").attributes).toMatchObject({
    "gen_ai.provider.name": "aws.bedrock",
    "gen_ai.aggregated_usage.input_tokens": 100,
    "gen_ai.aggregated_usage.output_tokens": 10,
  });
});

test("spans name the agent, the conversation and the labels, and a trace's cost can be summed", async () => {
  const usage = { input_tokens: 100, output_tokens: 10, cache_read_input_tokens: 50, cache_creation_input_tokens: 5 };
  const billed = (...blocks) => blocks.map((block) => ({ content: [block], usage }));
  const tools = [shop(billed(finish()), { name: "billing" }).agent.asTool({ name: "ask", description: "" })];
  const { agent } = shop(billed({ call: "ask", input: { task: "Go." } }, finish()), { name: "support", tools });
  const run = await conversations(agent, memoryStore()).run("T1", { message: "Go.", labels: { tenant: "Acme" } });
  const [parent, child] = [span("invoke_agent support").attributes, span("invoke_agent billing").attributes];
  expect(parent).toMatchObject({
    "gen_ai.agent.name": "support",
    "gen_ai.conversation.id": "T1",
    "finial.label.tenant": "Acme",
    "gen_ai.aggregated_usage.input_tokens": 310,
    "gen_ai.aggregated_usage.cache_read.input_tokens": 100,
    "gen_ai.aggregated_usage.cache_write.input_tokens": 10,
  });
  expect(child["finial.label.tenant"]).toBe("Acme");
  expect([child["gen_ai.conversation.id"], parent["finial.cost_usd"] + child["finial.cost_usd"]]).toEqual([
    "T1",
    expect.closeTo(run.costUsd, 12),
  ]);
});

test.each([
  ["the SDK", (client) => client],
  ["a client that wraps the SDK", ({ messages }) => ({ messages })],
  ["the SDK with its spans off", (client) => client.withOptions({ openTelemetry: false })],
  [
    "a batch",
    async (client) =>
      batchClient((await batchServer(client.withOptions({ openTelemetry: false }))).client, { pollMs: 5, gatherMs: 5 }),
  ],
  ["Chat Completions", () => clientOver("chat", [lookup(), finish()])],
])("a trace holds each token once with %s", async (_, wrap) => {
  const { client, go } = shop([lookup(), finish()]);
  const { usage } = await go({ client: await wrap(client) });
  const counts = exporter
    .getFinishedSpans()
    .flatMap(({ attributes }) => attributes["gen_ai.usage.output_tokens"] ?? []);
  expect([counts.length, counts[0] + counts[1]]).toEqual([2, usage.outputTokens]);
});

test("a request's span is a client's", async () => {
  await shop([]).go({ client: clientOver("chat", [finish()]) });
  expect(span("chat claude-sonnet-5-6").kind).toBe(SpanKind.CLIENT);
});
