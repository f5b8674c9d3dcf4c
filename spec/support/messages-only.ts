// Set-up for running the loop's tests over the OpenAI-shaped APIs. It skips those of what only the Messages API has.

import { beforeEach } from "vitest";

const MESSAGES_ONLY = [
  /stop_sequence|pause|container|thinking is stripped|details of a refusal|server tool|"stop_reason"|stop_reason: /,
  // Content blocks and request fields that are the Messages API's own.
  /the final call is a fresh conversation|attachments come along|the last text block/,
  // `apiStopReason` is each API's own word, and calls under `stop` are run. spec/model/openai.spec.ts has those tables.
  /^calls under|stopped with model_context_window_exceeded|^the five promises hold over random turns/,
];

beforeEach(({ task, skip }) => skip(MESSAGES_ONLY.some((pattern) => pattern.test(task.name))));
