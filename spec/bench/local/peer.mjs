// The Vercel AI SDK's documented way to a typed result: `generateText` with `Output.object`, beside any tools.

import { writeFileSync } from "node:fs";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { generateText, Output, stepCountIs, tool } from "ai";

/** Writes each row's outcome as a line of finial's results, so that `finial report` scores both alike. */
export async function runPeer(task, rows, out, { baseURL, fetch, maxTokens, steps, concurrency }) {
  const model = createOpenAICompatible({ name: "local", baseURL, fetch, supportsStructuredOutputs: true })("local");
  const tools = task.tools.map(({ name, description, input, run }) => [
    name,
    tool({ description, inputSchema: input, execute: run }),
  ]);

  async function toLine(row) {
    const taken = [];
    const ending = await generateText({
      model,
      system: task.system,
      prompt: task.prompt(row),
      tools: Object.fromEntries(tools),
      output: Output.object({ schema: task.finish }),
      maxOutputTokens: maxTokens,
      stopWhen: stepCountIs(steps),
      onStepFinish: (step) => void taken.push(step),
    })
      .then(({ output }) => ({ stop: "finish", payload: output, payloadInput: output }))
      .catch(({ name, message }) => {
        const stop = { length: "max_tokens", "tool-calls": "max_steps" }[taken.at(-1)?.finishReason] ?? "api_error";
        return { stop, error: { name, message, retryable: false } };
      });
    const sum = (counter) => taken.reduce((total, { usage }) => total + usage[counter], 0);
    const run = {
      version: 1,
      id: row.id,
      labels: { toolCalls: taken.flatMap(({ toolCalls }) => toolCalls).length },
      model: "local",
      startedAt: new Date().toISOString(),
      fingerprint: "ai-sdk",
      messages: [{ role: "user", content: task.prompt(row) }],
      steps: taken.length,
      usage: {
        inputTokens: sum("inputTokens"),
        outputTokens: sum("outputTokens"),
        cacheReadTokens: 0,
        cacheWriteTokens: 0,
      },
      apiStopReason: taken.at(-1)?.finishReason ?? null,
      turns: [],
      calls: [],
      progress: { rejections: 0, reminders: 0, cutOffs: 0 },
      ...ending,
    };
    return `${JSON.stringify({ id: row.id, attempt: 1, row, run })}\n`;
  }

  const [waiting, lines] = [rows.values(), []];
  const work = async () => {
    for (const row of waiting) lines.push(await toLine(row));
  };
  await Promise.all(Array.from({ length: concurrency }, work));
  writeFileSync(out, lines.join(""));
}
