import { jsonSchema } from "finial/json-schema";
import { expect, test, vi } from "vitest";
import { z as z3 } from "zod/v3";
import { attempt } from "../support/shop";

const DRAFT_4 = "http://json-schema.org/draft-04/schema#";
const count = { type: "integer" };
const holding = (v, rest) => ({ type: "object", properties: { v }, required: ["v"], ...rest });
const point = z3.object({ x: z3.number() });

/** A Standard Schema that takes anything, so that only finial reads its JSON Schema. */
const unchecked = (source) => ({
  "~standard": { version: 1, vendor: "test", validate: (value) => ({ value }), jsonSchema: { input: () => source } },
});

const SOURCES = [
  ["a draft-04 id", holding({ id: "v", ...count }, { $schema: DRAFT_4, id: "https://example.com/a" }), 1, "x"],
  ["an id without $schema", holding({ $ref: "#n" }, { id: "a", definitions: { n: { id: "#n", ...count } } }), 1, "x"],
  ["a draft-04 bound", holding({ minimum: 1, exclusiveMinimum: true }, { $schema: DRAFT_4 }), 2, 1],
  ["repeated ids", holding({ id: "/", items: { id: "/", ...count } }, { $schema: DRAFT_4, id: "/" }), [1], ["x"]],
  ["OpenAPI's nullable", holding({ ...count, nullable: true }), null, "x"],
  ["nullable without a type", holding({ enum: [1, null], nullable: true }), null, "x"],
  ["an $anchor", holding({ $ref: "#n" }, { $defs: { n: { $anchor: "n", ...count } } }), 1, "x"],
  ["an $id", holding({ $ref: "n" }, { $id: "https://example.com/a", $defs: { n: { $id: "/n", ...count } } }), 1, "x"],
  [
    "a pointer under a nested $id",
    holding({ $id: "urn:example:v", $ref: "#/$defs/n", $defs: { n: count } }, { $defs: { n: { type: "string" } } }),
    1,
    "x",
  ],
  ["an escaped pointer", holding({ $ref: "#/$defs/a~1b%25" }, { $defs: { "a/b%": count } }), 1, "x"],
  [
    "a pointer into a tuple",
    holding({ items: [count], additionalItems: { $ref: "#/properties/v/items/0" } }),
    [1, 2],
    [1, "x"],
  ],
  [
    "OpenAPI components",
    holding({ $ref: "#/components/a" }, { components: { a: { items: [{ $ref: "#/components/n" }] }, n: count } }),
    [1],
    ["x"],
  ],
  ["a $dynamicRef", holding({ $dynamicRef: "#n" }, { $defs: { n: { $dynamicAnchor: "n", ...count } } }), 1, "x"],
];

test.each([
  ...SOURCES.map(([name, source, good, bad]) => [name, jsonSchema(source), good, bad]),
  ["Zod 3's tuple of one schema", z3.object({ v: z3.tuple([point, point]) }), [{ x: 1 }, { x: 2 }], [{ x: 1 }, {}]],
  [
    "a Zod 3 schema shared under an odd key",
    z3.object({ v: z3.object({ "a/b %": point.optional(), c: point }) }),
    { c: { x: 1 } },
    { c: {} },
  ],
])("%s is enforced, also by the wire schema alone", async (_, schema, good, bad) => {
  const { run, wire } = await attempt(schema, { v: good });
  expect([run.payload, (await attempt(schema, { v: bad })).run.stop]).toEqual([{ v: good }, "invalid_finish"]);
  expect(JSON.stringify(wire)).not.toMatch(/"\$?id"|nchor"|"\$ref":"(?!#\/)/);
  const { validate } = jsonSchema(wire)["~standard"];
  expect([good, bad].map((v) => "issues" in validate({ v }))).toEqual([false, true]);
});

test.each(SOURCES)("%s needs no Ajv to reach the wire", async (_, source, v) => {
  expect((await attempt(unchecked(source), { v })).wire).toEqual((await attempt(jsonSchema(source), { v })).wire);
});

test("references follow a root that travels under `result`", async () => {
  const schema = jsonSchema({ $anchor: "tree", type: "array", items: { anyOf: [count, { $ref: "#tree" }] } });
  expect((await attempt(schema, { result: [1, [2]] })).run.payload).toEqual([1, [2]]);
  expect((await attempt(schema, { result: [1, ["x"]] })).told).toContain("`result[1][0]`");
});

test.each([
  [{ $id: "https://example.com/a", items: { $ref: "b" } }, /nothing is fetched/],
  [{ items: { $ref: "#gone" } }, /points to nothing/],
  [{ $ref: "#n", $defs: { a: { $anchor: "n" }, b: { $anchor: "n" } } }, /could mean two schemas/],
])("a reference without one target is refused, and not fetched: %o", (source, message) => {
  const fetch = vi.spyOn(globalThis, "fetch").mockRejectedValue(new Error("fetched"));
  expect(() => jsonSchema(source)).toThrow(message);
  expect(fetch).not.toHaveBeenCalled();
  fetch.mockRestore();
});
