import { defineAgent } from "finial";
import { z } from "zod";

const Part = z.object({
  name: z.string(),
  get parts() {
    return z.array(Part).optional();
  },
});

export default defineAgent({
  model: "claude-haiku-5-5",
  finish: z.object({
    vendor: z.object({ name: z.string().min(1).describe("As printed."), country: z.enum(["DE", "FR"]).optional() }),
    total: z.number().positive(),
    due: z.iso.date().optional(),
    isPaid: z.boolean(),
    isTaxed: z.boolean().nullable(),
    note: z.string().nullable(),
    items: z.array(z.object({ name: z.string(), count: z.number().int() })),
    payment: z.discriminatedUnion("kind", [
      z.object({ kind: z.literal("card"), holder: z.string(), last4: z.string().length(4) }),
      z.object({ kind: z.literal("transfer"), holder: z.string(), iban: z.string() }),
    ]),
    assembly: Part.optional(),
    taxes: z.record(z.string(), z.number()).optional(),
  }),
});
