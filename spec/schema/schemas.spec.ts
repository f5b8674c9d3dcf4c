import { toStandardJsonSchema } from "@valibot/to-json-schema";
import { type } from "arktype";
import { defineAgent, tool } from "finial";
import { jsonSchema } from "finial/json-schema";
import * as v from "valibot";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import * as mini from "zod/mini";
import { z as z3 } from "zod/v3";
import { attempt, MODEL, OK, Ticket } from "../support/shop";

const object = (properties, required = Object.keys(properties)) => ({ type: "object", properties, required });

describe.each([
  [
    "Zod 4",
    z.discriminatedUnion("status", [
      z.object({ status: z.literal("resolved"), answer: z.string() }),
      z.object({ status: z.literal("impossible"), reason: z.string() }),
    ]),
  ],
  [
    "zod/mini",
    mini.union([
      mini.object({ status: mini.literal("resolved"), answer: mini.string() }),
      mini.object({ status: mini.literal("impossible"), reason: mini.string() }),
    ]),
  ],
  [
    "Zod 3",
    z3.union([
      z3.object({ status: z3.literal("resolved"), answer: z3.string() }),
      z3.object({ status: z3.literal("impossible"), reason: z3.string() }),
    ]),
  ],
  [
    "Valibot",
    toStandardJsonSchema(
      v.variant("status", [
        v.object({ status: v.literal("resolved"), answer: v.string() }),
        v.object({ status: v.literal("impossible"), reason: v.string() }),
      ]),
    ),
  ],
  ["ArkType", type({ status: "'resolved'", answer: "string" }).or({ status: "'impossible'", reason: "string" })],
  [
    "JSON Schema",
    jsonSchema({
      oneOf: [
        object({ status: { const: "resolved" }, answer: { type: "string" } }),
        object({ status: { const: "impossible" }, reason: { type: "string" } }),
      ],
    }),
  ],
])("a union at the root, in %s", (_, schema) => {
  test.each([false, true])("travels under `result` and comes back as its member (strict: %s)", async (strict) => {
    const { run, wire } = await attempt(schema, { result: OK }, { strict });
    expect(wire).toMatchObject({ type: "object", required: ["result"] });
    expect([run.payload, run.payloadInput]).toEqual([OK, OK]);
  });

  test("is rejected with the issues of the member that was meant", async () => {
    const { run, told } = await attempt(schema, { result: { status: "impossible", reason: 4 } });
    expect(run.rejected.issues.map(({ path }) => path)).toEqual(["result.reason"]);
    expect(told).toContain("got 4; expected a string");
  });

  test("lists every tag for an unknown one, and loses no key", async () => {
    expect((await attempt(schema, { result: { status: "done" } })).told).toMatch(
      /`result.status`: got "done"; expected one of "\w+", "\w+"/,
    );
    expect((await attempt(schema, { result: { ...OK, reason: "x" } })).told).toContain(
      '`result.reason`: got "x"; there is no such field',
    );
  });

  test("names a missing wrapper, and mends it with the tag's case", async () => {
    expect((await attempt(schema, OK)).told).toContain("belongs under the key `result`");
    expect((await attempt(schema, { output: { ...OK, status: "Resolved" } }, { repair: true })).run.payload).toEqual(
      OK,
    );
  });
});

const Tree = z.object({
  name: z.string(),
  get children() {
    return z.array(Tree);
  },
});
const tree = { name: "a", children: [{ name: "b", children: [] }] };
const Tree3 = z3.lazy(() => z3.object({ name: z3.string(), children: z3.array(Tree3) }));

test.each([
  ["a scalar", z.number(), { result: 0 }, 0],
  ["null", z.string().nullable(), { result: null }, null],
  ["a list", z.array(z.enum(["a", "b"])), { result: ["b"] }, ["b"]],
  ["a $ref root", Ticket.meta({ id: "Ticket" }), OK, OK],
  ["recursion", Tree, tree, tree],
  ["wrapped recursion", z.array(Tree), { result: [tree] }, [tree]],
  ["recursion in Zod 3", Tree3, tree, tree],
  [
    "wrapped recursion to the root",
    jsonSchema({ anyOf: [{ type: "number" }, { type: "array", items: { $ref: "#" } }] }),
    { result: [1, [2]] },
    [1, [2]],
  ],
  ["a record", z.object({ counts: z.record(z.string(), z.number()) }), { counts: { a: 1 } }, { counts: { a: 1 } }],
  ["an open object", z.looseObject({ a: z.string() }), { a: "", b: 1 }, { a: "", b: 1 }],
  ["a tuple", z.tuple([z.string(), z.number()]), { result: ["a", 1] }, ["a", 1]],
  [
    "a draft-07 tuple",
    jsonSchema({ type: "array", items: [{ type: "string" }], additionalItems: false }),
    { result: ["a"] },
    ["a"],
  ],
  [
    "an intersection",
    z3.object({ a: z3.string() }).and(z3.object({ b: z3.string() })),
    { result: { a: "", b: "" } },
    { a: "", b: "" },
  ],
  [
    "a condition",
    jsonSchema({ ...object({ a: { type: "string" } }), dependentSchemas: { a: object({ b: { type: "number" } }) } }),
    { a: "", b: 1 },
    { a: "", b: 1 },
  ],
  ["a default", z.object({ ids: z.array(z.string()).default([]) }), {}, { ids: [] }],
  ["a coercion", z.object({ n: z.coerce.number() }), { n: "5" }, { n: 5 }],
  [
    "a coerced date",
    z.object({ due: z.coerce.date() }),
    { due: "2030-01-31T00:00:00Z" },
    { due: new Date("2030-01-31") },
  ],
  [
    "a union whose first member would strip",
    z.union([z.object({ a: z.string() }), z.object({ a: z.string(), b: z.string().transform(Number) })]),
    { result: { a: "", b: "1" } },
    { a: "", b: 1 },
  ],
])("%s works", async (name, schema, input, payload) => {
  const { run, wire } = await attempt(schema, input);
  expect([run.stop, run.payload]).toEqual(["finish", payload]);
  // The wire schema stands on its own: its $refs resolve, and it takes the value.
  expect(jsonSchema(wire)["~standard"].validate(name === "a coercion" ? payload : input)).not.toHaveProperty("issues");
});

