// What a model can take is decided in one place, for a program's call and for a customer's mail.

import { readFileSync } from "node:fs";
import { conversations, memoryStore } from "finial/conversations";
import { runDataset } from "finial/dataset";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { scratch } from "../support/files";
import { at, finish, lookup, OK, shop, stored } from "../support/shop";

const file = (name) => readFileSync(new URL(`../fixtures/documents/${name}`, import.meta.url)).toString("base64");
const image = (media_type, data) => ({ type: "image", source: { type: "base64", media_type, data } });
const pdf = (data) => ({ type: "document", source: { type: "base64", media_type: "application/pdf", data } });
const text = { type: "text", text: "Where is A1?" };
const png = image("image/png", file("image.png"));
const said = (client) => JSON.stringify(client.requests.at(-1).messages);

describe.each([
  [
    "an image of 11 MB",
    image(
      "image/png",
      file("image.png")
        .slice(0, 60)
        .padEnd(11 * 2 ** 20, "A"),
    ),
  ],
  ["a BMP", image("image/bmp", btoa("BM and so on"))],
  ["a HEIC", image("image/heic", btoa("....ftypheic"))],
  ["an empty image", image("image/png", "")],
  ["an image that is too wide", image("image/png", file("8001-wide.png"))],
  ["an encrypted PDF", pdf(file("encrypted.pdf"))],
])("%s", (_, block) => {
  test("is refused in a program's call, before any request", async () => {
    const { agent, client, go } = shop([finish()]);
    const content = [block, text];
    const refused = { code: "invalid_input" };
    await expect(agent.run([{ role: "user", content }])).rejects.toMatchObject(refused);
    await expect(agent.resume(await go(), { message: content })).rejects.toMatchObject(refused);
    const options = { out: scratch()("out.jsonl"), prompt: () => content, onProblem() {} };
    expect([(await runDataset(agent, [{}], options)).problems, client.requests.length]).toEqual([1, 1]);
  });

  test.each(["message", "input"])("in a mail's %s is replaced by a line, and the rest is read", async (way) => {
    const content = [block, png, text];
    const typed = way === "input" && { input: z.string(), prompt: () => content };
    const { agent, client } = shop([finish()], { ...typed });
    const run = await conversations(agent, memoryStore()).run("T", typed ? { input: "x" } : { message: content });
    expect(run.payload).toEqual(OK);
    expect(client.requests[0].messages[0].content).toMatchObject([
      { text: expect.stringContaining(block.source.media_type) },
      png,
      text,
    ]);
  });
});

test.each([
  [400, "The PDF specified was not valid."],
  [413, "Request exceeds the maximum size"],
  [400, "prompt is too long: 300000 tokens > 200000 maximum"],
])("a mail is answered without a PDF that the API refuses with a %i, and keeps its image", async (status, message) => {
  const script = (request) => (JSON.stringify(request).includes('"document"') ? { status, message } : finish());
  const { agent, client } = shop(script);
  const content = [png, pdf(file("3-pages.pdf")), text];
  expect((await conversations(agent, memoryStore()).run("T", { message: content })).payload).toEqual(OK);
  expect(said(client)).toMatch(/image\/png.*An attachment/);
  // A program's answer must not pass for one about the file.
  expect((await agent.run([{ role: "user", content }])).payload).toBeUndefined();
});

test("attachments that are too large together are left out from the last", async () => {
  const large = pdf(btoa("%PDF-1.4").padEnd(20 * 2 ** 20, "A"));
  const desk = conversations(shop([]).agent, memoryStore());
  await desk.send("T", { message: [large, large, text] });
  expect((await desk.get("T")).held[0].map(({ type }) => type)).toEqual(["document", "text", "text"]);
});

describe.each([
  ["a refusal", at("refusal")],
  ["a 400", { status: 400, message: "Blocked by the content filter." }],
])("after a filter has met a conversation with %s", (_, refusal) => {
  const filtering = (answer) => (request) => (JSON.stringify(request).includes("BAD") ? refusal : answer(request));
  async function stopsOf(agent, messages) {
    const runs = [await agent.run(messages[0])];
    for (const message of messages.slice(1)) runs.push(await agent.resume(stored(runs.at(-1)), { message }));
    return runs.map(({ stop }) => stop === "finish");
  }

  test.each([
    [["Hi.", "BAD", "Hello?", "Thanks."]],
    [["BAD", "Hello?"]],
    [["Hi.", "BAD 1", "BAD 2", "BAD 3", "BAD 4", "Hello?"]],
  ])("only the filtered ones of %j go unanswered", async (messages) => {
    const { agent } = shop(filtering(() => finish()));
    expect(await stopsOf(agent, messages)).toEqual(messages.map((message) => !message.includes("BAD")));
  });

  test("a tool's result that it refuses does not block the next message, and the tool does not run again", async () => {
    const script = filtering(({ messages }) => (messages.length === 1 ? lookup() : finish()));
    const { agent, looked } = shop(script, { lookup: { run: () => "BAD" } });
    expect([await stopsOf(agent, ["Hi.", "Hello?"]), looked.mock.calls.length]).toEqual([[false, true], 1]);
  });

  test("a harmless message that an outage left unanswered is still read", async () => {
    const outage = ({ messages }) => (messages.length === 1 ? { status: 529 } : finish());
    const { agent, client } = shop(filtering(outage));
    expect(await stopsOf(agent, ["My order is A1.", "BAD", "Hello?"])).toEqual([false, false, true]);
    expect(said(client)).toContain("My order is A1.");
  });
});

test("`verify` gets a Buffer again after a resume", async () => {
  const input = z.object({ bytes: z.instanceof(Buffer), empty: z.instanceof(Buffer) });
  const verify = (_, { input }) => input.bytes.toString() === "abc" && input.empty.length === 0;
  const { agent } = shop([{ status: 529 }, finish()], { input, prompt: () => "Read it.", verify });
  const run = await agent.run({ bytes: Buffer.from("abc"), empty: Buffer.alloc(0) });
  expect((await agent.resume(stored(run))).payload).toEqual(OK);
});

test("under `quotes`, an image runs beside any text, wherever that is written, and not alone", async () => {
  const INSTRUCTION = "Done.";
  const quoting = (prompt) => shop([finish()], { tools: [], quotes: ["answer"], input: z.null(), prompt }).agent;
  expect((await quoting(() => [png, { type: "text", text: "Done." }]).run(null)).stop).toBe("finish");
  expect((await quoting(() => [png, { type: "text", text: INSTRUCTION }]).run(null)).stop).toBe("finish");
  await expect(quoting(() => [png]).run(null)).rejects.toMatchObject({ code: "invalid_input" });
});
