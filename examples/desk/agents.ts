// The two agents of the help desk. Triage reads each ticket first, and billing makes refunds.

import { defineAgent } from "finial";
import { scriptedClient } from "finial/testing";
import { z } from "zod";
import { lookupOrder } from "../router.ts";
import { refund } from "../support.ts";

const finish = (status: string, text: string) => ({ call: "finish", input: { status, text } });

/** Stands in for the model, so that the desk runs without a key. */
const standIn = scriptedClient(({ system, messages }) => {
  const sinceLastFinish = JSON.stringify(messages).split('"name":"finish"').at(-1) ?? "";
  const last = JSON.stringify(messages.at(-1));
  const id = sinceLastFinish.match(/\b[A-Z]\d\b/g)?.at(-1);
  if (JSON.stringify(system).includes("You make refunds")) {
    if (sinceLastFinish.includes("is_error")) return finish("needs_human", "The refund did not go through.");
    if (sinceLastFinish.includes('"name":"refund"')) return finish("resolved", "It is refunded.");
    return id ? { call: "refund", input: { id } } : finish("needs_human", "No order is named.");
  }
  if (sinceLastFinish.includes("lookup_order")) return finish("resolved", "It is on its way.");
  if (/refund/i.test(last)) return finish("billing", `The customer wants a refund of ${id ?? "some order"}.`);
  if (/complain|person/i.test(last)) return finish("needs_human", "The customer wants to speak to a person.");
  return id ? { call: "lookup_order", input: { id } } : finish("resolved", "You are welcome.");
});

const shared = { model: "claude-sonnet-5-6", client: process.argv.includes("--live") ? undefined : standIn };
const text = z.string().describe("If resolved, the reply to the customer. Otherwise a note for whoever takes over.");

export const triage = defineAgent({
  ...shared,
  name: "triage",
  system: "You handle support tickets for a shop. Hand refunds to billing, and complaints to a person.",
  tools: [lookupOrder],
  finish: z.object({ status: z.enum(["resolved", "billing", "needs_human"]), text }),
});

export const billing = defineAgent({
  ...shared,
  name: "billing",
  system: "You make refunds for a shop. Hand anything else to a person.",
  tools: [refund],
  finish: z.object({ status: z.enum(["resolved", "needs_human"]), text }),
});
