// npm run bench:conversations: what conversations cost on a real PostgreSQL, with a model that answers at once.

import assert from "node:assert";
import { fork } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { defineAgent } from "finial";
import { conversations, postgresStore } from "finial/conversations";
import { createJiti } from "jiti";
import pg from "pg";
import { z } from "zod";
import { contenders, fakeClient } from "./contenders.mjs";

const [TICKETS, CONCURRENCY, ROUNDS] = [2000, 8, 201];
const agent = defineAgent({
  model: "claude-sonnet-5-6",
  finish: z.looseObject({}),
  client: fakeClient(1, false, () => 0),
});
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
const idsOf = (prefix, count) => Array.from({ length: count }, (_, at) => `${prefix}${at}`);

async function eachAtOnce(items, work) {
  const left = items.values();
  await Promise.all(
    Array.from({ length: CONCURRENCY }, async () => {
      for (const item of left) await work(item);
    }),
  );
}

async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** The median times of two pieces of work, which take turns. */
async function compare(name, few, many) {
  const pairs = [];
  for (let round = 0; round < ROUNDS; round++) pairs.push([await timed(few), await timed(many)]);
  const [a, b] = [0, 1].map((side) => median(pairs.map((pair) => pair[side])));
  console.log(`${name}: ${(b / a).toFixed(2)} times as long (${b.toFixed(2)} ms)`);
}

if (process.send) await workWhenTold();
else await measure();

async function workWhenTold() {
  const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
  process.on("message", async (table) => {
    await conversations(agent, postgresStore(pool, { table })).work({
      untilIdle: true,
      onResult: ({ run }) => assert.equal(run.stop, "finish"),
    });
    process.send("done");
  });
}

async function measure() {
  const { startPostgres } = await createJiti(import.meta.url).import("../support/postgres.ts");
  const server = await startPostgres();
  const pool = new pg.Pool({ connectionString: server.url });
  const deskOn = (table, client = pool) => conversations(agent, postgresStore(client, { table }));
  const workers = idsOf("", 4).map(() => fork(fileURLToPath(import.meta.url), { env: { DATABASE_URL: server.url } }));
  const message = (id) => ({ message: "Where is order A1?", key: id });

  async function throughWorkers(table, count) {
    const desk = deskOn(table);
    await eachAtOnce(idsOf("T", TICKETS), (id) => desk.send(id, message(id)));
    await Promise.all(workers.slice(0, count).map((worker) => worker.send(table) && once(worker, "message")));
  }
  const throughRun = (desk) =>
    eachAtOnce(idsOf("T", TICKETS), async (id) => assert.equal((await desk.run(id, message(id))).stop, "finish"));

  async function throughput() {
    await throughWorkers("warm_workers", 4);
    await throughRun(deskOn("warm_run"));
    const plain = await timed(() => throughRun(deskOn("plain")));
    const print = (name, ms) =>
      console.log(
        `${name}: ${Math.round((TICKETS / ms) * 1000)} conversations a second, ${(plain / ms).toFixed(2)} times desk.run`,
      );
    print("desk.run", plain);
    for (const count of [1, 2, 4])
      print(`send, then ${count} workers`, await timed(() => throughWorkers(`workers_${count}`, count)));
  }

  async function statements() {
    let count = 0;
    const desk = deskOn("counted", { query: (...args) => ++count && pool.query(...args) });
    await desk.get("T");
    count = 0;
    await eachAtOnce(idsOf("A", 200), (id) => desk.run(id, message(id)));
    const byRun = count;
    await eachAtOnce(idsOf("B", 200), (id) => desk.send(id, message(id)));
    await desk.work({ untilIdle: true, onResult: ({ run }) => assert.equal(run.stop, "finish") });
    console.log(
      `Statements for each message: ${byRun / 200} by desk.run, ${((count - byRun) / 200).toFixed(1)} by send and work`,
    );
  }

  /** A desk with this many finished conversations, 500 that wait, and 500 in the queue of people. */
  async function filled(rows) {
    const desk = deskOn(`rows_${rows}`);
    await desk.get("T");
    await pool.query(`INSERT INTO rows_${rows} (id, state, holder, lease_end, assignee, due_for, due_at, is_offered)
      SELECT md5(n::text), CASE WHEN n <= 500 THEN 'waiting' ELSE 'idle' END, '', now(), name, name,
        CASE name WHEN 'people' THEN now() END, name = 'people'
      FROM generate_series(1, ${rows + 1000}) n, LATERAL (SELECT CASE WHEN n BETWEEN 501 AND 1000 THEN 'people' ELSE 'default' END) AS who (name);
      ANALYZE rows_${rows}`);
    return desk;
  }

  async function growth() {
    const desks = [await filled(1000), await filled(100_000)];
    const stores = [1000, 100_000].map((rows) => postgresStore(pool, { table: `rows_${rows}` }));
    const poll = (store) => () => store.claim({ holder: "a", ms: 1 }, { name: "default", limit: 8, waitMs: 1000 });
    await compare("An idle poll, from 1,000 to 100,000 finished", ...stores.map(poll));
    await compare("stats, likewise", ...desks.map((desk) => () => desk.stats()));
    for (const filter of [{ state: "waiting" }, { assignee: "people" }]) {
      const firstPage = (desk) => () => desk.list(filter)[Symbol.asyncIterator]().next();
      await compare(`A page of list(${JSON.stringify(filter)}), likewise`, ...desks.map(firstPage));
    }

    const { agent } = await contenders.finial();
    async function grown(steps, messages) {
      const table = `bytes_${steps}_${messages}`;
      const desk = conversations(agent, postgresStore(pool, { table }));
      let requests = 0;
      const client = fakeClient(steps, false, () => requests++ % steps);
      for (const id of idsOf("m", messages)) await desk.run("T", { ...message(id), client });
      const { rows } = await pool.query(`SELECT sum(octet_length(entry)) AS bytes FROM ${table}_entries`);
      return { bytes: Number(rows[0].bytes), send: () => desk.send("T", message(crypto.randomUUID())) };
    }
    const pairs = {
      steps: [await grown(40, 1), await grown(400, 1)],
      "follow-ups": [await grown(2, 40), await grown(2, 400)],
    };
    for (const [name, [few, many]] of Object.entries(pairs))
      console.log(
        `From 40 to 400 ${name}: ${(many.bytes / few.bytes).toFixed(1)} times the bytes (${(many.bytes / 1e6).toFixed(1)} MB)`,
      );
    await compare("send, from 40 to 400 follow-ups", ...pairs["follow-ups"].map(({ send }) => send));
  }

  try {
    for (const part of [throughput, statements, growth]) await part();
  } finally {
    for (const worker of workers) worker.kill();
    await pool.end();
    server.remove();
  }
}
