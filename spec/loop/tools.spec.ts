import { describe, expect, test } from "vitest";
import { z } from "zod";
import { expectSendable, finish, lookup, never, refund, resultsIn, shop, TRANSPORTS } from "../support/shop";

describe.each(TRANSPORTS)("over %s", (transport) => {
  const setUp = (script, options) => shop(script, { transport, ...options });
  const image = { type: "image", source: { type: "base64", media_type: "image/png", data: "AAAA" } };

  test.each([
    ["text", "text"],
    ["", "(no output)"],
    [undefined, "null"],
    [[], "[]"],
    [{ at: new Date(0) }, '{"at":"1970-01-01T00:00:00.000Z"}'],
    [[{ type: "text", text: "" }, image], [image]],
    [[{ type: "text", text: "a record", id: 1 }], '[{"type":"text","text":"a record","id":1}]'],
    ["half \ud83d", "half \ufffd"],
    [[{ type: "text", text: "half \ud83d" }], [{ type: "text", text: "half \ufffd" }]],
    [{ stock: new Map([["A1", new Set([2])]]), none: {} }, '{"stock":[["A1",[2]]],"none":{}}'],
  ])("a tool's %o reaches the model as %o", async (value, content) => {
    const run = await setUp([lookup(), finish()], { lookup: { run: () => value } }).go();
    expect([run.stop, resultsIn(run)[0].content]).toEqual(["finish", content]);
  });

  test.each([
    [{ call: "lookup", input: { id: 7 } }, {}, "`id`: got 7; expected a string"],
    [{ call: "lookup", input: { id: "A", force: true } }, {}, "`force`: got true; there is no such field"],
    [{ call: "Finish" }, {}, "There is no tool `Finish`. The tools are: `lookup`, `refund`, `finish`."],
    [lookup(), { run: () => Promise.reject(new Error("Database is down")) }, "Database is down"],
    [lookup(), { run: () => Promise.reject(undefined) }, "The tool failed"],
    [lookup(), { run: () => new Error("Returned, not thrown") }, "Returned, not thrown"],
    [lookup(), { run: never, timeoutMs: 10 }, "outcome unknown"],
  ])("a failed call becomes an error result, and the loop goes on: %o %o", async (turn, options, told) => {
    const run = await setUp([turn, finish()], { lookup: options, repair: true }).go();
    expect(run.stop).toBe("finish");
    expect(resultsIn(run)[0]).toMatchObject({ is_error: true, content: expect.stringContaining(told) });
    expect(run.calls).toMatchObject([{ ok: false }]);
  });

  test.each([
    [true, "start lookup, start refund, end refund, end lookup"],
    [false, "start lookup, end lookup, start refund, end refund"],
  ])("with parallelTools %s, results keep the order of the calls", async (parallelTools, order) => {
    const log = [];
    const slow = (name, ticks) => ({
      async run() {
        log.push(`start ${name}`);
        for (let tick = 0; tick < ticks; tick++) await new Promise(setImmediate);
        log.push(`end ${name}`);
      },
    });
    const run = await setUp([[lookup(), refund()], finish()], {
      parallelTools,
      lookup: slow("lookup", 3),
      refund: slow("refund", 1),
    }).go();
    expect([log.join(", "), run.calls.map(({ name }) => name)]).toEqual([order, ["lookup", "refund"]]);
  });

  test("a tool cannot change the history through its input or its result", async () => {
    const cart = { items: [] };
    const run = ({ data }) => Object.assign(cart, { items: [...cart.items, data.list.pop()] });
    const turn = { call: "lookup", input: { data: { list: [1] } } };
    const result = await setUp([turn, turn, finish()], { lookup: { input: z.object({ data: z.any() }), run } }).go();
    expect(result.calls.map(({ input, result }) => [input.data.list, result.items])).toEqual([
      [[1], [1]],
      [[1], [1, 1]],
    ]);
    expect(Object.isFrozen(cart)).toBe(false);
  });

  test("call ids that a server repeats or misspells are made sendable", async () => {
    const same = (id) => ({ ...lookup(id), id: "call.1" });
    const run = await setUp([[same("A"), same("B")], same("C"), finish()]).go();
    expect([run.stop, new Set(run.calls.map(({ id }) => id)).size]).toEqual(["finish", 3]);
    await expectSendable(run);
  });
});
