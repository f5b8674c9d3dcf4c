// What every ConversationStore must do. To check a store of your own, call `testStore` with a function that makes it.

import { setTimeout as sleep } from "node:timers/promises";
import { conversations } from "finial/conversations";
import { expect, test, vi } from "vitest";
import { finish, OK, refund, shop } from "../support/shop.ts";

const HOUR = 3_600_000;
const lease = (holder, ms = HOUR, more = {}) => ({ id: "T1", holder, ms, sequence: 0, ...more });
const STANDING = { state: "running", assignee: "bot", dueMs: 0, dueFor: "bot", isOffered: false, received: 1 };
const entry = (position, text, more = {}) => ({ position, text, ...STANDING, ...more });
const envelope = (more = {}) => ({ id: "T1", text: "m", mayStart: true, assignee: "bot", ...more });
const handover = (more = {}) => ({ id: "T1", from: "bot", to: "people", text: "a", ...more });

/** @param makeStore Gives an empty store. */
export function testStore(makeStore) {
  /** A store with one conversation, whose lease "a" holds. */
  async function leased(id = "T1") {
    const store = await makeStore();
    await store.send(envelope({ id }));
    await store.acquire(lease("a", HOUR, { id }));
    return store;
  }
  async function claim(store, { holder = crypto.randomUUID(), ms = HOUR, ...wanted } = {}) {
    const claimed = await store.claim({ holder, ms }, { name: "bot", limit: 9, waitMs: 0, ...wanted });
    return claimed.map(({ id }) => id);
  }
  /** Adds a conversation that stands so, and that nobody has the lease of. */
  async function add(store, id, standing) {
    await store.send(envelope({ id, assignee: standing.assignee ?? "bot" }));
    await store.acquire(lease("a", HOUR, { id }));
    await store.write(lease("a", 0, { id }), entry(0, undefined, standing));
  }

  test("messages get their positions without a lease, and only one of many with the same digest is stored", async () => {
    const store = await leased();
    const sent = await Promise.all(["x", "x", "x", "y", undefined].map((digest) => store.send(envelope({ digest }))));
    expect(sent.map(({ position }) => position).toSorted()).toEqual([1, 2, 3, undefined, undefined]);
    expect(await store.send(envelope({ id: "T2", digest: "z", mayStart: false }))).toBeUndefined();
    expect(await store.read("T2")).toBeUndefined();
    for (const position of [4, undefined])
      expect(await store.send(envelope({ digest: "z", assignee: "other" }))).toEqual({ position, assignee: "bot" });
  });

  test("only one of many callers gets the lease, until it is given up", async () => {
    const store = await makeStore();
    expect(await store.acquire(lease("a"))).toBeUndefined();
    await store.send(envelope());
    const taken = await Promise.all(["a", "b", "c", "d"].map((holder) => store.acquire(lease(holder))));
    expect(taken.filter(Boolean)).toHaveLength(1);
    const holder = "abcd"[taken.indexOf(true)];
    expect(await store.acquire(lease(holder))).toBe(true);
    await store.write(lease(holder, 0, { sequence: 1 }));
    expect([await store.acquire(lease(holder)), await store.acquire(lease("e"))]).toEqual([false, true]);
  });

  test("texts come back in order and byte for byte, and an entry that is written again replaces the first", async () => {
    const id = `'"; DROP TABLE x; -- é😀`;
    const store = await leased(id);
    const texts = Array.from({ length: 12 }, (_, at) => `{"z": ${at},  "a": "\\u0000 $1 ' é😀"}`);
    await store.write(lease("a", HOUR, { id }), entry(0, "{}"));
    for (const [position, text] of texts.entries()) {
      await store.write(lease("a", HOUR, { id }), entry(position, text));
      await store.send(envelope({ id, text }));
    }
    for (const isLatest of [true, false])
      expect(await store.read(id, isLatest)).toEqual({
        state: "running",
        assignee: "bot",
        entries: texts,
        messages: ["m", ...texts],
      });
  });

  test("a read is whole while the lease is being renewed", async () => {
    const store = await leased();
    for (const position of [0, 1]) await store.write(lease("a"), entry(position, `${position}`));
    for (let round = 0; round < 50; round++) {
      const [, read] = await Promise.all([store.write(lease("a")), store.read("T1", true)]);
      expect(read).toMatchObject({ state: "running", entries: ["0", "1"], messages: ["m"] });
    }
  });

  test("a lease that has run out shows as stalled, and its holder is fenced off once another has taken it", async () => {
    const store = await leased();
    await store.write(lease("a", 20), entry(0, "0"));
    await vi.waitFor(async () => expect((await store.read("T1")).state).toBe("stalled"), 30_000);
    expect(await claim(store)).toEqual(["T1"]);
    expect(await store.write(lease("a"), entry(1, "1"))).toBeUndefined();
    expect(await store.read("T1")).toMatchObject({ state: "running", entries: ["0"] });
  });

  test("a write without an entry renews the lease, and one that a later write has overtaken does nothing", async () => {
    const store = await leased();
    await store.write(lease("a", 20, { sequence: 2 }), entry(0, "0", { state: "waiting" }));
    expect(await store.write(lease("a", HOUR, { sequence: 3 }))).toBe(1);
    expect(await store.write(lease("a", 0, { sequence: 1 }), entry(0, "late"))).toBeUndefined();
    await sleep(40);
    expect(await store.acquire(lease("b"))).toBe(false);
    expect(await store.read("T1")).toMatchObject({ state: "waiting", entries: ["0"] });
  });

  test("a message that the writer has not read refuses a conditional write, and keeps the conversation due", async () => {
    const store = await leased();
    await store.send(envelope());
    expect(await store.write(lease("a"), entry(0, "0", { isConditional: true }))).toBeUndefined();
    expect(await store.write(lease("a", 0), entry(0, "0", { state: "idle", dueMs: undefined }))).toBe(2);
    expect([(await store.read("T1")).state, await claim(store)]).toEqual(["stalled", ["T1"]]);
  });

  test("each conversation that is due goes to one worker", async () => {
    const store = await makeStore();
    for (const [id, dueMs] of Object.entries({ a: 0, b: 0, later: HOUR, never: undefined }))
      await add(store, id, { dueMs });
    await add(store, "c", { dueFor: "" });
    await add(store, "another's", { dueFor: "billing" });
    const claims = await Promise.all([1, 2].map(() => claim(store, { limit: 2 })));
    claims.push(await claim(store));
    expect([claims.flat().sort(), await claim(store)]).toEqual([["a", "b", "c"], []]);
    await store.send(envelope({ id: "later" }));
    expect(await claim(store)).toEqual(["later"]);
  });

  test("an assignment needs no lease, loses a race with another, and is not undone by a writer who has not read it", async () => {
    const store = await leased();
    const won = await Promise.all(["people", "billing"].map((to) => store.assign(handover({ to }))));
    expect([won.toSorted(), await store.assign(handover({ id: "T2" }))]).toEqual([[false, true], false]);
    await store.write(lease("a", 0), entry(0, "0", { state: "idle", dueMs: undefined }));
    const assignee = won[0] ? "people" : "billing";
    expect(await store.read("T1")).toMatchObject({ state: "stalled", assignee, messages: ["m", "a"] });
    expect(await claim(store, { name: "anyone" })).toEqual(["T1"]);
  });

  test("a failed conversation takes messages, and is due again only once it is assigned", async () => {
    const store = await makeStore();
    await add(store, "T1", { state: "failed", dueMs: undefined, failure: "why" });
    await store.send(envelope());
    expect([await store.read("T1"), await claim(store)]).toMatchObject([{ state: "failed", failure: "why" }, []]);
    await store.assign(handover({ to: "bot" }));
    expect([await store.read("T1"), await claim(store)]).toMatchObject([
      { state: "stalled", failure: undefined },
      ["T1"],
    ]);
  });

  test("claims are counted until a write sets them back, and each after the first adds to the wait", async () => {
    const store = await makeStore();
    await store.send(envelope());
    const countOf = async (holder, waitMs) =>
      (await store.claim({ holder, ms: 0 }, { name: "bot", limit: 1, waitMs }))[0]?.claims;
    expect([await countOf("a", HOUR), await countOf("b", HOUR), await countOf("c", HOUR)]).toEqual([1, 2, undefined]);
    await store.write(lease("b", 0, { claims: 0 }));
    expect(await countOf("c", HOUR)).toBe(1);
  });

  test("stats counts what is not idle or is due, and `since` moves only with the state or the assignee", async () => {
    const store = await makeStore();
    await add(store, "done", { state: "idle", dueMs: undefined });
    await add(store, "theirs", { state: "idle", assignee: "people", dueFor: "people", isOffered: true });
    await add(store, "later", { dueMs: HOUR });
    await add(store, "T1", { state: "waiting", dueMs: undefined });
    await sleep(5);
    const groups = (await store.stats()).toSorted((a, b) => a.state.localeCompare(b.state));
    expect(groups.map(({ assignee, state, count, overdueMs }) => [assignee, state, count, overdueMs > 0])).toEqual([
      ["people", "idle", 1, true],
      ["bot", "stalled", 1, false],
      ["bot", "waiting", 1, false],
    ]);
    const since = async () => (await store.list({ limit: 1 }))[0].since;
    await store.send(envelope());
    await store.assign(handover({ to: "bot" }));
    expect(await since()).toBe(groups[2].oldest);
    await store.assign(handover());
    expect(await since()).toBeGreaterThan(groups[2].oldest);
  });

  test("a deleted conversation leaves only its digests", async () => {
    const store = await leased();
    await store.send(envelope({ digest: "x" }));
    await store.write(lease("a"), entry(0, "old"));
    await store.delete("T1");
    expect(await store.write(lease("a"))).toBeUndefined();
    for (const mayStart of [true, false])
      expect(await store.send(envelope({ digest: "x", mayStart }))).toEqual({ position: undefined, assignee: "" });
    expect([await store.read("T1"), await claim(store)]).toEqual([undefined, []]);
    await store.send(envelope({ text: "new" }));
    expect(await store.read("T1")).toMatchObject({ state: "stalled", entries: [], messages: ["new"] });
  });

  test("list gives pages by id, of one state or of all", async () => {
    const store = await makeStore();
    const states = { d: "waiting", a: "waiting", c: "idle", b: "running", e: "stalled", f: "waiting" };
    for (const [id, state] of Object.entries(states)) {
      await store.send(envelope({ id }));
      if (state === "stalled") continue;
      await store.acquire(lease("a", HOUR, { id }));
      await store.write(lease("a", HOUR, { id }), entry(0, "0", { state }));
    }
    const ids = async (page) => (await store.list({ limit: 9, ...page })).map(({ id }) => id).join("");
    expect(await store.list({ limit: 2, after: "d" })).toMatchObject([
      { id: "e", state: "stalled" },
      { id: "f", state: "waiting" },
    ]);
    expect([await ids({}), await ids({ state: "running" }), await ids({ state: "stalled" })]).toEqual([
      "abcdef",
      "b",
      "e",
    ]);
    expect([await ids({ state: "waiting", limit: 2 }), await ids({ state: "waiting", after: "d" })]).toEqual([
      "ad",
      "f",
    ]);
    expect(await ids({ since: new Date(Date.now() + HOUR / 2) })).toBe("abcdf");
    await store.assign(handover({ id: "c" }));
    expect([await ids({ assignees: ["people", ""] }), await ids({ assignees: ["bot", "bot"] })]).toEqual([
      "c",
      "abdef",
    ]);
  });

  test("it serves a conversation, in which two clicks on Approve make one refund", async () => {
    const { agent, refunded } = shop([refund("\0 \ud83d"), finish()], { refund: { needsApproval: true } });
    const store = await makeStore();
    const [one, other] = [conversations(agent, store), conversations(agent, store)];
    const [{ id }] = (await one.run("T1", { message: "Refund \0 me." })).pending;
    const runs = await Promise.all([one, other].map((desk) => desk.run("T1", { approvals: { [id]: true } })));
    expect([runs[0].payload, runs[1], refunded.mock.calls.length]).toEqual([OK, runs[0], 1]);
    expect(await other.get("T1")).toEqual({ state: "idle", assignee: "default", run: runs[0], held: [] });
  });
}
