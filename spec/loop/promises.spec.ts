import fc from "fast-check";
import { parseRun } from "finial";
import { expect, test } from "vitest";
import {
  at,
  expectSendable,
  finish,
  HUMAN,
  lookup,
  never,
  OK,
  refund,
  shop,
  stored,
  Ticket,
  TRANSPORTS,
} from "../support/shop";

const block = fc.constantFrom(
  "Text.",
  "",
  JSON.stringify(OK),
  JSON.stringify(HUMAN),
  { thinking: "Hm." },
  lookup(),
  lookup("B2"),
  lookup("throw"),
  lookup("hang"),
  refund(),
  refund(),
  finish(),
  finish(HUMAN),
  finish({ status: "done" }),
  { call: "nope" },
);
const brokenReason = fc.constantFrom(
  "max_tokens",
  "refusal",
  "schema_enforcement_failed",
  "stop_sequence",
  "model_context_window_exceeded",
  "new",
  null,
);
const blocks = fc.array(block, { maxLength: 4 });
const turn = fc.oneof(
  { weight: 12, arbitrary: blocks.map((content) => ({ content })) },
  {
    weight: 3,
    arbitrary: brokenReason.map((reason) => at(reason, refund("broken"), finish({ ...HUMAN, answer: "broken" }))),
  },
  {
    weight: 1,
    arbitrary: fc.constantFrom({ status: 500 }, { status: 400 }, at("end_turn", refund("broken")), at("tool_use")),
  },
);
const options = fc.record({
  transport: fc.constantFrom(...TRANSPORTS),
  parallelTools: fc.boolean(),
  ending: fc.constantFrom(
    {},
    { reminders: 2 },
    { finishWithOthers: "accept" },
    { exit: "format" },
    { exit: "final_call" },
    { finalCallAfter: ["end_turn_without_finish", "invalid_finish", "max_steps", "stuck"] },
  ),
});
const scripts = fc.array(turn, { minLength: 1, maxLength: 8 });

const hasRefund = (calls) => calls.some(({ ok, name }) => ok && name === "refund");
const verify = ({ status }, { calls }) => status !== "resolved" || hasRefund(calls);
const lookupTool = {
  timeoutMs: 1,
  run: ({ id }) => (id === "throw" ? Promise.reject(new Error("No.")) : id === "hang" ? never() : id),
};
const unmarked = (value) => JSON.stringify(value, (key, inner) => (key === "cache_control" ? undefined : inner));

test("the five promises hold over random turns, failures and abort times", async () => {
  const abortTime = fc.option(fc.record({ event: fc.nat(12), ticks: fc.nat(12) }), { freq: 2 });
  const stops = new Set();
  const property = fc.asyncProperty(scripts, options, abortTime, async (turns, { ending, ...rest }, abort) => {
    let served = 0;
    const script = (_, index) => {
      const next = turns[index % turns.length];
      if (next.content) served++;
      return next.content ? { ...next, usage: { input_tokens: 7, output_tokens: 3 } } : next;
    };
    const { go, client, refunded } = shop(script, {
      ...rest,
      ...ending,
      verify,
      lookup: lookupTool,
      limits: { steps: 7, repeats: 3 },
    });
    const controller = new AbortController();
    const events = [];
    const onEvent = async (event) => {
      if (events.push(event) - 1 !== abort?.event) return;
      for (let tick = 0; tick < abort.ticks; tick++) await null;
      controller.abort();
    };
    const input = [{ role: "user", content: "Refund A1." }];
    const run = await go({ signal: controller.signal, onEvent }, input);
    stops.add(run.stop);

    // 1. A payload has passed every check.
    if (run.stop === "finish") expect(run.payload).toBeDefined();
    if (run.payload) expect(verify(Ticket.parse(run.payload), run)).toBe(true);
    // 2. Exactly one named stop, in a well-formed result.
    expect(parseRun(stored(run))).toStrictEqual(run);
    expect(events.filter(({ type }) => type === "stop")).toEqual([events.at(-1)]);
    // 3. Nothing runs or is accepted from a broken turn.
    expect(refunded.mock.calls.map(([{ id }]) => id)).not.toContain("broken");
    expect(run.payload?.answer).not.toBe("broken");
    const mayHaveRun = run.calls.filter(
      ({ name, ok, result }) => name === "refund" && (ok || result.includes("outcome unknown")),
    );
    expect(refunded).toHaveBeenCalledTimes(mayHaveRun.length);
    // 4. The history can be sent again, only grew, and left the caller's own alone.
    const loopRequests = client.requests.filter(({ tools }) => tools);
    await expectSendable(run, loopRequests[0]);
    if (run.error?.status) expect(run.error.message).toContain("A scripted error.");
    for (const [index, { system, tools, messages }] of loopRequests.slice(1).entries()) {
      const before = loopRequests[index];
      expect(JSON.stringify([system, tools])).toBe(JSON.stringify([before.system, before.tools]));
      expect(unmarked(messages.slice(0, before.messages.length))).toBe(unmarked(before.messages));
    }
    expect([input, Object.isFrozen(input[0])]).toEqual([[{ role: "user", content: "Refund A1." }], false]);
    // 5. Every reply is counted, but for one that an abort kept from arriving.
    expect(served - run.steps).toBeLessThanOrEqual(controller.signal.aborted ? 1 : 0);
    if (!controller.signal.aborted)
      expect(run.usage).toMatchObject({ inputTokens: 7 * served, outputTokens: 3 * served });
  });
  await fc.assert(property, { seed: 20261225, numRuns: 600 });
  expect(stops.size).toBeGreaterThanOrEqual(13);
});

test("resuming from every checkpoint gives a sendable history, the same end, and repeats only idempotent tools", async () => {
  const property = fc.asyncProperty(scripts, options, async (turns, { ending, ...rest }) => {
    const steady = turns.filter(({ content }) => content).concat({ content: [finish(HUMAN)] });
    const setUp = (skipped) =>
      shop((_, index) => steady[(index + skipped) % steady.length], {
        ...rest,
        ...ending,
        lookup: { ...lookupTool, idempotent: true },
        limits: { steps: 6, repeats: Infinity },
      });
    const first = setUp(0);
    const crashes = [];
    const refundIds = ({ refunded }) => refunded.mock.calls.map(([, { callId }]) => callId);
    // What has run by the time of the next checkpoint is the most that a crash after this one can have done.
    const onCheckpoint = (checkpoint) => {
      if (crashes.length > 0) crashes.at(-1).done = refundIds(first);
      crashes.push({ checkpoint: stored(checkpoint) });
    };
    const whole = await first.go({ onCheckpoint });
    for (const { checkpoint, done = refundIds(first) } of crashes) {
      const second = setUp(checkpoint.steps);
      const resumed = await second.agent.resume(checkpoint);
      expect(refundIds(second).filter((id) => done.includes(id))).toEqual([]);
      expect([resumed.stop, resumed.steps, resumed.payload]).toEqual([whole.stop, whole.steps, whole.payload]);
      await expectSendable(resumed, first.client.requests[0]);
    }
  });
  await fc.assert(property, { seed: 7, numRuns: 120 });
});
