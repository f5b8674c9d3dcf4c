// The two example agents on a local llama-server, for `finial run`. See docs/testing.md.
// AGENT=router|reader picks one, and REMINDERS sets its reminders.

import Anthropic from "@anthropic-ai/sdk";
import { defineReader } from "../../examples/questions/agent.ts";
import { defineRouter } from "../../examples/router.ts";

const define = process.env.AGENT === "reader" ? defineReader : defineRouter;

export default define({
  model: "local",
  client: new Anthropic({ baseURL: "http://127.0.0.1:8471", apiKey: "none", authToken: null }),
  maxTokens: 256,
  reminders: Number(process.env.REMINDERS ?? 0),
});
