import { tool } from "finial";
import { conversations, memoryStore } from "finial/conversations";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { approveAll, userTexts } from "../support/desk.ts";
import { expectSendable, finish, HUMAN, lookup, never, OK, refund, shop, Ticket } from "../support/shop.ts";

const json = JSON.stringify;
const codeOf = (attempt) =>
  attempt.then(
    () => "no error",
    (error) => error.code,
  );
function setUp(script, options = {}, store = memoryStore()) {
  const made = shop(script, { refund: { needsApproval: true }, ...options });
  return { ...made, store, desk: conversations(made.agent, store) };
}

/** A store whose writes fail for as long as `isAway` says so of them. */
function unreliable(isAway) {
  const store = memoryStore();
  return {
    ...store,
    write: (lease, entry) => (isAway(entry) ? Promise.reject(new Error("ECONNREFUSED")) : store.write(lease, entry)),
  };
}

/** Leaves a conversation as a process would that died when `isFatal` first held for an entry. */
async function crashed(script, options, isFatal, order) {
  const store = memoryStore();
  await new Promise((resolve) => {
    async function write(lease, entry) {
      if (!entry?.text || !isFatal(JSON.parse(entry.text))) return store.write(lease, entry);
      resolve(await store.write({ ...lease, ms: 0 }));
      return never();
    }
    setUp(script, options, { ...store, write }).desk.run("T1", { ...order, leaseMs: 2 ** 40 });
  });
  return store;
}

test("a message starts a conversation, the next follows it up, and a bare call gives the latest result", async () => {
  const schema = Ticket.transform((ticket) => ({ ...ticket, id: 1n }));
  const { desk, client } = setUp([finish(), finish(HUMAN)], { finish: schema });
  expect([await desk.get("T1"), await codeOf(desk.run("T1"))]).toEqual([undefined, "not_found"]);
  await desk.run("T1", { message: "Hello." });
  const run = await desk.run("T1", { message: "More." });
  expect([run.payload, userTexts(run)]).toEqual([{ ...HUMAN, id: 1n }, ["Hello.", "More."]]);
  expect([await desk.run("T1"), (await desk.get("T1")).run, client.requests.length]).toEqual([run, run, 2]);
  await desk.delete("T1");
  expect(await desk.get("T1")).toBeUndefined();
});

test("an agent with an `input` schema starts from `input`", async () => {
  const { desk, client } = setUp(() => finish(), {
    input: z.object({ order: z.string() }),
    prompt: ({ order }) => `About ${order}.`,
  });
  const codes = [{ message: "Hi." }, { input: { order: 7 } }].map((order, at) => codeOf(desk.run(`new ${at}`, order)));
  expect(await Promise.all(codes)).toEqual(["invalid_input", "invalid_input"]);
  for (const order of [{ input: { order: "A1" } }, { input: { order: "A1" } }]) await desk.run("T1", order);
  expect([client.requests.length, await codeOf(desk.run("T1", { input: { order: "B2" } }))]).toEqual([
    1,
    "invalid_input",
  ]);
  expect(userTexts(await desk.run("T1", { message: "More." }))).toEqual(["About A1.", "More."]);
});

test("a key that comes again adds nothing: it continues or returns its run, until a later message follows", async () => {
  const { desk, client } = setUp([{ status: 529 }, "Prose.", finish()]);
  const first = () => desk.run("T1", { message: "Hello.", key: "a" });
  expect([(await first()).stop, (await first()).output, (await first()).output]).toEqual([
    "api_error",
    "Prose.",
    "Prose.",
  ]);
  const runs = await Promise.all([1, 2].map(() => desk.run("T1", { message: "More.", key: "b" })));
  expect([userTexts(runs[1]), client.requests.length, await codeOf(first())]).toEqual([
    ["Hello.", "More."],
    3,
    "duplicate",
  ]);
});

