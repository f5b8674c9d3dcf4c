// A producer and two worker processes. The model is scripted unless you add --live.
//   REDIS_URL=redis://127.0.0.1:6379 npx jiti examples/queue/main.ts

import { fork } from "node:child_process";
import { fileURLToPath } from "node:url";
import { createProducer } from "finial/bullmq";
import { destination } from "../router.ts";
import { support } from "../support.ts";

const url = process.env.REDIS_URL;
if (!url) throw new Error("Set REDIS_URL to a Redis that this example may write to.");

// Through jiti, since Node 20 runs no TypeScript by itself.
const jiti = new URL("../../node_modules/jiti/lib/jiti-cli.mjs", import.meta.url);
const workerFile = fileURLToPath(new URL("worker.ts", import.meta.url));
const workers = [1, 2].map(() => fork(jiti, [workerFile, ...process.argv.slice(2)]));
const producer = createProducer(support, { queue: "tickets", connection: { url } });
const tickets = { T1: "Where is order A1?", T2: "Please refund B2.", T3: "Where is order Z9?" };

try {
  for (const [id, text] of Object.entries(tickets)) await producer.enqueue(id, text);
  for (const id of Object.keys(tickets)) {
    let run = await producer.result(id);
    while (run.stop === "needs_approval") {
      console.log(`${id}: approving ${JSON.stringify(run.pending.map(({ name }) => name))}`);
      await producer.resume(id, { approvals: Object.fromEntries(run.pending.map((call) => [call.id, true])) });
      run = await producer.result(id);
    }
    console.log(`${id}: ${destination(run)}`);
  }
  const out = process.env.OUT ?? "results.jsonl";
  const { written } = await producer.drain(out, { remove: true });
  console.log(`${written} results are in ${out}, for \`finial report\`.`);
} finally {
  for (const worker of workers) worker.kill("SIGTERM");
  await producer.close();
}
