// A user's own function may be generic over the schema, and name its result in the schema library's terms.

import { defineAgent, type OutputOf, type Schema } from "finial";
import { jsonSchema } from "finial/json-schema";
import { expectTypeOf } from "vitest";
import { z } from "zod";
import type * as mini from "zod/mini";
import type { z as z3 } from "zod/v3";

const model = "claude-sonnet-5-6";

function extract<S extends z.ZodType>(s: S): Promise<z.output<S>> {
  return defineAgent({ model, finish: s }).invoke("Go.");
}

export function extractObject<S extends z.ZodObject>(s: S): Promise<z.infer<S>> {
  return defineAgent({ model, finish: s }).invoke("Go.");
}

export function extractMini<S extends mini.ZodMiniType>(s: S): Promise<mini.output<S>> {
  return defineAgent({ model, finish: s }).invoke("Go.");
}

export function extractZod3<S extends z3.ZodTypeAny>(s: S): Promise<z3.output<S>> {
  return defineAgent({ model, finish: s }).invoke("Go.");
}

export function extractAny<S extends Schema>(s: S): Promise<OutputOf<S>> {
  return defineAgent({ model, finish: s }).invoke("Go.");
}

export async function payloadOf<S extends z.ZodType>(s: S): Promise<z.output<S> | undefined> {
  const run = await defineAgent({ model, finish: s }).run("Go.");
  return run.stop === "finish" ? run.payload : undefined;
}

export function mistaken<S extends z.ZodType>(s: S): Promise<z.input<S>> {
  // @ts-expect-error the result is the schema's output
  return defineAgent({ model, finish: s }).invoke("Go.");
}

const Size = z.object({ size: z.string().transform(Number) });
expectTypeOf(await extract(Size)).toEqualTypeOf<{ size: number }>();
expectTypeOf(await defineAgent({ model, finish: Size }).invoke("Go.")).toEqualTypeOf<{ size: number }>();
expectTypeOf(await defineAgent({ model, finish: jsonSchema<1 | 2>({}) }).invoke("Go.")).toEqualTypeOf<1 | 2>();
expectTypeOf(await defineAgent({ model }).invoke("Go.")).toEqualTypeOf<string>();

declare const maybe: typeof Size | undefined;
const either = await defineAgent<typeof maybe>({ model, finish: maybe }).invoke("Go.");
expectTypeOf(either).toEqualTypeOf<{ size: number } | string>();
expectTypeOf(await defineAgent({ model, finish: z.enum(["a", "b"]) }).invoke("Go.")).toEqualTypeOf<"a" | "b">();
