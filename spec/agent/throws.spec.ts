// An approved call that throws may have had its effect first.

import { NoEffectError, parseRun, tool } from "finial";
import { conversations, memoryStore } from "finial/conversations";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { finish, HUMAN, lookup, never, OK, refund, resultsIn, shop, stored } from "../support/shop";

const approve = (run, answer = true) => ({ approvals: { [run.pending[0].id]: answer } });
const dropped = () => Promise.reject(new TypeError("fetch failed"));
const declined = () => Promise.reject(new NoEffectError("The card has expired."));
const paid = () => "Paid.";

/** A shop whose refund does these things in turn, and whose model asks again until it hears of a payment. */
async function approved(steps, options) {
  const keys = [];
  const run = (_, { idempotencyKey }) => steps[keys.push(idempotencyKey) - 1]();
  const script = ({ messages }) => (/Paid|expired|succeeded/.test(JSON.stringify(messages)) ? finish() : refund());
  const made = shop(script, { refund: { needsApproval: true, run, ...options } });
  const waiting = await made.go();
  return { ...made, keys, run: stored(await made.agent.resume(waiting, approve(waiting))) };
}

test.each([
  ["throws", dropped],
  ["returns an Error", () => new TypeError("fetch failed")],
])("an approved call that %s is put to a person, with its error, before the model is asked", async (_, fail) => {
  const { agent, run, client, keys } = await approved([fail, paid]);
  expect(parseRun(run).pending).toMatchObject([{ needs: "outcome", error: { message: "fetch failed" } }]);
  expect(client.requests).toHaveLength(1);
  await expect(agent.resume(run, approve(run))).rejects.toMatchObject({ code: "invalid_input" });

  const done = await agent.resume(run, approve(run, { retry: true }));
  expect([done.calls[0].ok, done.calls[0].error, keys]).toEqual([true, undefined, [keys[0], keys[0]]]);
});

test("a NoEffectError goes to the model as a failure", async () => {
  const { run } = await approved([declined]);
  expect([run.stop, run.calls[0].outcomeUnknown]).toEqual(["finish", undefined]);
  expect(resultsIn(run)[0]).toMatchObject({ is_error: true, content: "The tool failed: The card has expired." });
});

describe("an idempotent call", () => {
  test("is tried again under its key", async () => {
    const { run, keys } = await approved([dropped, paid], { idempotent: true });
    expect([run.calls, keys]).toMatchObject([[{ ok: true }], [keys[0], keys[0]]]);
  });

  test.each([
    ["keeps throwing", [dropped, dropped, dropped]],
    ["throws, and then finds that its second attempt had no effect", [dropped, declined]],
    ["times out, and then finds that its second attempt had no effect", [never, declined]],
  ])("that %s is put to a person", async (_, steps) => {
    const { run, keys } = await approved(steps, { idempotent: true, timeoutMs: 50 });
    expect([run.pending, keys.length]).toMatchObject([[{ needs: "outcome" }], steps.length]);
  });

  test("that needs no approval stays unknown if it times out and then throws", async () => {
    const steps = [never, dropped];
    const run = await shop([refund(), finish()], {
      refund: { idempotent: true, timeoutMs: 5, run: () => steps.shift()() },
    }).go();
    expect(run.calls[0].outcomeUnknown).toBe(true);
    expect(resultsIn(run)[0].content).toMatch(/fetch failed.*may have taken effect/s);
  });
});

test("a call that needs no approval and throws is an ordinary failure", async () => {
  const run = await shop([refund(), finish()], { refund: { run: dropped } }).go();
  expect([run.stop, run.calls[0].ok, run.calls[0].outcomeUnknown]).toEqual(["finish", false, undefined]);
});

test("a tool whose value cannot be stored has succeeded, and `toModel` still gets the value", async () => {
  const response = { status: "Paid." };
  response.self = response;
  const { run } = await approved([() => response]);
  expect([run.calls[0].ok, resultsIn(run)[0].is_error]).toEqual([true, undefined]);
  const shown = await approved([() => response], { toModel: ({ status }) => status });
  expect(resultsIn(shown.run)[0].content).toBe("Paid.");
});

test("the error of a child's approved call reaches the reviewer of a conversation", async () => {
  const billing = shop([refund(), finish()], { refund: { needsApproval: true, run: dropped } }).agent;
  const tools = [billing.asTool({ name: "billing", description: "" })];
  const desk = conversations(shop([{ call: "billing", input: { task: "Pay." } }], { tools }).agent, memoryStore());
  await desk.run("T", approve(await desk.run("T", { message: "Refund A1." })));
  expect((await desk.get("T")).run.pending).toMatchObject([
    { via: ["billing"], needs: "outcome", error: { message: "fetch failed" } },
  ]);
});

describe("a child agent that pays, and then meets", () => {
  const delegating = ({ messages }) =>
    messages.length === 1
      ? { call: "billing", input: { task: "Pay." } }
      : finish(messages[2].content[0].is_error ? HUMAN : OK);

  test.each([
    [529, true],
    [401, false],
  ])("a %i ends its parent with that error, and a resume continues both", async (status, retryable) => {
    const child = shop([refund(), { status }, finish()]);
    const { agent } = shop(delegating, { tools: [child.agent.asTool({ name: "billing", description: "" })] });
    const run = await agent.run("Refund A1.");
    expect(run).toMatchObject({ stop: "api_error", error: { status, retryable }, calls: [{ error: { status } }] });
    const done = await agent.resume(stored(run));
    expect([done.payload, done.calls[0].error, child.refunded.mock.calls.length]).toEqual([OK, undefined, 1]);
  });

  test.each(["run", "invoke"])("a 529 ends its parent also if a tool has started it with `%s`", async (method) => {
    const child = shop([refund(), { status: 529 }]);
    const run = ({ task }, parent) => child.agent[method](task, { parent });
    const tools = [tool({ name: "billing", description: "", input: z.object({ task: z.string() }), run })];
    expect(await shop(delegating, { tools }).go()).toMatchObject({
      stop: "api_error",
      error: { retryable: true },
      calls: [{ outcomeUnknown: true }],
    });
  });

  test("a 400 fails its call, which keeps the error", async () => {
    const child = shop([refund(), { status: 400, message: "Odd." }]);
    const run = await shop(delegating, { tools: [child.agent.asTool({ name: "billing", description: "" })] }).go();
    expect([run.payload, run.calls[0].error]).toMatchObject([HUMAN, { status: 400 }]);
  });
});

test("the model does not read a password in a URL that a tool's error quotes", async () => {
  const run = () => Promise.reject(new Error("No route to postgres://shop:p@ss@db:5432/orders or http://db:80/a@b"));
  const { go } = shop([lookup(), finish()], { lookup: { run } });
  expect((await go()).calls[0].result).toContain("postgres://shop:[password]@db:5432/orders or http://db:80/a@b");
});
