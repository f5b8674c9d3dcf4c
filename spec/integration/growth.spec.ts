import { createProducer, createWorker } from "finial/bullmq";
import Redis from "ioredis";
import { expect, onTestFinished, test } from "vitest";
import { bytesReceived, growingAgent, SHAPES } from "../support/growth.mjs";
import { startRedis } from "../support/redis.ts";

test.each(Object.entries(SHAPES))("ten times the %s send Redis at most 15 times the bytes", async (_, shape) => {
  const { connection } = await startRedis();
  const redis = new Redis(connection);
  onTestFinished(() => redis.disconnect());
  async function bytesFor(size) {
    const [agent, options] = [growingAgent(shape(size)), { queue: `q${size}`, connection }];
    const [producer, worker] = [createProducer(agent, options), createWorker(agent, options)];
    const before = await bytesReceived(redis);
    await producer.enqueue("a", "Go.");
    expect((await producer.result("a")).calls).toHaveLength(size);
    const bytes = (await bytesReceived(redis)) - before;
    await Promise.all([worker.close(), producer.close()]);
    expect((await redis.hkeys(`bull:q${size}:run-a`)).filter((name) => name.startsWith("finial"))).toEqual([]);
    return bytes;
  }
  expect((await bytesFor(200)) / (await bytesFor(20))).toBeLessThanOrEqual(15);
});
