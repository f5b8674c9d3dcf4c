// What release 086ee11 stored opens whole, and goes on as it did under that release. write-samples.mjs made the samples.

import { PGlite } from "@electric-sql/pglite";
import { parseRun } from "finial";
import { batchClient } from "finial/batch";
import { conversations, postgresStore } from "finial/conversations";
import { runDataset } from "finial/dataset";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { batchServer } from "../support/batch-server.ts";
import { linesOf, sample, scratch } from "../support/files.ts";
import { approveAll, continueRecord, ROWS, sampleAgent, WITH_CURRENCY } from "./sample-agents.mjs";

const stored = (name) => sample(`086ee11/${name}`);
const publicFields = ({ version, progress, ...fields }) => fields;
const gistOf = ({ calls }) => calls.map(({ name, input, ok }) => `${name} ${Object.values(input)} ${ok}`);

/** That release kept only those of a child's calls that a person had decided. */
function withDecidedChildCalls({ childCalls = [], ...call }) {
  const decided = childCalls.filter(({ name }) => name === "refund" || name === "ask");
  return decided.length > 0 ? { ...call, childCalls: decided } : call;
}

describe("a result or a checkpoint", () => {
  const samples = stored("records.jsonl").trim().split("\n").map(JSON.parse);

  test.each(samples.filter(({ record }) => record.stop))("$name opens whole", ({ record }) => {
    const opened = parseRun(JSON.stringify(record));
    expect(publicFields(opened)).toMatchObject(publicFields(record));
    for (const { result, outcomeUnknown = false } of opened.calls.filter(({ name }) => name === "ship"))
      expect(outcomeUnknown).toBe(result.includes("outcome unknown"));
  });

  test.each(samples)("$name goes on to the same end", async ({ name, record, outcome }) => {
    const { calls, ...rest } = await continueRecord(name, JSON.stringify(record));
    expect({ ...rest, calls: calls.map(withDecidedChildCalls) }).toEqual(outcome);
  });

  test.each([{}, { message: "Any news?" }])(
    "that an abort cut short in an approved call asks for its outcome, given %j",
    async (order) => {
      // The sample was aborted in `ship`. Its approval would have left no trace in it, so one is assumed by renaming the tool.
      const { record } = samples.find(({ name }) => name === "own.aborted");
      const { agent, client } = sampleAgent();
      const asked = await agent.resume(JSON.stringify(record).replaceAll('"ship"', '"refund"'), order);
      expect([asked.pending, client.requests]).toMatchObject([[{ name: "refund", needs: "outcome" }], []]);
      const run = await agent.resume(JSON.stringify(asked), approveAll(asked));
      expect(gistOf(run).slice(0, 3)).toEqual(["lookup A true", "refund A true", "lookup B false"]);
    },
  );

  test("that was asked again with new values runs with those, under its new id", async () => {
    const { agent, effects } = sampleAgent(WITH_CURRENCY);
    const text = stored("asked-again.json");
    const run = await agent.resume(text, approveAll(JSON.parse(text)));
    expect([run.stop, effects]).toEqual(["finish", ["refund A 10 EUR"]]);
  });
});

test("a dataset that died inside two tools, with a batch out, repeats no tool and pays for no reply again", async () => {
  const at = scratch();
  for (const suffix of ["", ".checkpoints", ".batches", ".redo"])
    at(`results.jsonl${suffix}`, stored(`results.jsonl${suffix}`));
  const out = at("results.jsonl");
  const { agent, effects, client: model } = sampleAgent();
  const api = await batchServer(model);
  const lastReply = await sampleAgent({
    script: [{ call: "lookup", input: { id: "D" }, id: "toolu_7_0" }],
  }).client.messages.create({ model: "m", max_tokens: 9, messages: [{ role: "user", content: "." }] });
  for (const { requests } of linesOf(`${out}.batches`)) {
    const results = requests.map((custom_id) => ({ custom_id, result: { type: "succeeded", message: lastReply } }));
    api.batches.push({ id: `msgbatch_${api.batches.length}`, requests, results });
  }

  const client = batchClient(api.client, { pollMs: 10, gatherMs: 10, journal: `${out}.batches` });
  const { stops } = await runDataset(agent, ROWS, { out, prompt: "{text}", redo: ["failed"], client });
  expect(stops).toEqual({ finish: 4, needs_approval: 2 });
  expect([effects.toSorted(), model.requests.length]).toEqual([["lookup B", "lookup B", "lookup D"], 5]);
  const runs = Object.fromEntries(linesOf(out).map(({ id, run }) => [id, run]));
  expect(gistOf(runs.r4)).toEqual(["lookup A true", "ship A false", "lookup B true"]);
  expect([runs.r5.calls[0].ok, runs.r6.calls.length]).toEqual([true, 4]);

  for (const id of ["r2", "r3"]) expect((await agent.resume(runs[id], approveAll(runs[id]))).stop).toBe("finish");
  expect(effects.slice(3)).toEqual(["refund A 10", "refund A 10"]);
});

