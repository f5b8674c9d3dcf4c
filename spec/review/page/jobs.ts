import { expect } from "vitest";
import { finial, linesOf, scratch, startFinial } from "../../support/files.ts";
import { line, toJsonLines } from "../../support/results.ts";
import { INTENTS } from "./intents.mjs";

export const BY_INTENT = ["--agent", "spec/review/page/intents.mjs", "--by", "intent"];
export const BY_INVOICE = ["--agent", "spec/review/page/invoices.mjs"];

export const BY_DESK = ["--agent", "spec/review/page/desk.mjs"];

export const asked = (content, run) => ({
  run: { messages: [{ role: "user", content }], turns: [], calls: [], ...run },
});

export const intentOf = (id) => INTENTS[Number(id.slice(1)) % INTENTS.length];

/** The model is wrong on every `every`th ticket. Each `why` has the word SECRET in it. */
export function tickets(length, every = 3) {
  return Array.from({ length }, (_, at) => {
    const [id, text] = [`T${at}`, `Ticket number ${at}.`];
    const payload = { why: `SECRET ${at}`, intent: intentOf(`T${at + Number(at % every === 0)}`) };
    return line(id, { id, text }, payload, asked(text, { quotes: [{ path: "why", text: "SECRET" }] }));
  });
}

export const INVOICE = {
  vendor: { name: "Acme" },
  total: 12.5,
  isPaid: false,
  isTaxed: true,
  note: "Urgent",
  items: [
    { name: "Bolt", count: 1 },
    { name: "Nut", count: 2 },
    { name: "Washer", count: 3 },
  ],
  payment: { kind: "card", holder: "Kim", last4: "0042" },
};

export const invoices = (length) =>
  Array.from({ length }, (_, at) => line(`I${at}`, { at }, INVOICE, asked(`Invoice number ${at}.`)));

/** Writes the results and any earlier decisions, and starts `finial review` on them. */
export async function serve(lines, flags, log) {
  const at = scratch();
  if (log) at("results.decisions.jsonl", log);
  const results = at("results.jsonl", toJsonLines(lines));
  const start = async (...more) => {
    const process = startFinial(["review", results, ...more]);
    const address = () => /http:\S+\//.exec(process.seen.stdout + process.seen.stderr)?.[0];
    await expect.poll(() => address() ?? process.seen.stderr, { timeout: 30_000, interval: 20 }).toMatch(/^http:/);
    return { ...process, url: address() };
  };
  const review = (...more) => finial(["review", results, ...more]);
  return {
    ...(await start(...flags)),
    at,
    start,
    review,
    status: async () => JSON.parse((await review("--json")).stdout),
    /** Hands in a sheet of one row. */
    decide: (reviewer, id, intent) =>
      review("--corrections", at(`${reviewer}.jsonl`, toJsonLines([{ id, "payload.intent": intent, reviewer }]))),
    report: (...more) => finial(["report", results, ...more]),
    decisions: () => linesOf(at("results.decisions.jsonl")).filter(({ type }) => type === "decision"),
  };
}