describe("while an approval waits", () => {
  async function waiting(script = [finish()]) {
    const made = setUp([refund(), ...script]);
    const paused = await made.desk.run("T1", { message: "Refund A1." });
    expect(await made.desk.run("T1", { message: "Any news?", key: "n" })).toEqual(paused);
    await made.desk.run("T1", { message: "Any news?", key: "n" });
    await made.desk.run("T1", { message: "Hello?" });
    return { ...made, paused };
  }

  test("messages are held, and join the run behind the results after the decision", async () => {
    const { desk, paused, client } = await waiting();
    expect(await desk.get("T1")).toEqual({
      state: "waiting",
      assignee: "default",
      run: paused,
      held: ["Any news?", "Hello?"],
    });
    const run = await desk.run("T1", { ...approveAll(paused), decidedBy: "Ann", seen: 2 });
    expect([run.id, run.calls, (await desk.get("T1")).held]).toMatchObject([
      paused.id,
      [{ ok: true, decidedBy: "Ann" }],
      [],
    ]);
    expect(json(client.requests[1].messages)).toMatch(/refunded.*Any news\?.*Hello\?/);
    await expectSendable(run);
  });

  test("a reviewer who has not seen them all is too late, and nothing changes", async () => {
    const { desk, paused, refunded } = await waiting();
    expect(await codeOf(desk.run("T1", { ...approveAll(paused), seen: 1 }))).toBe("too_late");
    expect([(await desk.get("T1")).state, refunded.mock.calls]).toEqual(["waiting", []]);
  });

  test("`cancel` answers the call as not approved, and loses no held message", async () => {
    const { desk, refunded } = await waiting();
    const run = await desk.run("T1", { message: "Forget it.", ifWaiting: "cancel" });
    expect([userTexts(run).slice(1), run.calls[0].result, refunded.mock.calls]).toEqual([
      ["Any news?", "Hello?", "Forget it."],
      expect.stringContaining("not approved"),
      [],
    ]);
  });

  test("a denial needs no `seen`", async () => {
    const { desk, paused } = await waiting();
    await desk.decide("T1", approveAll(paused, { deny: "No." }));
    expect((await desk.run("T1")).calls).toMatchObject([{ notRun: true }]);
  });

  test("a reviewer who does not say so has seen none", async () => {
    const { desk, paused, refunded } = await waiting();
    for (const method of ["run", "decide"])
      expect(await codeOf(desk[method]("T1", approveAll(paused)))).toBe("too_late");
    expect(refunded).not.toHaveBeenCalled();
  });

  test("an aborted approval is carried out by the next caller, whose message joins that run", async () => {
    const { desk, paused, refunded } = await waiting();
    const controller = new AbortController();
    const abortion = { signal: controller.signal, onCheckpoint: () => controller.abort() };
    await desk.run("T1", { ...approveAll(paused), seen: 2, ...abortion });
    expect([(await desk.get("T1")).state, refunded.mock.calls.length]).toEqual(["stalled", 0]);
    const run = await desk.run("T1", { message: "Well?" });
    expect([run.id, run.payload, userTexts(run).slice(1), refunded.mock.calls.length]).toEqual([
      paused.id,
      OK,
      ["Any news?", "Hello?", "Well?"],
      1,
    ]);
  });
});

test("while only a result waits, a message throws and is not stored", async () => {
  const ask = tool({ name: "ask", description: "", input: z.object({}), external: true });
  const { desk } = setUp([{ call: "ask" }, finish()], { tools: [ask] });
  const [{ id }] = (await desk.run("T1", { message: "Hello." })).pending;
  expect([await codeOf(desk.run("T1", { message: "B2." })), (await desk.get("T1")).held]).toEqual(["waiting", []]);
  expect((await desk.run("T1", { results: { [id]: "B2." } })).calls[0].result).toBe("B2.");
});

