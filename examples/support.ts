// A support desk's agent: it may ask the customer, and a reviewer decides on each refund. The server and the queue share it.

import { defineAgent, tool } from "finial";
import { z } from "zod";
import { lookupOrder, Outcome } from "./router.ts";
import { standIn } from "./stand-in.ts";

const askCustomer = tool({
  name: "ask_customer",
  description: "Ask the customer for something that only they know.",
  input: z.object({ question: z.string() }),
  external: true,
});

const refund = tool({
  name: "refund",
  description: "Refund an order, in full or in part.",
  input: z.object({ id: z.string(), percent: z.int().min(1).max(100).default(100) }),
  needsApproval: true,
  // A payment API would take `callId` as its idempotency key.
  run: ({ id, percent }, { callId }) => ({ refunded: id, percent, reference: callId }),
});

export const support = defineAgent({
  model: "claude-sonnet-5-6",
  fallback: ["claude-opus-5-6"],
  client: process.argv.includes("--live") ? undefined : standIn,
  system: "You handle support tickets for a shop.",
  tools: [lookupOrder, askCustomer, refund],
  finish: Outcome.extend({ refunded: z.boolean().default(false) }),
  compact: { atTokens: 100_000 },
  verify({ refunded }, { callsThisRun }) {
    if (refunded && !callsThisRun.some((call) => call.ok && call.name === "refund")) return "No refund went through.";
  },
});
