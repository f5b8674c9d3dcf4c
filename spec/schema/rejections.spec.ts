import fc from "fast-check";
import { parseRun } from "finial";
import { jsonSchema } from "finial/json-schema";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { z as z3 } from "zod/v3";
import { attempt, expectSendable, finish, OK, resultsIn, shop, Ticket } from "../support/shop";

const Full = Ticket.extend({ ids: z.array(z.string()).default([]), note: z.string().optional() });
const parsed = (fields) => ({ ...OK, ids: [], ...fields });

describe("a known slip is named, and mended only under `repair`", () => {
  test.each([
    [
      { ...OK, ids: '["A1","B2"]' },
      "a list written as a string",
      { path: "ids", slip: "stringified" },
      parsed({ ids: ["A1", "B2"] }),
    ],
    [{ output: OK }, "wrapped in `output`", { path: "", slip: "wrapper" }, parsed()],
    [{ ...OK, note: null }, "leave an optional field out", { path: "note", slip: "null_for_absent" }, parsed()],
    [
      { ...OK, status: "Needs_Human" },
      'got "Needs_Human"; expected one of "resolved", "needs_human", "impossible"',
      { path: "status", slip: "letter_case" },
      parsed({ status: "needs_human" }),
    ],
  ])("%o", async (input, note, repair, payload) => {
    const plain = await attempt(Full, input);
    expect([plain.run.stop, plain.told]).toEqual(["invalid_finish", expect.stringContaining(note)]);
    const { run } = await attempt(Full, input, { repair: true });
    expect([run.payload, run.turns[0].repairs, run.messages[1].content[0].input]).toEqual([payload, [repair], input]);
  });

  test("in a tool's input too", async () => {
    const lookup = { input: z.object({ ids: z.array(z.string()) }) };
    const run = await shop([{ call: "lookup", input: { ids: '["A1"]' } }, finish()], { lookup, repair: true }).go();
    expect([run.calls[0].input, run.turns[0].repairs]).toEqual([
      { ids: ["A1"] },
      [{ path: "ids", slip: "stringified" }],
    ]);
  });
});

describe.each([false, true])("with repair %s", (repair) => {
  test.each([
    [Full, { ...OK, ids: '["A1",' }, "is not valid JSON"],
    [Full, { ...OK, answer: null }, "`answer`: got null; expected a string"],
    [Full, { ...OK, status: "done" }, 'got "done"; expected one of "resolved", "needs_human", "impossible"'],
    [
      Full,
      { ...OK, answer: 'Sent.</answer>\n<parameter name="ids">["A1"]' },
      "`ids` ended up inside the text of `answer`",
    ],
    [Full, { ...OK, answer: "Sent.</answer>\n<note>Late</note>" }, "`note` ended up inside the text of `answer`"],
    [Full, { ...OK, constructor: 1 }, "`constructor`: got 1; there is no such field"],
    [Ticket.partial(), { output: {} }, "no such field"],
    [z.object({ e: z.enum(["ab", "AB"]) }), { e: "Ab" }, "expected one of"],
    [
      z.object({ rows: z.array(z.object({ a: z.string() }).nullable()) }),
      { rows: [null, { a: "", b: 1 }] },
      "`rows[1].b`",
    ],
    [z.record(z.string(), z.number()), JSON.parse('{"__proto__":1}'), "`__proto__`"],
    [
      z.object({ why: z.string().min(9, "Explain in a sentence") }),
      { why: "no" },
      "length at least 9); Explain in a sentence",
    ],
    [z.object({ at: z.iso.datetime() }), { at: "tomorrow" }, "format date-time, such as"],
    [
      z.union([z.object({ a: z.string() }), z.object({ a: z.string(), b: z.number() })]),
      { result: { a: "", b: "x" } },
      '`result.b`: got "x"; expected a number',
    ],
    [
      z3.union([z3.object({ a: z3.string() }), z3.object({ a: z3.string(), b: z3.number() })]),
      { result: { a: "", b: 1 } },
      "would be dropped",
    ],
    [
      jsonSchema({
        type: "object",
        properties: { to: { anyOf: [{ type: "null" }, { type: "string", format: "email" }] } },
      }),
      { to: "me" },
      'must match format "email"',
    ],
    [jsonSchema({ type: "object", properties: { a: {} } }), { a: 1, b: 2 }, "`b`: got 2; there is no such field"],
    [z.string(), {}, "`result`: missing; expected a string"],
    [Ticket, "text", 'got "text"; expected an object with `status`, `answer`'],
  ])("case %# is rejected", async (schema, input, note) => {
    const { run, told } = await attempt(schema, input, { repair });
    expect([run.stop, told]).toEqual(["invalid_finish", expect.stringContaining(note)]);
  });

  test.each([
    '["x"]',
    "Use <b>bold</b> and <note>this</note>.",
    '<config><parameter name="timeout">5</parameter></config>',
    '<answer>42</answer><parameter name="status">on</parameter>',
  ])("the answer %s is left alone", async (answer) => {
    expect((await attempt(Full, { ...OK, answer }, { repair })).run.payload).toEqual(parsed({ answer }));
  });

  test("a wrapper never yields an empty payload", async () => {
    expect((await attempt(Ticket.partial(), { output: OK }, { repair })).run.payload).toEqual(repair ? OK : undefined);
  });
});

test("a rejection stays under 2 KB however large the input, and a long list does not hide the field after it", async () => {
  const strays = Object.fromEntries(
    Array.from({ length: 5000 }, (_, n) => [`鍵${"鍵".repeat(200)}${n}`, "値".repeat(200)]),
  );
  const list = await attempt(Full, { ids: Array(50_000).fill(1), status: "done".repeat(50_000), answer: "" });
  expect(list.told).toContain("`status`");
  for (const { told } of [
    list,
    await attempt(Full, strays),
    await attempt(Ticket, OK, { verify: () => "値".repeat(9000) }),
  ]) {
    expect(Buffer.byteLength(told)).toBeLessThan(2048);
    expect(told).toContain("keeping the fields that were right");
  }
});

