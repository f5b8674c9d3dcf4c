// Compiled as CommonJS in a project that has installed finial.

import Anthropic from "@anthropic-ai/sdk";
import { defineAgent, tool } from "finial";
import { batchClient } from "finial/batch";
import { runDataset } from "finial/dataset";
import { jsonSchema } from "finial/json-schema";
import { scriptedClient } from "finial/testing";
import { z } from "zod";

export { createWorker } from "finial/bullmq";
export { mcpTools } from "finial/mcp";
export { chatClient } from "finial/openai";

// The SDK's class has private fields, so this holds only if both sides read its CommonJS types.
export const client: Anthropic = scriptedClient([]);
export const look = tool({ name: "look", description: "", input: jsonSchema<{ id: string }>({}), run: ({ id }) => id });
export const agent = defineAgent({
  model: "claude-sonnet-5-6",
  client: batchClient(new Anthropic()),
  tools: [look],
  finish: z.object({ n: z.number() }),
});

export const right: Promise<{ n: number }> = agent.invoke("Go.");
// @ts-expect-error The payload is typed.
export const wrong: Promise<{ n: string }> = agent.invoke("Go.");
export const result = runDataset(agent, ["Go."], { out: "out.jsonl" });
