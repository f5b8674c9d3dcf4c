import fc from "fast-check";
import { expect, test } from "vitest";
import { z } from "zod";
import { z as z3 } from "zod/v3";
import { attempt } from "../support/shop";

const FIELDS = {
  text: (z) => z.string(),
  number: (z) => z.number(),
  optional: (z) => z.string().optional(),
  defaulted: (z) => z.string().default("d"),
  email: (z) => z.string().email(),
  refined: (z) => z.string().refine((text) => text !== "x"),
  coerced: (z) => z.coerce.number(),
  narrow: (z) => z.object({ p: z.number() }),
  wide: (z) => z.object({ p: z.number(), q: z.number() }),
};
const keyed = (value) => fc.dictionary(fc.constantFrom("a", "b", "c"), value, { minKeys: 1, noNullPrototype: true });
const members = fc.array(keyed(fc.constantFrom(...Object.keys(FIELDS))), { minLength: 2, maxLength: 3 });
const SAMPLES = {
  text: "x",
  number: 1,
  optional: "y",
  defaulted: "y",
  email: "a@b.co",
  refined: "y",
  coerced: "5",
  narrow: { p: 1 },
  wide: { p: 1, q: 2 },
};

const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));
const pathsIn = (value) =>
  Object.entries(value).flatMap(([key, held]) => [
    key,
    ...(typeof held === "object" ? pathsIn(held).map((inner) => `${key}.${inner}`) : []),
  ]);

test.each([
  ["Zod 4", z],
  ["Zod 3", z3],
])("a union of objects in %s never loses a field, and takes a value that Zod keeps whole", async (_, z) => {
  const property = fc.asyncProperty(
    members,
    fc.nat(),
    fc.option(keyed(fc.constantFrom("x", 1)), { freq: 2 }),
    async (kinds, pick, noise) => {
      const schema = z.object({
        v: z.union(kinds.map((member) => z.object(mapValues(member, (kind) => FIELDS[kind](z))))),
      });
      const input = { v: { ...mapValues(kinds[pick % kinds.length], (kind) => SAMPLES[kind]), ...noise } };
      const isWhole = (output) => pathsIn(input).every((path) => pathsIn(output).includes(path));
      const [{ payload }, { data }] = [(await attempt(schema, input)).run, schema.safeParse(input)];
      if (payload) expect(isWhole(payload)).toBe(true);
      if (data && isWhole(data)) expect(payload).toEqual(data);
    },
  );
  await fc.assert(property, { seed: 5, numRuns: Number(process.env.RUNS ?? 500) });
});
