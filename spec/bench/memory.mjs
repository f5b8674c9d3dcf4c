// Prints the megabytes of heap that 1,000 ten-step runs add, when all are waiting for their last reply.

import { contenders, fakeClient } from "./contenders.mjs";

const [RUNS, STEPS] = [1000, 10];
const name = process.argv[2];
const run = await contenders[name]();
const heap = () => {
  gc();
  return process.memoryUsage().heapUsed / 1e6;
};

const held = [];
function hold(step) {
  if (step < STEPS - 1) return;
  return new Promise((resolve) => {
    if (held.push(resolve) < RUNS) return;
    console.log(String(heap() - before));
    for (const release of held) release();
  });
}
const client = fakeClient(STEPS, name === "tool runner", (body) => body.split('"tool_result"').length - 1, hold);
const before = heap();
await Promise.all(Array.from({ length: RUNS }, () => run(client)));