test("a second caller waits its turn or throws `busy`, and its message is stored in either case", async () => {
  let release = () => {};
  const held = new Promise((resolve) => {
    release = resolve;
  });
  const { desk, client } = setUp((_, index) => (index === 0 ? held : finish()));
  const first = desk.run("T1", { message: "One." });
  await vi.waitFor(() => expect(client.requests).toHaveLength(1));
  expect([(await desk.get("T1")).state, await codeOf(desk.run("T1", { message: "Kept.", waitMs: 20 }))]).toEqual([
    "running",
    "busy",
  ]);
  const second = desk.run("T1", { message: "Two." });
  release(finish());
  expect([userTexts(await first), await second]).toEqual([["One.", "Kept.", "Two."], await first]);
});

test("a process that has lost its lease starts no tool", async () => {
  const store = memoryStore();
  const holders = [];
  const watched = { ...store, acquire: (lease) => holders.push(lease) && store.acquire(lease) };
  async function takeOver() {
    await store.write({ ...holders[0], ms: 0, sequence: 99 });
    await store.acquire({ id: "T1", holder: "another", ms: 60_000, sequence: 0 });
    return refund();
  }
  const { desk, refunded } = setUp(takeOver, { refund: {} }, watched);
  expect([await codeOf(desk.run("T1", { message: "Go." })), refunded.mock.calls]).toEqual(["busy", []]);
});

test("the lease is renewed while a tool is at work", async () => {
  const store = memoryStore();
  const write = vi.fn(store.write);
  const renewals = () => write.mock.calls.filter(([, entry]) => !entry).length;
  const run = () => vi.waitUntil(() => renewals() > 2, 30_000);
  const { desk } = setUp([lookup(), finish()], { lookup: { run } }, { ...store, write });
  expect((await desk.run("T1", { message: "Go.", leaseMs: 600 })).calls[0].ok).toBe(true);
});

test.each([
  ["its first request", (entry) => json(entry).includes('"tool_use"'), []],
  ["a tool", (entry) => json(entry).includes('"outcome"'), [false]],
  ["its last step", (entry) => entry.next === "report", [true]],
])("a message that finds a run stalled in %s joins it, and one answer covers both", async (_, isFatal, outcomes) => {
  const script = ({ messages }) => (messages.length === 1 ? lookup() : finish());
  const store = await crashed(script, {}, isFatal, { message: "One." });
  const { desk } = setUp(script, {}, store);
  const stalled = [];
  for await (const found of desk.list({ state: "stalled" })) stalled.push(found);
  expect(stalled).toMatchObject([{ id: "T1", state: "stalled" }]);

  const events = [];
  for await (const { type } of desk.stream("T1", { message: "Two." })) events.push(type);
  const { run } = await desk.get("T1");
  expect([userTexts(run), run.calls.map(({ ok }) => ok), json(run.messages).match(/Accepted/g).length]).toEqual([
    ["One.", "Two."],
    outcomes,
    1,
  ]);
  expect(events.indexOf("stop")).toBe(events.length - 1);
});

describe("when the store is away", () => {
  test("the caller gets a clear error, no tool starts, and the approval is kept if the store comes back", async () => {
    const store = unreliable((entry) => entry?.text?.includes('"started":[true]'));
    const { desk, refunded } = setUp([refund()], {}, store);
    const paused = await desk.run("T1", { message: "Refund A1." });
    await expect(desk.run("T1", approveAll(paused))).rejects.toThrow(/store of conversation "T1" failed.*ECONNREFUSED/);
    const { state, run } = await desk.get("T1");
    expect([refunded.mock.calls, state, json(run.progress).includes('"kind":"approve"')]).toEqual([
      [],
      "stalled",
      true,
    ]);
  });

  test("only for a moment, the run goes on", async () => {
    let writes = 0;
    const { desk } = setUp(
      [lookup(), finish()],
      {},
      unreliable(() => ++writes === 4),
    );
    expect((await desk.run("T1", { message: "Go." })).payload).toEqual(OK);
  });
});

