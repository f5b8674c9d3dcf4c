import { createWorker } from "finial/bullmq";
import agent, { context } from "./shop-agent.mjs";

const connection = { host: "127.0.0.1", port: Number(process.env.REDIS_PORT) };

const worker = createWorker(agent, {
  queue: "shop",
  connection,
  context,
  concurrency: 10,
  lockMs: 1500,
  graceMs: 200,
  onError() {},
});

process.once("SIGTERM", () => worker.close());