test("the input side is on the wire and the output side in the payload, parsed once", async () => {
  const [transform, refine] = [vi.fn((text) => text.length), vi.fn(async () => true)];
  const schema = z.object({ size: z.string().transform(transform), tag: z.string().default("none") }).refine(refine);
  const { run, wire } = await attempt(schema, { size: "four" }, { repair: true });
  expect(wire).toMatchObject({ properties: { size: { type: "string" } }, required: ["size"] });
  expect([run.payload, run.payloadInput]).toEqual([{ size: 4, tag: "none" }, { size: "four" }]);
  expect([transform.mock.calls.length, refine.mock.calls.length]).toEqual([1, 1]);
});

test("a transform that throws is the program's failure", async () => {
  const { run, told } = await attempt(z.object({ url: z.string().transform((text) => new URL(text)) }), {
    url: "nowhere",
  });
  expect([run.stop, run.error.message, told.includes("Invalid URL")]).toEqual([
    "callback_error",
    "A schema: Invalid URL",
    false,
  ]);
});

test.each([
  [z.object({ due: z.date() }), /`finish`: `due` is a z.date\(\).*z.coerce.date/],
  [z3.object({ at: z3.object({ due: z3.date() }) }), /`at.due` is a z.date/],
  [z.object({ n: z.bigint() }), /`n` is a z.bigint/],
  [v.object({}), /offers no JSON Schema/],
  [{ type: "object" }, /use jsonSchema\(\)/],
])("what cannot be told to the model is refused at definition", (finish, message) => {
  expect(() => defineAgent({ model: MODEL, finish })).toThrow(message);
  expect(() => tool({ name: "t", description: "", input: finish, run() {} })).toThrow(/input. of tool t/);
});

test.each([
  [{ $ref: "#/$defs/A", $defs: { A: { $ref: "#/$defs/A" } } }, /circle/],
  [object({ a: { $ref: "#/$defs/Gone" } }), /points to nothing/],
  [{ $ref: "https://example.com/a.json" }, /not a local pointer/],
  [{ type: "dict" }, /schema is invalid/],
])("a broken JSON Schema is refused: %o", (schema, message) => {
  expect(() => jsonSchema(schema)).toThrow(message);
});

describe("the strict subset", () => {
  const fields = (count, field) =>
    z.object(Object.fromEntries(Array.from({ length: count }, (_, n) => [`f${n}`, field])));

  test("keeps bounds off the wire, in the description, and enforces them here", async () => {
    const schema = z.object({
      stars: z.int().min(1).max(5).describe("The rating."),
      code: z.string().regex(/^(?!x)\w+$/),
      to: z.email(),
      pair: z.tuple([z.string(), z.number()]),
    });
    const { run, wire, told } = await attempt(
      schema,
      { stars: 9, code: "a", to: "a@b.co", pair: ["a", 1] },
      { strict: true },
    );
    expect(wire.properties.stars).toEqual({ type: "integer", description: "The rating. (at least 1, at most 5)" });
    expect(wire.properties.code).toEqual({ type: "string", description: "(matching /^(?!x)\\w+$/)" });
    expect(wire.properties.to).toEqual({ type: "string", format: "email" });
    expect(wire.properties.pair.description).toContain("in order: a string; a number");
    expect([run.stop, told]).toEqual([
      "invalid_finish",
      expect.stringContaining("got 9; expected a whole number (at least 1, at most 5)"),
    ]);
  });

  describe.each([{ strict: true }, { exit: "format" }, { exit: "final_call" }, { finalCallAfter: ["stuck"] }])(
    "under %o",
    (options) => {
      test.each([
        [z.object({ counts: z.record(z.string(), z.number()) }), /`counts` is a record.*list of \{ key, value \}/],
        [Tree, /`children\[\]` is recursive.*flat list/],
        [z.object({ data: z.unknown() }), /`data` may be any value/],
        [fields(24, z.string().optional()), /24 optional fields/],
        [fields(16, z.string().nullable()), /16 union or nullable fields/],
      ])("refuses what it cannot express", (finish, message) => {
        expect(() => defineAgent({ model: MODEL, finish, ...options })).toThrow(message);
      });
    },
  );

  test.each([
    [20, z.object({}), /21 strict tools/],
    [5, fields(5, z.string().optional()), /25 optional fields/],
    [3, fields(6, z.string().nullable()), /18 union or nullable/],
  ])("counts limits over the whole request", (count, input, message) => {
    const tools = Array.from({ length: count }, (_, n) => tool({ name: `t${n}`, description: "", input, run() {} }));
    expect(() => defineAgent({ model: MODEL, finish: Ticket, tools, strict: true })).toThrow(message);
    expect(() => defineAgent({ model: MODEL, finish: Ticket, tools: tools.slice(1), strict: true })).not.toThrow();
  });
});

