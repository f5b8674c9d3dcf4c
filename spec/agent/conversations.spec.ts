import { defineAgent, tool } from "finial";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { at, finish, HUMAN, lookup, MODEL, OK, refund, resultsIn, shop, stored } from "../support/shop";

const json = JSON.stringify;
const collect = async (stream) => {
  const events = [];
  for await (const event of stream) events.push(event);
  return events;
};

test("a follow-up streams, and a run that has ended gives only its stop", async () => {
  const { agent, go } = shop([finish(), ["A text of more than one piece.", finish(HUMAN)]]);
  const run = await go();
  const events = await collect(agent.resumeStream(json(run), { message: "More." }));
  expect([events.filter(({ type }) => type === "text").length, events.at(-1).run.payload]).toEqual([2, HUMAN]);
  expect(await collect(agent.resumeStream(run))).toEqual([{ type: "stop", stop: "finish", run }]);
});

test("verify tells this run's calls and message from the earlier ones, also after a checkpoint", async () => {
  const seen = [];
  const verify = (_, { calls, callsThisRun, message }) =>
    void seen.push([calls.length, callsThisRun.map(({ name }) => name), message]);
  const { agent, go } = shop([refund(), finish(), lookup(), { status: 500 }, finish()], { verify });
  const checkpoints = [];
  await agent.resume(await go(), { message: "And B2?", onCheckpoint: (state) => checkpoints.push(json(state)) });
  await agent.resume(checkpoints.at(-1));
  expect(seen).toEqual([
    [1, ["refund"], undefined],
    [2, ["lookup"], "And B2?"],
  ]);
});

test("a follow-up after an outage counts the calls of the run that gave no answer as its own", async () => {
  const seen = [];
  const verify = (_, { callsThisRun }) => void seen.push(callsThisRun.map(({ name }) => name));
  const { agent, go } = shop([refund(), { status: 500 }, { status: 500 }, finish(), finish()], { verify });
  let run = await go();
  for (const message of ["Hello?", "Any news?", "Thanks."]) run = await agent.resume(json(run), { message });
  expect(seen).toEqual([["refund"], []]);
});