describe("a conversation in PostgreSQL", () => {
  const database = new PGlite();
  beforeAll(() => database.exec(stored("conversations.sql")), 60_000);
  afterAll(() => database.close());

  function open(options) {
    const made = sampleAgent(options);
    return { ...made, desk: conversations(made.agent, postgresStore(database)) };
  }
  const refusal = (code) => expect.objectContaining({ code });

  test("is listed in its state", async () => {
    const states = {};
    for await (const { id, state } of open().desk.list()) states[id] = state;
    expect(states).toEqual({
      idle: "idle",
      several: "idle",
      waiting: "waiting",
      held: "waiting",
      "half-decided": "waiting",
      "asked-again": "waiting",
      stalled: "stalled",
      "stalled-child": "stalled",
    });
  });

  test("has its runs among the results, and its keys known to `send`", async () => {
    const { desk } = open();
    const lines = [];
    for await (const { id, row, run } of desk.results({ id: "several" })) lines.push([id, row.message, run.stop]);
    expect(lines).toEqual([
      ["several#1", "Look up A", "finish"],
      ["several#2", "Refund A", "finish"],
      ["several#3", "Any news?", "finish"],
    ]);
    for (const key of ["mail-1", "mail-2", "mail-3"])
      expect(await desk.send("several", { message: "Again", key })).toMatchObject({ duplicate: true });
  });

  test("gives a worker the runs that were stalled, and none of the results that it had", async () => {
    const table = "for_workers";
    await database.exec(stored("conversations.sql").replaceAll("finial_conversations", table));
    const { agent, effects } = sampleAgent();
    const desk = conversations(agent, postgresStore(database, { table }));
    const reported = [];
    await desk.decide("waiting", approveAll((await desk.get("waiting")).run));
    await desk.send("idle", { message: "Any news?" });
    await desk.work({ untilIdle: true, onResult: ({ id, run }) => reported.push(`${id} ${run.payload.status}`) });
    expect(reported.sort()).toEqual([
      "idle needs_human",
      "stalled resolved",
      "stalled-child resolved",
      "waiting resolved",
    ]);
    expect(effects.sort()).toEqual(["lookup B", "lookup B", "refund A 10"]);
  });

  test("that is idle gives its result, and takes the next message", async () => {
    const { desk, client } = open();
    expect([(await desk.run("idle")).payload.status, client.requests]).toEqual(["resolved", []]);
    const run = await desk.run("idle", { message: "Any news?" });
    expect([run.payload.status, run.messages[0].content]).toEqual(["needs_human", "Hello"]);
  });

  test("of several runs keeps their calls and their keys", async () => {
    const { desk, client } = open();
    await expect(desk.run("several", { message: "Look up A", key: "mail-1" })).rejects.toEqual(refusal("duplicate"));
    const last = await desk.run("several", { message: "Any news?", key: "mail-3" });
    expect([last.payload.status, client.requests]).toEqual(["needs_human", []]);
    const next = await desk.run("several", { message: "Hello", key: "mail-4" });
    expect([next.stop, gistOf(next)]).toEqual(["finish", ["lookup A true", "refund A true"]]);
  });

  test("that waits runs its call once, on two approvals", async () => {
    const { desk, effects } = open();
    const decision = approveAll((await desk.get("waiting")).run);
    for (const _ of [1, 2]) expect((await desk.run("waiting", decision)).stop).toBe("finish");
    expect(effects).toEqual(["refund A 10"]);
  });

  test("that holds a message delivers it after the decision on a child's call", async () => {
    const { desk, effects } = open();
    const { run, held } = await desk.get("held");
    expect([held, run.pending]).toMatchObject([["Any news?"], [{ name: "refund", via: ["delegate"] }]]);
    await expect(desk.run("held", { message: "Have it refunded", key: "mail-1" })).rejects.toEqual(
      refusal("duplicate"),
    );
    await expect(desk.run("held", { ...approveAll(run), seen: 0 })).rejects.toEqual(refusal("too_late"));
    const { payload } = await desk.run("held", { ...approveAll(run), seen: 1 });
    expect([payload.status, effects]).toEqual(["needs_human", ["refund A 10"]]);
  });

  test("that is half decided keeps an edit, a denial and an external result", async () => {
    const { desk, effects } = open();
    const { calls } = await desk.run("half-decided", approveAll((await desk.get("half-decided")).run));
    expect(effects).toEqual(["refund A 5", "refund B 10"]);
    expect(calls).toMatchObject([{ edited: true }, { ok: true }, { notRun: true }, { result: "Yes." }]);
  });

  test("that was asked again takes an approval only of the new values", async () => {
    const { desk, effects } = open(WITH_CURRENCY);
    const { run } = await desk.get("asked-again");
    expect(run.pending).toEqual(JSON.parse(stored("asked-again.json")).pending);
    await desk.run("asked-again", { approvals: { toolu_1_0: true } }).catch(() => {});
    expect(effects).toEqual([]);
    expect([(await desk.run("asked-again", approveAll(run))).stop, effects]).toEqual(["finish", ["refund A 10 EUR"]]);
  });

  test.each([
    ["stalled", 1],
    ["stalled-child", 3],
  ])("%s is finished without repeating the tool that had begun", async (id, requests) => {
    const { desk, effects, client } = open();
    expect([(await desk.run(id)).stop, effects, client.requests.length]).toEqual(["finish", ["lookup B"], requests]);
  });
});
