import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { batchClient } from "finial/batch";
import { runDataset } from "finial/dataset";
import { scriptedClient } from "finial/testing";
import { describe, expect, test, vi } from "vitest";
import { batchServer } from "../support/batch-server.ts";
import { ageLock, finial, linesOf, sample, scratch, startFinial, textLines } from "../support/files.ts";
import { finish, lookup, refund, shop } from "../support/shop.ts";
import { script as refundScript } from "../support/shop-agent.mjs";

const textOf = ({ messages }) => messages[0].content[0].text;
const echo = (request) => finish({ status: "resolved", answer: textOf(request) });

async function setUp(script = echo, options = {}) {
  const { agent, client: model } = shop(script);
  const api = await batchServer(model);
  const connect = () => batchClient(api.client, { pollMs: 10, gatherMs: 50, ...options });
  const client = connect();
  const runAll = (inputs, more) => Promise.all(inputs.map((input) => agent.run(input, { client, ...more })));
  return { agent, api, client, connect, runAll };
}

describe("batchClient", () => {
  test("runs a thousand three-step runs in three batches, each with its own replies, at half the price", async () => {
    const script = (request) => [lookup(), refund(), echo(request)][(request.messages.length - 1) / 2];
    const { agent, api, runAll } = await setUp(script, { gatherMs: undefined });
    const inputs = Array.from({ length: 1000 }, (_, at) => `ticket ${at % 990}`);
    const runs = await runAll(inputs);
    expect(runs.map(({ payload }) => payload.answer)).toEqual(inputs);
    expect(api.sizes()).toEqual([1000, 1000, 1000]);
    // The script counts tokens by a request's length, to which the longer cache marks add a little.
    expect(runs[0].costUsd / (await agent.run(inputs[0])).costUsd).toBeCloseTo(0.5, 1);
  });

  test("splits by count, by size, and when the API says that a batch is too large", async () => {
    const inputs = [..."abcde"].map((letter) => letter.repeat(10_000));
    for (const options of [{ maxRequests: 2 }, { maxBytes: 25_000 }, {}]) {
      const { api, runAll } = await setUp(echo, options);
      api.refuse = (route, body) => route === "create" && body.requests.length > 2 && 413;
      expect((await runAll(inputs)).map(({ payload }) => payload.answer)).toEqual(inputs);
      expect([api.sizes().toSorted(), api.billed]).toEqual([[1, 2, 2], 5]);
    }
  });

  test("sends expired and passing failures again, a bounded number of times, and ends an invalid run alone", async () => {
    const { api, runAll } = await setUp();
    const fates = {
      late: ["expired"],
      busy: ["overloaded_error", "api_error"],
      never: Array(9).fill("expired"),
      invalid: ["invalid_request_error"],
      cancelled: ["canceled"],
      fine: [],
    };
    api.fate = (params) => fates[textOf(params)].shift();
    const runs = await runAll(Object.keys(fates));
    expect(runs.map(({ stop, error }) => [stop, error?.retryable, error?.status])).toEqual([
      ["finish", undefined, undefined],
      ["finish", undefined, undefined],
      ["api_error", true, undefined],
      ["api_error", false, 400],
      ["api_error", true, undefined],
      ["finish", undefined, undefined],
    ]);
    expect(api.sizes()).toEqual([6, 3, 2]);
  });

  test("outlasts failures to submit, poll and download, and pays once", async () => {
    const { api, runAll } = await setUp();
    const refusals = {
      create: [429, 500],
      list: [500],
      retrieve: [404, 500, 404, 503, 429],
      results: ["drop", 500, 404, "short"],
    };
    api.refuse = (route) => refusals[route].shift();
    expect((await runAll(["a", "b", "c"])).map(({ stop }) => stop)).toEqual(["finish", "finish", "finish"]);
    expect([api.billed, Object.values(refusals).flat()]).toEqual([3, []]);
  });

  test("gives every run the error when the batch itself is refused", async () => {
    const { api, runAll } = await setUp();
    api.refuse = () => 401;
    expect((await runAll(["a", "b"])).map(({ error }) => error.status)).toEqual([401, 401]);
  });

  test("is not disturbed by an async `onStatus` that rejects", async () => {
    const unhandled = [];
    const note = (reason) => unhandled.push(reason);
    process.on("unhandledRejection", note);
    const { runAll } = await setUp(echo, { onStatus: () => Promise.reject(new Error("The dashboard is down.")) });
    const [run] = await runAll(["ticket"]).finally(() => process.off("unhandledRejection", note));
    expect([run.stop, unhandled]).toEqual(["finish", []]);
  });

  test("returns an aborted run at once, disturbs no other, and keeps its reply for the resume", async () => {
    const seen = [];
    const { agent, api, client, runAll } = await setUp(echo, { onStatus: (status) => seen.push(status) });
    api.isHeld = true;
    const [early, late] = [new AbortController(), new AbortController()];
    const [unsent, sent, others] = [
      runAll(["unsent"], { signal: early.signal }),
      runAll(["sent"], { signal: late.signal }),
      runAll(["other"]),
    ];
    setTimeout(() => early.abort());
    await vi.waitFor(() => expect(seen).toContainEqual({ batches: [{ id: "msgbatch_0", waiting: 2 }] }), 10_000);
    late.abort();
    expect([(await unsent)[0].stop, (await sent)[0].stop]).toEqual(["interrupted", "interrupted"]);
    api.isHeld = false;
    expect((await others)[0].stop).toBe("finish");
    expect((await agent.resume((await sent)[0], { client })).payload.answer).toBe("sent");
    expect(api.sizes()).toEqual([2]);
  });

  test("finds its batches again through the journal, unless the API has lost them", async () => {
    const { agent, api, connect, runAll } = await setUp(echo, { journal: scratch()("batches") });
    await runAll(["same", "same"]);
    const client = connect();
    await Promise.all(["same", "same", "same"].map((input) => agent.run(input, { client })));
    expect(api.sizes()).toEqual([2, 1]);
    api.batches[1].isGone = true;
    expect((await agent.run("same", { client: connect() })).stop).toBe("finish");
    expect(api.sizes()).toEqual([2, 1, 1]);
    api.batches[2].archived_at = new Date();
    expect((await agent.run("same", { client: connect() })).stop).toBe("finish");
    expect(api.sizes()).toEqual([2, 1, 1, 1]);
  });

  test("finds a batch that a journal of format version 1 lists", async () => {
    const { api, client } = await setUp(() => "Paid for.", { journal: scratch()("batches", sample("batches.jsonl")) });
    const params = { model: "m", max_tokens: 9, messages: [{ role: "user", content: "Hello." }] };
    const [custom_id] = JSON.parse(sample("batches.jsonl")).requests;
    await api.client.messages.batches.create({ requests: [{ custom_id, params }] });
    expect([(await client.messages.create(params)).content[0].text, api.billed]).toEqual(["Paid for.", 1]);
  });

  test("refuses a client without batches, and a stream", async () => {
    expect(() => batchClient({ messages: { create() {} } })).toThrow(/messages.batches/);
    const { agent, client } = await setUp();
    await expect(agent.stream("a", { client }).result).rejects.toThrow(/cannot be streamed/);
  });
});

