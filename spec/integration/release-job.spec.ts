import { readFileSync } from "node:fs";
import { Queue } from "bullmq";
import { createProducer, createWorker } from "finial/bullmq";
import { Redis } from "ioredis";
import { expect, onTestFinished, test } from "vitest";
import { approveAll, sampleAgent } from "../release/sample-agents.mjs";
import { deskAgent } from "../support/desk-agent.ts";
import { inRepository, sample } from "../support/files.ts";
import { startRedis } from "../support/redis.ts";
import { finish } from "../support/shop.ts";

test("a job with the appended checkpoints of release 1e128dd goes on where it was", async () => {
  const { connection } = await startRedis();
  const options = { queue: "shop", connection, onError() {} };
  const [queue, redis] = [new Queue("shop", options), new Redis(connection)];
  await queue.add("run", {}, { jobId: "run-a" });
  await redis.hset(queue.toKey("run-a"), JSON.parse(sample("1e128dd/job-hash.json")));

  const { agent, client } = deskAgent([finish()]);
  const [producer, worker] = [createProducer(agent, options), createWorker(agent, options)];
  onTestFinished(() => Promise.all([worker.close(), producer.close(), queue.close(), redis.quit()]));
  const run = await producer.result("a");
  expect([run.stop, run.model, run.calls.length]).toEqual(["finish", "claude-opus-5-6", 4]);
  expect(JSON.stringify(client.requests)).toContain("Orders were looked up.");
});

test.each(["v1/086ee11", "v2/97c67aa"])(
  "the jobs of %s go on: new, waiting, resumed, and inside a grandchild's tool",
  async (release) => {
    const { connection } = await startRedis();
    const options = { queue: "shop", connection, onError() {} };
    const [queue, redis] = [new Queue("shop", options), new Redis(connection)];
    const hashes = readFileSync(inRepository(`spec/fixtures/${release}/job-hashes.json`), "utf8");
    for (const [id, hash] of Object.entries(JSON.parse(hashes))) {
      await queue.add("run", {}, { jobId: `run-${id}` });
      // BullMQ itself sets this field again, once a worker has seen that the job is done.
      const { finishedOn, ...fields } = hash;
      await redis.hset(queue.toKey(`run-${id}`), fields);
    }

    const { agent, client, effects } = sampleAgent();
    const [producer, worker] = [createProducer(agent, options), createWorker(agent, options)];
    onTestFinished(() => Promise.all([worker.close(), producer.close(), queue.close(), redis.quit()]));
    const ids = ["new", "resumed", "appended", "waiting"];
    const [fresh, resumed, appended, waiting] = await Promise.all(ids.map((id) => producer.result(id)));
    expect([fresh.stop, resumed.stop, appended.stop]).toEqual(["finish", "finish", "finish"]);
    expect([fresh.labels, resumed.calls[1].childCalls[0].decidedBy]).toEqual([{ team: "a" }, "ann"]);
    expect([effects.toSorted(), client.requests.length]).toEqual([["lookup A", "lookup B", "refund A 10"], 7]);

    await producer.resume("waiting", approveAll(waiting));
    expect([(await producer.result("waiting")).stop, effects.slice(3)]).toEqual(["finish", ["refund A 10"]]);
  },
);
