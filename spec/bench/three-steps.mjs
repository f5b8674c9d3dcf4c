import { defineAgent, tool } from "finial";
import { scriptedClient } from "finial/testing";
import { z } from "zod";

const turns = [
  { call: "lookup_order", input: { id: "A1" } },
  { call: "lookup_order", input: { id: "B2" } },
  { call: "finish", input: { status: "resolved", answer: "It ships today." } },
];

export default defineAgent({
  model: "claude-sonnet-5-6",
  client: scriptedClient(({ messages }) => turns[(messages.length - 1) / 2], { keep: 0 }),
  system: "You handle support tickets for a shop.",
  tools: [
    tool({
      name: "lookup_order",
      description: "Find an order by its id.",
      input: z.object({ id: z.string() }),
      run: ({ id }) => ({ id, state: "shipped" }),
    }),
  ],
  finish: z.object({ status: z.enum(["resolved", "needs_human", "impossible"]), answer: z.string() }),
});
