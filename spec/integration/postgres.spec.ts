// Conversations on a real PostgreSQL server.

import { readFileSync } from "node:fs";
import { conversations, postgresStore } from "finial/conversations";
import pg from "pg";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { testStore } from "../conversations/store-suite.ts";
import { walkThroughDesk } from "../examples/desk.ts";
import { sampleAgent } from "../release/sample-agents.mjs";
import { setUp } from "../support/desk.ts";
import { inRepository, sample } from "../support/files.ts";
import { startPostgres } from "../support/postgres.ts";
import { finish, refund, shop } from "../support/shop.ts";

const server = await startPostgres();
const pool = new pg.Pool({ connectionString: server.url }).on("error", () => {});
beforeAll(() => pool.query("SELECT 1"));
afterAll(() => pool.end().finally(server.remove));

describe("postgresStore on PostgreSQL", () => {
  let tables = 0;
  testStore(() => postgresStore(pool, { table: `table_${tables++}` }));
});

test("many processes may create the tables at once", async () => {
  const stores = Array.from({ length: 8 }, () => postgresStore(pool, { table: "at_once" }));
  expect(await Promise.all(stores.map((store) => store.read("T1")))).toEqual(stores.map(() => undefined));
});

test.each(["read committed", "serializable"])(
  "under %s, workers that start at once migrate the tables of 086ee11, and go on with each stalled run once",
  async (isolation) => {
    const table = `old_${isolation[0]}`;
    await pool.query(sample("086ee11/conversations.sql").replaceAll("finial_conversations", table));
    const options = `-c default_transaction_isolation=${isolation.replace(" ", "\\ ")}`;
    const own = new pg.Pool({ connectionString: server.url, options });
    onTestFinished(() => own.end());
    const { agent, effects } = sampleAgent();
    const desks = Array.from({ length: 4 }, () => conversations(agent, postgresStore(own, { table })));
    const reported = [];
    const work = () =>
      Promise.all(desks.map((desk) => desk.work({ untilIdle: true, onResult: ({ id }) => reported.push(id) })));
    await work();
    expect([reported.sort(), effects]).toEqual([
      ["stalled", "stalled-child"],
      ["lookup B", "lookup B"],
    ]);
    const sent = await Promise.all(
      [1, 2, 3].flatMap((key) =>
        desks.map((desk) => desk.send("several", { message: "Hello", key: `mail-${key + 2}` })),
      ),
    );
    expect(sent.filter(({ duplicate }) => !duplicate)).toHaveLength(2);
    await work();
    expect((await desks[0].get("several")).state).toBe("idle");
  },
);

test("ten first calls at once migrate the tables of 0.1.0 once, beside a process that reads them", async () => {
  await pool.query(readFileSync(inRepository("spec/fixtures/v2/97c67aa/billing.sql"), "utf8"));
  await pool.query(`CREATE TABLE alterations (tag text);
    CREATE FUNCTION note() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO alterations VALUES (tg_tag); END $$;
    CREATE EVENT TRIGGER noting ON ddl_command_start WHEN TAG IN ('ALTER TABLE') EXECUTE FUNCTION note()`);
  onTestFinished(() => pool.query("DROP EVENT TRIGGER noting"));
  const own = new pg.Pool({ connectionString: server.url, max: 11 });
  onTestFinished(() => own.end());
  const reading = own.query("SELECT pg_sleep(0.3) FROM billing LIMIT 1");
  const found = await Promise.all(
    Array.from({ length: 10 }, () => postgresStore(own, { table: "billing" }).read("idle")),
  );
  await reading;
  expect([found.map(({ state }) => state), (await pool.query("SELECT FROM alterations")).rowCount]).toEqual([
    Array(10).fill("idle"),
    1,
  ]);
});

test("a LATIN1 database that cannot store a reply gets no second one, and keeps the reason", async () => {
  await pool.query("CREATE DATABASE latin ENCODING 'LATIN1' LC_COLLATE 'C' LC_CTYPE 'C' TEMPLATE template0");
  const own = new pg.Pool({ connectionString: server.url.replace(/postgres$/, "latin") });
  onTestFinished(() => own.end());
  const start = () => setUp(() => finish({ status: "resolved", answer: "It’s done." }), {}, postgresStore(own));
  const [first, second] = [start(), start()];
  await first.desk.send("T1", { message: "Hello." });
  await first.work({ retryMs: 60_000 });
  await own.query(
    `UPDATE finial_conversations SET due_at = now(), failure = jsonb_set(failure::jsonb, '{since}', '0')`,
  );
  await second.work();
  expect([first.client.requests.length, second.client.requests, await second.desk.get("T1")]).toMatchObject([
    1,
    [],
    { state: "failed", error: { message: expect.stringContaining("LATIN1") } },
  ]);
});

test("a page of `list`, `stats` and a worker's poll read an index, and not the whole table", async () => {
  const plans = [];
  const explaining = {
    async query(text, values) {
      if (/^\s*(SELECT|WITH for_any)/.test(text))
        plans.push(JSON.stringify((await pool.query(`EXPLAIN ${text}`, values)).rows));
      return pool.query(text, values);
    },
  };
  const store = postgresStore(explaining, { table: "many" });
  await store.delete("T");
  await pool.query(`INSERT INTO many SELECT 'T' || n, CASE n % 50 WHEN 0 THEN 'waiting' WHEN 1 THEN 'running' ELSE 'idle' END, '', now()
    FROM generate_series(1, 100000) n;
    UPDATE many SET assignee = CASE WHEN id LIKE '%000' THEN 'people' ELSE 'bot' END; ANALYZE many`);
  for (const state of [undefined, "idle", "waiting", "stalled"])
    expect(await store.list({ state, after: "T5", limit: 100 })).toHaveLength(100);
  expect(await store.list({ assignees: ["people", "people"], limit: 500 })).toHaveLength(100);
  expect(await store.claim({ holder: "a", ms: 1 }, { name: "bot", limit: 8, waitMs: 1 })).toEqual([]);
  expect(await store.stats()).toHaveLength(3);
  expect(plans).toEqual(Array(7).fill(expect.not.stringContaining("Seq Scan")));
});

test("while the database is away a caller gets a clear error and no tool starts, and afterwards the run goes on", async () => {
  const { agent, refunded } = shop((_, index) =>
    index === 0 ? (server.crash() ?? refund()) : index === 1 ? refund() : finish(),
  );
  const desk = conversations(agent, postgresStore(pool), { leaseMs: 500 });
  const deliver = () => desk.run("away", { message: "Refund A1.", key: "a" });
  for (const attempt of [deliver, deliver, () => desk.get("away")])
    await expect(attempt()).rejects.toThrow(/The store of conversation "away" failed/);
  expect(refunded).not.toHaveBeenCalled();
  server.start();
  expect([(await deliver()).stop, refunded.mock.calls.length]).toEqual(["finish", 1]);
});

test("the example's desk serves a ticket on PostgreSQL, across a restart", () =>
  pool
    .query("CREATE DATABASE example")
    .then(() => walkThroughDesk({ DATABASE_URL: server.url.replace(/postgres$/, "example") })));
