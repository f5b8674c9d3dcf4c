// The router with a refund that a person must approve. The server and the queue examples share it.

import { defineAgent, tool } from "finial";
import { scriptedClient } from "finial/testing";
import { z } from "zod";
import { lookupOrder, Outcome } from "./router.ts";

const refund = tool({
  name: "refund",
  description: "Refund an order in full.",
  input: z.object({ id: z.string() }),
  needsApproval: true,
  // A payment API would take `callId` as its idempotency key.
  run: ({ id }, { callId }) => ({ refunded: id, reference: callId }),
});

/** Stands in for the model, so that the examples run without a key. */
const standIn = scriptedClient(({ messages }) => {
  const last = JSON.stringify(messages.at(-1));
  const finish = (status: string, answer: string) => ({ call: "finish", input: { status, answer } });
  const id = /\b[A-Z]\d\b/.exec(last)?.[0];
  if (last.includes("is_error")) return finish("needs_human", "That did not work, so a colleague will look.");
  if (last.includes("tool_result"))
    return finish("resolved", last.includes("refunded") ? "It is refunded." : "It is on its way.");
  if (!id) return finish("resolved", "You are welcome.");
  return ["One moment.", { call: /refund/i.test(last) ? "refund" : "lookup_order", input: { id } }];
});

export const support = defineAgent({
  model: "claude-sonnet-5-6",
  client: process.argv.includes("--live") ? undefined : standIn,
  system: "You handle support tickets for a shop.",
  tools: [lookupOrder, refund],
  finish: Outcome,
});
