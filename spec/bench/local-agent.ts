// Agents on a local llama-server, for `finial run`. docs/testing.md says how to start one.
// AGENT is router, intent or reader, and OPTIONS is JSON such as {"reminders":1}. INTENTS lists the intents, a line each.

import Anthropic from "@anthropic-ai/sdk";
import { defineAgent } from "finial";
import { z } from "zod";
import { defineReader } from "../../examples/questions/agent.ts";
import { defineRouter } from "../../examples/router.ts";

const { AGENT = "router", OPTIONS = "{}", INTENTS = "" } = process.env;

export const LOCAL = {
  model: "local",
  client: new Anthropic({ baseURL: "http://127.0.0.1:8471", apiKey: "none", authToken: null }),
  // A small model that has not ended by then is rambling.
  maxTokens: 256,
  maxTokensCeiling: 256,
};

const defineClassifier = (options) =>
  defineAgent({
    system: "Name the intent of a bank customer's message.",
    finish: z.object({ intent: z.enum(INTENTS.split("\n")) }),
    ...options,
  });

const define = { router: defineRouter, intent: defineClassifier, reader: defineReader }[AGENT];

export default define({ ...LOCAL, ...JSON.parse(OPTIONS) });
