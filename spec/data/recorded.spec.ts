import { defineAgent, parseRun, tool } from "finial";
import { jsonSchema } from "finial/json-schema";
import { replayClient } from "finial/testing";
import { describe, expect, test } from "vitest";
import { expectSendable, MODEL, Ticket, TRANSPORTS } from "../support/shop";
import { rowsOf } from "./rows";

const rows = rowsOf("recorded.jsonl");
const OUTPUT_TOOL = /^(final_result|submit|json|return_\w+)$/;
const usesIn = ({ response }) => response.content.filter(({ type }) => type === "tool_use");

/** A row is one test of its source, so it can hold several conversations. Each starts with a lone message. */
function conversations({ id, exchanges }) {
  const starts = exchanges.flatMap(({ request }, at) => (at === 0 || request?.messages.length === 1 ? [at] : []));
  return starts.map((start, at) => ({ id: `${id} #${at}`, exchanges: exchanges.slice(start, starts[at + 1]) }));
}

/** The recorded reply, read by the SDK's own stream helper where it is a stream. */
async function messageOf(exchange) {
  if (!exchange.sse) return exchange.response;
  const request = { model: MODEL, max_tokens: 9, messages: [] };
  return replayClient([{ sse: `${exchange.sse}\n\n` }])
    .messages.stream(request)
    .finalMessage();
}

describe.each(TRANSPORTS)("over %s", (transport) => {
  const go = (agent) => (transport === "run" ? agent.run("Go.") : agent.stream("Go.").result);

  test.each(rows.filter(({ tags }) => tags.includes("output_tool")).flatMap(conversations))(
    "$id replays to its payload",
    async ({ exchanges }) => {
      const ending = usesIn(exchanges.at(-1)).find(({ name }) => OUTPUT_TOOL.test(name));
      const declared = exchanges[0].request?.tools ?? [{ name: ending.name, input_schema: { type: "object" } }];
      const agent = defineAgent({
        model: MODEL,
        client: replayClient(exchanges),
        tools: declared
          .filter(({ name }) => name !== ending.name)
          .map(({ name, input_schema }) =>
            tool({ name, description: "", input: jsonSchema(input_schema), run: () => "A result." }),
          ),
        finish: jsonSchema(declared.find(({ name }) => name === ending.name).input_schema),
        finishTool: { name: ending.name },
        // What the recording's own loop did.
        finishWithOthers: "accept",
        reminders: 1,
      });
      const run = await go(agent);
      expect(run).toMatchObject({ stop: "finish", steps: exchanges.length });
      expect(run.payload).toEqual(ending.input);
      expect(run.usage.outputTokens).toBe(
        exchanges.reduce((sum, { response }) => sum + response.usage.output_tokens, 0),
      );
      await expectSendable(run);
    },
  );

  const replies = rows.flatMap(({ id, exchanges }) =>
    exchanges.map((exchange, at) => ({ id: `${id} #${at}`, exchange })),
  );

  test.each(replies.filter(({ exchange }) => exchange.status === 200))(
    "$id ends in its named stop",
    async ({ exchange }) => {
      const { stop_reason, content, usage } = await messageOf(exchange);
      const run = await go(
        defineAgent({
          model: MODEL,
          client: replayClient([exchange]),
          finish: Ticket,
          maxTokensCeiling: 8192,
          limits: { steps: 1 },
        }),
      );
      const stop =
        { end_turn: "end_turn_without_finish", tool_use: "max_steps", pause_turn: "max_steps" }[stop_reason] ??
        stop_reason;
      expect(run).toMatchObject({
        stop,
        apiStopReason: stop_reason,
        usage: { inputTokens: usage.input_tokens, outputTokens: usage.output_tokens },
      });
      if (stop_reason === "tool_use") expect(run.messages[1].content).toEqual(JSON.parse(JSON.stringify(content)));
      if (stop_reason === "end_turn") expect(run.output).toBe(content.map(({ text }) => text ?? "").join(""));
      expect(parseRun(JSON.stringify(run))).toEqual(run);
      await expectSendable(run);
    },
  );

  test.each(replies.filter(({ exchange }) => exchange.status !== 200))(
    "$id ends in its named failure",
    async ({ exchange }) => {
      const { status, response } = exchange;
      const run = await go(defineAgent({ model: MODEL, client: replayClient([exchange]), finish: Ticket }));
      expect(run.stop).toBe(
        /^(prompt is too long|too many total text bytes)/.test(response.error.message)
          ? "model_context_window_exceeded"
          : "api_error",
      );
      expect(run.error).toMatchObject({
        status,
        retryable: status >= 429,
        message: expect.stringContaining(response.error.message),
      });
    },
  );
});
