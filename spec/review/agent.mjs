// Agents for the tests of reviews, which read only their schemas.

import { defineAgent } from "finial";
import { z } from "zod";

const SCHEMAS = {
  invoice: z.object({
    kind: z.enum(["invoice", "credit_note", "01"]),
    vendor: z.string(),
    total: z.number(),
    isPaid: z.boolean(),
    due: z.iso.date().nullable(),
    tags: z.array(z.enum(["urgent", "foreign"])),
    note: z.string().optional(),
    lines: z.array(z.object({ count: z.int(), unit: z.string().default("piece") })).optional(),
    address: z.object({ city: z.string(), zip: z.string() }).nullish(),
    "paid by": z.string().optional(),
  }),
  union: z.discriminatedUnion("status", [
    z.object({ status: z.literal("answered"), answer: z.string() }),
    z.object({ status: z.literal("impossible"), reason: z.string() }),
  ]),
  transforms: z.object({
    label: z.string(),
    cents: z.number().transform((amount) => amount * 100),
    code: z.string().transform((code) => code.toUpperCase()),
    batch: z.string().default(() => crypto.randomUUID()),
  }),
  intent: z.object({ intent: z.enum(["refund", "delivery", "other"]), reason: z.string() }),
  moreIntents: z.object({ intent: z.enum(["refund", "delivery", "other", "fraud"]), reason: z.string() }),
  fewerIntents: z.object({ intent: z.enum(["refund", "delivery"]), reason: z.string() }),
  flags: z.object({ isSpam: z.boolean(), kind: z.enum(["ad", "scam"]).optional() }),
  record: z.object({ counts: z.record(z.string(), z.number()) }),
  topics: z.object({ topics: z.array(z.enum(["Toys", "Home, garden and tools"])) }),
  scalar: z.enum(["spam", "ham"]),
};

export function agentFor(schema) {
  const vote = /intent/i.test(schema) ? { by: "intent", samples: 3 } : undefined;
  return defineAgent({ model: "claude-haiku-5-5", finish: SCHEMAS[schema], vote });
}

export default agentFor("invoice");
