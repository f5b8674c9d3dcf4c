// Run by Node's test runner, in a project that has installed finial: what one module format makes, the other uses.

import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { describe, test } from "node:test";
import { fileURLToPath } from "node:url";

const MODULES = ["finial", "finial/testing", "finial/dataset", "finial/batch", "finial/openai", "openai", "zod"];
const loadWith = async (load) => Object.assign({}, ...(await Promise.all(MODULES.map((name) => load(name)))));
const formats = { esm: await loadWith((name) => import(name)), cjs: await loadWith(createRequire(import.meta.url)) };

const model = "claude-sonnet-5-6";
const finish = { call: "finish", input: { n: 1 } };
const agentOf = ({ defineAgent, z }, client, options) =>
  defineAgent({ model, client, finish: z.object({ n: z.number() }), ...options });

/** The Message Batches calls of an SDK client, answered at once by `client`. */
function withBatches(client) {
  let requests;
  const batches = {
    async create(body) {
      ({ requests } = body);
      return { id: "msgbatch_0" };
    },
    retrieve: async () => ({ processing_status: "ended" }),
    async *results() {
      for (const { custom_id, params } of requests)
        yield { custom_id, result: { type: "succeeded", message: await client.messages.create(params) } };
    },
  };
  return { messages: { batches } };
}

test("the formats are two copies", () => assert.notEqual(formats.esm.defineAgent, formats.cjs.defineAgent));

for (const [from, to] of [
  ["esm", "cjs"],
  ["cjs", "esm"],
]) {
  const [maker, user] = [formats[from], formats[to]];
  const out = (name) => fileURLToPath(new URL(`${from}-${name}.jsonl`, import.meta.url));

  describe(`made by ${from}, used by ${to}`, () => {
    test("a tool, a schema and a scripted client", async () => {
      const { z } = maker;
      const input = z.object({ id: z.string().describe("The order.") });
      const tools = [maker.tool({ name: "look", description: "", input, run: ({ id }) => id })];
      const client = maker.scriptedClient([
        { call: "look", input: { id: "A1" } },
        { call: "finish", input: { v: { n: 1, m: 2 } } },
      ]);
      const union = z.union([z.object({ n: z.number() }), z.object({ n: z.number(), m: z.number() })]);
      const schema = z.object({ v: "_zod" in union ? union : union.options[1] });
      const run = await agentOf(user, client, { tools, finish: schema }).run("Go.");
      assert.deepEqual([run.calls[0].result, run.payload], ["A1", { v: { n: 1, m: 2 } }]);
      assert.match(JSON.stringify(client.requests[0].tools), /The order\./);
    });

    test("an UnfinishedRunError, which is no instance of a subclass", async () => {
      const error = await agentOf(maker, maker.scriptedClient(["No."]))
        .invoke("Go.")
        .catch((thrown) => thrown);
      class Special extends user.UnfinishedRunError {}
      assert.ok(error instanceof user.UnfinishedRunError);
      assert.ok(new Special(error.run) instanceof Special);
      assert.ok(!(error instanceof Special));
      for (const other of [new Error(), null, "text"]) assert.ok(!(other instanceof user.UnfinishedRunError));
    });

    test("a script that runs out, which is a mistake and no stop", async () => {
      await assert.rejects(agentOf(user, maker.scriptedClient([])).run("Go."), /script/);
    });

    test("a child agent's result and stream", async () => {
      const child = agentOf(
        maker,
        maker.scriptedClient(() => finish),
      );
      const ask = (name, run) => user.tool({ name, description: "", input: user.z.object({}), run });
      const tools = [
        ask("run", (_, parent) => child.run("Go.", { parent })),
        ask("stream", (_, parent) => child.stream("Go.", { parent }).result),
      ];
      const client = user.scriptedClient([tools.map(({ name }) => ({ call: name, input: {} })), finish]);
      const run = await agentOf(user, client, { tools }).run("Go.");
      assert.deepEqual(
        run.calls.map(({ result }) => result),
        [finish.input, finish.input],
      );
    });

    test("a result that is resumed", async () => {
      const stopped = await agentOf(maker, maker.scriptedClient([{ status: 500 }])).run("Go.");
      assert.equal(stopped.stop, "api_error");
      assert.equal((await agentOf(user, user.scriptedClient([finish])).resume(stopped)).stop, "finish");
    });

    test("an OpenAI client", async () => {
      for (const wrap of [maker.chatClient, maker.responsesClient]) {
        const fetch = user.scriptedFetch([finish]);
        const client = wrap(new maker.OpenAI({ apiKey: "not-a-key", baseURL: "http://127.0.0.1", fetch }));
        assert.deepEqual((await agentOf(user, client).stream("Go.").result).payload, finish.input);
      }
    });

    test("an agent and a batch client in a dataset, with a row that the agent cannot take", async () => {
      const client = maker.batchClient(withBatches(maker.scriptedClient(() => finish)), { gatherMs: 0 });
      const input = maker.z.object({ text: maker.z.string() });
      const agent = agentOf(maker, client, { input, prompt: ({ text }) => text });
      const rows = [{ text: "Hello" }, { text: 2 }];
      const result = await user.runDataset(agent, rows, { out: out("batch"), onProblem() {} });
      assert.deepEqual([result.stops, result.problems], [{ finish: 1 }, 1]);
    });
  });
}
