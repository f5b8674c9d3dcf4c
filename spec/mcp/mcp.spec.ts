import { Client as Client2 } from "@modelcontextprotocol/client";
import { StdioClientTransport as Stdio2 } from "@modelcontextprotocol/client/stdio";
import { Client as Client1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as Stdio1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { mcpTools } from "finial/mcp";
import { describe, expect, onTestFinished, test } from "vitest";
import { inRepository, launch, scratch } from "../support/files.ts";
import { finish, resultsIn, shop } from "../support/shop.ts";

const runWith = (tools, calls, options) => shop([calls, finish()], { tools, parallelTools: false }).go(options);

describe.each([
  [1, Client1, Stdio1],
  [2, Client2, Stdio2],
])("with version %i of the client", (_, Client, Stdio) => {
  async function connect(server, argument) {
    const client = new Client({ name: "test", version: "1" });
    const args = [inRepository(`node_modules/@modelcontextprotocol/server-${server}/dist/index.js`), argument];
    await client.connect(new Stdio({ command: process.execPath, args, stderr: "ignore" }));
    onTestFinished(() => client.close());
    return client;
  }

  test("text, images, links and resources reach the model, and a slow call obeys its timeout", async () => {
    const client = await connect("everything", "stdio");
    const configure = ({ name }) => (name.startsWith("trigger") ? { timeoutMs: 200 } : undefined);
    const tools = await mcpTools(client, { configure });
    expect(tools.map(({ name }) => name)).not.toContain("simulate-research-query");
    const run = await runWith(tools, [
      { call: "echo", input: { message: "Hi" } },
      { call: "get-tiny-image" },
      { call: "get-resource-links", input: { count: 1 } },
      { call: "get-resource-reference", input: { resourceType: "Blob", resourceId: 2 } },
      { call: "get-annotated-message", input: { messageType: "success" } },
      { call: "get-resource-links", input: { count: 99 } },
      { call: "trigger-long-running-operation", input: { duration: 1, steps: 1 } },
    ]);
    expect(resultsIn(run).map(({ content }) => content)).toMatchObject([
      "Echo: Hi",
      [{ type: "text" }, { type: "image", source: { media_type: "image/png" } }, { type: "text" }],
      expect.stringMatching(/A link to the resource .*demo:/),
      expect.stringContaining("Resource 2"),
      expect.stringMatching(/^Operation completed/),
      expect.stringMatching(/`count`: got 99/),
      expect.stringContaining("outcome unknown"),
      "Accepted.",
    ]);
  });

  test("`isError` is a failure, and only `configure` asks for approval", async () => {
    const at = scratch();
    const client = await connect("filesystem", at(""));
    const only = ["read_text_file", "write_file"];
    const tools = await mcpTools(client, {
      prefix: "fs_",
      only,
      configure: ({ annotations }) => ({ needsApproval: !annotations.readOnlyHint }),
    });
    const read = (name) => ({ call: "fs_read_text_file", input: { path: at(name) } });
    const { agent, go } = shop(
      [
        read("missing"),
        { call: "fs_write_file", input: { path: at("new"), content: "Hello." } },
        read("new"),
        finish(),
      ],
      { tools },
    );
    const paused = await go();
    const run = await agent.resume(JSON.stringify(paused), { approvals: { [paused.pending[0].id]: true } });
    expect(run.calls).toMatchObject([
      { ok: false, result: expect.stringContaining("ENOENT") },
      { ok: true },
      { result: "Hello." },
    ]);
    await expect(mcpTools(client, { only: ["reed"] })).rejects.toThrow(/names reed.*read_text_file/);
  });
});

function fakeClient(pages, result = { content: [] }) {
  const called = [];
  return {
    called,
    listTools: async ({ cursor = "0" } = {}) => ({
      tools: pages[cursor],
      nextCursor: pages[Number(cursor) + 1] && String(Number(cursor) + 1),
    }),
    callTool: async (params) => called.push(params) && result,
  };
}
const described = (name, properties) => ({ name, inputSchema: { type: "object", properties } });

test("every page is read, and names are made legal and distinct, and called by the original", async () => {
  const client = fakeClient([
    [described("a.b"), described("finish")],
    [described("a_b"), described("x".repeat(128))],
  ]);
  const tools = await mcpTools(client);
  expect(tools.map(({ name }) => name)).toEqual(["a_b_2", "finish_2", "a_b", "x".repeat(64)]);
  await runWith(tools, [{ call: "a_b_2" }, { call: "finish_2" }]);
  expect(client.called.map(({ name }) => name)).toEqual(["a.b", "finish"]);
});

test("odd schemas work, and structured content stands in for none", async () => {
  const client = fakeClient(
    [[described("union", {}), described("keys", { "ids[]": { type: "array" }, constructor: { type: "string" } })]],
    { structuredContent: { n: 1 } },
  );
  const tools = await mcpTools(client);
  const { go, client: model } = shop(
    ({ messages, tools }) => {
      const [alias] = Object.keys(tools[1].input_schema.properties);
      return messages.length > 1
        ? finish()
        : [
            { call: "union", input: { any: 1 } },
            { call: "keys", input: { [alias]: [1] } },
          ];
    },
    { tools },
  );
  expect([(await go()).calls.map(({ result }) => result), model.requests.length]).toEqual([[{ n: 1 }, { n: 1 }], 2]);
  expect(client.called.map((params) => params.arguments)).toEqual([{ any: 1 }, { "ids[]": [1] }]);
});

test("it generates no code", async () => {
  const code = `
    import { mcpTools } from "finial/mcp";
    const inputSchema = { type: "object", properties: { a: { type: "string", pattern: "^x" } } };
    const [{ input }] = await mcpTools({ listTools: async () => ({ tools: [{ name: "t", inputSchema }] }) });
    console.log(input["~standard"].validate({ a: "y" }).issues[0].path[0]);`;
  const { stdout } = await launch(process.execPath, [
    "--disallow-code-generation-from-strings",
    "--input-type=module",
    "-e",
    code,
  ]).ended;
  expect(stdout).toBe("a\n");
});
