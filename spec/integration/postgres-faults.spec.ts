// Workers on a real PostgreSQL server, under seeded faults. For a long run: `ROUNDS=600 SEED=7 npm run test:integration -- faults`.

import { fork } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { defineAgent } from "finial";
import { conversations, postgresStore } from "finial/conversations";
import pg from "pg";
import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { applyDelta } from "../../lib/core/record/delta.ts";
import { collect } from "../support/desk.ts";
import { inRepository, linesOf, scratch } from "../support/files.ts";
import { startPostgres } from "../support/postgres.ts";
import { MODEL } from "../support/shop.ts";

const server = await startPostgres();
const pool = new pg.Pool({ connectionString: server.url }).on("error", () => {});
afterAll(() => pool.end().finally(server.remove));

const IDS = ["A", "B", "C"];
const AGENTS = ["support", "second"];

/** Three processes, each of which is started again when it dies. `call` resolves to the error of a desk's method, if any. */
async function startProcesses(env) {
  const awaited = new Map();
  const children = [];
  let isOver = false;
  onTestFinished(() => {
    isOver = true;
    for (const child of children) child.kill("SIGKILL");
  });
  function start(index) {
    const child = fork(inRepository("spec/support/desk-process.mjs"), { env, execArgv: [] });
    children[index] = child;
    child.ready = Promise.race([once(child, "message"), once(child, "exit")]).catch(() => {});
    child.on("message", (outcome) => awaited.get(outcome.number)?.resolve(outcome));
    child.on("error", () => {});
    child.on("exit", () => {
      for (const order of awaited.values()) if (order.child === child) order.resolve({ message: "killed" });
      if (!isOver) start(index);
    });
    return child.ready;
  }
  await Promise.all([0, 1, 2].map(start));
  async function call(index, name, method, ...args) {
    await children[index % 3].ready;
    const [child, number] = [children[index % 3], awaited.size];
    return new Promise((resolve) => {
      awaited.set(number, { child, resolve });
      child.send({ number, name, method, args });
    });
  }
  return { children, call };
}

/** Notes with each entry whom the conversation was assigned to when the database took that entry. */
async function witnessAssignees(store) {
  await store.stats();
  await pool.query(`CREATE TABLE witnessed (id text, position integer, assignee text, PRIMARY KEY (id, position));
    CREATE FUNCTION witness() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
      INSERT INTO witnessed SELECT id, NEW.position, assignee FROM finial_conversations WHERE id = NEW.id ON CONFLICT DO NOTHING;
      RETURN NEW;
    END $$;
    CREATE TRIGGER witnessing AFTER INSERT ON finial_conversations_entries FOR EACH ROW EXECUTE FUNCTION witness()`);
}

