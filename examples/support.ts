// A support desk's agent. It hands refunds to a billing agent, whose every refund waits for a reviewer.
// The queue runs it.

import { defineAgent, tool } from "finial";
import { z } from "zod";
import { lookupOrder, Outcome } from "./router.ts";
import { standIn } from "./stand-in.ts";

export const refund = tool({
  name: "refund",
  description: "Refund an order, in full or in part.",
  input: z.object({ id: z.string(), percent: z.int().min(1).max(100).default(100) }),
  needsApproval: true,
  timeoutMs: 2000,
  // This stands in for a payment API, which would take the key. It never answers for order C3, so that outcome is unknown.
  run: ({ id, percent }, { idempotencyKey }) =>
    id === "C3" ? new Promise<never>(() => {}) : { refunded: id, percent, reference: idempotencyKey },
});

const client = process.argv.includes("--live") ? undefined : standIn;

const billing = defineAgent({
  name: "billing",
  model: "claude-sonnet-5-6",
  client,
  system: "You make refunds for a shop.",
  tools: [refund],
  finish: z.object({ refunded: z.boolean() }),
  verify: ({ refunded }, { calls }) => !refunded || calls.some((call) => call.ok) || "No refund went through.",
});

export const support = defineAgent({
  name: "support",
  model: "claude-sonnet-5-6",
  fallback: ["claude-opus-5-6"],
  client,
  system: "You handle support tickets for a shop.",
  tools: [lookupOrder, billing.asTool({ name: "ask_billing", description: "Have an order refunded. Name the order." })],
  finish: Outcome.extend({ refunded: z.boolean().default(false) }),
  compact: { atTokens: 100_000 },
  verify({ refunded }, { callsThisRun }) {
    const wasRefunded = callsThisRun.some((call) => call.ok && call.name === "ask_billing" && call.result.refunded);
    if (refunded && !wasRefunded) return "No refund went through.";
  },
});
