import { toStandardJsonSchema } from "@valibot/to-json-schema";
import { type } from "arktype";
import { jsonSchema } from "finial/json-schema";
import * as v from "valibot";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { z as z3 } from "zod/v3";
import { attempt, finish, shop } from "../support/shop";

const inZod = (z) => (name) => {
  const team = z.object({ [name]: z.string().optional() });
  return team.extend({ rows: z.array(team.nullable()) });
};

describe.each([
  ["Zod 4", inZod(z)],
  ["Zod 3", inZod(z3)],
  [
    "Valibot",
    (name) => {
      const team = { [name]: v.optional(v.string()) };
      return toStandardJsonSchema(v.object({ ...team, rows: v.array(v.object(team)) }));
    },
  ],
  ["ArkType", (name) => type({ [`${name}?`]: "string", rows: type({ [`${name}?`]: "string" }).array() })],
  [
    "JSON Schema",
    (name) => {
      const team = { [name]: { type: "string" } };
      return jsonSchema({ properties: { ...team, rows: { items: { properties: team }, uniqueItems: true } } });
    },
  ],
])("in %s", (_, schemaWith) => {
  test.each(["constructor", "toString", "hasOwnProperty"])("the optional field %s may be left out", async (name) => {
    const { payload } = (await attempt(schemaWith(name), { rows: [{}] })).run;
    expect(JSON.stringify(payload)).toBe('{"rows":[{}]}');
    for (const object of [payload, payload.rows[0]]) {
      expect([Object.getPrototypeOf(object), Object.hasOwn(object, name)]).toEqual([Object.prototype, false]);
    }
    expect((await attempt(schemaWith(name), { rows: [{ [name]: "a" }] })).run.payload.rows[0][name]).toBe("a");
    expect((await attempt(schemaWith(name), { rows: [{ [name]: 1 }] })).told).toContain(`rows[0].${name}`);
  });
});

test("an absent field takes its default, and never an inherited function", async () => {
  const schema = z.object({ "a b": z.int(), constructor: z.string().default("none"), valueOf: z.any().optional() });
  const { payload } = (await attempt(schema, { a_b: 1 })).run;
  expect(Object.entries(payload).flat()).toEqual(["a b", 1, "constructor", "none"]);
});

test("a tool gets ordinary objects, also from a library that clones its input", async () => {
  const lookup = { input: type({ "constructor?": "string", n: "string.numeric.parse" }), run: vi.fn() };
  await shop([{ call: "lookup", input: { n: "1" } }, finish()], { lookup }).go();
  expect(lookup.run.mock.calls[0][0]).toStrictEqual({ n: 1 });
});

test.each([
  z.object({ ["__proto__"]: z.number().optional() }),
  jsonSchema({ properties: { ["__proto__"]: { type: "number" } } }),
])("a field called __proto__ may be left out, and is never dropped or unchecked: %#", async (schema) => {
  expect((await attempt(schema, {})).run.stop).toBe("finish");
  expect((await attempt(schema, { ["__proto__"]: "x" })).run.stop).toBe("invalid_finish");
  const { run } = await attempt(schema, { ["__proto__"]: 1 });
  expect(JSON.stringify(run.payload) ?? run.stop).toBeOneOf(['{"__proto__":1}', "invalid_finish"]);
});
