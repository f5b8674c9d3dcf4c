// What release 97c67aa stored opens whole, and goes on to its right end. write-samples.mjs made the samples.

import { existsSync, readFileSync } from "node:fs";
import { PGlite } from "@electric-sql/pglite";
import { parseRun } from "finial";
import { batchClient } from "finial/batch";
import { conversations, postgresStore } from "finial/conversations";
import { runDataset } from "finial/dataset";
import { afterAll, beforeEach, describe, expect, test } from "vitest";
import { batchServer } from "../support/batch-server.ts";
import { inRepository, linesOf, scratch } from "../support/files.ts";
import {
  approveAll,
  continueRecord,
  ROWS,
  STOPS,
  sampleAgent,
  TYPED_INPUT,
  typedAgent,
  WITH_CURRENCY,
} from "./sample-agents.mjs";

const stored = (name) => readFileSync(inRepository(`spec/fixtures/v2/97c67aa/${name}`), "utf8");
const publicFields = ({ version, progress, ...fields }) => fields;
const gistOf = ({ calls }) => calls.map(({ name, input, ok }) => `${name} ${Object.values(input)} ${ok}`);

describe("a result or a checkpoint", () => {
  const samples = stored("records.jsonl").trim().split("\n").map(JSON.parse);
  const endTurn = { name: "end_turn", record: JSON.parse(stored("end-turn.json")) };
  const results = [...samples.filter(({ record }) => record.stop), endTurn];

  test("is among the samples for each stop", () => {
    const stops = [...Object.keys(STOPS), "finish", "needs_approval", "end_turn", "interrupted"];
    expect(new Set(results.map(({ record }) => record.stop))).toEqual(new Set(stops));
  });

  test.each(results)("$name opens whole", ({ record }) => {
    expect(publicFields(parseRun(JSON.stringify(record)))).toMatchObject(publicFields(record));
  });

  test.each(samples)("$name goes on to the same end", async ({ name, record, outcome }) => {
    expect(await continueRecord(name, JSON.stringify(record))).toEqual(outcome);
  });

  test("that ended in prose comes back without a request", async () => {
    const { agent, client } = sampleAgent({ finish: undefined });
    const run = await agent.resume(stored("end-turn.json"));
    expect([run.stop, run.output, client.requests]).toEqual(["end_turn", "Done.", []]);
  });

  test("gives `verify` the date and the bytes of its input", async () => {
    const { agent, inputs } = typedAgent();
    const text = stored("typed-input.json");
    expect((await agent.resume(text, approveAll(JSON.parse(text)))).stop).toBe("finish");
    expect(inputs.map(({ at, file }) => ({ at, file: Buffer.from(file) }))).toEqual([TYPED_INPUT]);
  });
});

describe("a dataset", () => {
  function copyOf(name, suffixes) {
    const at = scratch();
    for (const suffix of suffixes) at(name + suffix, stored(name + suffix));
    return at(name, stored(name));
  }

  test("that died inside two tools, with a batch out, repeats no tool and pays for no reply again", async () => {
    const out = copyOf("results.jsonl", [".checkpoints", ".batches", ".redo"]);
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

    for (const run of [runs.r2, runs.r3])
      expect((await agent.resume(run, { ...approveAll(run), client: model })).stop).toBe("finish");
    expect(effects.slice(3)).toEqual(["refund A 10", "refund A 10"]);
  });

  test("that stopped at a limit runs only the rest, and sees no change in its agent", async () => {
    const out = copyOf("limited.jsonl", [".status"]);
    await runDataset(sampleAgent().agent, ROWS.values(), { out, prompt: "{text}", redo: ["changed"] });
    expect(
      linesOf(out)
        .map(({ id }) => id)
        .sort(),
    ).toEqual(ROWS.map(({ id }) => id));
    expect(existsSync(`${out}.status`)).toBe(false);
  });
});