describe("a batch whose id never arrived", () => {
  const answersOf = (runs) => runs.map(({ payload, error }) => payload?.answer ?? error.message);
  const once = (wanted, refusal) => (route) => route === wanted && refusal.shift();

  test.each(["drop", { acceptedWith: 500 }, { acceptedWith: 504 }])("after %o is paid for once", async (refusal) => {
    const { api, runAll } = await setUp();
    api.refuse = once("create", [refusal]);
    expect([answersOf(await runAll(["a", "b"])), api.sizes()]).toEqual([["a", "b"], [2]]);
  });

  test("is not confused with another job's batch of the same size", async () => {
    const { agent, api, connect, runAll } = await setUp();
    await agent.run("theirs", { client: connect() });
    api.refuse = once("create", [502]);
    expect([answersOf(await runAll(["ours"])), api.sizes()]).toEqual([["ours"], [1, 1]]);
  });

  test.each([/(?!)/, /,"sentAt":\d+/])("is found after a crash, in a journal without %s", async (field) => {
    const journal = scratch()("batches");
    const { agent, api, connect, runAll } = await setUp(echo, { journal });
    await runAll(["a", "b"]);
    writeFileSync(journal, readFileSync(journal, "utf8").replace('"msgbatch_0"', '""').replace(field, ""));
    const client = batchClient(api.client, { gatherMs: 50 });
    await Promise.all(["c", "d"].map((input) => agent.run(input, { client })));

    api.refuse = (route) => route === "list" && 403;
    expect(answersOf(await runAll(["a"], { client: connect() }))[0]).toMatch(/may have been accepted and paid for/);
    api.refuse = () => {};
    expect(answersOf(await runAll(["a", "b"], { client: connect() }))).toEqual(["a", "b"]);
    expect([api.billed, linesOf(journal).at(-1).batch]).toEqual([4, "msgbatch_0"]);
  });

  test.each([
    [500, "a"],
    ["drop", expect.stringContaining("may have been accepted")],
  ])("after %s from a gateway that has no list is paid for once", async (refusal, answer) => {
    const { api, runAll } = await setUp();
    const refusals = [refusal];
    api.refuse = (route) => (route === "list" ? 404 : route === "create" && refusals.shift());
    expect([answersOf(await runAll(["a"])), api.billed]).toEqual([[answer], 1]);
  });
});

