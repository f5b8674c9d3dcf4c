// Answers a question from a passage, or marks it impossible.
// The 12 questions in sample.jsonl are model-written and model-labelled.
//   finial run examples/questions/agent.ts examples/questions/sample.jsonl --out results.jsonl
//   finial report results.jsonl --score examples/questions/score.ts

import { type AgentOptions, defineAgent } from "finial";
import { z } from "zod";

export function defineReader(
  options: Partial<Pick<AgentOptions, "model" | "client" | "maxTokens" | "reminders">> = {},
) {
  return defineAgent({
    model: "claude-haiku-5-5",
    system: "Answer from the passage alone. If it does not hold the answer, the task is impossible.",
    // The model sees these two columns, and never the gold label beside them.
    input: z.object({ context: z.string(), question: z.string() }),
    prompt: ({ context, question }) => `Passage: ${context}\n\nQuestion: ${question}`,
    finish: z.discriminatedUnion("status", [
      z.object({ status: z.literal("answered"), answer: z.string().min(1).describe("Copied from the passage.") }),
      z.object({ status: z.literal("impossible"), reason: z.string() }),
    ]),
    verify(payload, { input }) {
      const isInvented = payload.status === "answered" && !input.context.includes(payload.answer);
      if (isInvented) return "That answer is not in the passage. Copy it exactly, or finish as impossible.";
    },
    ...options,
  });
}

export default defineReader();
