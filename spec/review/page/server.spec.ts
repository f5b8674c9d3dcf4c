import { mkdirSync, readFileSync, renameSync, rmdirSync } from "node:fs";
import { request } from "node:http";
import { expect, test } from "vitest";
import { imageBlock, paddedImage } from "../../support/documents.ts";
import { linesOf } from "../../support/files.ts";
import { line } from "../../support/results.ts";
import { asked, BY_INTENT, intentOf, serve, tickets } from "./jobs.ts";

/** `fetch` would not send another `Host`. */
function send(url, { body, headers } = {}) {
  return new Promise((resolve, reject) => {
    const sent = request(url, { method: body === undefined ? "GET" : "POST", headers }, async (response) => {
      const bytes = Buffer.concat(await response.toArray());
      resolve({ status: response.statusCode, headers: response.headers, bytes, text: String(bytes) });
    });
    sent.on("error", reject).end(typeof body === "object" ? JSON.stringify(body) : body);
  });
}

const asTab = (url, tab, reviewer) => async (action, body) =>
  JSON.parse((await send(url + action, { body: { tab, reviewer, ...body } })).text);

async function firstDecision(url) {
  const { row } = await asTab(url, "a", "Ada")("open");
  return { tab: "a", reviewer: "Ada", ...row.seen, value: { intent: "card_fee" } };
}

test("a request without the token, from another site, or that the page would not send is refused", async () => {
  const { url, decisions } = await serve(tickets(5), BY_INTENT);
  const { origin, hostname, port, pathname } = new URL(url);
  const body = await firstDecision(url);
  const cases = [
    [403, `${origin}/`],
    [403, `${origin}/decide`, { body }],
    [403, `${origin}/${"0".repeat(32)}/decide`, { body }],
    [403, url, { headers: { host: `example.test:${port}` } }],
    [403, `${url}decide`, { body, headers: { origin: "http://example.test" } }],
    [403, `${url}decide`, { body, headers: { origin: "null" } }],
    [400, `${url}decide`, { body: "{" }],
    [400, `${url}decide`, { body: { ...body, reviewer: " " } }],
    [413, `${url}decide`, { body: "", headers: { "content-length": "10000001", connection: "close" } }],
    [404, `${url}constructor`, { body }],
    [404, `${url}results.jsonl`],
    [404, `${url}file?id=../results.jsonl&part=0`],
    [403, url, { headers: { host: "localhost.example.test" } }],
    [403, `${url}decide`, { body, headers: { origin: "https://localhost.example.test" } }],
    [403, `${origin}/`, { headers: { host: "localhost:9000" } }],
    [200, `${origin}${pathname}`, { headers: { host: `localhost:${port}` } }],
    [200, `${url}setup`, { body: {}, headers: { host: "127.0.0.1:9000", origin: "http://127.0.0.1:9000" } }],
    [200, `${url}setup`, { body: {}, headers: { host: "[::1]:9000", origin: "http://[::1]:9000" } }],
    [200, `${url}setup`, { body: {}, headers: { origin: `https://localhost:${port}` } }],
  ];
  for (const [status, ...args] of cases) expect((await send(...args)).status, JSON.stringify(args)).toBe(status);
  expect([hostname, decisions()]).toEqual(["127.0.0.1", []]);
});

test("only a row's own images and PDFs are served, under a type that runs no script", async () => {
  const png = paddedImage(10);
  const svg = { type: "image", source: { type: "base64", media_type: "image/svg+xml", data: btoa("<svg/>") } };
  const { url } = await serve(
    [line("a/b", {}, { why: "", intent: "card_fee" }, asked([imageBlock(png), svg]))],
    BY_INTENT,
  );
  const { bytes, headers } = await send(`${url}file?id=a%2Fb&part=0`);
  expect(bytes.equals(png)).toBe(true);
  expect(headers).toMatchObject({ "content-type": "image/png", "x-content-type-options": "nosniff" });
  for (const part of [1, 2, "length"]) expect((await send(`${url}file?id=a%2Fb&part=${part}`)).status).toBe(404);
});

