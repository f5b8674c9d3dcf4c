import { readFileSync, statSync } from "node:fs";
import { runDataset } from "finial/dataset";
import { expect, test } from "vitest";
import { scratch } from "../support/files.ts";
import { growingAgent, SHAPES } from "../support/growth.mjs";
import { finish, lookup, never, refund, shop } from "../support/shop.ts";

test.each(Object.entries(SHAPES))("ten times the %s write at most 15 times the bytes", async (_, shape) => {
  async function bytesFor(size) {
    const out = scratch()("results.jsonl");
    let bytes = 0;
    // At the row's end its checkpoints are still there, and too few to have been compacted.
    const onProgress = () => (bytes = statSync(out).size + statSync(`${out}.checkpoints`).size);
    expect((await runDataset(growingAgent(shape(size)), ["Go."], { out, onProgress })).stops).toEqual({ finish: 1 });
    return bytes;
  }
  const [few, many] = [await bytesFor(20), await bytesFor(200)];
  expect([many > 200 * 2048, many / few <= 15]).toEqual([true, true]);
});

test("a turn's appended answers are all there after a crash", async () => {
  const at = scratch();
  const controller = new AbortController();
  async function crash() {
    await new Promise((resolve) => setTimeout(resolve, 50));
    at("copy.jsonl", "");
    at("copy.jsonl.checkpoints", readFileSync(at("results.jsonl.checkpoints")));
    controller.abort();
    return never();
  }
  const first = shop([[lookup("A"), refund(), lookup("B"), lookup("C")]], { refund: { run: crash } });
  await runDataset(first.agent, ["Go."], { out: at("results.jsonl"), signal: controller.signal, graceMs: 0 });
  const second = shop([finish()]);
  await runDataset(second.agent, ["Go."], { out: at("copy.jsonl") });
  const { run } = JSON.parse(readFileSync(at("copy.jsonl"), "utf8"));
  expect([run.input, run.calls.map(({ ok }) => ok)]).toEqual(["Go.", [true, false, true, true]]);
  expect([second.looked.mock.calls, second.refunded.mock.calls]).toEqual([[], []]);
});
