import { defineAgent, tool } from "finial";
import { jsonSchema } from "finial/json-schema";
import { expect, test } from "vitest";
import { z } from "zod";
import { z as z3 } from "zod/v3";
import { attempt, MODEL } from "../support/shop";

const Endless = z.object({
  get next() {
    return Endless;
  },
});
const Chain = z.object({
  get next() {
    return Chain.nullable();
  },
});
const requiring = (v) => jsonSchema({ properties: { v }, required: ["v"] });

test.each([
  [z.enum([]), "the root"],
  [jsonSchema(false), "the root"],
  [z.object({ label: z.enum([]) }), "label"],
  [z3.object({ label: z3.enum([]) }), "label"],
  [z.object({ "a b": z.object({ c: z.never() }) }), "a b.c"],
  [z.object({ v: z.union([]) }), "v"],
  [z.object({ v: z.array(z.enum([])).min(1) }), "v[0]"],
  [z3.tuple([z3.string(), z3.never()]), "[1]"],
  [z.union([z.object({ a: z.never() }), z.object({ b: z.never() })]), "a"],
  [z.object({ v: z.number().min(5).max(1) }), "v"],
  [z.object({ v: z.int().gt(1).lt(2) }), "v"],
  [z.object({ v: z.string().min(5).max(1) }), "v"],
  [z.object({ v: z.string().and(z.number()) }), "v"],
  [Endless, "next.next"],
  [requiring({ enum: [] }), "v"],
  [requiring({ type: "string", const: 1 }), "v"],
  [jsonSchema({ type: "object", required: ["v"], additionalProperties: false }), "v"],
])("a required place that admits no value is refused at definition: %#", (schema, path) => {
  const message = `\`${path}\` admits no value`;
  expect(() => defineAgent({ model: MODEL, finish: schema })).toThrow(message);
  expect(() => tool({ name: "t", description: "", input: schema, run() {} })).toThrow(message);
});

test.each([
  [z.object({ v: z.never().optional() }), {}],
  [z.object({ v: z.enum([]).optional() }), {}, { strict: true }],
  [z.object({ v: z.enum([]).nullable() }), { v: null }, { strict: true }],
  [z.object({ v: z.array(z.enum([])) }), { v: [] }],
  [z.object({ v: z.enum([]).catch("other") }), { v: "x" }],
  [z.object({ v: z.union([z.never(), z.string()]) }), { v: "" }],
  [z.object({ v: z.number().min(1).max(1) }), { v: 1 }],
  [Chain, { next: { next: null } }],
  [jsonSchema({ properties: { v: { enum: [] } } }), {}],
  [requiring({ minimum: 5, maximum: 1 }), { v: "text" }],
])("what a run can still satisfy is not: %#", async (schema, input, options) => {
  expect((await attempt(schema, input, options)).run.stop).toBe("finish");
});

test.each([
  [{ prefixItems: [true], contains: { type: "string" }, unevaluatedItems: false }, "unevaluatedItems"],
  [{ anyOf: [{ items: { type: "string" } }, true], unevaluatedItems: { type: "boolean" } }, "unevaluatedItems"],
  [
    { if: { properties: { a: { const: 1 } } }, else: { required: ["b"] }, unevaluatedProperties: false },
    "unevaluatedProperties",
  ],
])("a schema that would let an invalid value pass is refused: %j", (schema, keyword) => {
  expect(() => jsonSchema(schema)).toThrow(`\`${keyword}\` cannot be checked`);
});
