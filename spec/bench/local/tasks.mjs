// What finial and its peer are both given: the same system prompt, prompt, tools and schema. Neither has a `verify`.

import { z } from "zod";

export const TASKS = {
  questions: {
    system: "Answer from the passage alone. If it does not hold the answer, the task is impossible.",
    prompt: ({ context, question }) => `Passage: ${context}\n\nQuestion: ${question}`,
    tools: [],
    finish: z.object({ status: z.enum(["answered", "impossible"]), answer: z.string() }),
    score: "examples/questions/score.ts",
  },
  tickets: {
    system: "You handle support tickets for a shop. Look an order up before you say anything about it.",
    prompt: ({ text }) => text,
    tools: [
      {
        name: "lookup_order",
        description: "Find an order by its id.",
        input: z.object({ id: z.string() }),
        // These tickets name no order, so the router's lookup fails for whatever id the model makes up.
        run({ id }) {
          throw new Error(`There is no order ${id}.`);
        },
      },
    ],
    finish: z.object({ status: z.enum(["resolved", "needs_human", "impossible"]), answer: z.string() }),
  },
};
