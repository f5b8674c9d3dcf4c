// Real effects go into a ledger, which no record can hide or repair. The model asks for the refund again whenever it
// has not been told that it went through, and the reviewers click on old pages as well as new ones.

import fc from "fast-check";
import { expect, test } from "vitest";
import { finish, never, refund, shop, stored } from "../support/shop";

const move = fc.record({
  /** How many pages old the one is on which the reviewer acts. */
  age: fc.constantFrom(0, 0, 0, 1, 2),
  /** Which of the page's calls get an answer. */
  calls: fc.constantFrom([0], [1], [0, 1]),
  answer: fc.constantFrom("approve", "approve", "settle", "settle", "settle", "deny", "follow-up"),
  mishap: fc.constantFrom("none", "none", "timeout", "abort", "crash", "throw", "throw"),
  hasEffect: fc.boolean(),
});

const setup = fc.record({
  moves: fc.array(move, { minLength: 4, maxLength: 12 }),
  isChild: fc.boolean(),
  parallelTools: fc.boolean(),
});

function insistent({ messages }) {
  const said = JSON.stringify(messages);
  const open = ["A", "B"].filter((id) => !said.includes(`Paid ${id}`));
  return open.length > 0 ? open.map((id) => refund(id)) : finish();
}

test("each effect has its own approval, from someone who was shown any earlier unknown outcome", async () => {
  const seen = new Set();
  const property = fc.asyncProperty(setup, async ({ moves, isChild, parallelTools }) => {
    const [ledger, approved, denied, unsettled] = [[], new Set(), new Set(), new Map()];
    let [now, controller, checkpoint] = [];

    function run({ id }, { callId, idempotencyKey }) {
      ledger.push({
        // An approval is used up by the attempt, so a second attempt needs a second one.
        wasApproved: approved.delete(callId),
        wasDenied: denied.has(callId),
        hasUnseenTwin: [...unsettled.values()].includes(id),
        ...{ callId, idempotencyKey, isPaid: now.mishap === "none" || now.hasEffect },
      });
      if (now.mishap === "none") return `Paid ${id}`;
      unsettled.set(callId, id);
      if (now.mishap === "throw") {
        if (now.hasEffect) seen.add("a throw after an effect");
        throw new TypeError("fetch failed");
      }
      if (now.mishap !== "timeout") controller.abort();
      return never();
    }
    const options = {
      refund: { needsApproval: true, timeoutMs: 1, run },
      parallelTools,
      limits: { repeats: Infinity },
    };
    const billing = shop(insistent, options).agent;
    const delegating = ({ messages }) =>
      JSON.stringify(messages.at(-1)).includes("resolved") ? finish() : { call: "billing", input: { task: "Refund." } };
    const tools = [billing.asTool({ name: "billing", description: "" })];
    const agent = isChild ? shop(delegating, { tools }).agent : billing;

    let record = stored(await agent.run("Refund A and B."));
    const pages = [record.pending];
    for (now of moves) {
      const page = pages.at(-1 - now.age) ?? pages[0];
      const order = now.answer === "follow-up" ? { message: "Hello?" } : { approvals: {}, results: {} };
      const shown = order.message ? [] : now.calls.flatMap((at) => page[at] ?? []);
      for (const { id, needs, input } of shown) {
        const isPaid = ledger.some((entry) => entry.isPaid && id.startsWith(`${entry.callId}~`));
        if (now.answer === "deny") order.approvals[id] = { deny: "No." };
        else if (now.answer === "approve" || !needs) order.approvals[id] = true;
        else if (isPaid) order.results[id] = `Paid ${input.id}`;
        else order.approvals[id] = { retry: true };
      }

      // The books are kept before the run goes on, and put back if the order is refused.
      const before = [new Set(approved), new Set(denied), new Map(unsettled), ledger.length];
      const current = new Set(pages.at(-1).map(({ id }) => id));
      for (const { id, needs } of shown) {
        const callId = id.split("~")[0];
        if (order.approvals[id]?.deny) denied.add(callId);
        if (!current.has(id)) continue;
        if (needs) unsettled.delete(callId);
        if (order.approvals[id] === true || order.approvals[id]?.retry) approved.add(callId);
      }
      controller = new AbortController();
      const onCheckpoint = (state) => {
        checkpoint = state;
      };
      try {
        const result = await agent.resume(record, { ...order, signal: controller.signal, onCheckpoint });
        record = stored(now.mishap === "crash" && controller.signal.aborted ? checkpoint : result);
      } catch (error) {
        expect([["too_late", "invalid_input"].includes(error.code), ledger.length]).toEqual([true, before[3]]);
        seen.add(error.code);
        for (const [at, book] of [approved, denied, unsettled].entries()) {
          book.clear();
          for (const [key, value] of before[at].entries()) book.add?.(key) ?? book.set(key, value);
        }
      }
      if (record.pending) pages.push(record.pending);
      for (const { needs } of record.pending ?? []) seen.add(needs);
    }

    for (const entry of ledger)
      expect(entry).toMatchObject({ wasApproved: true, wasDenied: false, hasUnseenTwin: false });
    const paid = ledger.filter(({ isPaid }) => isPaid).map(({ callId }) => callId);
    expect(new Set(paid).size).toBe(paid.length);
    const distinct = (field) => new Set(ledger.map((entry) => entry[field])).size;
    expect(distinct("idempotencyKey")).toBe(distinct("callId"));
    if (distinct("callId") < ledger.length) seen.add("a retry");
  });
  await fc.assert(property, { seed: 30, numRuns: Number(process.env.RUNS ?? 80) });
  expect([...seen]).toEqual(
    expect.arrayContaining(["outcome", "a retry", "a throw after an effect", "too_late", "invalid_input"]),
  );
});
