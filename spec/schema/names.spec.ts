import { defineAgent } from "finial";
import { jsonSchema } from "finial/json-schema";
import { scriptedClient } from "finial/testing";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { z as z3 } from "zod/v3";
import { attempt, finish, MODEL, shop } from "../support/shop";

const text = { type: "string" };
const Task = z.object({ "due date": z.string().min(2), "ids[]": z.array(z.object({ "a b": z.int() })) });
const sent = { due_date: "May", ids: [{ "a b": 1 }] };
const task = { "due date": "May", "ids[]": [{ "a b": 1 }] };

describe("a top-level field whose name the API refuses", () => {
  test.each([false, true])("has an alias on the wire only (strict: %s)", async (strict) => {
    const { run, wire } = await attempt(Task, sent, { strict });
    expect([Object.keys(wire.properties), wire.required]).toEqual([Object.keys(sent), Object.keys(sent)]);
    expect([run.payload, run.payloadInput]).toEqual([task, task]);
    const agent = defineAgent({ model: MODEL, finish: Task });
    expect((await agent.parse(JSON.stringify(run))).payload).toEqual(task);
  });

  test("reaches a tool, and leaves a format, under the user's name", async () => {
    const lookup = { input: Task, run: vi.fn() };
    const run = await shop([{ call: "lookup", input: sent }, finish()], { lookup }).go();
    expect([lookup.run.mock.calls[0][0], run.calls[0].input]).toEqual([task, task]);
    const client = scriptedClient([JSON.stringify(sent)]);
    expect(await defineAgent({ model: MODEL, client, finish: Task, exit: "format" }).invoke("Go.")).toEqual(task);
  });

  test("is rejected and repaired under its alias", async () => {
    const schema = Task.refine(() => false, { path: ["due date"], message: "too soon" });
    expect((await attempt(schema, sent)).told).toContain('`due_date`: got "May"; too soon');
    expect((await attempt(Task, { ids: [] })).told).toContain("`due_date`: missing");
    expect((await attempt(Task, { ...sent, ids: '[{"a b":1}]' }, { repair: true })).run.payload).toEqual(task);
  });

  test("collides with no other, and keeps its meaning", async () => {
    const names = ["a b", "a_b", "a/b", "名前", "", "é", "x".repeat(65), "x".repeat(66)];
    const schema = z.object(Object.fromEntries(names.map((name) => [name, z.literal(name)])));
    const { wire } = await attempt(schema, {});
    const aliases = Object.keys(wire.properties);
    for (const alias of aliases) expect(alias).toMatch(/^[a-zA-Z0-9_.-]{1,64}$/);
    expect(wire.description).toContain('`field` stands for "名前"');
    const { run } = await attempt(schema, Object.fromEntries(aliases.map((alias, at) => [alias, names[at]])));
    expect(run.payload).toEqual(Object.fromEntries(names.map((name) => [name, name])));
  });

  test("cannot also be sent as an extra key of an open object", async () => {
    const { told } = await attempt(Task.loose(), { ...sent, "due date": "June" });
    expect(told).toContain("this field is called `due_date`");
  });

  test("is renamed wherever the root names it", async () => {
    const schema = jsonSchema({
      properties: { "a b": text, c: { $ref: "#/properties/a%20b" }, d: text },
      dependentRequired: { c: ["a b"] },
      dependentSchemas: { d: { not: { required: ["a b"] } } },
      examples: [{ "a b": "" }],
    });
    const { wire, told } = await attempt(schema, { c: "" });
    expect(JSON.stringify(wire) + told).not.toMatch(/a( |%20)b\b/);
    expect(told).toContain("must have property a_b");
  });

  test("keeps the user's name where the root recurs", async () => {
    const Tree = z3.lazy(() => z3.object({ "sub trees": z3.array(Tree) }));
    const input = { sub_trees: [{ "sub trees": [{ "sub trees": [] }] }] };
    const { run, wire } = await attempt(Tree, input);
    expect(run.payload).toEqual({ "sub trees": input.sub_trees });
    expect(jsonSchema(wire)["~standard"].validate(input)).not.toHaveProperty("issues");
  });

  test.each([
    { propertyNames: { pattern: " " } },
    { patternProperties: { _: text } },
    { not: { $ref: "#/$defs/a" }, $defs: { a: { required: ["a b"] } } },
  ])("is refused beside %o", (rest) => {
    const finish = jsonSchema({ properties: { "a b": text }, ...rest });
    expect(() => defineAgent({ model: MODEL, finish })).toThrow(/`a b` is a name that the API refuses/);
  });
});