describe("the cache in batches", () => {
  const ttlsOf = (api) => JSON.stringify(api.batches.map(({ requests }) => requests)).match(/"ephemeral"[^}]*/g);
  async function runWith(system, inputs, steer = () => {}) {
    const { agent, client: model } = shop(({ messages }) => (messages.length < 3 ? lookup() : finish()), { system });
    const [api, controller] = [await batchServer(model), new AbortController()];
    steer(api, controller);
    const options = { client: batchClient(api.client, { pollMs: 10, gatherMs: 50 }), signal: controller.signal };
    const runs = await Promise.all(inputs.map((input) => agent.run(input, options)));
    return { api, stops: runs.map(({ stop }) => stop) };
  }
  const LONG = "Terms. ".repeat(1000);

  test("lasts an hour, and one request writes a long shared prompt before the others go", async () => {
    const { api, stops } = await runWith(LONG, [..."abcd"]);
    expect([api.sizes(), new Set(stops)]).toEqual([[1, 4, 3], new Set(["finish"])]);
    expect(new Set(ttlsOf(api))).toEqual(new Set(['"ephemeral","ttl":"1h"']));
  });

  test("keeps marks that ask for five minutes", async () => {
    const { api } = await runWith(
      [{ type: "text", text: "T.", cache_control: { type: "ephemeral", ttl: "5m" } }],
      ["a"],
    );
    expect(ttlsOf(api).join()).not.toContain("1h");
  });

  test("holds nobody up if the first request fails, or if the runs are aborted", async () => {
    const failed = await runWith(LONG, [..."abc"], (api) => {
      api.fate = (request) => textOf(request) === "a" && "invalid_request_error";
    });
    expect([failed.stops, failed.api.sizes()]).toEqual([
      ["api_error", "finish", "finish"],
      [1, 2, 2],
    ]);
    const aborted = await runWith(LONG, [..."abc"], (api, controller) => {
      api.refuse = () => controller.abort();
    });
    await sleep(100);
    expect([new Set(aborted.stops), aborted.api.sizes()]).toEqual([new Set(["interrupted"]), [1]]);
  });
});

