// An agent as a typed function: a value in, a value out, or an error that holds the run.

import { defineAgent } from "finial";
import { z } from "zod";

export const { invoke: readInvoice } = defineAgent({
  model: "claude-haiku-5-5",
  input: z.object({ email: z.string() }),
  prompt: ({ email }) => `Read the invoice in this email.\n\n${email}`,
  finish: z.object({
    vendor: z.string(),
    cents: z.int().min(0),
    due: z.iso.date().transform((day) => new Date(day)),
  }),
  repair: true,
});
