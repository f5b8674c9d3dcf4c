import { type } from "arktype";
import { jsonSchema } from "finial/json-schema";
import { expect, test, vi } from "vitest";
import { z } from "zod";
import { z as z3 } from "zod/v3";
import { attempt, finish, resultsIn, shop } from "../support/shop";

const ID = JSON.parse("9007199254740993");

test.each([
  [z.number(), ID, "v"],
  [z.number(), -ID, "v"],
  [z.number(), 1e19, "v"],
  [z.number(), JSON.parse("123456789012345678901234567890"), "v"],
  [z.coerce.string(), ID, "v"],
  [z.any(), { ids: [1, ID] }, "v.ids[1]"],
  [z.union([z.object({ a: z.number() }), z.object({ b: z.string() })]), { a: ID }, "v.a"],
  [z.string().catch(""), ID, "v"],
])("a number that may have lost digits is rejected: %#", async (schema, v, path) => {
  const { run, told } = await attempt(z.object({ v: schema }), { v }, { repair: true });
  expect(run.rejected.issues.map((issue) => issue.path)).toEqual([path]);
  expect(told).toMatch(/digits may be lost.*as a string/);
});

test.each([z3.object({ id: z3.number() }), type({ id: "number" }), jsonSchema({ type: "object" })])(
  "no tool runs on a rounded id: %#",
  async (input) => {
    const lookup = { input, run: vi.fn() };
    const run = await shop([{ call: "lookup", input: { id: ID } }, finish()], { lookup }).go();
    expect(lookup.run).not.toHaveBeenCalled();
    expect(resultsIn(run)[0].content).toContain("digits may be lost");
  },
);

test("repair does not round a number that arrived in a string", async () => {
  const { run } = await attempt(
    z.object({ ids: z.array(z.number()) }),
    { ids: "[9007199254740993]" },
    { repair: true },
  );
  expect(run.stop).toBe("invalid_finish");
});

test.each([5.97e24, -6.02214076e23, Number.MAX_SAFE_INTEGER, 0.1 + 0.2])("%d passes", async (v) => {
  expect((await attempt(z.object({ v: z.number() }), { v })).run.payload).toEqual({ v });
});

test.each([
  [1234567.89, 0.01, true],
  [-98765432109.87, 0.01, true],
  [0, 0.01, true],
  [0.1 + 0.2, 0.1, true],
  [3e-8, 1e-8, true],
  [1234567.891, 0.01, false],
  [1e-12, 1, false],
  [Number.MAX_SAFE_INTEGER, 2, false],
])("%d is a multiple of %d: %s", async (v, multipleOf, isMultiple) => {
  const { run, told } = await attempt(jsonSchema({ properties: { v: { type: "number", multipleOf } } }), { v });
  expect(run.stop).toBe(isMultiple ? "finish" : "invalid_finish");
  if (!isMultiple) expect(told).toContain(`must be multiple of ${multipleOf}`);
});

test.each([z, z3])("Zod takes a large price, and no fraction of a cent: %#", async (z) => {
  const schema = z.object({ v: z.number().multipleOf(0.01) });
  expect((await attempt(schema, { v: 1234567.89 })).run.stop).toBe("finish");
  expect((await attempt(schema, { v: 1234567.891 })).run.stop).toBe("invalid_finish");
});