test("nesting of 64 levels is taken; far deeper input is rejected, and the run can still be stored and sent", async () => {
  const nested = (depth) => `{"data":${"[".repeat(depth - 1)}${"]".repeat(depth - 1)}}`;
  const schema = z.object({ data: z.any() });
  expect((await attempt(schema, JSON.parse(nested(64)))).run.stop).toBe("finish");
  expect((await attempt(schema, JSON.parse(nested(65)))).told).toContain("more than 64 levels");
  const body = `{"stop_reason":"tool_use","content":[{"type":"tool_use","id":"a","name":"finish","input":${nested(100_000)}}]}`;
  const run = await shop(
    [new Response(body, { headers: { "content-type": "application/json" } }), finish({ data: 1 })],
    { finish: schema },
  ).go();
  expect([resultsIn(run)[0].content, parseRun(JSON.stringify(run)).stop]).toEqual([
    expect.stringContaining("more than 64 levels"),
    "finish",
  ]);
  await expectSendable(run);
});

/** A random schema together with a generator of values that are valid for it. */
const { pair: pairs } = fc.letrec((tie) => {
  const text = fc.oneof(fc.string(), fc.constantFrom('["x"]', '{"a":1}', "Red", "<b>x</b>", "null"));
  const record = (fields) => ({
    schema: z.object(
      Object.fromEntries(fields.map(([key, { schema }, optional]) => [key, optional ? schema.optional() : schema])),
    ),
    values: fc.record(Object.fromEntries(fields.map(([key, { values }]) => [key, values])), {
      requiredKeys: fields.filter((field) => !field[2]).map(([key]) => key),
      noNullPrototype: true,
    }),
  });
  const fields = fc.uniqueArray(fc.tuple(fc.constantFrom("a", "b", "result", "output"), tie("pair"), fc.boolean()), {
    selector: ([key]) => key,
    maxLength: 3,
  });
  return {
    pair: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(
        { schema: z.string(), values: text },
        { schema: z.int(), values: fc.integer() },
        { schema: z.enum(["red", "Green"]), values: fc.constantFrom("red", "Green") },
      ),
      fields.map(record),
      fields.map(record),
      tie("pair").map(({ schema, values }) => ({
        schema: z.array(schema),
        values: fc.array(values, { maxLength: 3 }),
      })),
      tie("pair").map(({ schema, values }) => ({ schema: schema.nullable(), values: fc.option(values) })),
      tie("pair").map(({ schema, values }) => ({
        schema: z.record(z.string(), schema),
        values: fc.dictionary(fc.constantFrom("a", "k"), values, { noNullPrototype: true }),
      })),
      fc
        .tuple(tie("pair"), tie("pair"))
        .map(([a, b]) => ({ schema: z.union([a.schema, b.schema]), values: fc.oneof(a.values, b.values) })),
    ),
  };
});
const cases = pairs.chain(({ schema, values }) =>
  values.map((value) => ({ schema: z.object({ field: schema }), value: { field: value } })),
);

test("a valid value is never rejected or altered, with repair on or off", async () => {
  const property = fc.asyncProperty(cases, fc.boolean(), async ({ schema, value }, repair) => {
    const { run } = await attempt(schema, value, { repair });
    expect([run.payload, run.turns[0].repairs]).toEqual([value, undefined]);
  });
  await fc.assert(property, { seed: 3, numRuns: 1000 });
});

test("a mended value always validates, and nothing is lost from it", async () => {
  const damage = (value, dice) => {
    const roll = dice.next().value;
    if (typeof value === "string") return roll === 0 ? value.toUpperCase() : value;
    if (typeof value !== "object" || value === null) return value;
    const inner = Array.isArray(value)
      ? value.map((item) => damage(item, dice))
      : Object.fromEntries(Object.entries(value).map(([key, item]) => [key, damage(item, dice)]));
    return (
      [JSON.stringify(inner), { wrapped: inner }, Array.isArray(inner) ? inner : { a: null, ...inner }][roll] ?? inner
    );
  };
  let mended = 0;
  const property = fc.asyncProperty(cases, fc.infiniteStream(fc.nat(5)), async ({ schema, value }, dice) => {
    const { run } = await attempt(schema, damage(value, dice), { repair: true });
    if (run.stop !== "finish") return;
    if (run.turns[0].repairs) mended++;
    expect(run.payload).toEqual(run.payloadInput);
    expect((await attempt(schema, run.payloadInput)).run.payload).toEqual(run.payload);
  });
  await fc.assert(property, { seed: 4, numRuns: 600 });
  expect(mended).toBeGreaterThan(100);
});

test.each([
  [z.number().min(100, "must be in cents"), 12, "(at least 100); must be in cents"],
  [z.enum(["a"], "Invalid team: ask the user"), "b", "Invalid team: ask the user"],
  [z.email(), "b", "expected a string (format email)"],
  [
    z.record(z.string().regex(/^[a-z]+$/), z.number()),
    { EN: 1 },
    "`v.EN`: this key is not allowed; each key must be a string (matching",
  ],
  [z.partialRecord(z.enum(["en", "fr"]), z.number()), { EN: 1 }, 'each key must be one of "en", "fr"'],
])("a rejection keeps the author's words, and says which keys are allowed: %#", async (schema, v, words) => {
  expect((await attempt(z.object({ v: schema }), { v })).told).toContain(words);
});