// Each test gets fresh copies of both agents' tables, in one database.
describe.each([
  ["an agent without a name", "finial_conversations", {}],
  ["a named agent", "billing", { name: "billing" }],
])("a conversation of %s", (_, table, options) => {
  const database = new PGlite();
  const dump = stored("finial_conversations.sql") + stored("billing.sql");
  beforeEach(() => database.exec(`DROP SCHEMA public CASCADE; CREATE SCHEMA public; ${dump}`));
  afterAll(() => database.close());

  function open(more) {
    const made = sampleAgent({ ...options, ...more });
    const desk = conversations(made.agent, postgresStore(database, { table }));
    /** Resolves to the results that `onResult` got, by conversation. */
    async function work() {
      const reported = {};
      const errors = [];
      await desk.work({
        untilIdle: true,
        onResult({ id, run, key }) {
          reported[id] = [...(reported[id] ?? []), { run, key }];
        },
        onError: (error) => errors.push(error),
      });
      expect(errors).toEqual([]);
      return reported;
    }
    return { ...made, desk, work };
  }

  async function statesOf(desk) {
    const states = {};
    for await (const { id, state } of desk.list()) states[state] = [...(states[state] ?? []), id];
    return states;
  }

  test("is listed in its state", async () => {
    expect(await statesOf(open().desk)).toEqual({
      idle: ["delivered", "idle", "several", "undelivered"],
      waiting: ["asked-again", "half-decided", "held", "unknown", "waiting"],
      stalled: ["decided", "died", "died-in-child", "died-in-refund", "new", "outage", "unread"],
    });
  });

  test("is taken up by a worker, which repeats no tool, no request and no delivery", async () => {
    const { desk, work, effects, client } = open();
    const reported = await work();
    const ends = Object.entries(reported).map(
      ([id, results]) => `${id}: ${results.map(({ run }) => run.payload?.status ?? run.pending[0].needs)}`,
    );
    expect(ends.sort()).toEqual([
      "decided: resolved",
      "died-in-child: resolved",
      "died-in-refund: outcome",
      "died: resolved",
      "new: resolved",
      "outage: resolved",
      "undelivered: resolved",
      "unread: needs_human",
    ]);
    expect([effects.sort(), client.requests.length]).toEqual([["lookup A", "lookup B", "lookup B", "refund A 10"], 9]);
    expect(reported.undelivered[0].key).toBe(JSON.parse(stored(`${table}.keys.json`)).undelivered);
    expect(reported.decided[0].run.calls).toMatchObject([{ name: "refund", ok: true, decidedBy: "ann" }]);
    expect(JSON.stringify(reported.unread[0].run.messages)).toMatch(/Hello.*Look up A.*Any news\?/);
    expect([Object.keys(await statesOf(desk)).sort(), await work()]).toEqual([["idle", "waiting"], {}]);
  });

  test("stays with its agent beside a new one, and follows an agent that has got its name since", async () => {
    const other = open({ name: "other", system: "You do something else." });
    // Nothing says whose a conversation is before its first run.
    await other.desk.delete("new");
    expect([await other.work(), other.client.requests]).toEqual([{}, []]);
    const decision = approveAll((await other.desk.get("waiting")).run);
    for (const method of ["decide", "run"])
      await expect(other.desk[method]("waiting", decision)).rejects.toMatchObject({ code: "assigned" });
    const owner = options.name ?? "default";
    const listed = await other.desk.list({ assignee: "other", state: "waiting" })[Symbol.asyncIterator]().next();
    const { assignee } = await other.desk.send("held", { message: "Hello?" });
    expect([listed.done, assignee]).toEqual([true, owner]);
    expect(await other.desk.stats()).toContainEqual(
      expect.objectContaining({ assignee: owner, state: "waiting", count: 5 }),
    );
    expect(Object.keys(await open().work())).toHaveLength(7);

    const named = open({ name: options.name ?? "support" });
    await named.desk.decide("waiting", decision);
    expect(await named.desk.send("idle", { message: "Any news?" })).toMatchObject({
      assignee: options.name ?? "support",
    });
    expect(Object.keys(await named.work()).sort()).toEqual(["idle", "waiting"]);
  });

  test("can be handed to a person and back", async () => {
    const { desk, work, effects } = open();
    for (const id of ["waiting", "unknown", "died-in-refund", "decided"]) await desk.assign(id, "people");
    await work();
    const counted = (await desk.stats()).filter(({ assignee }) => assignee === "people");
    expect(counted.map(({ state, count }) => [state, count])).toEqual([
      ["stalled", 2],
      ["waiting", 2],
    ]);
    await desk.assign("waiting", options.name ?? "default");
    const later = open({ script: [{ call: "finish", input: { status: "resolved", answer: "Done." } }] });
    expect([Object.keys(await later.work()), effects.join(), later.effects]).toEqual([
      ["waiting"],
      expect.not.stringContaining("refund"),
      [],
    ]);
  });

  test("has its runs among the results", async () => {
    const lines = [];
    for await (const { id, row, run } of open().desk.results({ id: "several" }))
      lines.push([id, row.message, run.stop]);
    expect(lines).toEqual([
      ["several#1", "Look up A", "finish"],
      ["several#2", "Refund A", "finish"],
      ["several#3", "Any news?", "finish"],
    ]);
  });

  test.each(["several", "new", "deleted"])("knows the keys of %s", async (id) => {
    const { desk } = open();
    expect(await desk.send(id, { message: "Again", key: "mail-1" })).toMatchObject({ duplicate: true });
    expect(await desk.get("deleted")).toBeUndefined();
  });

  test("that is idle gives its result, and takes the next message", async () => {
    const { desk, client } = open();
    expect([(await desk.run("idle")).payload.status, client.requests]).toEqual(["resolved", []]);
    const run = await desk.run("idle", { message: "Any news?" });
    expect([run.payload.status, run.messages[0].content]).toEqual(["needs_human", "Hello"]);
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
    await expect(desk.run("held", approveAll(run))).rejects.toMatchObject({ code: "too_late" });
    const { payload } = await desk.run("held", { ...approveAll(run), seen: 1 });
    expect([payload.status, effects]).toEqual(["needs_human", ["refund A 10"]]);
  });

  test("that is half decided keeps an edit, a denial and an external result", async () => {
    const { desk, effects } = open();
    const { calls } = await desk.run("half-decided", approveAll((await desk.get("half-decided")).run));
    expect(effects).toEqual(["refund A 5", "refund B 10"]);
    expect(calls).toMatchObject([{ edited: true }, { ok: true }, { notRun: true }, { result: "Yes." }]);
  });

  test("that was asked again runs its call with the new values", async () => {
    const { desk, effects } = open(WITH_CURRENCY);
    const { run } = await desk.get("asked-again");
    expect([(await desk.run("asked-again", approveAll(run))).stop, effects]).toEqual(["finish", ["refund A 10 EUR"]]);
  });

  test("whose refund has an unknown outcome is settled without a second payment", async () => {
    const { desk, effects } = open();
    const { run } = await desk.get("unknown");
    expect(run.pending).toMatchObject([{ name: "refund", needs: "outcome" }]);
    const { stop, calls } = await desk.run("unknown", { results: { [run.pending[0].id]: "Paid." } });
    expect([stop, calls.at(-1).result, effects]).toEqual(["finish", "Paid.", []]);
  });
});
