import { defineAgent } from "finial";
import { readResults } from "finial/dataset";
import { expectTypeOf } from "vitest";
import { z } from "zod";

const agent = defineAgent({ model: "m", input: z.string(), finish: z.object({ status: z.enum(["a", "b"]) }) });

for await (const { id, run } of readResults("results.jsonl", { agent })) {
  expectTypeOf(id).toEqualTypeOf<string>();
  expectTypeOf(run.payload?.status).toEqualTypeOf<"a" | "b" | undefined>();
}

for await (const { run } of readResults("results.jsonl")) expectTypeOf(run.payload).toEqualTypeOf<unknown>();
