// The public names, as the keys of one type for each list. spec/docs/reference.spec.ts has the compiler read them.

import type * as main from "finial";
import type * as batch from "finial/batch";
import type * as bullmq from "finial/bullmq";
import type * as conversations from "finial/conversations";
import type * as dataset from "finial/dataset";
import type * as mcp from "finial/mcp";
import type * as openai from "finial/openai";
import type * as testing from "finial/testing";

type Second<F extends (...args: never) => unknown> = Parameters<F>[1];
type Desk = conversations.Conversations;
type Producer = bullmq.Producer<unknown, unknown, main.Call>;

/** By the heading under which the reference lists them. */
export interface Listed {
  defineAgent: main.AgentOptions;
  Limits: main.Limits;
  Vote: main.AgentOptions["vote"];
  tool: main.Tool;
  "Run options": main.RunOptions;
  "Resume options": Omit<main.ResumeOptions, keyof main.RunOptions>;
  "Conversation options": Omit<conversations.ConversationOptions, keyof main.ResumeOptions>;
  work: Omit<NonNullable<Parameters<Desk["work"]>[0]>, Exclude<keyof main.RunOptions, "context" | "signal">>;
  runDataset: dataset.DatasetOptions;
}

/** The reference lists these in one table. */
export interface OtherFunctions {
  chooseThreshold: Second<typeof main.chooseThreshold>;
  summarize: Second<typeof main.summarize>;
  readRows: Second<typeof dataset.readRows>;
  readResults: Second<typeof dataset.readResults>;
  openReview: Second<typeof dataset.openReview>;
  postgresStore: Second<typeof conversations.postgresStore>;
  results: Parameters<Desk["results"]>[0];
  mcpTools: mcp.McpOptions;
  scriptedClient: Second<typeof testing.scriptedClient>;
}

/** By the page that explains them. */
export interface Elsewhere {
  "models: chatClient": openai.ChatOptions;
  "models: responsesClient": Second<typeof openai.responsesClient>;
  "models: fallback": Exclude<NonNullable<main.AgentOptions["fallback"]>[number], string>;
  "scaling: batchClient": batch.BatchOptions;
  "scaling: createProducer": bullmq.ProducerOptions;
  "scaling: createWorker": bullmq.WorkerOptions;
  "scaling: enqueue": Parameters<Producer["enqueue"]>[2];
  "scaling: result": Second<Producer["result"]>;
  "scaling: resume": Second<Producer["resume"]>;
  "scaling: drain": Second<Producer["drain"]>;
  "agents: Evidence": main.Evidence;
}

export interface Values {
  Stops: Record<main.Stop, 0>;
  Events: Record<main.RunEvent<unknown, main.Call, "all">["type"], 0>;
  "Error codes": Record<main.ErrorCode, 0>;
}
