import { jsonSchema } from "finial/json-schema";
import { expect, test } from "vitest";
import { attempt } from "../support/shop";
import { rowsOf } from "./rows";

const rows = rowsOf("schemas.jsonl");
const wasRefused = ({ api }) => api && api.status !== 200;
const REFUSAL =
  /recursive|record or an open object|may be any value|fails to compile|circle|points to nothing|not a local pointer/;

/** The scripted client answers 400 for an illegal root, and for a strict schema outside the subset. */
async function expectLegal(schema, strict) {
  const { run, wire } = await attempt(jsonSchema(schema), {}, { strict });
  expect([run.error, wire.type]).toEqual([undefined, "object"]);
}

async function isLegalOrRefused(schema) {
  const refusal = await expectLegal(schema, true).catch((thrown) => thrown);
  if (refusal) expect(refusal).toMatchObject({ name: "TypeError", message: expect.stringMatching(REFUSAL) });
  return refusal ? "refused" : "legal";
}

test.each(rows.filter((row) => !wasRefused(row)))(
  "$id defines a finish tool with a legal root",
  async ({ schema, api }) => {
    await expectLegal(schema, false);
    if (api?.used_as === "strict_tool") await expectLegal(schema, true);
    else await isLegalOrRefused(schema);
  },
);

test("each schema that the API refused is made legal, if only its root was at fault, or refused at definition", async () => {
  const refused = rows.filter(wasRefused);
  const outcomes = await Promise.all(refused.map(({ schema }) => isLegalOrRefused(schema)));
  const legal = refused
    .filter((_, at) => outcomes[at] === "legal")
    .map(({ id }) => id.replace(/^wire\/record_|-\w+$/g, ""));
  expect([refused.length, legal.sort()]).toEqual([13, ["root_one_of", "scalar_ref", "scalar_root"]]);
});