test("a mistake in the options throws before the message is stored", async () => {
  const { desk } = setUp([finish()]);
  await desk.run("T1", { message: "One." });
  for (const mistake of [
    { limits: { step: 1 } },
    { ifWaiting: "drop" },
    { approvals: {} },
    { nobody: 1 },
    { key: 7 },
    { key: "" },
  ])
    await expect(desk.run("T1", { message: "Two.", ...mistake })).rejects.toThrow(TypeError);
  expect([await desk.get("T1"), await codeOf(desk.run("", { message: "Two." }))]).toMatchObject([
    { state: "idle", held: [] },
    "invalid_input",
  ]);
});

test("list reads past its first page", async () => {
  const { desk, store } = setUp([]);
  for (let at = 0; at < 1100; at++) await store.send({ id: `T${at}`, text: "{}", mayStart: true, assignee: "default" });
  const ids = new Set();
  for await (const { id } of desk.list()) ids.add(id);
  expect(ids.size).toBe(1100);
  await expect(desk.get("T1")).rejects.toThrow("is damaged");
  await desk.delete("T1");
  expect(await desk.get("T1")).toBeUndefined();
});

test.each(["steps", "follow-ups", "steps of a child"])(
  "ten times the %s write at most 15 times the bytes",
  async (kind) => {
    async function bytesFor(count) {
      const store = memoryStore();
      let [bytes, steps] = [0, 0];
      function write(lease, entry) {
        bytes += entry?.text?.length ?? 0;
        return store.write(lease, entry);
      }
      const script = () => (kind !== "follow-ups" && ++steps < count ? lookup(`A${steps}`) : finish());
      const options = { limits: { steps: 1000 }, lookup: { run: () => "x".repeat(500) } };
      const tools = [shop(script, options).agent.asTool({ name: "child", description: "" })];
      const { desk } = kind.includes("child")
        ? setUp([{ call: "child", input: { task: "Go." } }, finish()], { tools }, { ...store, write })
        : setUp(script, options, { ...store, write });
      for (let at = 0; at < (kind === "follow-ups" ? count : 1); at++)
        await desk.run("T1", { message: `Message ${at}.` });
      return bytes;
    }
    expect((await bytesFor(80)) / (await bytesFor(8))).toBeLessThanOrEqual(15);
  },
);

test.each(["its own", "a child agent's"])(
  "a second click does not approve the new values that a deploy has given %s call",
  async (whose) => {
    const store = memoryStore();
    const script = (call) => (request) => (request.messages.length === 1 ? call : finish());
    function deployed(fields) {
      const input = z.object({ id: z.string(), ...fields });
      const { agent, refunded } = shop(script(refund()), { refund: { needsApproval: true, input } });
      const tools = [agent.asTool({ name: "billing", description: "" })];
      const parent = shop(script({ call: "billing", input: { task: "Refund." } }), { tools }).agent;
      return { refunded, desk: conversations(whose === "its own" ? agent : parent, store) };
    }
    const paused = await deployed({}).desk.run("T1", { message: "Refund." });
    const { desk, refunded } = deployed({ fee: z.int().default(5) });
    const [first, second] = [await desk.run("T1", approveAll(paused)), await desk.run("T1", approveAll(paused))];
    expect([second.pending, refunded.mock.calls]).toEqual([first.pending, []]);

    for (let click = 0; click < 2; click++) expect((await desk.run("T1", approveAll(second))).stop).toBe("finish");
    expect(refunded.mock.calls.map(([input]) => input)).toEqual([{ id: "A1", fee: 5 }]);
  },
);

