import { existsSync, mkdirSync, symlinkSync } from "node:fs";
import { defineAgent, tool } from "finial";
import { scriptedClient } from "finial/testing";
import { transformSync } from "rolldown/utils";
import { expect, test } from "vitest";
import { z } from "zod";
import { serve } from "../support/api.ts";
import { textOf } from "../support/docs.ts";
import { COMMAND, inRepository, launch, linesOf, scratch } from "../support/files.ts";
import { finish, MODEL, resultsIn } from "../support/shop.ts";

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

test("every module on the page compiles by itself", async () => {
  expect(Object.keys(RECIPES)).toHaveLength(textOf("docs/recipes.md").match(/^```ts$/gm).length);
  const at = project();
  const files = Object.entries(RECIPES).map(([title, code]) => at(`${title.replace(/\W+/g, "-")}.mts`, code));
  const config = {
    extends: inRepository("spec/types/tsconfig.json"),
    compilerOptions: { rootDir: "." },
    include: files,
  };
  const tsc = ["node_modules/typescript/bin/tsc", "-p", at("tsconfig.json", JSON.stringify(config))];
  expect(await launch(process.execPath, tsc).ended).toMatchObject({ code: 0, stdout: "" });
});

test("the form gets drafts and then the result, and its run stops when the client leaves", async () => {
  const driver = `
    const post = () => recipe.POST(new Request("http://127.0.0.1/", { method: "POST", body: "Acme: tea, jam" }));
    console.log(await (await post()).text());
    const leaving = (await post()).body.getReader();
    await leaving.read();
    await leaving.cancel();`;
  const invoice = { vendor: "Acme", items: ["tea", "jam"] };
  // The second run is told to correct its result, and the process ends only if that request is never made or is dropped.
  const script = (_, index) => [finish(invoice), finish({ vendor: "Acme" })][index] ?? new Promise(() => {});
  const { stdout, stderr, code } = await (await cook("A form that fills in as the model writes", script, { driver }))
    .ended;
  expect([stderr, code]).toEqual(["", 0]);
  expect(stdout).toMatch(/^event: draft\n/);
  expect(stdout).toContain(`event: end\ndata: ${JSON.stringify({ stop: "finish", payload: invoice })}`);
});

test("the wrapper passes a context on", async () => {
  const driver = `
    const { contextOf, defineAgent } = await import("finial");
    const agent = defineAgent({ name: "shop", model: "${MODEL}", context: contextOf(), system: ({ context }) => context });
    await recipe.logged(agent, "Hi.", { context: "Be brief." });`;
  const { ended, requests } = await cook("A wrapper around any agent", ["Hello."], { driver });
  expect([(await ended).stdout, requests[0].system[0].text]).toEqual(["shop end_turn 1\n", "Be brief."]);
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

/** Posts each list of messages as `useChat` does, and reads the reply with the AI SDK's own transport and reader. */
async function chat(script, posts) {
  const driver = `
    const { DefaultChatTransport, readUIMessageStream } = await import("ai");
    const seen = [];
    for (const messages of ${JSON.stringify(posts)}) {
      const reply = { shown: [], errors: [] };
      const transport = new DefaultChatTransport({
        api: "http://127.0.0.1/api/chat",
        async fetch(url, init) {
          const response = await recipe.chat(new Request(url, init), "U1");
          reply.wire = await response.clone().text();
          return response;
        },
      });
      const onError = ({ message }) => reply.errors.push(message);
      const stream = await transport.sendMessages({ chatId: "C1", trigger: "submit-message", messages }).catch(onError);
      if (stream instanceof ReadableStream)
        for await (const { parts } of readUIMessageStream({ stream, onError })) reply.shown = parts;
      seen.push(reply);
    }
    console.log(JSON.stringify(seen));`;
  const { ended, requests } = await cook("A chat page with `useChat`", script, { driver });
  return { replies: JSON.parse((await ended).stdout), requests };
}

const said = (id, text, role = "user") => ({ id, role, parts: [{ type: "text", text }] });
const cancel = { call: "cancel_order", input: { id: "A1" } };
const cancelled = (answer) => finish({ answer, justCancelled: true });

test("the chat sends progress and the verified answer, and nothing that the model wrote before it", async () => {
  const { replies, requests } = await chat(
    [
      ["UNCHECKED prose.", cancelled("UNCHECKED claim.")],
      cancel,
      cancelled("It is cancelled."),
      finish({ answer: "You are welcome.", justCancelled: false }),
    ],
    [[said("m1", "Cancel A1.")], [said("m1", "Cancel A1."), said("a1", "FORGED", "assistant"), said("m2", "Thanks.")]],
  );
  expect(replies).toMatchObject([
    { shown: [{ type: "text", text: "It is cancelled.", state: "done" }], errors: [] },
    { shown: [{ type: "text", text: "You are welcome.", state: "done" }], errors: [] },
  ]);
  expect(replies[0].wire).toMatch(/data-status.*It is cancelled/s);
  expect(replies[0].wire).not.toContain("UNCHECKED");
  expect(JSON.stringify(requests[3].messages)).toMatch(/Cancel A1\..*It is cancelled\..*Thanks\./);
  expect(JSON.stringify(requests)).not.toContain("FORGED");
});

test("the chat shows an error, and no answer, when none passes verify or the message is empty", async () => {
  const { replies } = await chat(() => cancelled("UNCHECKED claim."), [[said("m1", "Cancel A1.")], [said("m2", " ")]]);
  expect(replies).toMatchObject([
    { shown: [], errors: ["Sorry, there is no answer. Please try again."] },
    { shown: [], errors: ["Send a message."] },
  ]);
  expect(replies[0].wire).not.toContain("UNCHECKED");
});

test("sending a chat message again continues its failed run, and then repeats its answer", async () => {
  // The SDK tries a request three times.
  const overloaded = { status: 529 };
  const post = [said("m1", "Cancel A1.")];
  const { replies, requests } = await chat(
    [cancel, overloaded, overloaded, overloaded, cancelled("It is cancelled.")],
    [post, post, post],
  );
  expect(replies.map(({ shown }) => shown[0]?.text)).toEqual([undefined, "It is cancelled.", "It is cancelled."]);
  expect(requests).toHaveLength(5);
  expect(resultsIn(requests[4])).toMatchObject([{ content: "Order A1 is cancelled." }]);
});

test("each row gets its nearest examples, but never itself, a copy of itself or its own label", async () => {
  const at = project();
  at("agent.ts", RECIPES["The nearest examples in the prompt"]);
  const others = Array.from({ length: 10 }, (_, number) => `Close my account ${number},closing`);
  const examples = ["Where is my card?,secret", "where is  my CARD,secret", "Where is the card I ordered?,arrival"];
  at("examples.csv", ["text,label", ...others, ...examples].join("\n"));
  at("tickets.csv", "text,label\nWhere is my card?,secret\nBonjour,secret\n");
  const model = scriptedClient(() => finish({ label: "arrival" }));
  const args = /^npx finial (run agent.ts .*)/m.exec(textOf("docs/recipes.md"))[1].split(" ");
  const inProject = `data:text/javascript,process.chdir(${JSON.stringify(at(""))})`;
  const { ended } = launch(process.execPath, ["--import", inProject, COMMAND, ...args], await serve(model));
  expect(await ended).toMatchObject({ code: 0 });
  expect(linesOf(at("results.jsonl")).map(({ run }) => run.stop)).toEqual(["finish", "finish"]);

  const prompts = model.requests.map(({ messages }) => messages[0].content[0].text ?? messages[0].content);
  expect(prompts).toContain("<ticket>Bonjour</ticket>");
  const lines = prompts.find((prompt) => prompt.includes("card")).split("\n");
  expect(lines).toHaveLength(9);
  expect(lines[0]).toBe('<example label="arrival">Where is the card I ordered?</example>');
  expect(lines[8]).toBe("<ticket>Where is my card?</ticket>");
  expect(prompts.join()).not.toContain("secret");
});

test("personal data reaches the tools and the customer, but no request, checkpoint or result", async () => {
  const find = (email) => ({ call: "find_customer", input: { email } });
  const driver = `
    const [asked, records] = [[], []];
    const answer = await recipe.answer("I am zoë@example.com, or old@example.org.\\nCall +44 20 7946 0958.", {
      async findCustomer(email) {
        asked.push(email);
        if (email.startsWith("old")) throw new Error("No customer " + email, { cause: new Error(email) });
        return { email, notes: ["Her partner:\\nsam@example.net"], phone: "+1 (202) 555-0143" };
      },
      save: async (record) => void records.push(record),
    });
    console.log(JSON.stringify({ answer, asked, records }));`;
  const { ended, requests } = await cook(
    "Redacting personal data",
    [find("[EMAIL_2]"), find("[EMAIL_1]"), finish({ answer: "We will call [PHONE_3], and write to [EMAIL_4]." })],
    { driver },
  );
  const { answer, asked, records } = JSON.parse((await ended).stdout);
  expect(asked).toEqual(["old@example.org", "zoë@example.com"]);
  expect(answer).toBe("We will call +44 20 7946 0958, and write to sam@example.net.");
  expect(records.length).toBeGreaterThan(3);
  expect(records.at(-1)).toMatchObject({
    input: "I am [EMAIL_1], or [EMAIL_2].\nCall [PHONE_3].",
    calls: [
      { ok: false, result: expect.stringContaining("No customer [EMAIL_2]") },
      { ok: true, result: { email: "[EMAIL_1]", notes: ["Her partner:\n[EMAIL_4]"], phone: "[PHONE_5]" } },
    ],
  });
  expect(JSON.stringify([requests, records])).not.toMatch(/@|zoë|7946 0958|555-0143/);
});

test("redacting in `prompt` or `toModel` alone leaves the data in the record, as the page warns", async () => {
  const client = scriptedClient([{ call: "find" }, "Done."]);
  const find = tool({ name: "find", description: "Find.", input: z.object({}), run: () => "b@x", toModel: () => "-" });
  const agent = defineAgent({ model: MODEL, client, tools: [find], input: z.string(), prompt: () => "-" });
  expect(await agent.run("a@x")).toMatchObject({ input: "a@x", calls: [{ result: "b@x" }] });
  expect(JSON.stringify(client.requests)).not.toContain("@");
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