test("through kills, freezes, outages, restarts and handovers, nothing is lost, repeated, or done by a former assignee", async () => {
  const at = scratch();
  const env = {
    DATABASE_URL: server.url,
    EFFECTS: at("effects", ""),
    REPORTS: at("reports", ""),
    OUTAGE: at("outage"),
  };
  const store = postgresStore(pool);
  await witnessAssignees(store);
  const reader = conversations(defineAgent({ model: MODEL, finish: z.object({}) }), store);
  const { children, call: callNow } = await startProcesses(env);
  const outcomes = [];
  function call(...order) {
    outcomes.push(callNow(...order));
    return outcomes.at(-1);
  }

  const [sent, acknowledged, approved] = [[], [], new Map()];
  function send(index, id, message) {
    // The messages that were acknowledged before this one was first sent must be read before it.
    if (!sent.some((earlier) => earlier.message === message)) sent.push({ id, message, after: acknowledged.length });
    const sending = call(index, "support", "send", id, { message, key: message });
    sending.then((outcome) => outcome.message || acknowledged.push(message));
  }
  /** A reviewer clicks twice, and settles an unknown outcome by looking at the real effects. */
  async function decide(index, id) {
    const { run, held = [], assignee } = (await reader.get(id).catch(() => undefined)) ?? {};
    const order = { approvals: {}, results: {}, seen: held.length };
    for (const { id, needs, parsedInput } of run?.pending ?? []) {
      approved.set(parsedInput.reference, parsedInput);
      if (!needs) order.approvals[id] = true;
      // A frozen process may still be about to make the refund, and no reviewer could know.
      else if (frozen.size > 0) return [];
      else if (linesOf(env.EFFECTS).some(({ reference }) => reference === parsedInput.reference))
        order.results[id] = "Refunded.";
      else order.approvals[id] = assignee === run.agent ? { retry: true } : { deny: "It did not go through." };
    }
    return run?.pending ? [0, 1].map((click) => call(index + click, run.agent, "decide", id, order)) : [];
  }
  const frozen = new Set();
  const ACTIONS = {
    refund: (index, id, round) => send(index, id, `Refund order-${round}.`),
    ask: (index, id, round) => send(index, id, `Any news, ${round}?`),
    repeat: (index) => sent.length > 0 && send(index, sent.at(-1).id, sent.at(-1).message),
    decide,
    assign: (index, id, round) =>
      void call(index, "second", "assign", id, AGENTS[round % 2], { note: `Round ${round}.` }),
    takeOver(index, id, round) {
      call(index, "support", "assign", id, "people");
      if (round % 2) call(index, "support", "recordReply", id, { message: `Sorted in round ${round}.` });
      outcomes.push(sleep(500).then(() => callNow(index + 1, "support", "assign", id, AGENTS[index % 2])));
    },
    async kill(index) {
      const exited = once(children[index], "exit");
      children[index].kill("SIGKILL");
      await exited;
      await children[index].ready;
    },
    freeze(index, _, round) {
      const child = children[index];
      child.kill("SIGSTOP");
      frozen.add(round);
      const thawing = sleep(1500).then(() => child.kill("SIGCONT") && sleep(200));
      outcomes.push(thawing.finally(() => frozen.delete(round)));
    },
    outage() {
      at("outage", "");
      outcomes.push(sleep(400).then(() => rmSync(env.OUTAGE, { force: true })));
    },
  };

  const rounds = Number(process.env.ROUNDS ?? 140);
  const kinds = [...Array(5).fill(["refund", "decide"]).flat(), "decide", "ask", "assign", ...Object.keys(ACTIONS)];
  const step = fc.tuple(fc.constantFrom(...kinds), fc.nat(2), fc.constantFrom(...IDS), fc.nat(100));
  const steps = fc.sample(step, { seed: Number(process.env.SEED ?? 21), numRuns: rounds, unbiased: true });
  for (const id of IDS) await call(0, "support", "send", id, { message: `Hello from ${id}.` });
  for (const [round, [kind, index, id, pauseMs]] of steps.entries()) {
    if (round === 20)
      await vi.waitFor(() =>
        store.send({ id: "killer", text: '{"message":"Crash."}', mayStart: true, assignee: "support" }),
      );
    await ACTIONS[kind](index, id, round);
    await sleep(pauseMs);
    if (round % 60 !== 40) continue;
    server.crash();
    await sleep(300);
    server.start();
  }

  const failures = (await Promise.all(outcomes)).filter((outcome) => outcome?.message && outcome.message !== "killed");
  for (const { code, message } of failures) expect(code ?? message).toMatch(/^(busy|too_late|assigned)$|^The store of/);
  await vi.waitFor(async () => {
    for (const id of IDS) await Promise.all(await decide(0, id));
    const left = (await reader.stats()).filter(({ assignee, state }) => assignee !== "people" && state !== "failed");
    expect([left, (await reader.get("killer")).error?.name]).toEqual([[], "worker_died"]);
  }, 100_000);

  const reports = linesOf(env.REPORTS);
  const { rows: witnessed } = await pool.query("SELECT * FROM witnessed ORDER BY id, position");
  const rightlyStarted = new Set();
  for (const id of IDS) {
    const { run, held, state, assignee } = await reader.get(id);
    const { entries, messages } = await store.read(id);
    const stored = messages.map((text) => JSON.parse(text));
    const isCustomers = (text) => typeof text === "string" && !text.startsWith("(");
    const texts = [...run.messages.map(({ content }) => content), ...held].filter(isCustomers);
    expect([texts, new Set(texts).size]).toEqual([stored.flatMap(({ message }) => message ?? []), texts.length]);
    // A message that no agent has read is a person's to answer, or has been answered by one.
    const isAnswered = stored.findLast(({ message, reply }) => message ?? reply).reply !== undefined;
    expect(!held.some(isCustomers) || isAnswered || assignee === "people" || state === "failed").toBe(true);
    for (const { message, after } of sent.filter((entry) => entry.id === id && acknowledged.includes(entry.message))) {
      const later = texts.slice(texts.indexOf(message) + 1);
      expect([
        texts.includes(message),
        acknowledged.slice(0, after).filter((earlier) => later.includes(earlier)),
      ]).toEqual([true, []]);
    }

    const answers = (await collect(reader.results({ id })))
      .map(({ run }) => run)
      .filter(({ stop }) => stop === "finish");
    const delivered = reports.filter(
      (report) => report.id === id && !report.isFailing && report.result.endsWith("finish"),
    );
    const distinct = [...new Set(delivered.map(({ name, result }) => `${name} ${result}`))];
    // Only an answer that a colleague's reply has overtaken may be missing.
    const all = answers.map((run) => `${run.agent} ${run.id} finish`);
    expect(distinct).toEqual(all.filter((answer) => distinct.includes(answer)));
    const overtaken = stored.flatMap(({ reply, withdrawn = [] }) => (reply ? withdrawn : []));
    if (state !== "failed") expect(all.length - distinct.length).toBeLessThanOrEqual(overtaken.length);

    // An answer is reported, and a tool starts, on the strength of one entry. That must have been the assignee's.
    let record = {};
    for (const { position, assignee } of witnessed.filter((row) => row.id === id)) {
      const { delta, next } = JSON.parse(entries[position]);
      if (delta === undefined) continue;
      record = applyDelta(record, delta);
      if (next === "report" && record.stop === "finish") expect(record.agent).toBe(assignee);
      if (record.agent === assignee) for (const reference of startedIn(record)) rightlyStarted.add(reference);
    }
  }

  const distinct = (pick) => new Set(reports.map(pick)).size;
  expect(distinct(({ key }) => key)).toBe(distinct(({ key, result }) => key + result));
  const refunds = linesOf(env.EFFECTS);
  expect(refunds).toEqual(refunds.map(({ reference }) => rightlyStarted.has(reference) && approved.get(reference)));
  expect(new Set(refunds.map(({ order }) => order)).size).toBe(refunds.length);
  // The test has shown nothing unless refunds were made, results were repeated, both agents ran and each fault was drawn.
  expect([refunds.length > 0, distinct(({ key }) => key) < reports.length, distinct(({ name }) => name)]).toEqual([
    true,
    true,
    2,
  ]);
  expect(new Set(steps.map(([kind]) => kind)).size).toBe(Object.keys(ACTIONS).length);
}, 900_000);

/** The references of the refunds that a record has as started, in its child agents too. */
function startedIn({ progress }) {
  return (progress.open?.calls ?? []).flatMap(({ started, question, child }) =>
    child ? startedIn(child) : started && question ? question.parsedInput.reference : [],
  );
}