describe("a message is answered", () => {
  test("after a run has met its budget inside a child agent", async () => {
    const costly = { content: [lookup()], usage: { input_tokens: 5000 } };
    const tools = [shop([costly]).agent.asTool({ name: "child", description: "" })];
    const { desk } = setUp([{ call: "child", input: { task: "Go." } }, finish()], { tools, limits: { tokens: 2000 } });
    expect([(await desk.run("T1", { message: "Go." })).stop, (await desk.get("T1")).state]).toEqual([
      "token_budget",
      "idle",
    ]);
    expect((await desk.run("T1", { message: "Hello?" })).payload).toEqual(OK);
  });

  test("if it was held, and the approved call took the run's last step", async () => {
    const { desk } = setUp([refund(), finish()], { limits: { steps: 1 } });
    const paused = await desk.run("T1", { message: "Refund." });
    await desk.run("T1", { message: "Any news?" });
    const run = await desk.run("T1", { ...approveAll(paused), seen: 1 });
    expect([run.payload, userTexts(run)]).toEqual([OK, ["Refund.", "Any news?"]]);
  });

  test("once, if it was given as an external result and then comes again with its key", async () => {
    const tools = [tool({ name: "ask", description: "", input: z.object({}), external: true })];
    const { desk } = setUp([{ call: "ask" }, finish()], { tools });
    const { pending } = await desk.run("T1", { message: "Refund." });
    const run = await desk.run("T1", { results: { [pending[0].id]: "Order B2." }, key: "mail-2" });
    expect(await desk.run("T1", { message: "Order B2.", key: "mail-2" })).toEqual(run);
  });
});

test.each([
  [[], "finish"],
  [["Any news?"], "end_turn_without_finish"],
])("a fallback that gives up loses neither a denial nor the held messages %j", async (messages, stop) => {
  const options = { vote: { by: "status", samples: 2 }, fallback: [{ model: "claude-opus-5-6", below: 1 }] };
  const { desk } = setUp([finish(), finish(HUMAN), refund(), "Prose."], options);
  const paused = await desk.run("T1", { message: "Refund." });
  for (const message of messages) await desk.run("T1", { message });
  for (let click = 0; click < 2; click++) {
    const run = await desk.run("T1", { ...approveAll(paused, { deny: "No." }), seen: 1 });
    expect([run.stop, userTexts(run)]).toEqual([stop, ["Refund.", ...messages]]);
  }
});

test("a lease that is granted after its caller has left is given up", async () => {
  const [store, controller] = [memoryStore(), new AbortController()];
  const acquire = async (lease) => controller.abort() ?? store.acquire(lease);
  const { desk } = setUp([finish()], {}, { ...store, acquire });
  await expect(desk.run("T1", { message: "Go.", signal: controller.signal, leaseMs: 2 ** 30 })).rejects.toThrow();
  expect((await desk.run("T1", { message: "Go.", waitMs: 20_000 })).payload).toEqual(OK);
});

test("ten times the approvals inside a child write at most 15 times the bytes", async () => {
  async function bytesFor(count) {
    const store = memoryStore();
    const child = setUp((_, index) => (index < count ? refund(`A${index}`) : finish()), { limits: { steps: 100 } });
    const tools = [child.agent.asTool({ name: "child", description: "" })];
    const { desk } = setUp([{ call: "child", input: { task: "Go." } }, finish()], { tools }, store);
    let run = await desk.run("T1", { message: "Go." });
    while (run.pending) run = await desk.run("T1", approveAll(run));
    return (await store.read("T1")).entries.join("").length;
  }
  expect((await bytesFor(30)) / (await bytesFor(3))).toBeLessThan(15);
});

test("a new key without a message is refused, and does not get the answer to the message before", async () => {
  const { desk } = setUp([finish()]);
  await desk.run("T1", { message: "Hello.", key: "mail-1" });
  expect(await codeOf(desk.run("T1", { message: undefined, key: "mail-2" }))).toBe("invalid_input");
});

test("an approval that a budget keeps from running holds up messages, until one cancels it", async () => {
  const costly = { content: [lookup()], usage: { input_tokens: 5000 } };
  const child = shop([costly]).agent.asTool({ name: "child", description: "" });
  const gated = tool({
    name: "refund",
    description: "",
    input: z.object({ id: z.string() }),
    needsApproval: true,
    run() {},
  });
  const script = [[{ call: "child", input: { task: "Go." } }, refund()], finish()];
  const { desk } = setUp(script, { tools: [child, gated], parallelTools: false, limits: { tokens: 2000 } });
  await desk.run("T1", approveAll(await desk.run("T1", { message: "Go." })));
  expect((await desk.run("T1", { message: "Any news?" })).stop).toBe("token_budget");
  const run = await desk.run("T1", { message: "Forget it.", ifWaiting: "cancel" });
  expect([run.stop, userTexts(run)]).toEqual(["finish", ["Go.", "Any news?", "Forget it."]]);
});

