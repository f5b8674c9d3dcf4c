// A batch finds a paid request again by its bytes, and a dataset finds a row by its digest. These pin both, as the
// release wrote them. A change here makes users pay twice.

import { createHash } from "node:crypto";
import { batchClient } from "finial/batch";
import { runDataset } from "finial/dataset";
import { expect, test } from "vitest";
import { z } from "zod";
import { batchServer } from "../support/batch-server.ts";
import { linesOf, scratch } from "../support/files.ts";
import { finish, lookup, OK, refund, shop } from "../support/shop.ts";

const digest = (value) => createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 16);
const json = JSON.stringify;
const marked = [{ type: "text", text: "Terms.", cache_control: { type: "ephemeral", ttl: "1h" } }];
const params = { metadata: { user_id: "u" }, output_config: { effort: "low" }, tool_choice: { type: "auto" } };

test.each([
  [
    "the finish tool",
    [
      [{ type: "thinking", thinking: "Hm.", signature: "s" }, "Looking.", lookup()],
      finish({ status: "done" }),
      finish(),
    ],
    {},
  ],
  ["a stream", [[lookup(), refund()], finish()], { transport: "stream" }],
  ["a reminder", ["Prose.", finish()], { reminders: 1, params }],
  ["a format", [lookup(), "no JSON", json(OK)], { exit: "format", strict: true, params }],
  ["the final call", [lookup(), "Done.", "no JSON", json(OK)], { exit: "final_call", params }],
  ["no tools", [finish({ result: [1] })], { tools: [], system: undefined, finish: z.array(z.int()) }],
  ["no cache", [lookup(), finish()], { cache: false }],
  ["the user's own mark", [lookup(), finish()], { system: marked }],
  ["a long turn", [Array.from({ length: 12 }, (_, at) => lookup(`A${at}`)), finish()], {}],
  ["a container", [{ content: [lookup()], container: { id: "box" } }, finish()], {}],
])("the requests and the fingerprint of a run with %s are the release's", async (_, script, options) => {
  const { go, client } = shop(script, options);
  const { stop, fingerprint } = await go();
  expect(`${stop} ${fingerprint} ${digest(client.requests)}`).toMatchSnapshot();
});

test("the digests of rows and of batched requests are the release's", async () => {
  const { agent, client: model } = shop(({ messages }) => (messages.length < 5 ? lookup() : finish()));
  const [api, out] = [await batchServer(model), scratch()("results.jsonl")];
  const controller = new AbortController();
  api.refuse = (route) => void (route === "create" && api.batches.length === 1 && controller.abort());
  const client = batchClient(api.client, { pollMs: 10, gatherMs: 20, journal: `${out}.batches` });
  await runDataset(agent, [{ id: "a", text: "Café" }], { out, prompt: "{text}", client, signal: controller.signal });
  expect({
    rows: linesOf(`${out}.checkpoints`).map(({ row }) => row),
    requests: linesOf(`${out}.batches`).map(({ requests }) => requests[0].split("-")[0]),
  }).toMatchSnapshot();
});
