// The JSON Schema Test Suite, through whole runs. Put its `tests` folder in the data folder as `json-schema-suite`.

import { existsSync, readdirSync, readFileSync } from "node:fs";
import { defineAgent } from "finial";
import { jsonSchema } from "finial/json-schema";
import { scriptedClient } from "finial/testing";
import { expect, test } from "vitest";
import { finish, MODEL } from "../support/shop";
import { dataFile } from "./rows";

const suite = dataFile("json-schema-suite");
const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/** The value as a model would send it: under `result`, or with each top-level field under its name on the wire. */
function asSent(data, schema, wire) {
  if (wire.required?.[0] === "result") return { result: data };
  if (!isObject(data)) return data;
  const [names, aliases] = [schema, wire].map(({ properties = {} }) => Object.keys(properties));
  const aliasOf = (name) => (aliases.includes(name) ? name : (aliases[names.indexOf(name)] ?? name));
  return Object.fromEntries(Object.entries(data).map(([name, value]) => [aliasOf(name), value]));
}

async function outcomesOf({ schema, tests }, $schema) {
  try {
    const source = jsonSchema(isObject(schema) ? { $schema, ...schema } : schema);
    return await runAll(defineAgent({ model: MODEL, finish: source, limits: { rejections: 0 } }), schema, tests);
  } catch ({ message }) {
    return tests.map(({ valid }) => (!valid && message.includes("admits no value") ? "right" : "refused"));
  }
}

async function runAll(agent, schema, tests) {
  const client = scriptedClient(["Prose."]);
  await agent.run("Go.", { client });
  const wire = client.requests[0].tools[0].input_schema;
  const outcomes = tests.map(async ({ data, valid }) => {
    const { stop } = await agent.run("Go.", { client: scriptedClient([finish(asSent(data, schema, wire))]) });
    if ((stop === "finish") === valid) return "right";
    return valid ? "stricter" : "looser";
  });
  return Promise.all(outcomes);
}

test.skipIf(!existsSync(suite)).each([
  ["draft4", "http://json-schema.org/draft-04/schema#", { right: 583, refused: 21, stricter: 6 }],
  ["draft6", "http://json-schema.org/draft-06/schema#", { right: 794, refused: 27, stricter: 8 }],
  ["draft7", "http://json-schema.org/draft-07/schema#", { right: 878, refused: 27, stricter: 8 }],
  ["draft2019-09", "https://json-schema.org/draft/2019-09/schema", { right: 1166, refused: 46, stricter: 15 }],
  ["draft2020-12", "https://json-schema.org/draft/2020-12/schema", { right: 1149, refused: 77, stricter: 31 }],
])("the cases of %s end as docs/schemas.md says", { timeout: 300_000 }, async (draft, $schema, expected) => {
  const counts = {};
  for (const file of readdirSync(`${suite}/${draft}`).filter((name) => name.endsWith(".json"))) {
    for (const group of JSON.parse(readFileSync(`${suite}/${draft}/${file}`, "utf8"))) {
      for (const outcome of await outcomesOf(group, $schema)) counts[outcome] = (counts[outcome] ?? 0) + 1;
    }
  }
  expect(counts).toEqual(expected);
});