test("nothing that the model wrote on a blind row is sent, also after a decision, a dispute or an undo", async () => {
  const { url, decide } = await serve(tickets(30), BY_INTENT);
  const [ada, bo] = [asTab(url, "a", "Ada"), asTab(url, "b", "Bo")];
  const id = "T1";
  const replies = [];
  const note = async (reply) => replies[replies.push(await reply) - 1];
  const { seen } = (await note(ada("open", { id }))).row;
  await note(ada("check", { id, value: { intent: "nothing" } }));
  await note(ada("decide", { ...seen, value: { intent: "nothing" } }));
  await note(ada("decide", { ...seen, value: { intent: "pin_fee" } }));
  expect((await note(ada("open", { id }))).row.value).toEqual({ intent: "pin_fee" });
  expect((await note(bo("decide", { ...seen, value: { intent: "cash_fee" } }))).refusal).toMatch(/pin_fee, by Ada/);
  await decide("Bo", id, "cash_fee");
  expect((await note(bo("open", { id }))).row.answers).toEqual([
    ["Ada", "pin_fee"],
    ["Bo", "cash_fee"],
  ]);
  await note(ada("history", { search: "", limit: 10 }));
  await note(ada("undo"));
  await note(ada("progress"));
  // A form lists every label, and so the model's too.
  expect(JSON.stringify(replies, (key, value) => (key === "form" ? undefined : value))).not.toMatch(
    new RegExp(`SECRET|${intentOf(id)}|"accuracy"`),
  );
  expect((await ada("history", { search: "secret", limit: 10 })).rows).toEqual([]);
  expect((await send(`${url}labels.csv`)).status).toBe(409);
});

test("a decision that cannot be stored is an error, and so is a port that is taken", async () => {
  const { url, at, review, decisions } = await serve(tickets(2), BY_INTENT);
  const body = await firstDecision(url);
  const log = at("results.decisions.jsonl");
  renameSync(log, at("moved"));
  mkdirSync(log);
  expect((await send(`${url}decide`, { body })).status).toBe(500);
  rmdirSync(log);
  renameSync(at("moved"), log);
  expect([(await send(`${url}decide`, { body })).status, decisions().length]).toEqual([200, 1]);

  expect(await review("--port", new URL(url).port)).toMatchObject({ code: 1, stderr: expect.stringMatching(/in use/) });
  expect((await review("--port", "0", "--json")).code).toBe(2);
});

test("a tab keeps its row until it leaves, and a row that one reviewer is unsure of goes to the others", async () => {
  const { url, child, ended } = await serve(tickets(2), BY_INTENT);
  const [ada, again, bo] = [asTab(url, "a", "Ada"), asTab(url, "a2", "ada"), asTab(url, "b", "Bo")];
  const [first, second] = [(await ada("open")).row.seen, (await again("open")).row.seen];
  expect(first.id).not.toBe(second.id);
  expect(await bo("open")).toMatchObject({ ending: { elsewhere: 2 } });
  await again("leave");
  expect((await ada("unsure", first)).row.seen).toEqual(second);
  expect(await again("open")).toMatchObject({ ending: { elsewhere: 1, unsure: 1 } });
  expect((await bo("open")).row.seen.id).toBe(first.id);

  child.kill("SIGINT");
  expect(await ended).toMatchObject({ code: 0, stderr: expect.stringContaining("No accuracy is promised yet") });
});

test("a review that 0.1.0 left in its sample finishes on the page, under its own plan", async () => {
  const stored = (name) => `spec/fixtures/v2/97c67aa-review/${name}.jsonl`;
  const flags = ["--agent", "examples/practice/agent.mjs"];
  const { url } = await serve(linesOf(stored("results")), flags, readFileSync(stored("sample.decisions")));
  const ada = asTab(url, "a", "Ada");
  const rounds = new Set();
  let view = await ada("open");
  while (view.row) {
    rounds.add(`${view.progress.stage} ${view.row.value ? "shown" : "blind"}`);
    view = await ada("decide", { ...view.row.seen, value: view.row.value ?? { intent: "other" } });
  }
  expect([...rounds].slice(0, 2)).toEqual(["sample blind", "cut shown"]);
  expect(view.ending.statement[0]).toMatch(/^At least 95% of these 200 labels/);
});
