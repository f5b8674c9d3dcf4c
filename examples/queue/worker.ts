// One worker. Start as many as you like, on any machine that reaches the Redis.

import { createWorker } from "finial/bullmq";
import { support } from "../support.ts";

const worker = createWorker(support, { queue: "tickets", connection: { url: process.env.REDIS_URL } });

process.once("SIGTERM", () => worker.close());
