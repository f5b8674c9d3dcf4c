import { PGlite } from "@electric-sql/pglite";
import {
  type Approval,
  contextOf,
  defineAgent,
  type ErrorCode,
  type Message,
  type PendingCall,
  type Run,
  tool,
} from "finial";
import { type ConversationStore, conversations, memoryStore, postgresStore } from "finial/conversations";
import { Pool } from "pg";
import { expectTypeOf } from "vitest";
import { z } from "zod";

const model = "claude-sonnet-5-6";
const context = contextOf<{ tenant: string }>();
const refund = tool({
  name: "refund",
  description: "",
  input: z.object({
    id: z.string(),
    percent: z.int().default(100),
    due: z.iso.date().transform((day) => new Date(day)),
  }),
  context,
  needsApproval: true,
  run: () => "Done.",
});
const ask = tool({ name: "ask", description: "", input: z.object({ question: z.string() }), external: true });
const billing = defineAgent({ name: "billing", model, tools: [refund], finish: z.object({ cents: z.int() }) });
const middle = defineAgent({ model, tools: [billing.asTool({ name: "ask_billing", description: "" })] });
const support = defineAgent({
  model,
  system: ({ context }) => `You work for ${context.tenant}.`,
  tools: [ask, middle.asTool({ name: "ask_middle", description: "" })],
  finish: z.object({ answer: z.string() }),
});

// @ts-expect-error: a child's context is the parent's to give
await support.run("Go.");
const run = await support.run("Go.", { context: { tenant: "Acme" } });
for (const call of run.pending ?? []) {
  expectTypeOf(call).toExtend<PendingCall>();
  if (call.name === "ask") expectTypeOf(call.parsedInput.question).toEqualTypeOf<string>();
  if (call.name === "refund") {
    expectTypeOf(call.parsedInput.percent).toEqualTypeOf<number>();
    expectTypeOf(call.parsedInput.due).toEqualTypeOf<string>();
    expectTypeOf(call.input.percent).toEqualTypeOf<number | undefined>();
  }
  // @ts-expect-error: no agent here has such a tool
  if (call.name === "delete") break;
}
for (const call of (await middle.run("Go.", { context: { tenant: "" } })).calls)
  if (call.ok) expectTypeOf([call.input.task, call.result.cents] as const).toEqualTypeOf<readonly [string, number]>();
export const anyRun: Run = run;

const stores: ConversationStore[] = [postgresStore(new Pool()), postgresStore(new PGlite(), { table: "desk" })];
const desk = conversations(support, stores[0] ?? memoryStore(), { leaseMs: 10_000 });
const given = { context: { tenant: "Acme" } };
await desk.run("T1", {
  ...given,
  approvals: { a: { input: { id: "A1", due: "2030-01-31" } } },
  decidedBy: "Ann",
  seen: 0,
});
await desk.run("T1", { ...given, approvals: { a: JSON.parse("true") as Approval } });
// @ts-expect-error: no tool takes this input
await desk.run("T1", { ...given, approvals: { a: { input: { cents: 1 } } } });
// @ts-expect-error: the context is required
await desk.run("T1", { message: "Hello." });
expectTypeOf((await desk.stream("T1", given).result).payload?.answer).toEqualTypeOf<string | undefined>();

expectTypeOf(await desk.send("T1", { message: "Hello.", key: "a" })).toEqualTypeOf<{
  readonly duplicate: boolean;
  readonly assignee: string;
}>();
await desk.decide("T1", { approvals: { a: { retry: true } }, seen: 1 });
await desk.work({
  context: async (id) => ({ tenant: id }),
  onResult: ({ run }) => expectTypeOf(run.payload?.answer).toEqualTypeOf<string | undefined>(),
});
await desk.work({ ...given, onResult() {} });
// @ts-expect-error: the context is required
await desk.work({ onResult() {} });
// @ts-expect-error: `onResult` is required
await desk.work(given);

const found = await desk.get("T1");
if (found?.state === "failed") expectTypeOf(found.error.message).toBeString();
if (found?.state === "waiting")
  expectTypeOf(found.run.pending[0]?.name).toEqualTypeOf<"ask" | "ask_middle" | "ask_billing" | "refund" | undefined>();
export const parts: [readonly Message[] | undefined, string | undefined, Approval, ErrorCode] = [
  found?.run.messages,
  found?.run.stop,
  true,
  "busy",
];

const typed = defineAgent({ model, input: z.object({ order: z.string() }), prompt: ({ order }) => order });
await conversations(typed, memoryStore()).run("T1", { input: { order: "A1" } });
await conversations(typed, memoryStore()).work({ context: (id) => id.length, onResult() {} });
// @ts-expect-error: the input has another shape
await conversations(typed, memoryStore()).send("T1", { input: { id: "A1" } });
// @ts-expect-error: the input has another shape
await conversations(typed, memoryStore()).run("T1", { input: { id: "A1" } });
