import { scriptedClient } from "finial/testing";
import { expect, test } from "vitest";
import { investigator } from "../../examples/final-call.ts";
import { defineReader } from "../../examples/questions/agent.ts";
import { readInvoice } from "../../examples/typed-function.ts";
import { serve } from "../support/api.ts";
import { finial, scratch, startScript } from "../support/files.ts";
import { finish } from "../support/shop.ts";

test("the demo says that it is scripted, and shows each kind of ending", async () => {
  const { code, stdout } = await startScript("examples/demo.ts").ended;
  expect(code).toBe(0);
  expect(stdout).toMatch(
    /scripted[\s\S]*=> reply[\s\S]*is rejected[\s\S]*=> close[\s\S]*end_turn_without_finish[\s\S]*nothing is resolved[\s\S]*to a person: the confidence is 0.6/,
  );
});

test("the demo runs on any server that speaks the Messages API", async () => {
  const model = scriptedClient(() => finish({ status: "needs_human", answer: "From the server." }));
  const { ANTHROPIC_BASE_URL: url } = await serve(model);
  const { stdout } = await startScript("examples/demo.ts", ["--base-url", url, "--model", "mine"]).ended;
  expect([stdout.match(/=> escalate: "From the server."/g).length, model.requests[0].model]).toEqual([6, "mine"]);
});

test("the typed function returns a value", async () => {
  const client = scriptedClient([finish({ vendor: "Acme", cents: 1200, due: "2030-01-31" })]);
  expect(await readInvoice({ email: "…" }, { client })).toEqual({
    vendor: "Acme",
    cents: 1200,
    due: new Date("2030-01-31"),
  });
});

test("the final call turns the work into a payload", async () => {
  const payload = { orders: [{ id: "A1", state: "shipped" }], summary: "Shipped." };
  const client = scriptedClient([
    { call: "lookup_order", input: { id: "A1" } },
    "It has shipped.",
    JSON.stringify(payload),
  ]);
  expect(await investigator.run("A1?", { client })).toMatchObject({ stop: "finish", payload, steps: 3 });
});

test("the reader turns an invented answer into impossible", async () => {
  const results = [
    { status: "answered", answer: "1850" },
    { status: "impossible", reason: "No year is given." },
  ];
  const client = scriptedClient(results.map((result) => finish({ result })));
  expect(await defineReader({ client }).invoke({ context: "It is old.", question: "When was it built?" })).toEqual(
    results[1],
  );
});

test("the questions run and are scored without a key", async () => {
  const out = scratch()("results.jsonl");
  await finial(["run", "examples/questions/offline.ts", "examples/questions/sample.jsonl", "--out", out]);
  const { stops, score } = JSON.parse(
    (await finial(["report", out, "--score", "examples/questions/score.ts", "--json"])).stdout,
  );
  expect([stops, score.right]).toEqual([{ finish: 12 }, 9]);
});
