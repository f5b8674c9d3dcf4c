// Run by Jest with no configuration, in a project that has installed finial.

const { readFile } = require("node:fs/promises");
const { join } = require("node:path");
const { defineAgent, tool, UnfinishedRunError } = require("finial");
const { readResults, runDataset } = require("finial/dataset");
const { jsonSchema } = require("finial/json-schema");
const { chatClient } = require("finial/openai");
const { scriptedClient, scriptedFetch } = require("finial/testing");
const { OpenAI } = require("openai");
const { z } = require("zod");

const finish = { call: "finish", input: { tags: ["a"], owner: { id: 1 } } };
const Result = z.object({ tags: z.array(z.string()), owner: z.object({ id: z.number() }) });
const agentOn = (client, options) => defineAgent({ model: "claude-sonnet-5-6", client, finish: Result, ...options });
const openaiOn = (fetch) =>
  chatClient(new OpenAI({ apiKey: "not-a-key", baseURL: "http://127.0.0.1", maxRetries: 0, fetch }));

async function callOf(run) {
  const look = tool({ name: "look", description: "", input: z.object({}), run });
  const client = scriptedClient([{ call: "look", input: {} }, finish]);
  return (await agentOn(client, { tools: [look] }).run("Go.")).calls[0];
}

test.each(Object.keys(require("finial/package.json").exports).filter((entry) => !entry.endsWith(".json")))(
  "the entry %s can be required",
  (entry) => expect(Object.keys(require(`finial${entry.slice(1)}`))).not.toEqual([]),
);

test("an agent runs, streams and reads its stored run", async () => {
  const agent = agentOn(scriptedClient([{ call: "finish", input: {} }, finish, finish]));
  const run = await agent.run("Go.");
  expect(run).toMatchObject({ stop: "finish", steps: 2 });
  expect(run.payload).toStrictEqual(finish.input);
  expect((await agent.parse(JSON.stringify(run))).payload).toStrictEqual(finish.input);
  expect((await agent.stream("Go.").result).payload).toStrictEqual(finish.input);
});

test("a run without a result throws from invoke", async () => {
  await expect(agentOn(scriptedClient(["No."])).invoke("Go.")).rejects.toBeInstanceOf(UnfinishedRunError);
});

test("a reply, which Node's realm has parsed, is frozen and limited in depth", async () => {
  const run = await agentOn(scriptedClient([finish])).run("Go.");
  expect(Object.isFrozen(run.messages[1].content[0].input.owner)).toBe(true);

  const deep = Array.from({ length: 100 }).reduce((inner) => ({ inner }), {});
  const client = scriptedClient([{ call: "finish", input: deep }]);
  const options = { finish: z.object({ inner: z.any() }), limits: { rejections: 0 } };
  expect((await agentOn(client, options).run("Go.")).stop).toBe("invalid_finish");
});

test("a JSON Schema compares a reply's objects by value", async () => {
  const schema = jsonSchema({ type: "object", properties: { tags: {}, owner: { enum: [{ id: 1 }] } } });
  expect(await agentOn(scriptedClient([finish]), { finish: schema }).invoke("Go.")).toEqual(finish.input);
});

test("a tool may return an error or a set from Node's realm", async () => {
  expect(await callOf(() => readFile(join(__dirname, "missing")).catch((error) => error))).toMatchObject({ ok: false });
  expect(await callOf(() => structuredClone(new Set([1])))).toMatchObject({ ok: true, result: [1] });
});

test("an OpenAI client runs, and a body that breaks off is worth another try", async () => {
  expect(await agentOn(openaiOn(scriptedFetch([finish]))).invoke("Go.")).toEqual(finish.input);

  const broken = async () => new Response("{", { headers: { "content-type": "application/json" } });
  expect((await agentOn(openaiOn(broken)).run("Go.")).error).toMatchObject({ name: "SyntaxError", retryable: true });
});

test("a dataset runs", async () => {
  const out = join(__dirname, "jest.jsonl");
  await runDataset(agentOn(scriptedClient(() => finish)), [{ id: "T1", text: "Hello" }], { out, prompt: "{text}" });
  const lines = [];
  for await (const line of readResults(out)) lines.push(line);
  expect(lines).toMatchObject([{ id: "T1", run: { stop: "finish" } }]);
});
