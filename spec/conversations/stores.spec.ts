import { PGlite } from "@electric-sql/pglite";
import { conversations, memoryStore, postgresStore } from "finial/conversations";
import { afterAll, describe, expect, test, vi } from "vitest";
import { setUp } from "../support/desk.ts";
import { deskAgent } from "../support/desk-agent.ts";
import { sample } from "../support/files.ts";
import { finish, lookup } from "../support/shop.ts";
import { testStore } from "./store-suite.ts";

describe("memoryStore", () => testStore(memoryStore));

describe("postgresStore on PGlite", () => {
  const database = new PGlite();
  afterAll(() => database.close());
  let tables = 0;
  testStore(() => postgresStore(database, { table: `table_${tables++}` }));

  test("takes a table in a schema, and one whose name is a keyword", async () => {
    await database.query('CREATE SCHEMA "user"');
    const desk = conversations(deskAgent([finish()]).agent, postgresStore(database, { table: "user.order" }));
    await desk.run("T1", { message: "Hello." });
    expect((await database.query('SELECT id, state FROM "user"."order"')).rows).toEqual([{ id: "T1", state: "idle" }]);
  });

  test.each(['a"; DROP TABLE b; --', "Tickets", "", "a.b.c", "a".repeat(55), 7])(
    "refuses the table name %j",
    (table) => {
      expect(() => postgresStore(database, { table })).toThrow("`table` must be a name");
    },
  );

  test("takes a client that gives the rows alone, and tries a statement again after a conflict", async () => {
    let statements = 0;
    async function query(text, values) {
      if (++statements % 2) throw Object.assign(new Error("could not serialize access"), { code: "40001" });
      return (await database.query(text, values)).rows;
    }
    const desk = conversations(deskAgent([finish()]).agent, postgresStore({ query }, { table: "bare" }));
    expect((await desk.run("T1", { message: "Hello." })).stop).toBe("finish");
  });

  test("takes a client that gives a pair of rows and a count for an UPDATE or a DELETE, as TypeORM does", async () => {
    async function query(text, values) {
      const { rows } = await database.query(text, values);
      return /\)\s*SELECT|^\s*(SELECT|DO)/.test(text) ? rows : [rows, rows.length];
    }
    const { desk, work, reported } = setUp([finish()], {}, postgresStore({ query }, { table: "paired" }));
    await desk.send("T1", { message: "Hello." });
    await work();
    await desk.assign("T1", "people");
    await desk.delete("T1");
    expect([reported.map(({ run }) => run.stop), await desk.stats()]).toEqual([["finish"], []]);
  });

  test("waits out a refused login once it has connected, and names a wrong password at once before that", async () => {
    let refusals = 1;
    const refuse = () => Promise.reject(Object.assign(new Error("password authentication failed"), { code: "28P01" }));
    const query = (text, values) => (refusals-- > 0 ? refuse() : database.query(text, values));
    function run() {
      refusals = 6;
      return "Found.";
    }
    const store = postgresStore({ query }, { table: "rotated" });
    const { desk, work, reported, errors } = setUp([lookup(), finish()], { lookup: { run } }, store);
    await expect(desk.send("T1", { message: "Hello." })).rejects.toThrow("PostgreSQL refuses: password");
    await desk.send("T1", { message: "Hello." });
    refusals = 6;
    await work();
    expect([reported[0].run.calls[0].result, errors]).toEqual(["Found.", []]);
  });

  test("reads from the primary where a standby that lags would do harm", async () => {
    const query = (text, values) =>
      /^\s*SELECT/.test(text) && !/FOR SHARE/.test(text) ? { rows: [] } : database.query(text, values);
    const desk = conversations(deskAgent(() => finish()).agent, postgresStore({ query }, { table: "pooled" }));
    await desk.run("T1", { message: "One." });
    expect(JSON.stringify((await desk.run("T1", { message: "Two." })).messages)).toMatch(/One.*Two/);
  });

  test("names a missing privilege, and does not try again", async () => {
    const store = postgresStore(database, { table: "guarded" });
    await conversations(deskAgent([]).agent, store).send("T1", { message: "Hello." });
    await database.exec("CREATE ROLE clerk; SET ROLE clerk");
    const query = vi.fn((text, values) => database.query(text, values));
    const desk = conversations(deskAgent([]).agent, postgresStore({ query }, { table: "guarded" }));
    const failures = [
      await desk.delete("T1").catch((error) => error),
      await desk.work({ onResult() {} }).catch((error) => error),
    ];
    await database.exec("RESET ROLE");
    for (const { message } of failures)
      expect(message).toMatch(/^PostgreSQL refuses: permission denied for table guarded/);
    // The check of the tables, the deletion, and the claim.
    expect(query).toHaveBeenCalledTimes(3);
  });

  test("goes on with the tables that format version 1 stored", async () => {
    await database.exec(sample("conversations.sql"));
    const { agent, client, refunds } = deskAgent([finish()], { percent: 100 });
    const desk = conversations(agent, postgresStore(database));
    const { state, run, held } = await desk.get("T-1");
    expect([state, held]).toEqual(["waiting", ["Any news?"]]);
    await expect(desk.run("T-1", { message: "Refund A1.", key: "mail-2" })).rejects.toMatchObject({
      code: "duplicate",
    });
    await desk.run("T-1", { approvals: { [run.pending[0].id]: true }, seen: 1 });
    expect([refunds, JSON.stringify(client.requests)]).toEqual([
      [{ id: "A1", percent: 10 }],
      expect.stringMatching(/Hello.*Refund A1.*Any news/),
    ]);
  });
});
