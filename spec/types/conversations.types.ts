// Compiled, never run.

import { Client as McpClient2 } from "@modelcontextprotocol/client";
import { Client as McpClient1 } from "@modelcontextprotocol/sdk/client/index.js";
import { defineAgent, tool } from "finial";
import { mcpTools } from "finial/mcp";
import { chatClient, responsesClient } from "finial/openai";
import { scriptedFetch } from "finial/testing";
import OpenAI from "openai";
import { expectTypeOf } from "vitest";
import { z } from "zod";

const model = "claude-sonnet-5-6";
const finish = z.object({ status: z.enum(["resolved", "impossible"]) });

const refund = tool({
  name: "refund",
  description: "",
  input: z.object({ cents: z.number() }),
  run: async ({ cents }) => ({ cents, at: new Date(), id: 1n }),
  toModel: ({ at }) => at.getTime(),
});
const ask = tool({
  name: "ask",
  description: "",
  input: z.object({ question: z.string() }),
  external: true,
  toModel: (answer: { text: string }) => answer.text,
});
// @ts-expect-error an external tool has no `run`
tool({ name: "a", description: "", input: z.object({}), external: true, run: () => 1 });
// @ts-expect-error and any other has one
tool({ name: "a", description: "", input: z.object({}) });

const agent = defineAgent({
  model,
  tools: [refund, ask],
  finish,
  verify(_, { callsThisRun, message }) {
    expectTypeOf(message).toExtend<string | readonly object[] | undefined>();
    for (const call of callsThisRun) {
      if (call.ok && call.name === "ask") expectTypeOf(call.result.text).toEqualTypeOf<string>();
      if (call.ok && call.name === "refund") expectTypeOf(call.result.id).toEqualTypeOf<string>();
    }
  },
});
const run = await agent.resume("{}", { approvals: { a: { input: { cents: 1 } } }, results: { b: "Yes." } });
// @ts-expect-error an edit is the input of one of the tools
await agent.resume(run, { approvals: { a: { input: { cents: "1" } } } });
expectTypeOf(await agent.resumeStream(run).result).toEqualTypeOf(run);

for await (const event of agent.resumeStream(run, { events: "all" })) {
  if (event.type === "fallback") expectTypeOf(event.to).toEqualTypeOf<string>();
  if (event.type === "tool_call" && event.name === "refund")
    expectTypeOf(event.input).toEqualTypeOf<{ readonly cents: number }>();
}
await agent.run("Hi", { events: "all", onEvent: (event) => event.type === "compacted" && event.summary });
// @ts-expect-error without the option there is no such event
await agent.run("Hi", { onEvent: (event) => event.type === "thinking" });

// `params` are those of the client's API.
const openai = new OpenAI({ apiKey: "none", fetch: scriptedFetch([]) });
defineAgent({ model: "gpt-6.1-sol", client: responsesClient(openai), params: { reasoning: { effort: "low" } } });
defineAgent({
  model,
  params: { betas: ["a"], context_management: {} },
  fallback: [
    "claude-opus-5-6",
    { model, on: ["refusal"] },
    { model: "m", client: chatClient(openai), params: { temperature: 0 } },
  ],
});
// @ts-expect-error the Messages API has no such field
defineAgent({ model, params: { temperature: 0 } });
// @ts-expect-error a limit is no reason to change the model
defineAgent({ model, fallback: [{ model, on: ["max_steps"] }] });

for (const Client of [McpClient1, McpClient2]) {
  const configure = ({ name }: { name: string }) => ({ needsApproval: name === "write_file" });
  const tools = await mcpTools(new Client({ name: "a", version: "1" }), { configure });
  expectTypeOf(await defineAgent({ model, tools: [refund, ...tools], finish }).invoke("Hi")).toEqualTypeOf<
    z.output<typeof finish>
  >();
}
