// What compiles, works. Each line that expects an error is a program that would throw.

import { type Agent, type AnyAgent, contextOf, defineAgent, type RunOptions, type Tool, tool } from "finial";
import { conversations, memoryStore } from "finial/conversations";
import { expectTypeOf, vi } from "vitest";
import { z } from "zod";

const model = "claude-sonnet-5-6";
const Order = z.object({ id: z.string() });
type WithCents = { id: string; cents: number };
const named = { name: "refund", description: "", input: Order } as const;
const context = contextOf<{ db: string }>();
type More = { context: { db: string; user: string } };

// A callback cannot ask for a field that its schema or its context lacks.
// @ts-expect-error
tool({ ...named, run: (order: WithCents) => order.cents.toFixed() });
// @ts-expect-error
tool({ ...named, run: () => 1, needsApproval: (order: WithCents) => order.cents > 9 });
// @ts-expect-error
tool({ ...named, run: (order) => order, toModel: (result: WithCents) => result.cents.toFixed() });
// @ts-expect-error
defineAgent({ model, input: Order, prompt: (order: WithCents) => order.cents.toFixed() });
// @ts-expect-error
defineAgent({ model, context, input: Order, prompt: (_, { context }: More) => context.user.trim() });
// @ts-expect-error
defineAgent({ model, finish: Order, verify: (order: WithCents) => order.cents.toFixed() });
// @ts-expect-error
defineAgent({ model, finish: Order, vote: { samples: 3, by: (order: WithCents) => order.cents.toFixed() } });

// It may ask for less, and tools of any schema still fit one list.
const refund = tool({ ...named, run: (order: { id?: string }) => order.id });
export const tools: Tool[] = [refund];

const plain = defineAgent({ model });
const needy = defineAgent({
  model,
  context,
  input: Order,
  prompt: async ({ id }, { context, signal }) => `${id} ${context.db} ${signal.aborted}`,
  finish: z.object({ items: z.array(z.object({ kind: z.enum(["a", "b"]), at: z.string().transform(Number) })) }),
  vote: { by: "items", samples: 3 },
});
const free = defineAgent({ model, tools: [refund], finish: Order });

// @ts-expect-error a listener cannot count on one kind of event
await free.run("Go.", { onEvent: (event: { type: "text"; text: string }) => event.text.trim() });
const desk = conversations(free, memoryStore());
// @ts-expect-error nor can `onResult` count on a payload
await desk.work({ onResult: ({ run }: { run: { payload: { id: string } } }) => run.payload.id });

// A wrapper cannot drop a context, or widen an input.
const call = <P, I>(agent: Agent<P, I>, input: I) => agent.invoke(input);
expectTypeOf(await call(free, "Go.")).toEqualTypeOf<{ id: string }>();
// @ts-expect-error
await call(needy, { id: "A1" });
// @ts-expect-error
export const widened: Agent<unknown, unknown> = free;

// One that passes the context on serves every agent.
const passing = <P, I, C>(agent: Agent<P, I, C>, input: I, options: NoInfer<RunOptions<P, C>>) =>
  agent.invoke(input, options);
(await passing(needy, { id: "A1" }, { context: { db: "" } })).items.sort();
// @ts-expect-error
await passing(needy, { id: "A1" }, {});

const table: Record<string, AnyAgent> = { plain, needy, free };
expectTypeOf(await table.free?.invoke("Go.")).toBeUnknown();
vi.spyOn(free, "invoke").mockResolvedValue({ id: "A1" });

// A partial payload is the schema's input, of which any part may be missing or cut short.
for await (const event of needy.stream({ id: "A1" }, { context: { db: "" } })) {
  if (event.type === "partial_payload")
    expectTypeOf(event.unvalidated).toEqualTypeOf<{ items?: { kind?: string; at?: string }[] }>();
}

// An agent still fits a type that knows less about it.
export const wider: [Agent, Agent<{ id: string }>, Pick<Agent, "resume">] = [free, free, free];

// The input of a stored call is frozen, though the tool's own copy is not.
const tag = tool({ ...named, input: z.object({ tags: z.array(z.string()) }), run: ({ tags }) => tags.sort() });
const tagged = await defineAgent({ model, tools: [tag] }).run("Hi");
// @ts-expect-error
for (const call of tagged.calls) if (call.ok) call.input.tags.sort();
// @ts-expect-error
for (const call of tagged.pending ?? []) call.input.tags.sort();
