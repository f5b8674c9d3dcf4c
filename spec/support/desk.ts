import { conversations, memoryStore } from "finial/conversations";
import { expect, vi } from "vitest";
import { shop } from "./shop.ts";

export const code = (code) => expect.objectContaining({ code });
export const approveAll = ({ pending }, decision = true) => ({
  approvals: Object.fromEntries(pending.map(({ id }) => [id, decision])),
});
export const userTexts = ({ messages }) =>
  messages.flatMap(({ role, content }) => (role === "user" && typeof content === "string" ? content : []));

export async function collect(lines) {
  const all = [];
  for await (const line of lines) all.push(line);
  return all;
}

/** A shop's desk, whose refunds need approval. `work` does all that is due, and fills `reported` and `errors`. */
export function setUp(script, options = {}, store = memoryStore()) {
  const made = shop(script, { refund: { needsApproval: true }, ...options });
  const desk = conversations(made.agent, store);
  const [reported, errors] = [[], []];
  const listeners = { onResult: (result) => reported.push(result), onError: (error) => errors.push(error.message) };
  const work = (more) => desk.work({ untilIdle: true, ...listeners, ...more });
  return { ...made, store, desk, work, reported, errors };
}

/** Moves the clock that the memory store reads. */
export function pass(ms) {
  if (!vi.isFakeTimers()) vi.useFakeTimers({ toFake: ["Date"] });
  vi.setSystemTime(Date.now() + ms);
}
