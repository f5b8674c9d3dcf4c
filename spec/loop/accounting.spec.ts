import { tool } from "finial";
import { runDataset } from "finial/dataset";
import { expect, test } from "vitest";
import { z } from "zod";
import { linesOf, scratch } from "../support/files.ts";
import { at, finish, lookup, shop } from "../support/shop";

test("a run whose raised cap was refused resumes with the last cap that the model took", async () => {
  const { agent, go, client } = shop([
    at("max_tokens"),
    { status: 400, message: "max_tokens: 16384 > 8192" },
    finish(),
  ]);
  await agent.resume(await go());
  expect(client.requests.map(({ max_tokens }) => max_tokens)).toEqual([8192, 16384, 8192]);
});

test("a cost that was unknown once stays unknown", async () => {
  const child = shop([finish()], { model: "unpriced" }).agent;
  const ask = tool({
    name: "ask",
    description: "",
    input: z.object({}),
    run: (_, parent) => child.run("?", { parent }),
  });
  const run = await shop([{ call: "ask" }, finish()], { tools: [ask] }).go();
  expect([run.stop, run.costUsd]).toEqual(["finish", undefined]);
});

test("a job counts a resumed run's earlier cost once, at every later start", async () => {
  const { agent } = shop([lookup(), { status: 500 }, finish()]);
  const out = scratch()("results.jsonl");
  const costs = [];
  for (let start = 0; start < 3; start++) costs.push((await runDataset(agent, ["Go."], { out })).costUsd);
  const [failed, finished] = linesOf(out).map(({ run }) => run.costUsd);
  expect(costs).toEqual([failed, finished, finished].map((cost) => expect.closeTo(cost, 10)));
});
