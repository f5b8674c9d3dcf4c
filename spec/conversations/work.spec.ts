import { writeFileSync } from "node:fs";
import { contextOf } from "finial";
import { memoryStore } from "finial/conversations";
import { replayClient } from "finial/testing";
import { afterEach, describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { approveAll, code, collect, pass, setUp, userTexts } from "../support/desk.ts";
import { finial, scratch } from "../support/files.ts";
import { at, finish, HUMAN, lookup, never, OK, refund, shop } from "../support/shop.ts";

afterEach(() => vi.useRealTimers());

test("messages are stored without a request, keep their order, and are read together", async () => {
  const { desk, work, client, reported } = setUp([finish()]);
  const sent = await Promise.all(["a", "b", "a", "c"].map((key) => desk.send("T1", { message: key, key })));
  expect([sent.map(({ duplicate }) => duplicate), client.requests]).toEqual([[false, false, true, false], []]);
  expect(await desk.get("T1")).toMatchObject({ state: "stalled", run: { messages: [] }, held: ["a", "b", "c"] });
  await work();
  await work();
  expect(reported.map(({ id, run }) => [id, run.payload, userTexts(run)])).toEqual([["T1", OK, ["a", "b", "c"]]]);
  expect((await desk.get("T1")).state).toBe("idle");
});

test("a refund waits, is decided without a run, and is made once by a worker", async () => {
  const { desk, work, reported, refunded } = setUp([[refund("A"), refund("B")], finish()]);
  await desk.send("T1", { message: "Refund both." });
  await work();
  const [first, second] = reported[0].run.pending;
  await desk.decide("T1", { approvals: { [first.id]: true }, decidedBy: "reviewer-7" });
  await work();
  expect(await desk.get("T1")).toMatchObject({ state: "waiting", run: { pending: [second] } });
  for (const _ of [1, 2]) await desk.decide("T1", { approvals: { [second.id]: true } });
  await expect(desk.decide("T1", { approvals: { nobody: true } })).rejects.toEqual(code("unknown_call"));
  await expect(desk.decide("T2", { approvals: { [first.id]: true } })).rejects.toEqual(code("not_found"));
  expect(refunded).not.toHaveBeenCalled();
  await work();
  expect([reported.map(({ run }) => run.stop), refunded.mock.calls.length]).toEqual([["needs_approval", "finish"], 2]);
  expect([reported[1].run.calls[0].decidedBy, reported[0].key === reported[1].key]).toEqual(["reviewer-7", false]);
});

test("a message that comes while the run is working is stored at once, and no approval overtakes it", async () => {
  const { desk, work, reported } = setUp(async (_, index) =>
    index === 0 ? (await desk.send("T1", { message: "Do not refund it." })) && refund() : finish(),
  );
  await desk.send("T1", { message: "Refund." });
  await work();
  await expect(desk.decide("T1", approveAll(reported[0].run))).rejects.toEqual(code("too_late"));
  await desk.decide("T1", { ...approveAll(reported[0].run), seen: 1 });
  await work();
  expect(userTexts(reported[1].run)).toEqual(["Refund.", "Do not refund it."]);
});

test("a message that lands between a decision's check and its write makes it too late", async () => {
  const store = memoryStore();
  async function write(lease, entry) {
    if (entry?.text?.includes('"approve"')) await desk.send("T1", { message: "Stop!" });
    return store.write(lease, entry);
  }
  const { desk } = setUp([refund()], {}, { ...store, write });
  const paused = await desk.run("T1", { message: "Refund." });
  await expect(desk.decide("T1", approveAll(paused))).rejects.toEqual(code("too_late"));
  expect(await desk.get("T1")).toMatchObject({ state: "waiting", held: ["Stop!"] });
});

test.each([529, 401, 404])(
  "tickets that arrive while the API answers %i are stalled, `onError` hears of it, and they are answered afterwards",
  async (status) => {
    let isDown = true;
    const { desk, work, reported, errors } = setUp(() => (isDown ? { status } : finish()));
    pass(0);
    for (let at = 0; at < 30; at++) await desk.send(`T${at}`, { message: "Hello." });
    await work();
    expect([await desk.stats(), reported]).toMatchObject([[{ state: "stalled", count: 30 }], []]);
    expect(errors).toEqual(Array(30).fill(expect.stringMatching(`will be tried again.*${status}`)));
    isDown = false;
    pass(1000);
    await work();
    expect(reported.map(({ run }) => run.stop)).toEqual(Array(30).fill("finish"));
  },
);

test("the day of an outage counts from its first failure", async () => {
  const { desk, work, reported } = setUp(() => ({ status: 529 }));
  await desk.send("T1", { message: "Hello." });
  const counts = [];
  for (const hours of [0, 10, 10, 10]) {
    pass(hours * 3_600_000);
    await work();
    counts.push(reported.length);
  }
  expect(counts).toEqual([0, 0, 0, 1]);
});

test("the wait doubles up to five minutes, and after a day the failure is the result", async () => {
  const { desk, work, client, reported } = setUp(() => ({ status: 529 }));
  pass(0);
  await desk.send("T1", { message: "Hello." });
  await work({ retryMs: 100_000 });
  for (const [tries, ms] of [100_000, 200_000, 300_000, 300_000].entries()) {
    for (const [step, more] of [
      [ms - 1, 1],
      [1, 2],
    ]) {
      pass(step);
      await work({ retryMs: 100_000 });
      expect(client.requests).toHaveLength(tries + more);
    }
  }
  pass(24 * 3_600_000);
  await work();
  expect([reported.map(({ run }) => run.stop), (await desk.get("T1")).state]).toEqual([["api_error"], "idle"]);
});

test("a request that the API refuses is the result at once", async () => {
  const { desk, work, reported } = setUp([{ status: 400 }]);
  await desk.send("T1", { message: "Hello." });
  await work();
  expect(reported.map(({ run }) => run.stop)).toEqual(["api_error"]);
});

test("an `onResult` that throws gets the same results again, in order and under the same keys, without a request", async () => {
  const { desk, work, client, reported, errors } = setUp([finish(), finish(HUMAN)]);
  const refused = [];
  const onResult = ({ key }) => refused.push(key) && Promise.reject(new Error("The mail server is down."));
  pass(0);
  for (const message of ["One.", "Two."]) {
    await desk.send("T1", { message });
    await work({ onResult });
  }
  await work();
  expect([reported, errors]).toEqual([[], Array(2).fill("The mail server is down.")]);
  pass(2000);
  await work();
  expect([reported.map(({ run }) => run.payload), client.requests.length]).toEqual([[OK, HUMAN], 2]);
  expect(refused).toEqual([reported[0].key, reported[0].key]);
});

test("`onResult` may decide on its own conversation, and delete it", async () => {
  const { desk, work, refunded, errors } = setUp([refund(), finish()]);
  await desk.send("T1", { message: "Refund.", key: "a" });
  await work({ onResult: ({ id, run }) => (run.pending ? desk.decide(id, approveAll(run)) : desk.delete(id)) });
  expect([refunded.mock.calls.length, errors, await desk.get("T1")]).toEqual([1, [], undefined]);
  expect(await desk.send("T1", { message: "Refund.", key: "a" })).toMatchObject({ duplicate: true });
  await expect(desk.run("T1", { message: "Refund.", key: "a" })).rejects.toEqual(code("duplicate"));
});

test("`onResult` does not get what a caller of `run` got, but gets the end of a run that failed for that caller", async () => {
  const { desk, work, reported } = setUp([finish(), { status: 529 }, finish(HUMAN)]);
  for (const message of ["One.", "Two."]) await desk.run("T1", { message });
  pass(1000);
  await work();
  expect(reported.map(({ run }) => run.payload)).toEqual([HUMAN]);
});

test("a worker leaves a message to the caller of `run` who waits for it, with that caller's own client", async () => {
  const own = shop([finish(HUMAN)]).client;
  const waiting = [];
  const { desk, work, client, reported } = setUp(async () => {
    waiting.push(desk.run("T1", { message: "Private.", client: own }));
    await vi.waitUntil(async () => (await desk.get("T1")).held.length > 0);
    return finish();
  });
  await desk.send("T1", { message: "Public." });
  await work();
  expect((await waiting[0]).payload).toEqual(HUMAN);
  await work();
  expect([reported.map(({ run }) => run.payload), client.requests.length]).toEqual([[OK], 1]);
});

test("a message whose caller has gone keeps its own model, and is not sent without its own client", async () => {
  const store = memoryStore();
  const { desk, work, client, errors } = setUp([finish()], {}, { ...store, acquire: async () => false });
  for (const [id, own] of Object.entries({ a: { model: "claude-opus-5-6" }, b: { client: shop([]).client } }))
    await expect(desk.run(id, { message: "Hello.", waitMs: 0, ...own })).rejects.toEqual(code("busy"));
  await work();
  expect([client.requests.map(({ model }) => model), errors]).toEqual([
    ["claude-opus-5-6"],
    [expect.stringContaining("Pass `client`")],
  ]);
});

test("a message that `run` has left held does not keep a worker from the decision", async () => {
  const { desk, work, reported } = setUp([refund(), finish()]);
  await desk.run("T1", { message: "Refund." });
  await desk.decide("T1", { ...approveAll(await desk.run("T1", { message: "Any news?" })), seen: 1 });
  await work();
  expect(reported.map(({ run }) => run.stop)).toEqual(["finish"]);
});

test("an outage in a child agent stalls the conversation, and the child goes on behind its refund", async () => {
  const child = shop([refund(), { status: 529 }, finish()], { refund: { needsApproval: true } });
  const tools = [child.agent.asTool({ name: "billing", description: "" })];
  const { desk, work, reported } = setUp([{ call: "billing", input: { task: "Refund." } }, finish()], { tools });
  await desk.decide("T1", approveAll(await desk.run("T1", { message: "Refund." })));
  pass(0);
  await work();
  expect([(await desk.get("T1")).state, reported]).toEqual(["stalled", []]);
  pass(1000);
  await work();
  expect([reported[0].run.calls, child.refunded.mock.calls.length]).toMatchObject([[{ ok: true }], 1]);
});

test("a result that a new schema rejects is reported as a failure, and holds up no later one", async () => {
  const old = setUp([finish()]);
  await old.desk.send("T1", { message: "One." });
  await old.work({ onResult: () => Promise.reject(new Error("Down")) });
  const { desk, work, reported } = setUp([finish({ n: 1 })], { finish: z.object({ n: z.int() }) }, old.store);
  await desk.send("T1", { message: "Two." });
  await work();
  expect(reported.map(({ run }) => [run.stop, run.payload])).toEqual([
    ["callback_error", undefined],
    ["finish", { n: 1 }],
  ]);
});

test("a rule that throws beside a waiting call is the result at once", async () => {
  const { desk, work, reported } = setUp([[refund(), lookup()]], {
    lookup: { needsApproval: () => Promise.reject(new Error("Bug")) },
  });
  await desk.send("T1", { message: "Go." });
  await work();
  expect(reported.map(({ run }) => run.stop)).toEqual(["callback_error"]);
});

test("a conversation that fails or is damaged blocks no other, and is tried again", async () => {
  const verify = (_, { context }) => context.id !== undefined;
  const { desk, work, store, reported, errors } = setUp(() => finish(), { context: contextOf(), verify });
  await expect(work()).rejects.toThrow("Pass `context`");
  await store.send({ id: "damaged", text: "?", mayStart: true, assignee: "default" });
  pass(0);
  for (const id of ["unknown", "fine"]) await desk.send(id, { message: "Hello." });
  await work({ concurrency: 1, context: async (id) => (id === "fine" ? { id } : Promise.reject(new Error("Who?"))) });
  expect([reported.map(({ id }) => id), errors]).toEqual([["fine"], [expect.stringContaining("damaged"), "Who?"]]);
  await desk.delete("damaged");
  pass(1000);
  await work({ context: { id: "any" } });
  expect(reported.map(({ id }) => id)).toEqual(["fine", "unknown"]);
});

test("a worker runs until its signal aborts, at most `concurrency` at once, and outlasts a store that is away", async () => {
  const [store, controller] = [memoryStore(), new AbortController()];
  const claim = vi.fn(store.claim).mockRejectedValueOnce(new Error("ECONNREFUSED"));
  let [inFlight, most] = [0, 0];
  async function script() {
    most = Math.max(most, ++inFlight);
    await new Promise((resolve) => setTimeout(resolve, 10));
    inFlight--;
    return finish();
  }
  const { desk, work, reported, errors } = setUp(script, {}, { ...store, claim });
  const working = work({ untilIdle: false, concurrency: 2, signal: controller.signal });
  for (const id of "abcdef") await desk.send(id, { message: "Hello." });
  await vi.waitUntil(() => reported.length === 6, 30_000);
  controller.abort();
  await working;
  expect([most, errors]).toEqual([2, [expect.stringContaining("ECONNREFUSED")]]);
});

test("a worker that is stopped lets an approved refund end, and the next worker goes on", async () => {
  const controller = new AbortController();
  const run = async () => controller.abort() ?? new Promise((resolve) => setTimeout(resolve, 20, "Paid."));
  const { desk, work, client, reported } = setUp([refund(), finish()], { refund: { needsApproval: true, run } });
  await desk.decide("T1", approveAll(await desk.run("T1", { message: "Refund." })));
  await work({ signal: controller.signal });
  expect([client.requests.length, reported, (await desk.get("T1")).state]).toEqual([1, [], "stalled"]);
  await work();
  expect(reported[0].run.calls).toMatchObject([{ ok: true, result: "Paid." }]);
});

test("an approved refund that a deadline cuts short is put to a person, and no message gets past that", async () => {
  const options = { refund: { needsApproval: true, run: never } };
  const { desk, work, reported, refunded } = setUp([refund(), finish()], options);
  await desk.decide("T1", approveAll(await desk.run("T1", { message: "Refund." })));
  await work({ limits: { timeMs: 300 }, retryMs: 0 });
  const { pending } = await desk.run("T1", { message: "Forget it.", ifWaiting: "cancel" });
  expect([reported.map(({ run }) => run.pending), pending[0].needs]).toEqual([[pending], "outcome"]);
  await desk.decide("T1", { results: { [pending[0].id]: "Paid." }, seen: 1 });
  await work();
  expect([userTexts(reported[1].run), refunded.mock.calls.length]).toEqual([["Refund.", "Forget it."], 1]);
});

test("an input keeps its types until a worker takes it, and only it can start its conversation", async () => {
  const seen = [];
  const input = z.object({ due: z.date() });
  const verify = (_, { input }) => void seen.push(input);
  const { desk, work } = setUp([finish()], { input, prompt: () => "Go.", verify });
  await expect(desk.send("T1", { message: "Hi.", key: "b" })).rejects.toEqual(code("invalid_input"));
  for (const duplicate of [false, true])
    expect(await desk.send("T1", { input: { due: new Date(0) } })).toMatchObject({ duplicate });
  await expect(desk.send("T1", { input: { due: new Date(1) } })).rejects.toEqual(code("invalid_input"));
  expect(await desk.send("T1", { message: "Hi.", key: "b" })).toMatchObject({ duplicate: false });
  await work();
  expect(seen).toEqual([{ due: new Date(0) }]);
});

test.each([
  ["nothing", {}],
  ["a blank", { message: " " }],
  ["a number", { message: 7 }],
  ["a text that is a number", { message: [{ type: "text", text: 7 }] }],
  ["a call", { message: [{ type: "tool_use", id: "a", name: "refund", input: {} }] }],
  ["a result", { message: [{ type: "tool_result", tool_use_id: "a", content: "Paid." }] }],
  ["an image without a source", { message: [{ type: "image" }] }],
  ["an empty search result", { message: [{ type: "search_result" }] }],
  ["a type that is a number", { input: [{ role: "user", content: [{ type: 7 }] }] }],
  ["deep nesting", { message: [{ type: "text", text: "a", more: JSON.parse("[".repeat(2000) + "]".repeat(2000)) }] }],
  ["too much", { message: "x".repeat(32 * 2 ** 20) }],
  ["a key that is a number", { message: "Hi.", key: 7 }],
])("`send` refuses %s, and stores nothing", async (_, given) => {
  const { desk } = setUp([]);
  await expect(desk.send("T1", { key: "a", ...given })).rejects.toEqual(code("invalid_input"));
  expect([await desk.get("T1"), await desk.send("T1", { message: "Hi.", key: "a" })]).toEqual([
    undefined,
    { duplicate: false, assignee: "default" },
  ]);
});

test("ten times the approvals of one reply, decided one at a time, write at most 15 times the bytes", async () => {
  async function bytesFor(count) {
    const { desk, store, work } = setUp([Array.from({ length: count }, (_, at) => refund(`A${at}`)), finish()]);
    const { pending } = await desk.run("T1", { message: "Go." });
    for (const { id } of pending) await desk.decide("T1", { approvals: { [id]: true } });
    await work();
    return (await store.read("T1")).entries.join("").length;
  }
  expect((await bytesFor(50)) / (await bytesFor(5))).toBeLessThan(15);
});

describe("a message that comes while a run is at work", () => {
  /** `during` names the moment at which the customer writes again. */
  function interrupted(script, during, options = {}) {
    const write = vi.fn().mockImplementationOnce(() => made.desk.send("T1", { message: "Do not cancel it." }));
    const writing = async (moment) => moment === during && write();
    const made = setUp((_, index) => writing(index).then(() => script[index]), {
      lookup: { run: () => writing("lookup").then(() => "Found.") },
      verify: async () => void (await writing("verify")),
      ...options,
    });
    return made;
  }

  test("is in its next request", async () => {
    const { desk, work, client, reported } = interrupted([lookup(), finish()], "lookup");
    await desk.send("T1", { message: "Cancel A1." });
    await work();
    expect([JSON.stringify(client.requests[1].messages), reported.length]).toEqual([
      expect.stringMatching(/Found.*Do not cancel it/),
      1,
    ]);
  });

  const asJson = (payload) => JSON.stringify(payload);
  test.each([
    ["the last request", [finish(), finish(HUMAN)], 0, {}],
    ["`verify`", [finish(), finish(HUMAN)], "verify", {}],
    ["a vote", [finish(), finish(), finish(HUMAN), finish(HUMAN)], 1, { vote: { samples: 2, by: "status" } }],
    ["an answer in text", [asJson(OK), asJson(HUMAN)], 0, { exit: "format" }],
    ["the final call", ["Done.", asJson(OK), "Look.", asJson(HUMAN)], 1, { exit: "final_call" }],
  ])("during %s takes the answer back, and only the next is reported", async (_, script, during, options) => {
    const { desk, work, client, reported, errors } = interrupted(script, during, options);
    const events = [];
    await desk.send("T1", { message: "Cancel A1." });
    await work({ onEvent: ({ type, reason }) => ["stop", "discarded"].includes(type) && events.push(reason ?? type) });
    expect([reported.map(({ run }) => [run.payload, run.steps]), errors]).toEqual([[[HUMAN, script.length]], []]);
    expect([JSON.stringify(client.requests.at(-1)).includes("Done."), events]).toEqual([false, ["superseded", "stop"]]);
    expect(await collect(desk.results())).toMatchObject([{ row: { message: "Cancel A1.\n\nDo not cancel it." } }]);
  });

  test("does not cost the run an answer that its limits would not let it replace", async () => {
    const { desk, work, reported } = interrupted([finish(), finish(HUMAN)], 0, { limits: { steps: 1 } });
    await desk.send("T1", { message: "Cancel A1." });
    await work();
    expect(reported.map(({ run }) => run.payload)).toEqual([OK, HUMAN]);
  });

  test("waits for one of the API's own tools to answer", async () => {
    const search = { type: "server_tool_use", id: "s1", name: "web_search", input: {} };
    const found = { type: "web_search_tool_result", tool_use_id: "s1", content: [] };
    const script = [at("pause_turn", search), [found, lookup()], finish()];
    const { desk, work, client, reported } = interrupted(script, 0);
    await desk.send("T1", { message: "Cancel A1." });
    await work();
    const hasIt = client.requests.map((request) => JSON.stringify(request).includes("Do not cancel"));
    expect([hasIt, reported.length]).toEqual([[false, false, true], 1]);
  });

  test("cannot keep it from ending, however many more come", async () => {
    const { desk } = setUp(() => desk.send("T1", { message: "More." }).then(() => finish()));
    const run = await desk.run("T1", { message: "Hello." });
    expect([run.payload, run.steps, (await desk.get("T1")).held]).toEqual([OK, 4, ["More."]]);
  });
});

describe("results", () => {
  test("ten times the messages of conversations that overlap are at most 15 times the bytes to read", async () => {
    async function bytesFor(count) {
      const store = memoryStore();
      const read = vi.fn(store.read);
      const { desk } = setUp(() => finish(), {}, { ...store, read });
      for (let at = 0; at < 3 * count; at++) {
        pass(1000);
        await desk.run(`T${at % 3}`, { message: `Message ${at}.` });
      }
      read.mockClear();
      expect(await collect(desk.results())).toHaveLength(3 * count);
      return JSON.stringify(read.mock.settledResults).length;
    }
    expect((await bytesFor(30)) / (await bytesFor(3))).toBeLessThan(15);
  });

  async function traffic() {
    const made = setUp([lookup(), finish(), refund(), finish(HUMAN), finish(), finish(HUMAN)]);
    const { desk, work } = made;
    for (const message of ["Where is A1?", "Please."]) await desk.send("B", { message });
    await work();
    pass(1000);
    const paused = await desk.run("A", { message: "Refund." });
    pass(1000);
    await desk.run("B", { message: "Thanks." });
    pass(1000);
    const since = new Date();
    await desk.run("A", approveAll(paused));
    return { ...made, since };
  }

  test("has each run once, oldest first, with its own message and cost, under any schema", async () => {
    const { store, since } = await traffic();
    const { desk } = setUp([], { finish: z.object({ other: z.int() }) }, store);
    const lines = await collect(desk.results());
    expect(lines.map(({ id, row, run }) => [id, row, run.steps, run.payload])).toEqual([
      ["B#1", { conversation: "B", message: "Where is A1?\n\nPlease." }, 2, OK],
      ["A#1", { conversation: "A", message: "Refund." }, 2, OK],
      ["B#2", { conversation: "B", message: "Thanks." }, 1, HUMAN],
    ]);
    for (const { run } of lines)
      expect(run.costUsd).toBeCloseTo(
        run.turns.reduce((sum, turn) => sum + turn.costUsd, 0),
        9,
      );
    expect([await collect(desk.results({ since })), await collect(desk.results({ id: "A" }))]).toEqual([
      [lines[1]],
      [lines[1]],
    ]);
  });

  test("saved as JSON Lines, works in `finial report`, and each line replays", async () => {
    const { desk, agent } = await traffic();
    const lines = await collect(desk.results());
    const file = scratch()("results.jsonl");
    writeFileSync(file, lines.map((line) => `${JSON.stringify(line)}\n`).join(""));
    expect((await finial(["report", file])).stdout).toMatch(/3 runs/);
    const [first, , followUp] = JSON.parse(JSON.stringify(lines));
    expect((await agent.run(first.row.message, { client: replayClient(first.run) })).payload).toEqual(OK);
    const again = await agent.resume(first.run, { message: followUp.row.message, client: replayClient(followUp.run) });
    expect(again.payload).toEqual(HUMAN);
  });
});
