import { expect, test } from "vitest";
import { z } from "zod";
import { attempt } from "../support/shop";

const labels = [...Array.from({ length: 76 }, (_, n) => `card_payment_problem_${n}`), "verify_my_identity"];
const Label = z.enum(labels);
const typo = "verify_my_identiy";

test.each([
  ["an enum", Label, typo],
  ["an enum, in capitals", Label, typo.toUpperCase()],
  ["a nullable enum", Label.nullable(), typo],
  ["a union of literals", z.union(labels.map((label) => z.literal(label))), typo],
  ["a list", z.array(Label), [typo]],
  ["tags", z.union(labels.map((label) => z.object({ tag: z.literal(label) }))), { tag: typo }],
  ["a record's keys", z.partialRecord(Label, z.number()), { [typo]: 1 }],
  [
    "an object's fields",
    z.object(Object.fromEntries(labels.map((label) => [label, z.any().optional()]))),
    { [typo]: 1 },
  ],
])("a rejection that cannot list all of %s starts with the nearest", async (_, schema, v) => {
  expect((await attempt(z.object({ v: schema }), { v })).told).toMatch(/(one of "|only `)verify_my_identity/);
});

test("a short enum keeps its order", async () => {
  expect((await attempt(z.object({ v: z.enum(["red", "green"]) }), { v: "gren" })).told).toContain('"red", "green"');
});