describe("a union of objects that no tag tells apart", () => {
  const Narrow = z.object({ a: z.string() });
  const Either = z.union([Narrow, Narrow.extend({ b: z.number() })]);
  const v = { a: "x", b: 1 };
  const renamed = z3.object({ a: z3.string(), b: z3.number() }).transform(({ b }) => ({ c: b }));

  test.each([
    ["in an intersection", z.object({ v: Either }).and(z.object({ k: z.null() })), { v, k: null }],
    [
      "beside a pipe",
      z.object({ v: Either, k: z.string().transform(JSON.parse).pipe(z.object({})) }),
      { v, k: '{"x":1}' },
      { v, k: {} },
    ],
    [
      "beside a transform that drops one",
      z.object({ v: z.union([z.object({ a: z.number() }), Either.transform(() => ({}))]) }),
      { v },
      { v: {} },
    ],
    ["behind a preprocess", z.object({ v: z.preprocess((same) => same, Either) }), { v }],
    [
      "with a coerced field",
      z.object({ v: z.union([Narrow, z.object({ n: z.coerce.number() })]) }),
      { v: { n: "5" } },
      { v: { n: 5 } },
    ],
    [
      "with a renaming member",
      z3.object({ v: z3.union([renamed, z3.object({ a: z3.string() })]) }),
      { v },
      { v: { c: 1 } },
    ],
  ])("keeps every field %s", async (_, schema, input, payload = input) => {
    expect((await attempt(schema, input)).run.payload).toEqual(payload);
  });

  test.each([
    z.object({ v: z.union([z.object({ a: z.coerce.number().optional() }), z.object({ b: z.string() })]) }),
    z.object({ v: Either.and(z.object({})) }),
    z.object({ v: z.union([Narrow.extend({ d: z.string().default("x") }), Either]).and(z.object({})) }),
    ...[z, z3].map(({ object, union, string, number }) =>
      object({ v: union([object({ a: string(), b: number().refine(() => false) }), object({ a: string() })]) }),
    ),
  ])("never passes a value less one of its fields: %#", async (schema) => {
    const { run } = await attempt(schema, { v: { a: "5", b: 1 } });
    expect(run.payload?.v.b ?? run.stop).toBeOneOf([1, "invalid_finish"]);
  });
});

test("null is not coerced into a value that the model never sent", async () => {
  const schema = z.object({ due: z.coerce.date().optional(), count: z.coerce.number().optional() });
  const input = { due: null, count: null };
  expect((await attempt(schema, input)).run.rejected.issues).toHaveLength(2);
  expect((await attempt(schema, input, { repair: true })).run.payload).toStrictEqual({});
  const { run, wire } = await attempt(z3.object({ n: z3.coerce.number() }), { n: null });
  expect([run.stop, wire.properties.n]).toEqual(["invalid_finish", { type: "number" }]);
  const Meant = z.object({ a: z.coerce.number().catch(0), b: z.preprocess((b) => b ?? 0, z.coerce.number()) });
  expect((await attempt(Meant, { a: null, b: null })).run.payload).toEqual({ a: 0, b: 0 });
});

test("a format shuts out nothing that Zod takes", async () => {
  const schema = z.object({ code: z.string().regex(/^[a-f]+$/i), at: z.iso.time() });
  const { run, wire } = await attempt(schema, { code: "ABC", at: "10:00:00" }, { strict: true });
  expect([run.stop, wire.properties.at.format]).toEqual(["finish", undefined]);
  expect(wire.properties.code).toEqual({ type: "string", description: "(matching /^[a-f]+$/i)" });
});

test("a JSON Schema takes prices, and patterns that escape a dash", async () => {
  const schema = object({ price: { multipleOf: 0.01 }, phone: { pattern: "^\\d\\-\\d$" } });
  expect((await attempt(jsonSchema(schema), { price: 19.99, phone: "1-2" })).run.stop).toBe("finish");
  expect((await attempt(jsonSchema(schema), { price: 19.995, phone: "12" })).run.rejected.issues).toHaveLength(2);
});