test("finial run --batch says what it waits for, and after a kill pays for nothing twice", async () => {
  const api = await batchServer(scriptedClient(refundScript));
  const at = scratch();
  const [out, env] = [at("results.jsonl"), { API_URL: api.url, EFFECTS: at("effects") }];
  const input = at("input.csv", `text\n${"the same order\n".repeat(50)}`);
  const args = [
    "run",
    "spec/support/shop-agent.mjs",
    input,
    "--out",
    out,
    "--prompt",
    "{text}",
    "--batch",
    "--poll-ms",
    "20",
  ];
  api.refuse = (route) => {
    if (route === "create" && api.batches.length === 1) api.isHeld = true;
  };
  const { child, seen, ended } = startFinial(args, env);
  await vi.waitFor(() => expect(seen.stderr).toContain("waiting for batch msgbatch_1 (50 requests)"), 30_000);
  child.kill("SIGKILL");
  await ended;
  ageLock(out);
  api.isHeld = false;
  expect((await finial(args.slice(0, -3), env)).stderr).toContain("Add --batch to collect them");
  expect((await finial(args, env)).code).toBe(0);
  expect([api.sizes(), linesOf(out).length, textLines(env.EFFECTS).length]).toEqual([[50, 50], 50, 50]);
  expect(existsSync(`${out}.batches`)).toBe(false);
});

describe("a dataset in batches", () => {
  async function setUpJob(script, agentOptions) {
    const { agent, client: model, refunded } = shop(script, agentOptions);
    const [api, out] = [await batchServer(model), scratch()("results.jsonl")];
    function start(options) {
      const client = batchClient(api.client, { pollMs: 10, gatherMs: 50, journal: `${out}.batches` });
      return runDataset(agent, [..."abcdef"], { out, client, ...options });
    }
    return { api, out, start, refunded };
  }

  test("that is stopped during an upload notes the batch first", async () => {
    const { api, start } = await setUpJob(echo);
    const controller = new AbortController();
    api.refuse = () => controller.abort();
    expect((await start({ signal: controller.signal })).ended).toBe("interrupted");
    expect([(await start()).stops, api.billed]).toEqual([{ finish: 6 }, 6]);
  });

  test("that is stopped lets its tools finish", async () => {
    const controller = new AbortController();
    const run = () =>
      sleep(50)
        .then(() => controller.abort())
        .then(() => sleep(50, "refunded"));
    const { out, start } = await setUpJob(({ messages }) => (messages.length === 1 ? refund() : finish()), {
      refund: { run },
    });
    await start({ signal: controller.signal });
    await start();
    expect(linesOf(out).map(({ run }) => run.calls[0].result)).toEqual(Array(6).fill("refunded"));
  });

  test("halts if results cannot be read, and collects them at the next start", async () => {
    const { api, start } = await setUpJob(echo);
    api.refuse = (route) => route === "results" && 400;
    await expect(start()).rejects.toThrow(/halted, since a batch could not be sent or read/);
    api.refuse = () => {};
    expect([(await start()).stops, api.billed]).toEqual([{ finish: 6 }, 6]);
  });

  test("halts if it cannot tell whether a batch was accepted, and finds it at the next start", async () => {
    const { api, start } = await setUpJob(echo);
    api.refuse = (route) => (route === "create" ? "drop" : 503);
    await expect(start()).rejects.toThrow(/halted.*may have been accepted and paid for/s);
    api.refuse = () => {};
    expect([(await start()).stops, api.billed]).toEqual([{ finish: 6 }, 6]);
  });

  test("waits out an overload without shrinking its batches, and resends an entry a bounded number of times", async () => {
    const { api, start } = await setUpJob(echo);
    let refusals = 4;
    api.refuse = (route) => route === "create" && refusals-- > 0 && 529;
    api.fate = (request) => textOf(request) === "a" && "overloaded_error";
    expect([(await start()).stops, api.sizes()]).toEqual([{ finish: 5, api_error: 1 }, [6, 1, 1]]);
  });

  test("refuses a time limit, which would throw paid replies away", async () => {
    const { start } = await setUpJob(echo, { limits: { timeMs: 60_000 } });
    await expect(start()).rejects.toThrow(/`limits.timeMs` would end runs/);
  });
});
