import { tool } from "finial";
import { createProducer, createWorker } from "finial/bullmq";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { startRedis } from "../support/redis.ts";
import { finish, refund, shop } from "../support/shop.ts";
import { clientOver } from "../support/wires.ts";

test("on a queue, a run falls back to another API, and takes a result and an edit", async () => {
  const tools = [
    tool({ name: "ask", description: "", input: z.object({}), external: true }),
    tool({
      name: "refund",
      description: "",
      input: z.object({ id: z.string() }),
      needsApproval: true,
      run: ({ id }) => id,
    }),
  ];
  const fallback = [{ model: "gpt-6.1-sol", client: clientOver("responses", [[{ call: "ask" }, refund()], finish()]) }];
  const { agent, client } = shop([{ status: 529 }], { tools, fallback });
  const options = { queue: "shop", connection: (await startRedis()).connection, onError() {} };
  const [producer, worker] = [createProducer(agent, options), createWorker(agent, options)];
  onTestFinished(() => Promise.all([worker.close(), producer.close()]));

  await producer.enqueue("a", "Go.");
  const [asked, gated] = (await producer.result("a")).pending.map(({ id }) => id);
  await expect(producer.resume("a", { approvals: { [gated]: { input: { id: 7 } } } })).rejects.toThrow(/does not fit/);
  await producer.resume("a", { results: { [asked]: new Set([1n]) }, approvals: { [gated]: { input: { id: "B2" } } } });
  expect(await producer.result("a")).toMatchObject({
    stop: "finish",
    model: "gpt-6.1-sol",
    calls: [{ result: ["1"] }, { result: "B2" }],
  });
  expect(client.requests).toHaveLength(1);
});
