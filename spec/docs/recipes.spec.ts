import { existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { betaZodTool } from "@anthropic-ai/sdk/helpers/beta/zod";
import { defineAgent } from "finial";
import { scriptedClient } from "finial/testing";
import { transformSync } from "rolldown/utils";
import { expect, test } from "vitest";
import { z } from "zod";
import { serve } from "../support/api.ts";
import { textOf } from "../support/docs.ts";
import { inRepository, launch, scratch } from "../support/files.ts";
import { finish, MODEL, never, refund, resultsIn } from "../support/shop.ts";

const RECIPES = Object.fromEntries(
  Array.from(textOf("docs/recipes.md").matchAll(/^## ([^\n]*).*?^```ts\n(.*?)^```/gms), ([, title, code]) => [
    title,
    code,
  ]),
);

/** A user's project, in which "finial" and the other packages resolve. */
function project() {
  const at = scratch();
  for (const name of ["package.json", "dist", "node_modules"]) symlinkSync(inRepository(name), at(name));
  return at;
}

/** Starts a recipe in a process of its own, against a script on a loopback port. `driver` may use `recipe`'s exports. */
async function cook(title, script, { at = project(), driver = "", flags = [] } = {}) {
  const model = scriptedClient(script);
  at("recipe.js", transformSync("recipe.ts", RECIPES[title]).code);
  const main = `process.chdir(${JSON.stringify(at(""))}); const recipe = await import("./recipe.js"); ${driver}`;
  return { ...launch(process.execPath, [...flags, at("main.js", main)], await serve(model)), requests: model.requests };
}

test("every block on the page compiles by itself", async () => {
  expect(Object.keys(RECIPES)).toHaveLength(textOf("docs/recipes.md").match(/^```ts/gm).length);
  const at = project();
  const files = Object.entries(RECIPES).map(([title, code]) => at(`${title.replace(/\W+/g, "-")}.mts`, code));
  const redisFits = `import { Redis } from "ioredis"; import type { Store } from "./State-in-a-database.mjs";
    export const store: Store = new Redis();`;
  const config = {
    extends: inRepository("spec/types/tsconfig.json"),
    compilerOptions: { rootDir: "." },
    include: [...files, at("redis.mts", redisFits)],
  };
  const tsc = ["node_modules/typescript/bin/tsc", "-p", at("tsconfig.json", JSON.stringify(config))];
  expect(await launch(process.execPath, tsc).ended).toMatchObject({ code: 0, stdout: "" });
});

test("the route answers a result, a failed run, a hang-up and a bad body, and generates no code", async () => {
  const driver = `
    const ticket = '{"text": "I was charged twice."}';
    for (const [body, signal] of [[ticket], [ticket], [ticket, AbortSignal.abort()], ["{"], ['{"text": " "}']]) {
      const response = await recipe.POST(new Request("http://127.0.0.1/", { method: "POST", body, signal }));
      console.log(response.status, await response.text());
    }`;
  const { ended, requests } = await cook(
    "A Next.js or Workers route",
    [finish({ team: "billing", urgent: true }), "That is for billing."],
    { driver, flags: ["--disallow-code-generation-from-strings"] },
  );
  expect((await ended).stdout.trim().split("\n")).toEqual([
    '200 {"team":"billing","urgent":true}',
    '502 {"error":"end_turn_without_finish"}',
    '502 {"error":"interrupted"}',
    expect.stringMatching(/^400 /),
    expect.stringMatching(/^400 /),
  ]);
  expect(requests).toHaveLength(2);
});

test("a stored ticket survives a crash without a second refund, and takes a follow-up", async () => {
  const at = project();
  const converse = (message, script) => {
    const driver = `
      const fs = await import("node:fs");
      const store = {
        get: async (key) => (fs.existsSync(key) ? fs.readFileSync(key, "utf8") : null),
        set: async (key, value) => fs.writeFileSync(key, value),
      };
      console.log((await recipe.converse(store, "T1", ${JSON.stringify(message)})).payload.answer);`;
    return cook("State in a database", script, { at, driver });
  };
  const crash = () => first.child.kill("SIGKILL") && never();
  const first = await converse("Refund A1.", (_, index) => (index === 0 ? refund() : crash()));
  expect((await first.ended).stdout).toBe("Refunding A1\n");

  const second = await converse(undefined, [finish({ answer: "It is refunded." })]);
  expect((await second.ended).stdout).toBe("It is refunded.\n");
  expect(resultsIn(second.requests[0])).toMatchObject([{ content: "Refunded." }]);

  const third = await converse("Thanks.", [finish({ answer: "You are welcome." })]);
  expect((await third.ended).stdout).toBe("You are welcome.\n");
  expect(JSON.stringify(third.requests[0].messages)).toMatch(/Refund A1\..*It is refunded\..*Thanks\./);
});

test("the cascade asks the large model only after the small one has failed twice", async () => {
  const [right, wrong] = [8640, 8000].map((due) => finish({ net: 8000, tax: 640, due }));
  const easy = await cook("A cheap model first", [right]);
  expect((await easy.ended).stdout).toMatch(/^finish 8640 from claude-haiku-5-5\n/);

  const hard = await cook("A cheap model first", [wrong, wrong, right]);
  expect((await hard.ended).stdout).toMatch(
    /^finish 8640 from claude-opus-5-6\n(claude-haiku-5-5 0\.\d+\n){2}claude-opus-5-6 0\.\d+\n$/,
  );
  expect(hard.requests.map(({ model }) => model)).toEqual(["claude-haiku-5-5", "claude-haiku-5-5", "claude-opus-5-6"]);
  expect(JSON.stringify(resultsIn(hard.requests[2]))).toContain("do not add up");
});

test("the customer's answers reach the model as the results of its questions", async () => {
  const ask = (question) => ({ call: "ask_customer", input: { question } });
  const { child, ended, requests } = await cook("Asking the customer", [
    [ask("Which order?"), ask("Why?")],
    ask("Unworn?"),
    finish({ order: "B2", reason: "size" }),
  ]);
  const answers = ["B2", "Too small.", "Yes."];
  const unsaid = [...answers];
  child.stdout.on("data", (text) => text.endsWith("? ") && child.stdin.write(`${unsaid.shift()}\n`));
  expect(await ended).toMatchObject({ code: 0, stdout: "Which order? Why? Unworn? { order: 'B2', reason: 'size' }\n" });
  expect(resultsIn(requests[2]).map(({ content }) => content)).toEqual(answers);
});

test("the MCP agent reads a real server's files, and waits before it writes one", async () => {
  const at = project();
  mkdirSync(at("notes"));
  at("notes/returns.txt", "Returns are free for 30 days.");
  const { ended, requests } = await cook(
    "Tools from an MCP server",
    [
      { call: "list_directory", input: { path: "." } },
      { call: "read_text_file", input: { path: "returns.txt" } },
      { call: "write_file", input: { path: "answer.txt", content: "30 days" } },
    ],
    { at },
  );
  expect(await ended).toMatchObject({ code: 0, stdout: expect.stringMatching(/^needs_approval .*write_file/s) });
  expect(requests[0].tools).toHaveLength(4);
  expect(resultsIn(requests[2]).map(({ content }) => content)).toEqual([
    "[FILE] returns.txt",
    "Returns are free for 30 days.",
  ]);
  expect(existsSync(at("notes/answer.txt"))).toBe(false);
});

test("the regression test passes with its fix, fails without it, and sends nothing", async () => {
  const title = "A failed run as a regression test";
  const at = project();
  const unfixed = defineAgent({
    model: "claude-haiku-5-5",
    client: scriptedClient(() => finish({ team: "Billing" })),
    finish: z.object({ team: z.enum(["billing", "shipping", "other"]) }),
  });
  at("failed-run.json", JSON.stringify(await unfixed.run("I was charged twice.")));
  const { ended, requests } = await cook(title, [], { at });
  expect(await ended).toMatchObject({ code: 0, stdout: expect.stringMatching(/pass 1/) });
  expect(requests).toEqual([]);

  at("recipe.js", readFileSync(at("recipe.js"), "utf8").replace("repair: true", "repair: false"));
  const withoutFix = await launch(process.execPath, [at("main.js")]).ended;
  expect(withoutFix).toMatchObject({ code: 1, stdout: expect.stringContaining("deep-equal") });
});

test("the ported agent holds the same conversation as the tool runner", async () => {
  const script = [{ call: "lookup_order", input: { id: "A1" } }, "It has shipped."];
  const before = scriptedClient(script);
  await before.beta.messages.toolRunner({
    model: MODEL,
    system: "You handle support tickets for a shop.",
    tools: [
      betaZodTool({
        name: "lookup_order",
        description: "Find an order by its id.",
        inputSchema: z.object({ id: z.string() }),
        run: ({ id }) => `Order ${id} has shipped.`,
      }),
    ],
    max_tokens: 1024,
    max_iterations: 10,
    metadata: { user_id: "u-17" },
    messages: [{ role: "user", content: [{ type: "text", text: "Where is order A1?" }] }],
    thread: false,
  });
  const after = await cook("Moving from the SDK's tool runner", script);
  expect((await after.ended).stdout).toBe("It has shipped.\n");
  const { model, max_tokens, metadata, messages } = before.requests[1];
  expect(after.requests[1]).toMatchObject({ model, max_tokens, metadata, messages });
});