describe("a person's decision", () => {
  const input = z.object({ id: z.string(), cents: z.int().max(100).default(100) });
  const ask = tool({
    name: "ask",
    description: "",
    input: z.object({}),
    external: true,
    toModel: ({ said }) => `They said: ${said}`,
  });

  async function pause(turn, options) {
    const refunded = [];
    const run = (input) => refunded.push(input);
    const tools = [ask, tool({ name: "refund", description: "", input, needsApproval: true, run })];
    const made = shop([turn, finish(), finish()], { tools, ...options });
    const paused = stored(await made.go());
    return { ...made, refunded, paused, ids: paused.pending.map(({ id }) => id) };
  }

  test("may edit a call: `calls` holds what ran, and the model is told", async () => {
    const { agent, paused, ids, refunded } = await pause(refund());
    expect(paused.pending).toEqual([
      { id: ids[0], name: "refund", input: { id: "A1" }, parsedInput: { id: "A1", cents: 100 } },
    ]);
    const edit = { id: "A1", cents: 40 };
    const run = await agent.resume(paused, { approvals: { [ids[0]]: { input: edit } } });
    expect([refunded, run.calls[0], run.messages[1].content.at(-1).input]).toMatchObject([
      [edit],
      { input: edit, edited: true },
      { id: "A1" },
    ]);
    expect(resultsIn(run)[0].content).toMatch(/changed this call.*"cents":40/);
  });

  test("holds while another is awaited, and after a crash inside the call", async () => {
    const { agent, paused, ids, refunded } = await pause([refund(), { call: "ask" }]);
    const half = await agent.resume(paused, { approvals: { [ids[0]]: { input: { id: "B2" } } } });
    expect([half.pending, refunded]).toMatchObject([[{ name: "ask", needs: "result" }], []]);
    const checkpoints = [];
    await agent.resume(json(half), {
      results: { [ids[1]]: { said: "Yes." } },
      onCheckpoint: (state) => checkpoints.push(json(state)),
    });
    const asked = await agent.resume(
      checkpoints.find((text) => JSON.parse(text).progress.open?.calls.some(({ started }) => started)),
    );
    expect(asked.pending).toMatchObject([{ needs: "outcome", parsedInput: { id: "B2", cents: 100 } }]);
    const run = await agent.resume(asked, { approvals: { [asked.pending[0].id]: { deny: "Leave it." } } });
    expect([run.calls, refunded.length]).toMatchObject([
      [
        { ok: false, input: { id: "B2" } },
        { ok: true, result: { said: "Yes." } },
      ],
      1,
    ]);
    expect(resultsIn(run)[1].content).toBe("They said: Yes.");
  });

  test.each([
    [() => ({ approvals: { nobody: true } }), /not an open call/],
    [() => ({ results: { nobody: 1 } }), /not an open call/],
    [([refund]) => ({ results: { [refund]: 1 } }), /not an external tool/],
    [([, ask]) => ({ approvals: { [ask]: true } }), /wants a result/],
    [([, ask]) => ({ results: { [ask]: undefined } }), /is undefined/],
    [([, ask]) => ({ results: { [ask]: 1 }, message: "Hi" }), /not both/],
    [
      ([refund]) => ({ approvals: { [refund]: { input: { id: "A1", cents: 500 } } } }),
      /does not fit.*\ncents: got 500/,
    ],
    [([refund]) => ({ approvals: { [refund]: { input: { id: "A1", cent: 5 } } } }), /no such field/],
  ])("that makes no sense throws before anything runs, and leaves the record usable: %#", async (order, message) => {
    const { agent, paused, ids, refunded, client } = await pause([refund(), { call: "ask" }]);
    await expect(agent.resume(paused, order(ids))).rejects.toThrow(message);
    expect([refunded, client.requests.length]).toEqual([[], 1]);
    expect((await agent.resume(paused, { approvals: { [ids[0]]: true, [ids[1]]: { deny: "Gone." } } })).stop).toBe(
      "finish",
    );
  });

  const DECISIONS = [true, { deny: "No." }, { input: { id: "B2" } }, { input: { id: "C3" } }];
  test.each(DECISIONS)("%j may be repeated afterwards, and any other throws", async (decision) => {
    const { agent, paused, ids, refunded } = await pause(refund());
    const checkpoints = [];
    const run = await agent.resume(paused, {
      approvals: { [ids[0]]: decision },
      onCheckpoint: (state) => checkpoints.push(json(state)),
    });
    for (const other of DECISIONS.filter((other) => other !== decision)) {
      for (const record of [json(run), checkpoints[0]])
        await expect(agent.resume(record, { approvals: { [ids[0]]: other } })).rejects.toThrow(/too late/);
    }
    expect((await agent.resume(json(run), { approvals: { [ids[0]]: decision } })).payload).toEqual(OK);
    expect(refunded).toHaveLength(decision.deny ? 0 : 1);
  });

  test("a result may be repeated afterwards, and another throws", async () => {
    const { agent, paused, ids } = await pause({ call: "ask" });
    const give = (record, said) => agent.resume(record, { results: { [ids[0]]: { said } } });
    const run = await give(paused, "Yes.");
    expect(await give(run, "Yes.")).toBe(run);
    await expect(give(run, "No.")).rejects.toThrow(/too late/);
  });

  test("a result whose `toModel` throws is stored with that error, which the model does not read", async () => {
    const { agent, client, paused, ids } = await pause({ call: "ask" });
    const checkpoints = [];
    const onCheckpoint = (state) => checkpoints.push(json(state));
    const run = await agent.resume(paused, { results: { [ids[0]]: null }, onCheckpoint });
    const kept = { ok: true, result: null, error: { name: "TypeError" } };
    expect([run.calls[0], (await agent.resume(checkpoints[0])).calls[0]]).toMatchObject([kept, kept]);
    expect(JSON.stringify(client.requests)).not.toContain(run.calls[0].error.message);
  });

  test("an external tool takes no `run`, and a bad call of it goes back to the model", async () => {
    expect(() => tool({ name: "a", description: "", input, external: true, run() {} })).toThrow(/no option `run`/);
    expect((await shop([{ call: "ask", input: { a: 1 } }, finish()], { tools: [ask] }).go()).stop).toBe("finish");
  });
});

