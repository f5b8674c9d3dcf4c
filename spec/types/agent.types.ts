// Compiled, never run.

import Anthropic from "@anthropic-ai/sdk";
import { contextOf, defineAgent, type Run, route, type Stop, tool } from "finial";
import { jsonSchema } from "finial/json-schema";
import { scriptedClient } from "finial/testing";
import { expectTypeOf } from "vitest";
import { z } from "zod";
import { z as z3 } from "zod/v3";

const model = "claude-sonnet-5-6";
const Ticket = z.object({ status: z.enum(["resolved", "impossible"]), answer: z.string() });
type Ticket = z.infer<typeof Ticket>;

const lookup = tool({
  name: "lookup",
  description: "",
  input: z.object({ id: z.string() }),
  run: async ({ id }) => ({ id, at: new Date() }),
});
const refund = tool({
  name: "refund",
  description: "",
  input: z.object({ cents: z.string().transform(Number) }),
  context: contextOf<{ account: string }>(),
  needsApproval: ({ cents }, { context }) => cents > context.account.length,
  run: ({ cents }, { context }) => `${cents.toFixed()} ${context.account}`,
});

// The payload is inferred, and narrows on `stop`.
const agent = defineAgent({
  model,
  client: new Anthropic({ apiKey: "dummy" }),
  tools: [lookup, { type: "web_search_20260318", name: "web_search" }],
  finish: Ticket,
});
const run = await agent.run("Hi", { client: scriptedClient([["Text", { call: "lookup" }], { status: 500 }]) });
expectTypeOf(run.payload).toEqualTypeOf<Ticket | undefined>();
expectTypeOf(run.stop).toEqualTypeOf<Stop>();
if (run.stop === "finish") expectTypeOf(run.payload).toEqualTypeOf<Ticket>();
if (run.stop === "refusal") expectTypeOf(run.payload).toEqualTypeOf<undefined>();
if (run.stop === "max_steps") expectTypeOf(run.payload).toEqualTypeOf<Ticket | undefined>();
if (run.stop === "api_error") expectTypeOf(run.error.retryable).toEqualTypeOf<boolean>();
if (run.stop === "needs_approval") expectTypeOf(run.pending.length).toEqualTypeOf<number>();
if (run.stop === "end_turn_without_finish") expectTypeOf(run.output).toEqualTypeOf<string>();
expectTypeOf(run).toExtend<Run>();
expectTypeOf(await agent.resume(run)).toEqualTypeOf(run);
expectTypeOf(await agent.invoke("Hi")).toEqualTypeOf<Ticket>();
expectTypeOf(await defineAgent({ model }).invoke("Hi")).toEqualTypeOf<string>();
expectTypeOf(await defineAgent({ model, finish: z3.number() }).invoke("Hi")).toEqualTypeOf<number>();
expectTypeOf(await defineAgent({ model, finish: jsonSchema<boolean>({}) }).invoke("Hi")).toEqualTypeOf<boolean>();
for await (const event of agent.stream("Hi")) {
  if (event.type === "partial_payload")
    expectTypeOf(event.unvalidated).toEqualTypeOf<{ status?: string; answer?: string }>();
  if (event.type === "stop") expectTypeOf(event.run).toEqualTypeOf(run);
}

// `route` is exhaustive, and its handlers may return different types.
const routed = route(
  run,
  "status",
  { resolved: (payload) => payload.status, impossible: (_, { steps }) => steps },
  () => null,
);
expectTypeOf(routed).toEqualTypeOf<"resolved" | number | null>();
// @ts-expect-error a status is missing
route(run, "status", { resolved: () => 1 }, () => 1);
// @ts-expect-error `unfinished` is missing
route(run, "status", { resolved: () => 1, impossible: () => 1 });
// @ts-expect-error there is no such status
route(run, "status", { resolved: () => 1, impossible: () => 1, done: () => 1 }, () => 1);
// @ts-expect-error a string cannot be exhaustive
route(run, "answer", {}, () => 1);
const partial = await defineAgent({ model, finish: Ticket.partial() }).run("Hi");
// @ts-expect-error nor can an optional key
route(partial, "status", { resolved: () => 1, impossible: () => 1 }, () => 1);
route(
  await defineAgent({ model, finish: z.object({ spam: z.boolean() }) }).run("Hi"),
  "spam",
  { true: () => 1, false: () => 0 },
  () => 1,
);
route(
  await defineAgent({ model, finish: z.object({ stars: z.literal([1, 2]) }) }).run("Hi"),
  "stars",
  { 1: () => 1, 2: ({ stars }) => stars },
  () => 1,
);

const Outcome = z.discriminatedUnion("status", [
  z.object({ status: z.literal("resolved"), answer: z.string() }),
  z.object({ status: z.enum(["impossible", "needs_human"]), reason: z.string() }),
]);
route(
  await defineAgent({ model, finish: Outcome }).run("Hi"),
  "status",
  {
    resolved: ({ answer }) => answer,
    impossible: ({ reason }) => reason,
    // @ts-expect-error this member has no answer
    needs_human: (payload) => payload.answer,
  },
  (unfinished) => expectTypeOf(unfinished.payload).toEqualTypeOf<undefined>(),
);

// `input`, `context` and `calls` are typed.
const typed = defineAgent({
  model,
  tools: [lookup, refund],
  context: contextOf<{ user: number }>(),
  input: z.object({ text: z.string(), vip: z.boolean().default(false) }),
  prompt: ({ text, vip }) => `${text} ${vip satisfies boolean}`,
  finish: Ticket,
  verify(payload, { calls, input, context }) {
    expectTypeOf(payload).toEqualTypeOf<Ticket>();
    expectTypeOf([input.vip, context.user, context.account] as const).toEqualTypeOf<
      readonly [boolean, number, string]
    >();
    for (const call of calls) {
      if (!call.ok) expectTypeOf(call.input).toBeUnknown();
      else if (call.name === "lookup") expectTypeOf(call.result.at).toEqualTypeOf<string>();
      else expectTypeOf(call.input).toEqualTypeOf<{ readonly cents: string }>();
    }
  },
});
await typed.run({ text: "Hi" }, { context: { user: 1, account: "a" } });
// @ts-expect-error the context is required
await typed.run({ text: "Hi" });
// @ts-expect-error so is a tool's share of it
await typed.run({ text: "Hi" }, { context: { user: 1 } });
// @ts-expect-error the agent takes its input's value
await typed.run("Hi", { context: { user: 1, account: "a" } });
// @ts-expect-error a tool's context counts though the agent declares none
await defineAgent({ model, tools: [refund] }).run("Hi");
