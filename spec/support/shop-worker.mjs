import { createWorker } from "finial/bullmq";
import agent, { context } from "./shop-agent.mjs";

const connection = { host: "127.0.0.1", port: Number(process.env.REDIS_PORT) };

createWorker(agent, { queue: "shop", connection, context, concurrency: 10, lockMs: 1500, onError() {} });
