// No finish tool: the agent works until it ends its turn, and one request without tools turns that into the payload.

import { defineAgent } from "finial";
import { z } from "zod";
import { lookupOrder } from "./router.ts";

export const investigator = defineAgent({
  model: "claude-sonnet-5-6",
  system: "Find out what happened to the orders that the customer names.",
  tools: [lookupOrder],
  exit: "final_call",
  finish: z.object({ orders: z.array(z.object({ id: z.string(), state: z.string() })), summary: z.string() }),
});
