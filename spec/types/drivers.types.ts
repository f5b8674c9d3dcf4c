import { contextOf, defineAgent, summarize } from "finial";
import { createProducer, createWorker } from "finial/bullmq";
import { runDataset } from "finial/dataset";
import { expectTypeOf } from "vitest";
import { z } from "zod";

const finish = z.object({ status: z.enum(["resolved", "impossible"]) });
const plain = defineAgent({ model: "m", finish });
const typed = defineAgent({
  model: "m",
  finish,
  input: z.object({ text: z.string() }),
  prompt: ({ text }) => text,
  context: contextOf<{ shop: string }>(),
});
const queue = { queue: "q", connection: {} };

runDataset(plain, [{ text: "a" }], { out: "o", prompt: (row) => row.text });
runDataset(typed, [{ text: "a" }], { out: "o", context: { shop: "a" } });
// @ts-expect-error the context is required
runDataset(typed, [{ text: "a" }], { out: "o" });
// @ts-expect-error and has its type
runDataset(typed, [{ text: "a" }], { out: "o", context: { shop: 1 } });

createWorker(plain, queue);
createWorker(plain, { ...queue, context: ({ id }) => id.length });
createWorker(typed, { ...queue, context: { shop: "a" } });
createWorker(typed, { ...queue, context: async ({ input }) => ({ shop: input.text }) });
// @ts-expect-error the context is required
createWorker(typed, queue);
// @ts-expect-error and has its type
createWorker(typed, { ...queue, context: { shop: 1 } });

const producer = createProducer(typed, queue);
// @ts-expect-error the input has its type
producer.enqueue("a", "text");
const run = await producer.result("a");
if (run.stop === "finish") expectTypeOf(run.payload).toEqualTypeOf<{ status: "resolved" | "impossible" }>();
expectTypeOf(summarize([run]).stops.finish).toEqualTypeOf<number | undefined>();
