// Every failure reaches `onError`, and what cannot go on becomes `failed`.

import { memoryStore } from "finial/conversations";
import { afterEach, describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { approveAll, collect, pass, setUp } from "../support/desk.ts";
import { finish, HUMAN, lookup, never, OK, refund } from "../support/shop.ts";

const HOUR = 3_600_000;
const throwing = (message) => () => Promise.reject(new Error(message));
const failedIn = async (desk) =>
  (await collect(desk.list({ state: "failed" }))).map(({ id, error }) => [id, error.message]);
afterEach(() => vi.useRealTimers());

test("a worker needs `onResult`, and a look at the latest result does not count as its delivery", async () => {
  const { desk, work, reported } = setUp([finish()]);
  await desk.send("T1", { message: "Hello." });
  for (const options of [undefined, { untilIdle: true }])
    await expect(desk.work(options)).rejects.toThrow("`onResult`");
  await work({ onResult: throwing("Down.") });
  expect((await desk.run("T1")).payload).toEqual(OK);
  pass(1000);
  await work();
  expect(reported.map(({ run }) => run.payload)).toEqual([OK]);
});

test.each([
  ["renames the tool", { refund: { needsApproval: true, name: "repay" } }],
  ["adds a required field", { refund: { needsApproval: true, input: z.object({ id: z.string(), why: z.string() }) } }],
])("`onResult` hears of an approved call that waits again after a deploy that %s", async (_, options) => {
  const old = setUp([refund()]);
  await old.desk.decide("T1", approveAll(await old.desk.run("T1", { message: "Refund." })));
  const { work, reported } = setUp([], options, old.store);
  await work();
  expect(reported.map(({ run }) => run.stop)).toEqual(["needs_approval"]);
});

describe("after a day of failures", () => {
  /** The customer writes again before each try. */
  async function tryForADay({ desk, work }, options) {
    for (const hours of [0, 10, 10, 10, 10]) {
      pass(hours * HOUR);
      expect(await failedIn(desk)).toHaveLength(0);
      await desk.send("T1", { message: "Hello." });
      await work(options);
      if ((await desk.get("T1")).state !== "stalled") break;
    }
    await desk.send("T1", { message: "Hello?" });
    await work(options);
  }

  test.each(["onResult", "context"])("of `%s`, a conversation has failed, until it is assigned", async (callback) => {
    const made = setUp(() => finish());
    const { desk, work, client, errors, reported } = made;
    await tryForADay(made, { [callback]: throwing("Bounced.") });
    expect([await failedIn(desk), client.requests.length]).toEqual([
      [["T1", "Bounced."]],
      callback === "context" ? 0 : 1,
    ]);
    expect(errors).toEqual([...Array(3).fill("Bounced."), expect.stringMatching(/has failed.*Bounced/)]);
    expect(await desk.get("T1")).toMatchObject({ state: "failed", error: { message: "Bounced." } });
    await desk.assign("T1", "default");
    await work();
    expect([reported.length, await desk.stats()]).toEqual([callback === "context" ? 1 : 2, []]);
  });

  test("whoever is handed the conversation takes over its undelivered reply", async () => {
    const made = setUp(() => finish());
    await tryForADay(made, { onResult: throwing("Bounced.") });
    await made.desk.assign("T1", "support");
    await made.work();
    expect([made.reported, await made.desk.stats()]).toMatchObject([[], [{ assignee: "support", state: "stalled" }]]);
    await made.desk.assign("T1", "default");
    await made.work();
    expect(JSON.stringify(made.reported[0].run.messages)).toContain("never sent");
  });

  test("a conversation that cannot be read has failed", async () => {
    const { desk, store, work } = setUp([]);
    await store.send({ id: "T1", text: "?", mayStart: true, assignee: "default" });
    for (const hours of [0, 25]) {
      pass(hours * HOUR);
      await work();
    }
    expect(await failedIn(desk)).toEqual([["T1", expect.stringContaining("damaged")]]);
  });
});

describe("a reply that the store refuses", () => {
  async function refused() {
    const store = memoryStore();
    const refusal = { isOn: true };
    const write = (lease, entry) =>
      refusal.isOn && `${entry?.text}${entry?.failure}`.includes("’")
        ? Promise.reject(new Error("“’” has no equivalent in LATIN1"))
        : store.write(lease, entry);
    const made = setUp(() => finish({ ...OK, answer: "It’s done." }), {}, { ...store, write });
    await made.desk.send("T1", { message: "Hello." });
    await made.work();
    return { ...made, refusal };
  }

  test.concurrent("is kept, and stored once the store takes it", async () => {
    const { work, client, reported, refusal } = await refused();
    refusal.isOn = false;
    await vi.waitUntil(() => work().then(() => reported.length > 0), 20_000);
    expect([reported[0].run.payload.answer, client.requests.length]).toEqual(["It’s done.", 1]);
  });

  test.concurrent("is not bought again by another process, and the conversation fails after a day", async () => {
    const { store } = await refused();
    const { desk, work, client } = setUp([], {}, store);
    const { failure, ...rest } = await store.read("T1");
    const aged = JSON.stringify({ ...JSON.parse(failure), since: Date.now() - 25 * HOUR });
    const read = vi.spyOn(store, "read").mockResolvedValue({ ...rest, failure: aged });
    await vi.waitUntil(() => work().then(() => read.mock.calls.length > 0), 20_000);
    expect([await failedIn(desk), client.requests]).toEqual([[["T1", expect.stringContaining("LATIN1")]], []]);
  });
});

test("an auto-responder makes its conversation fail, and a caller of `run` is exempt", async () => {
  const { desk, work, client } = setUp(() => finish());
  const onResult = ({ id }) => desk.send(id, { message: "I am out of office." });
  for (let at = 0; at < 5; at++) await desk.run("T1", { message: "Hello." });
  await desk.send("T1", { message: "Hello." });
  await work({ onResult });
  expect([await failedIn(desk), client.requests.length]).toEqual([[["T1", expect.stringContaining("50 runs")]], 55]);
  await desk.assign("T1", "default");
  await work({ onResult, maxRunsPerHour: 3 });
  expect(client.requests).toHaveLength(58);
  expect((await desk.run("T1", { message: "A person here." })).payload).toEqual(OK);
});

test("runs that are more than an hour apart never make a conversation fail", async () => {
  const { desk, work, reported } = setUp(() => finish());
  for (let at = 0; at < 3; at++) {
    await desk.send("T1", { message: "Hello." });
    await work({ maxRunsPerHour: 1 });
    pass(HOUR);
  }
  expect(reported).toHaveLength(3);
});

describe("when workers die", () => {
  /** Starts one worker after another. `die` cuts the one that is at work off from its store for ever. */
  async function restarts(store, script, run) {
    const tally = { deaths: 0, reported: [] };
    for (let start = 0; start < 12; start++) {
      let isDead = false;
      const { promise: died, resolve } = withResolvers();
      function die() {
        isDead = true;
        resolve(tally.deaths++);
        return never();
      }
      const methods = Object.entries(store).map(([name, call]) => [
        name,
        (...args) => (isDead ? never() : call(...args)),
      ]);
      const { work } = setUp(script, { lookup: { run: (input) => run(input, die) } }, Object.fromEntries(methods));
      await Promise.race([
        died,
        work({ leaseMs: 2 ** 32, onResult: ({ id }) => tally.reported.push(id), onError() {} }),
      ]);
      pass(2 ** 33);
    }
    return tally;
  }
  function withResolvers() {
    const parts = {};
    parts.promise = new Promise((resolve) => Object.assign(parts, { resolve }));
    return parts;
  }

  test("the ticket that kills them fails, and its neighbours are answered", async () => {
    const { desk, store } = setUp([]);
    const ids = Array.from({ length: 20 }, (_, at) => `T${at}`);
    for (const id of ids.toSpliced(3, 0, "killer")) await desk.send(id, { message: id });
    const script = ({ messages }) =>
      JSON.stringify(messages.at(-1)).includes("Found.")
        ? finish()
        : lookup(/killer|T\d+/.exec(JSON.stringify(messages[0]))[0]);
    const slowly = () => new Promise((resolve) => setTimeout(resolve, 20, "Found."));
    const { deaths, reported } = await restarts(store, script, ({ id }, die) => (id === "killer" ? die() : slowly()));
    expect([deaths, reported.toSorted(), await failedIn(desk)]).toEqual([
      4,
      ids.toSorted(),
      [["killer", expect.stringContaining("died")]],
    ]);
  });

  test.each([
    [5, { deaths: 5, reported: ["T1"] }],
    [Infinity, { deaths: 7, reported: [] }],
  ])("a run that gets further each time outlasts more deaths, but not any number: %d", async (deaths, expected) => {
    const { desk, store } = setUp([]);
    await desk.send("T1", { message: "Hello." });
    let calls = 0;
    const script = () => (calls < 2 * deaths ? lookup(`A${calls}`) : finish());
    const tally = await restarts(store, script, (_, die) => (++calls % 2 ? "Found." : die()));
    expect(tally).toEqual(expected);
  });
});

test("a tool that hangs ends in `deadline` after a quarter of an hour", async () => {
  vi.useFakeTimers();
  const { desk, work, looked, reported } = setUp([lookup()], { lookup: { run: never } });
  await desk.send("T1", { message: "Hello." });
  const working = work({ leaseMs: HOUR });
  await vi.waitUntil(() => looked.mock.calls.length > 0);
  await vi.advanceTimersByTimeAsync(14 * 60_000);
  expect(reported).toEqual([]);
  await vi.advanceTimersByTimeAsync(60_000);
  await vi.waitUntil(() => reported.length > 0);
  await working;
  expect(reported[0].run.stop).toBe("deadline");
});

test("a worker that is stopped gives a tool `graceMs`", async () => {
  const stopping = new AbortController();
  const { desk, work, errors } = setUp([lookup()], { lookup: { run: () => stopping.abort() ?? never() } });
  await desk.send("T1", { message: "Hello." });
  await work({ signal: stopping.signal, graceMs: 0 });
  expect([(await desk.get("T1")).run.stop, errors]).toEqual(["interrupted", []]);
});

describe("a worker that wakes after its lease has run out", () => {
  async function frozen(pay) {
    const run = (_, { signal }) => {
      pass(HOUR);
      return pay(signal);
    };
    const made = setUp([refund(), finish(HUMAN)], { refund: { needsApproval: true, run } });
    await made.desk.decide("T1", approveAll(await made.desk.run("T1", { message: "Refund." })));
    await made.work();
    return made;
  }

  test.each([
    ["aborted", (signal) => signal.aborted],
    ["throwIfAborted", (signal) => expect(() => signal.throwIfAborted()).toThrow() && true],
  ])("shows its tool an aborted signal through `%s`, before any timer has fired", async (_, hasAborted) => {
    const seen = [];
    await frozen((signal) => seen.push(hasAborted(signal)));
    expect(seen).toEqual([true]);
  });

  test("tells `onError` of a tool that has returned all the same", async () => {
    const { errors } = await frozen(() => "Paid.");
    expect(errors).toContainEqual(expect.stringContaining("refund has returned after its worker's lease had ended"));
  });
});

test("a worker tells of conversations that no worker of their agent takes, and not of people's", async () => {
  const old = setUp([], { name: "support" });
  for (const id of ["T1", "T2"]) await old.desk.send(id, { message: "Hello." });
  await old.desk.assign("T2", "people");
  const { desk, work, errors, reported } = setUp([finish()], { name: "triage" }, old.store);
  pass(5 * 60_000 + 1);
  await work();
  expect(errors).toEqual([expect.stringMatching(/no worker of the agent "support".*renamed/)]);
  await desk.assign("T1", "triage");
  await work();
  expect([reported.length, errors.length]).toEqual([1, 1]);
});

test("a worker tells of handovers to an agent that is gone", async () => {
  const billing = setUp([finish()], { name: "billing" });
  await billing.desk.run("T1", { message: "Hello." });
  const { desk, work, errors } = setUp([], { name: "triage" }, billing.store);
  await desk.send("T2", { message: "Hello." });
  await desk.assign("T2", "billing");
  pass(HOUR);
  await work();
  expect(errors).toEqual([expect.stringContaining('no worker of the agent "billing"')]);
});

test("a renamed agent answers anew where its old name has left a result undelivered", async () => {
  const old = setUp([finish()], { name: "support" });
  await old.desk.send("T1", { message: "Hello." });
  await old.work({ onResult: throwing("Down.") });
  const { desk, work, reported } = setUp([finish(HUMAN)], { name: "triage" }, old.store);
  for (const ms of [0, HOUR]) {
    pass(ms);
    await desk.assign("T1", "triage");
    await work();
  }
  expect([reported.map(({ run }) => run.payload), await desk.stats()]).toEqual([[HUMAN], []]);
});
