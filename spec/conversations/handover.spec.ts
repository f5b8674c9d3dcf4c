import { PGlite } from "@electric-sql/pglite";
import { tool } from "finial";
import { memoryStore, postgresStore } from "finial/conversations";
import { afterAll, describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { approveAll, code, collect, setUp, userTexts } from "../support/desk.ts";
import { expectSendable, finish, HUMAN, lookup, never, OK, refund, shop } from "../support/shop.ts";

const json = JSON.stringify;
const database = new PGlite();
afterAll(() => database.close());
let tables = 0;

describe.each([
  ["memoryStore", memoryStore],
  ["postgresStore", () => postgresStore(database, { table: `table_${tables++}` })],
])("on %s", (_, makeStore) => {
  /** Two agents on one store, and a ticket that triage has yet to read. */
  async function desks(triageScript, billingScript = [], options = {}, billingOptions = {}) {
    const store = makeStore();
    const triage = setUp(triageScript, { name: "triage", ...options }, store);
    const billing = setUp(billingScript, { name: "billing", system: "You bill.", ...billingOptions }, store);
    await triage.desk.send("T1", { message: "I was charged twice." });
    return { triage, billing, desk: triage.desk };
  }
  const queues = async (desk) =>
    (await desk.stats()).map(({ assignee, state, count }) => `${assignee} ${state} ${count}`);
  const payloadsOf = ({ reported }) => reported.map(({ run }) => run.payload ?? run.stop);

  test("a worker takes only its own agent's conversations, and only that agent's desk approves its calls", async () => {
    const { triage, billing, desk } = await desks([refund(), finish()]);
    await billing.work();
    await triage.work();
    const decision = approveAll(triage.reported[0].run);
    await expect(billing.desk.decide("T1", decision)).rejects.toEqual(code("assigned"));
    await desk.decide("T1", decision);
    await billing.work();
    expect([billing.client.requests, billing.refunded.mock.calls, await queues(desk)]).toEqual([
      [],
      [],
      ["triage stalled 1"],
    ]);
    await triage.work();
    expect([triage.refunded.mock.calls.length, await queues(desk)]).toEqual([1, []]);
  });

  test("an agent that is handed a conversation reads all of it with the note, and answers at once", async () => {
    const own = { finish: z.object({ paid: z.boolean() }), tools: [] };
    const { triage, billing, desk } = await desks([lookup(), finish(HUMAN)], [finish({ paid: true })], {}, own);
    const handOver = ({ id }) => desk.assign(id, "billing", { note: "A double charge." });
    await triage.work({ onResult: (result) => handOver(result).then(() => handOver(result)) });
    expect(await queues(desk)).toEqual(["billing stalled 1"]);
    await billing.work();
    const [{ messages }] = billing.client.requests;
    expect(json(messages)).toMatch(/charged twice.*shipped.*triage.*billing.*A double charge/);
    expect(messages.filter(({ content }) => json(content).includes("double charge"))).toMatchObject([
      { role: "assistant" },
    ]);
    expect([payloadsOf(billing), await queues(desk), triage.errors]).toEqual([[{ paid: true }], [], []]);
    expect((await collect(desk.results())).map(({ row, run }) => [run.agent, row.message])).toEqual([
      ["triage", "I was charged twice."],
      ["billing", "I was charged twice."],
    ]);
    const { assignee, run } = await desk.get("T1");
    expect([assignee, run.stop, run.payload]).toEqual(["billing", "callback_error", undefined]);
  });

  test("a person takes a conversation, replies and hands it back, and the agent answers only the next message", async () => {
    const { triage, desk } = await desks([finish(HUMAN), finish()]);
    await triage.work({ onResult: ({ id }) => desk.assign(id, "support") });
    expect(await desk.send("T1", { message: "Hello?", key: "mail-2" })).toEqual({
      duplicate: false,
      assignee: "support",
    });
    await expect(desk.run("T1", { message: "Anyone?" })).rejects.toEqual(code("assigned"));
    await triage.work();
    expect(await desk.get("T1")).toMatchObject({
      assignee: "support",
      run: { payload: HUMAN },
      held: ["Hello?", "Anyone?"],
    });
    expect(await collect(desk.list({ assignee: "support" }))).toEqual([
      { id: "T1", state: "stalled", assignee: "support", since: expect.any(Date) },
    ]);

    for (const duplicate of [false, true])
      expect(await desk.recordReply("T1", { message: "We have sent a voucher.", key: "mail-2" })).toEqual({
        duplicate,
      });
    expect(await queues(desk)).toEqual(["support idle 1"]);
    await desk.assign("T1", "triage");
    await triage.work();
    expect([triage.client.requests.length, await queues(desk)]).toEqual([1, []]);

    await desk.send("T1", { message: "Thanks." });
    await triage.work();
    const [{ run }] = triage.reported;
    expect(json(run.messages)).toMatch(/Anyone\?.*colleague[^"]*sent a voucher.*Thanks/);
    await expectSendable(run);
  });

  test("an agent that gets a conversation back runs only if it has not replied to the last message", async () => {
    const { triage, desk } = await desks([finish(), finish(HUMAN)]);
    for (const message of [undefined, "Hello?"]) {
      await triage.work();
      await desk.assign("T1", "support");
      if (message) await desk.send("T1", { message });
      await desk.assign("T1", "triage");
      await triage.work();
      expect(payloadsOf(triage)).toEqual(message ? [OK, HUMAN] : [OK]);
    }
  });

  test("an agent that has only passed a conversation on runs again if a person hands it back", async () => {
    const { triage, desk } = await desks([finish(HUMAN), finish()]);
    await triage.work({ onResult: ({ id }) => desk.assign(id, "support") });
    await desk.assign("T1", "triage", { note: "Offer a voucher." });
    await triage.work();
    expect([payloadsOf(triage), json(triage.client.requests[1])]).toEqual([[OK], expect.stringContaining("voucher")]);
  });

  test("an agent that replies and hands a conversation back causes no second reply", async () => {
    const { triage, billing, desk } = await desks([finish(HUMAN)], [finish()]);
    await triage.work({ onResult: ({ id }) => desk.assign(id, "billing") });
    await billing.work({ onResult: ({ id }) => desk.assign(id, "triage") });
    await triage.work();
    expect([triage.client.requests.length, triage.errors, await queues(desk)]).toEqual([1, [], []]);
  });

  test("an idempotent call is not tried again after a handover", async () => {
    const run = () => desk.assign("T1", "support").then(() => Promise.reject(new Error("socket hang up")));
    const { triage, desk } = await desks([refund()], [], { refund: { needsApproval: true, idempotent: true, run } });
    await triage.work();
    await desk.decide("T1", approveAll(triage.reported[0].run));
    await triage.work();
    expect([triage.refunded.mock.calls.length, await queues(desk)]).toEqual([1, ["support waiting 1"]]);
  });

  describe("an `onResult` that assigns and then throws", () => {
    async function failing() {
      const made = await desks([finish()]);
      const onResult = vi.fn(async ({ id }) => {
        await made.desk.assign(id, `person ${onResult.mock.calls.length}`);
        throw new Error("The chat server is down.");
      });
      await made.triage.work({ onResult, retryMs: 60_000 });
      return { ...made, onResult };
    }

    test("waits before its next try, and then does not take the conversation from whoever has it", async () => {
      const { triage, desk, onResult } = await failing();
      expect(onResult).toHaveBeenCalledTimes(1);
      await desk.assign("T1", "support");
      await triage.work({ onResult, retryMs: 60_000 });
      expect([onResult.mock.calls.length, await queues(desk)]).toEqual([2, ["support stalled 1"]]);
    });

    test("is not tried again once a colleague has replied", async () => {
      const { triage, desk } = await failing();
      await desk.recordReply("T1", { message: "Of course we refund." });
      await triage.work();
      expect([triage.reported, await queues(desk)]).toEqual([[], ["person 1 idle 1"]]);
    });
  });

  test("a conversation that a colleague answers before any agent is idle", async () => {
    const { triage, desk } = await desks([]);
    await desk.recordReply("T1", { message: "Sorted." });
    await triage.work();
    expect([await desk.get("T1"), triage.errors]).toMatchObject([{ state: "idle", run: { stop: "interrupted" } }, []]);
    expect((await desk.run("T1")).stop).toBe("interrupted");
  });

  test.each([
    ["a call", lookup()],
    ["an answer", finish()],
  ])("a reply with %s that comes after a handover has no effect, and its cost is kept", async (_, reply) => {
    const { triage, billing, desk } = await desks(
      () => desk.assign("T1", "billing").then(() => reply),
      [finish(HUMAN)],
    );
    await triage.work();
    await billing.work();
    expect([triage.looked.mock.calls, triage.client.requests.length, triage.reported, triage.errors]).toEqual([
      [],
      1,
      [],
      [],
    ]);
    expect([payloadsOf(billing), json(billing.client.requests).includes("Done.")]).toEqual([[HUMAN], false]);
    expect((await collect(desk.results())).map(({ run }) => `${run.stop} ${run.steps}`)).toEqual([
      "interrupted 1",
      "finish 1",
    ]);
  });

  test.each([true, "Wrong."])("a handover during a `verify` that says %j ends the run", async (verdict) => {
    const verify = () => desk.assign("T1", "support").then(() => verdict);
    const { triage, desk } = await desks(() => finish(), [], { verify });
    await triage.work();
    expect([triage.client.requests.length, triage.reported, await queues(desk)]).toEqual([
      1,
      [],
      ["support stalled 1"],
    ]);
  });

  test("a tool may hand its conversation over, and its result is kept", async () => {
    const run = () => desk.assign("T1", "billing").then(() => "Transferred.");
    const { triage, billing, desk } = await desks([lookup()], [finish()], { lookup: { run } });
    await expect(desk.run("T1")).rejects.toEqual(code("assigned"));
    await billing.work();
    expect([billing.reported[0].run.calls, triage.client.requests.length]).toMatchObject([
      [{ result: "Transferred." }],
      1,
    ]);
  });

  test.each(["asTool", "a tool's own code"])("a child agent from %s stops too", async (kind) => {
    const child = shop(() => desk.assign("T1", "support").then(() => lookup()));
    const about = { name: "child", description: "" };
    const run = ({ task }, parent) => child.agent.run(task, { parent });
    const tools = [
      kind === "asTool" ? child.agent.asTool(about) : tool({ ...about, input: z.object({ task: z.string() }), run }),
    ];
    const { triage, desk } = await desks([{ call: "child", input: { task: "Go." } }], [], { tools });
    await triage.work();
    expect([child.looked.mock.calls, child.client.requests.length, triage.reported]).toEqual([[], 1, []]);
  });

  test("a request that hangs is given up at the next renewal of the lease", async () => {
    const { triage, billing, desk } = await desks(() => desk.assign("T1", "billing").then(never), [finish()]);
    await triage.work({ leaseMs: 1500 });
    await billing.work();
    expect(payloadsOf(billing)).toEqual([OK]);
  });

  test.each([false, true])("an approval is cancelled, also if it was given (%s) and has not run", async (isGiven) => {
    const { triage, desk } = await desks([refund(), finish()]);
    await triage.work();
    const decision = approveAll(triage.reported[0].run);
    if (isGiven) await desk.decide("T1", decision);
    await desk.assign("T1", "support");
    expect(await queues(desk)).toEqual(["support stalled 1"]);
    await expect(desk.run("T1", decision)).rejects.toEqual(code("too_late"));
    await desk.assign("T1", "triage");
    await expect(desk.decide("T1", decision)).rejects.toEqual(code("too_late"));
    await triage.work();
    expect([triage.refunded.mock.calls, triage.reported[1].run.calls]).toMatchObject([[], [{ notRun: true }]]);
  });

  test("assigning to the same name again cancels nothing", async () => {
    const { triage, desk } = await desks([refund(), finish()]);
    await triage.work();
    await desk.assign("T1", "triage");
    await desk.assign("T1", "triage", { note: "A good customer." });
    expect(await desk.get("T1")).toMatchObject({
      state: "waiting",
      held: [expect.stringContaining("A good customer.")],
    });
    await desk.decide("T1", { ...approveAll(triage.reported[0].run), seen: 1 });
    await triage.work();
    expect([triage.refunded.mock.calls.length, payloadsOf(triage)]).toEqual([1, ["needs_approval", OK]]);
  });

  describe("an unknown outcome", () => {
    async function unknown() {
      const run = vi.fn(() => "Paid.").mockRejectedValueOnce(new Error("socket hang up"));
      const made = await desks([refund(), finish()], [finish(HUMAN)], { refund: { needsApproval: true, run } });
      await made.triage.work();
      await made.desk.decide("T1", approveAll(made.triage.reported[0].run));
      await made.triage.work();
      await made.desk.assign("T1", "billing");
      return { ...made, waiting: (await made.desk.get("T1")).run };
    }

    test("still waits, and the new assignee hears of it and goes on once it is settled", async () => {
      const { triage, billing, desk, waiting } = await unknown();
      await billing.work();
      expect([await queues(desk), billing.reported[0].run.pending]).toEqual([["billing waiting 1"], waiting.pending]);
      for (const each of [triage, billing])
        await expect(each.desk.decide("T1", approveAll(waiting, { retry: true }))).rejects.toEqual(code("assigned"));
      await billing.desk.decide("T1", { results: { [waiting.pending[0].id]: "It went through." } });
      await billing.work();
      expect(billing.reported[1].run).toMatchObject({ payload: HUMAN, calls: [{ result: "It went through." }] });
      expect([triage.refunded.mock.calls.length, billing.refunded.mock.calls]).toEqual([1, []]);
    });

    test("can be tried again by its own agent, once that has the conversation back", async () => {
      const { triage, desk, waiting } = await unknown();
      await desk.assign("T1", "triage");
      expect((await desk.run("T1", approveAll(waiting, { retry: true }))).calls).toMatchObject([{ result: "Paid." }]);
      const [first, second] = triage.refunded.mock.calls.map(([, { idempotencyKey }]) => idempotencyKey);
      expect(second).toBe(first);
    });
  });

  test("a result that was stored before a handover is still delivered, before the next agent runs", async () => {
    const { triage, billing, desk } = await desks([finish()], [finish(HUMAN)]);
    const stopping = new AbortController();
    async function onResult({ id }) {
      await desk.assign(id, "billing");
      stopping.abort();
      throw new Error("The mail server is down.");
    }
    await triage.work({ onResult, signal: stopping.signal, retryMs: 0 });
    await billing.work();
    expect(billing.client.requests).toEqual([]);
    await triage.work();
    await billing.work();
    expect([payloadsOf(triage), payloadsOf(billing)]).toEqual([[OK], [HUMAN]]);
  });

  test("another agent keeps a run's need for its own client, and none of its other options", async () => {
    const { triage, billing, desk } = await desks([], [finish()]);
    const { client } = shop([finish(), finish(HUMAN)]);
    await desk.run("T1", { message: "Private.", client, model: "claude-opus-5-6", system: "Be brief." });
    await desk.assign("T1", "billing");
    await billing.work();
    expect([billing.client.requests, billing.errors]).toEqual([[], [expect.stringContaining("Pass `client`")]]);
    expect((await billing.desk.run("T1", { client })).model).toBe("claude-sonnet-5-6");
    expect(triage.client.requests).toEqual([]);
  });

  test("an `input` that nobody has read reaches another agent as JSON", async () => {
    const store = makeStore();
    const triage = setUp([], { name: "triage", input: z.object({ order: z.string() }), prompt: () => "Go." }, store);
    const billing = setUp(
      [finish()],
      { name: "billing", input: z.object({ sum: z.int() }), prompt: () => "Pay." },
      store,
    );
    await triage.desk.send("T1", { input: { order: "A1" } });
    await triage.desk.assign("T1", "billing");
    await billing.work();
    expect(userTexts(billing.reported[0].run)[0]).toBe('{"order":"A1"}');
  });

  test("a message that a filter refuses does not block the conversation after a colleague has replied", async () => {
    const refusal = { stop_reason: "refusal", content: [] };
    const { triage, desk } = await desks((request) => (json(request).includes("charged twice") ? refusal : finish()));
    await triage.work();
    await desk.recordReply("T1", { message: "We are sorry." });
    await desk.send("T1", { message: "Thanks." });
    await triage.work();
    expect([payloadsOf(triage), json(triage.reported[1].run.messages)]).toEqual([
      ["refusal", OK],
      expect.stringContaining("We are sorry."),
    ]);
  });

  test("`delete` waits for no run, and that run ends without a word", async () => {
    const { triage, desk } = await desks(() => desk.delete("T1").then(() => lookup()));
    await triage.work();
    expect([triage.looked.mock.calls, triage.reported, triage.errors, await desk.get("T1")]).toEqual([
      [],
      [],
      [],
      undefined,
    ]);
  });

  test("bad input gets a coded error, and changes nothing", async () => {
    const { desk } = await desks([]);
    const before = [await desk.get("T1"), await desk.stats()];
    const mistakes = [
      ...["", " ", "a\0", "x".repeat(257), 7, undefined].map((name) => () => desk.assign("T1", name)),
      ...[{ note: 7 }, { notes: "" }, null].map((options) => () => desk.assign("T1", "support", options)),
      ...[{}, { message: " " }, { message: [{ type: "bogus" }] }, { message: "Hi.", key: 7 }, "Hi."].map(
        (reply) => () => desk.recordReply("T1", reply),
      ),
      ...[{ state: "open" }, { assignee: "" }].map((filter) => () => collect(desk.list(filter))),
    ];
    for (const mistake of mistakes) await expect(mistake()).rejects.toEqual(code("invalid_input"));
    await expect(desk.assign("T2", "support")).rejects.toEqual(code("not_found"));
    await expect(desk.recordReply("T2", { message: "Hi.", key: "a" })).rejects.toEqual(code("not_found"));
    expect([await desk.get("T1"), await desk.stats(), await desk.get("T2")]).toEqual([...before, undefined]);
  });
});
