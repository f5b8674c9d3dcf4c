// node spec/release/write-samples.mjs FOLDER REDIS_PORT
// Writes samples of all that a release stores. Run it in a built checkout of that release, beside an empty Redis.

import { cpSync, mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import Anthropic from "@anthropic-ai/sdk";
import { PGlite } from "@electric-sql/pglite";
import { batchClient } from "finial/batch";
import { createProducer, createWorker } from "finial/bullmq";
import { conversations, postgresStore } from "finial/conversations";
import { runDataset } from "finial/dataset";
import { Redis } from "ioredis";
import {
  approveAll,
  continueRecord,
  REMEDIES,
  ROWS,
  STOPS,
  sampleAgent,
  TYPED_INPUT,
  typedAgent,
  WITH_CURRENCY,
} from "./sample-agents.mjs";

const [folder, port] = process.argv.slice(2);
const write = (name, text) => writeFileSync(join(folder, name), `${text}\n`);
const never = () => new Promise(() => {});
mkdirSync(folder, { recursive: true });

/** Starts something with an agent whose tool `ship` hangs, and resolves once that tool has begun so many times. */
function untilShipping(start, { times = 1, ...options } = {}) {
  return new Promise((resolve) => {
    let begun = 0;
    start(sampleAgent({ ...options, onShip: () => never(++begun === times && resolve()) }));
  });
}

/** Starts something with an agent whose tool `refund` hangs, and resolves once that tool has begun. */
function untilRefunding(start, options) {
  return new Promise((resolve) => start(sampleAgent({ ...options, onRefund: () => never(resolve()) })));
}

async function writeRecords() {
  const lines = [];
  async function keep(name, record) {
    lines.push(JSON.stringify({ name, record, outcome: await continueRecord(name, JSON.stringify(record)) }));
    return record;
  }
  const { agent } = sampleAgent();

  for (const [name, task] of [
    ["own", "Settle all"],
    ["child", "Have it settled"],
  ]) {
    const checkpoints = [];
    const onCheckpoint = (checkpoint) => checkpoints.push(checkpoint);
    let run = await keep(`${name}.waiting`, await agent.run(task, { onCheckpoint }));
    await keep(`${name}.waiting-checkpoint`, checkpoints.at(-1));
    const [a, b, c, ask] = run.pending.map(({ id }) => id);
    const decide = async (state, order) => keep(`${name}.${state}`, await agent.resume(run, order));
    run = await decide("edited", { approvals: { [a]: { input: { id: "A", percent: 5 } } }, decidedBy: "ann" });
    run = await decide("denied", { approvals: { [c]: { deny: "No." } }, decidedBy: "bob" });
    run = await decide("result-given", { results: { [ask]: { said: "Yes." } } });
    await decide("decided-then-aborted", { approvals: { [b]: true }, signal: AbortSignal.abort() });
    await decide("finished", { approvals: { [b]: true } });
  }
  await keep("grandchild.waiting", await agent.run("Pass on the refund"));

  for (const [name, task] of [
    ["own", "Ship A"],
    ["child", "Have it shipped"],
    ["grandchild", "Pass on the shipping"],
  ]) {
    const checkpoints = [];
    await untilShipping((made) => made.agent.run(task, { onCheckpoint: (state) => checkpoints.push(state) }));
    await keep(`${name}.before-start`, checkpoints.at(-2));
    await keep(`${name}.started`, checkpoints.at(-1));
    const controller = new AbortController();
    const aborting = sampleAgent({ onShip: () => never(controller.abort()) });
    await keep(`${name}.aborted`, await aborting.agent.run(task, { signal: controller.signal }));
  }

  const controller = new AbortController();
  const aborting = sampleAgent({ onShip: () => never(controller.abort()) }).agent;
  const waiting = await aborting.run("Refund and ship");
  const order = { ...approveAll(waiting), signal: controller.signal };
  await keep("own.aborted-between-approved-calls", await aborting.resume(waiting, order));

  for (const [name, task] of [
    ["own", "Refund A"],
    ["child", "Have it refunded"],
  ]) {
    const checkpoints = [];
    const asking = await agent.run(task);
    const approval = { ...approveAll(asking), decidedBy: "ann", onCheckpoint: (state) => checkpoints.push(state) };
    await untilRefunding((made) => made.agent.resume(asking, approval));
    const died = await keep(`${name}.approved-call-started`, checkpoints.at(-1));
    await keep(`${name}.outcome-unknown`, await agent.resume(JSON.stringify(died)));

    const throwing = sampleAgent({ onRefund: () => Promise.reject(new Error("socket hang up")) }).agent;
    await keep(`${name}.approved-call-threw-result`, await throwing.resume(asking, approval));
    const firstAfter = checkpoints.find((state) => JSON.stringify(state).includes("socket hang up"));
    await keep(`${name}.approved-call-threw`, firstAfter);
  }

  for (const [stop, options] of Object.entries(STOPS))
    await keep(`stop.${stop}`, await sampleAgent(options).agent.run("Go."));
  const prose = sampleAgent({ finish: undefined, script: ["Done."] }).agent;
  write("end-turn.json", JSON.stringify(await prose.run("Go.")));
  write("typed-input.json", JSON.stringify(await typedAgent().agent.run(TYPED_INPUT)));

  const followUps = [];
  const onCheckpoint = (state) => followUps.push(state);
  await keep("follow-up.waiting", await agent.resume(await agent.run("Hello"), { message: "Refund A", onCheckpoint }));
  await keep("follow-up.begun", followUps[0]);

  for (const [name, remedy] of Object.entries(REMEDIES)) {
    // Of the checkpoints between two replies, the first and the last are kept.
    const states = [];
    const result = await sampleAgent(remedy).agent.run("Go.", { onCheckpoint: (state) => states.push(state) });
    for (const [at, state] of states.entries()) {
      const isBetween = states[at - 1]?.steps === state.steps && states[at + 1]?.steps === state.steps;
      const { vote, fallback, finalCall, summary } = state.progress;
      if (!isBetween && ((vote && !name.startsWith("below-")) || fallback || finalCall || summary))
        await keep(`${name}.${at}`, state);
    }
    await keep(`${name}.result`, result);
  }
  write("records.jsonl", lines.join("\n"));
}

/** A redo of a failed row, whose process dies while two rows are inside a tool and a batch is out for another. */
async function writeDataset() {
  const out = join(mkdtempSync(join(tmpdir(), "finial-")), "results.jsonl");
  const options = { out, prompt: "{text}" };
  await runDataset(sampleAgent().agent, ROWS.slice(0, 3), options);
  await runDataset(sampleAgent({ script: () => "Prose." }).agent, ROWS.slice(5), options);

  // The first three batches end at once. The fourth holds only the row that is redone, and never ends.
  const { client: model } = sampleAgent();
  const batches = [];
  async function fetch(url, { body }) {
    const id = body ? batches.push(JSON.parse(body).requests) - 1 : Number(/msgbatch_(\d)/.exec(url)[1]);
    const status = { processing_status: id < 3 ? "ended" : "in_progress", results_url: `${url}/results` };
    if (!`${url}`.endsWith("/results")) return Response.json({ id: `msgbatch_${id}`, ...status });
    const lines = batches[id].map(async ({ custom_id, params }) =>
      JSON.stringify({ custom_id, result: { type: "succeeded", message: await model.messages.create(params) } }),
    );
    return new Response((await Promise.all(lines)).join("\n"));
  }
  const api = new Anthropic({ baseURL: "http://127.0.0.1", apiKey: "none", authToken: null, fetch });
  await untilShipping(
    ({ agent }) => {
      const client = batchClient(api, { pollMs: 10, gatherMs: 200, journal: `${out}.batches` });
      runDataset(agent, ROWS, { ...options, redo: ["failed"], client });
    },
    { times: 2 },
  );
  await setTimeout(2000);
  for (const suffix of ["", ".checkpoints", ".batches", ".redo"])
    cpSync(out + suffix, join(folder, `results.jsonl${suffix}`));

  // An input of unknown size that was not run to its end leaves a status file.
  await runDataset(sampleAgent().agent, ROWS.values(), { ...options, out: join(folder, "limited.jsonl"), limit: 1 });
}

async function writeJobs() {
  const connection = { host: "127.0.0.1", port: Number(port) };
  const options = { queue: "shop", connection };
  const producer = createProducer(sampleAgent().agent, options);
  await untilShipping(async ({ agent }) => {
    createWorker(agent, { ...options, concurrency: 1 });
    for (const id of ["waiting", "resumed"]) {
      await producer.enqueue(id, "Have it refunded");
      await producer.result(id);
    }
    await producer.enqueue("appended", "Pass on the shipping");
  });
  await producer.resume("resumed", { ...approveAll(await producer.result("resumed")), decidedBy: "ann" });
  await producer.enqueue("new", "Look up A", { labels: { team: "a" } });
  const redis = new Redis(connection);
  const jobs = {};
  for (const id of ["waiting", "resumed", "appended", "new"]) jobs[id] = await redis.hgetall(`bull:shop:run-${id}`);
  write("job-hashes.json", JSON.stringify(jobs));
}

/** Leaves a conversation in each state in the four tables, and dumps them. */
async function writeConversations(table, options) {
  const database = new PGlite();
  const statements = [];
  const client = {
    query(text, values) {
      if (/CREATE TABLE/.test(text)) statements.push(`${text.trim()};`);
      return database.query(text, values);
    },
  };
  const store = postgresStore(client, { table });
  const deskWith = (more) => conversations(sampleAgent({ ...options, ...more }).agent, store);
  const desk = deskWith();

  // A worker takes whatever is due, so the states that only a worker leaves come first, and are not due again for a day.
  const work = { untilIdle: true, retryMs: 86_400_000, onResult() {}, onError() {} };
  await desk.send("delivered", { message: "Look up A", key: "mail-1" });
  await desk.work(work);
  const keys = {};
  await desk.send("undelivered", { message: "Look up A", key: "mail-1" });
  await desk.work({
    ...work,
    onResult({ id, key }) {
      keys[id] = key;
      throw new Error("The mail server is down.");
    },
  });
  write(`${table}.keys.json`, JSON.stringify(keys));
  await desk.send("outage", { message: "Look up A", key: "mail-1" });
  await deskWith({ script: [{ call: "lookup", input: { id: "A" } }, { status: 529 }] }).work(work);

  await desk.run("idle", { message: "Hello" });
  await desk.run("waiting", { message: "Refund A" });
  await desk.run("held", { message: "Have it refunded", key: "mail-1" });
  await desk.send("held", { message: "Any news?", key: "mail-2" });

  await desk.run("several", { message: "Look up A", key: "mail-1" });
  await desk.run("several", approveAll(await desk.run("several", { message: "Refund A", key: "mail-2" })));
  await desk.run("several", { message: "Any news?", key: "mail-3" });

  const [a, , c, ask] = (await desk.run("half-decided", { message: "Settle all" })).pending.map(({ id }) => id);
  await desk.run("half-decided", { approvals: { [a]: { input: { id: "A", percent: 5 } }, [c]: { deny: "No." } } });
  await desk.run("half-decided", { results: { [ask]: "Yes." } });

  await deskWith(WITH_CURRENCY).run("asked-again", approveAll(await desk.run("asked-again", { message: "Refund A" })));

  await desk.run("deleted", { message: "Hello", key: "mail-1" });
  await desk.delete("deleted");

  await desk.send("new", { message: "Look up A", key: "mail-1" });
  await desk.run("unread", { message: "Hello", key: "mail-1" });
  await desk.send("unread", { message: "Look up A", key: "mail-2" });
  await desk.send("unread", { message: "Any news?", key: "mail-3" });

  const approve = async (id) => ({ ...approveAll(await desk.run(id, { message: "Refund A" })), decidedBy: "ann" });
  await desk.decide("decided", await approve("decided"));

  const [cutShort, controller] = [await approve("unknown"), new AbortController()];
  await deskWith({ onRefund: () => never(controller.abort()) }).run("unknown", {
    ...cutShort,
    signal: controller.signal,
  });
  await desk.run("unknown");

  const approval = await approve("died-in-refund");
  await untilRefunding(({ agent }) => conversations(agent, store).run("died-in-refund", approval), options);
  for (const [id, message] of [
    ["died", "Ship A"],
    ["died-in-child", "Pass on the shipping"],
  ])
    await untilShipping(({ agent }) => conversations(agent, store).run(id, { message }), options);

  // Each lease has ended long ago, and each wait has passed, whatever the clock of the machine that reads the dump.
  const past = "'''2020-01-01Z'''";
  const times = { lease_end: past, due_at: `CASE WHEN due_at IS NULL THEN 'NULL' ELSE ${past} END` };
  for (const name of ["", "_entries", "_messages", "_keys"].map((suffix) => table + suffix)) {
    const columns = (await database.query(`SELECT * FROM ${name}`)).fields.map((field) => field.name);
    const values = columns.map((column) => times[column] ?? `quote_nullable(${column})`);
    const { rows } = await database.query(`SELECT concat_ws(', ', ${values}) AS line FROM ${name}`);
    statements.push(`INSERT INTO ${name} (${columns}) VALUES\n${rows.map(({ line }) => `(${line})`).join(",\n")};`);
  }
  write(`${table}.sql`, statements.join("\n"));
}

await writeRecords();
await writeDataset();
await writeJobs();
await writeConversations("finial_conversations", {});
await writeConversations("billing", { name: "billing" });
process.exit();
