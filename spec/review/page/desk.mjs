import { defineAgent } from "finial";
import { z } from "zod";

export const options = {
  finish: z.object({
    status: z.enum(["resolved", "needs_human", "impossible"]),
    topics: z.array(z.enum(["billing", "delivery", "Home, garden and tools"])),
    isUrgent: z.boolean().nullable(),
    answer: z.string(),
    evidence: z.array(z.string()),
  }),
  quotes: ["evidence"],
};

export default defineAgent({ model: "claude-haiku-5-5", ...options });