test("a key that comes again after its run has ended at a limit starts nothing", async () => {
  const { desk, client } = setUp([lookup()]);
  const first = await desk.run("T1", { message: "Go.", key: "a", limits: { steps: 1 } });
  expect([await desk.run("T1", { message: "Go.", key: "a" }), client.requests.length]).toEqual([first, 1]);
});

test("an approval does not bounce between old and new code, and runs once as it was last shown", async () => {
  const store = memoryStore();
  const script = ({ messages }) => (messages.length === 1 ? refund() : finish());
  const [old, next] = [{}, { fee: z.int().default(5) }].map((fields) =>
    setUp(script, { refund: { needsApproval: true, input: z.object({ id: z.string(), ...fields }) } }, store),
  );
  const askedAgain = await next.desk.run("T1", approveAll(await old.desk.run("T1", { message: "Refund." })));
  expect((await old.desk.run("T1", approveAll(askedAgain))).stop).toBe("finish");
  expect([old.refunded.mock.calls.map(([input]) => input), next.refunded.mock.calls]).toEqual([
    [{ id: "A1", fee: 5 }],
    [],
  ]);
});

test("a run's own client must be given again, and a message without it is not stored", async () => {
  const { desk } = setUp([]);
  await desk.run("T1", { message: "Private.", client: shop([finish()]).client });
  expect([await codeOf(desk.run("T1", { message: "More." })), (await desk.get("T1")).held]).toEqual([
    "invalid_input",
    [],
  ]);
});

describe("on an unreliable network", () => {
  test("a write that timed out and lands late does not undo the later ones", async () => {
    const store = memoryStore();
    const late = [];
    const write = (...args) =>
      late.length === 0 && late.push(args) ? Promise.reject(new Error("Timeout")) : store.write(...args);
    const { desk } = setUp([refund()], {}, { ...store, write });
    await desk.run("T1", { message: "Refund." });
    await store.write(...late[0]);
    expect(await store.list({ state: "waiting", limit: 9 })).toMatchObject([{ id: "T1", state: "waiting" }]);
  });

  test("a caller whose `acquire` lost its answer does not wait for its own lease", async () => {
    const store = memoryStore();
    const acquire = vi.fn(store.acquire).mockImplementationOnce(async (lease) => {
      await store.acquire(lease);
      throw new Error("ECONNRESET");
    });
    expect(
      (await setUp([finish()], {}, { ...store, acquire }).desk.run("T1", { message: "Go.", waitMs: 0 })).payload,
    ).toEqual(OK);
  });

  test.each(["read", "send", "acquire", "write"])(
    "a caller's signal ends its wait for a `%s` that hangs",
    async (method) => {
      const controller = new AbortController();
      const hang = () => controller.abort(new Error("Gone.")) ?? never();
      const { desk } = setUp([finish()], {}, { ...memoryStore(), [method]: hang });
      await expect(desk.run("T1", { message: "Go.", signal: controller.signal })).rejects.toThrow("Gone.");
    },
  );

  test.each([
    ["is cut off", never],
    ["has lost its lease", async () => undefined],
  ])("a process that %s aborts its tool", async (_, answer) => {
    const store = memoryStore();
    let isAway = false;
    const aborted = new Promise((resolve) => {
      function run(_, { signal }) {
        isAway = true;
        signal.addEventListener("abort", () => {
          isAway = false;
          resolve("aborted");
        });
        return never();
      }
      const write = (...args) => (isAway ? answer() : store.write(...args));
      setUp([lookup()], { lookup: { run } }, { ...store, write }).desk.run("T1", { message: "Go.", leaseMs: 600 });
    });
    expect(await aborted).toBe("aborted");
  });
});