describe("what the model reads of a result", () => {
  const told = async (lookupOptions, options) => {
    const run = await shop([lookup(), finish()], { lookup: lookupOptions, ...options }).go();
    return [resultsIn(run)[0].content, run.calls[0]];
  };

  test("is what `toModel` makes of the value itself, also after a crash", async () => {
    const checkpoints = [];
    const lookupOptions = { run: () => ({ at: new Date(0), secret: 1 }), toModel: ({ at }) => at.getUTCFullYear() };
    const { agent, go } = shop([lookup(), finish(), finish()], { lookup: lookupOptions });
    await go({ onCheckpoint: (state) => checkpoints.push(json(state)) });
    const run = await agent.resume(checkpoints[2]);
    expect([resultsIn(run)[0].content, run.calls[0]]).toEqual([
      "1970",
      {
        id: expect.any(String),
        name: "lookup",
        input: { id: "A1" },
        ok: true,
        result: { at: "1970-01-01T00:00:00.000Z", secret: 1 },
      },
    ]);
  });

  test("says so if `toModel` throws, and the call still counts", async () => {
    expect(await told({ toModel: ({ a }) => a.b })).toMatchObject([
      expect.stringContaining("The tool ran"),
      { ok: true },
    ]);
  });

  test("is never the error of a `toModel`, which the call keeps", async () => {
    const [content, call] = await told({ run: () => "card 4242", toModel: (text) => JSON.parse(text).status });
    expect(content).toBe("The tool ran, but its result could not be prepared for you.");
    expect(call).toMatchObject({ ok: true, error: { name: "SyntaxError", message: expect.stringContaining("4242") } });
  });

  test("is the start and the end, and the tool's limit overrides the agent's", async () => {
    const result = `start${"😀".repeat(500)}end`;
    const [content, call] = await told({ run: () => result, maxResultChars: 12 }, { maxResultChars: 500 });
    expect([content, call.result]).toEqual([
      expect.stringMatching(/^start\ufffd\n.*996 characters.*\n\ufffd😀end$/u),
      result,
    ]);
    expect((await told({ run: () => ({ list: Array(100).fill(1) }) }, { maxResultChars: 20 }))[0]).toMatch(
      /^\{"list":\[1\n.*\n.{8}\]\}$/,
    );
  });

  test("shares the limit among text blocks, and keeps images", async () => {
    const image = { type: "image", source: { type: "base64", media_type: "image/png", data: "A".repeat(100) } };
    const text = (text) => ({ type: "text", text });
    const [content] = await told({
      run: () => [text("aaaaaa"), text("bbbbbb"), image, text("cccccc")],
      maxResultChars: 4,
    });
    expect(content).toEqual([text(expect.stringMatching(/^aa\n.*14 characters.*\n$/)), image, text("cc")]);
  });
});

test.each(["run", "stream"])('`events: "all"` adds its events over %s, and nothing else does', async (transport) => {
  const typesFor = async (events) => {
    const script = [{ status: 529 }, [{ thinking: "Hm." }, { call: "lookup", input: {} }], lookup(), finish()];
    const types = new Set();
    await shop(script, { transport, fallback: ["claude-opus-5-6"] }).go({
      events,
      onEvent: ({ type }) => types.add(type),
    });
    return [...types].filter((type) => type !== "partial_payload").join(" ");
  };
  expect(await typesFor(undefined)).toBe("step tool_call tool_result stop");
  expect(await typesFor("all")).toBe("step fallback thinking tool_result tool_call stop");
});

test("a server tool's call is an event", async () => {
  const search = { type: "server_tool_use", id: "s", name: "web_search", input: { query: "A1" } };
  const { client } = shop([at("pause_turn", search), "Found."]);
  const events = await collect(defineAgent({ model: MODEL, client }).stream("Hi", { events: "all" }));
  expect(events).toContainEqual({ ...search, type: "server_tool" });
});
