// The rules for the options of `defineAgent`, of a run and of `resume`.

import { deepEqual, isObject } from "../base/json.js";
import { assert } from "../base/misuse.js";
import type { Rules } from "../base/options.js";
import { checkOptions, is, rule } from "../base/options.js";
import { linkOf } from "../loop/session/parent.js";
import type { System } from "../model/provider.js";
import { FALLBACK_STOPS, FINAL_CALL_STOPS } from "../record/run.js";
import { isSchema } from "../schema/source.js";
import { userMessage } from "./task.js";
import type { ExternalTool, Tool } from "./tool.js";
import { toolName } from "./tool.js";
import type { AgentOptions, AnyTool } from "./types.js";

export const DEFAULT_MAX_TOKENS = 8192;
const MAX_SAMPLES = 100;
const FINISH_TOOL_OPTIONS = ["finishTool", "finalCallAfter", "reminders", "finishWithOthers"] as const;
/** The request fields that finial sets, each with the option that decides it. */
const OWN_PARAMS = {
  model: "model",
  messages: "run()",
  system: "system",
  tools: "tools",
  max_tokens: "maxTokens",
  stream: "stream()",
};

const client = rule(
  'an SDK client, such as `new Anthropic()`. Wrap an OpenAI one in chatClient() or responsesClient(), from "finial/openai"',
  (value) => !value || typeof Object(value).messages?.create === "function",
);
const model = is.required('a `model`, such as "claude-sonnet-5-6"', is.text);

const limits = is.options({
  steps: is.count(1),
  rejections: is.count(0),
  repeats: is.count(2),
  timeMs: is.amount,
  stepMs: is.amount,
  tokens: is.amount,
  costUsd: is.amount,
});

const fallback = is.options({
  model,
  client,
  params: checkParams,
  on(value, name) {
    assert(!deepEqual(value, []), `\`${name}\` must be a list of stops, and not empty.`);
    is.someOf(FALLBACK_STOPS)(value, name);
  },
  below: rule("a share above 0 and at most 1, such as 0.8", (n) => typeof n === "number" && n > 0 && n <= 1),
});

const samples = rule(
  `a whole number from 2 to ${MAX_SAMPLES}, such as 5`,
  (value) => Number.isInteger(value) && Number(value) >= 2 && Number(value) <= MAX_SAMPLES,
);

const AGENT_OPTIONS: Rules = {
  name: is.text,
  model,
  client,
  system: rule("a string or a list of text blocks", (value) => typeof value === "function" || isSystem(value)),
  tools: is.listOf("tools", checkTool),
  input: rule("a Zod schema or another Standard Schema", isSchema),
  prompt: is.function,
  context: is.anything,
  finish: is.anything,
  finishTool: is.options({ name: toolName, description: is.string }),
  exit: is.oneOf(["tool", "final_call", "format"]),
  finalCallAfter: is.someOf(FINAL_CALL_STOPS),
  reminders: is.count(0),
  finishWithOthers: is.oneOf(["defer", "accept"]),
  verify: is.function,
  quotes: is.listOf('paths, such as ["evidence", "items.*.source"]', is.string),
  vote: is.options({
    by: is.anything,
    samples: (value = null, name) => samples(value, name),
  }),
  repair: is.boolean,
  strict: is.boolean,
  limits,
  maxTokens: rule("a whole number of at least 1", (value) => Number.isInteger(value) && Number(value) >= 1),
  maxTokensCeiling: is.anything,
  parallelTools: is.boolean,
  cache: is.boolean,
  prices: checkPrices,
  params: checkParams,
  fallback: is.listOf("model names, or of { model, client, params, on, below }", (entry, name) =>
    fallback(typeof entry === "string" ? { model: entry } : entry, name),
  ),
  maxResultChars: is.count(1),
  compact: is.options({ atTokens: is.required("`atTokens`, the size of a request in tokens", is.count(1)) }),
};

export const RUN_OPTIONS = {
  signal: is.signal,
  context: is.anything,
  limits,
  client,
  model: is.text,
  system: rule("a string or a list of text blocks", isSystem),
  id: is.string,
  labels: rule(
    "an object of strings, numbers and booleans",
    (value) => isObject(value) && Object.values(value).every(isLabel),
  ),
  onEvent: is.function,
  events: is.oneOf(["all"]),
  onCheckpoint: is.function,
  parent: rule("the second argument of a tool's `run`, or of `verify`", (value) => !value || linkOf(Object(value))),
};

/** What `resume` may add to a run. A mistake in these is a person's, so it has a code. */
export const RESUME_INPUT_OPTIONS = {
  message: (value: unknown): void => void (value !== undefined && userMessage(value, "`message`")),
  approvals: rule("an object whose keys are call ids", (value) => !value || isObject(value), "invalid_input"),
  results: rule("an object whose keys are call ids", (value) => !value || isObject(value), "invalid_input"),
  decidedBy: rule("a string", (value) => typeof value === "string", "invalid_input"),
};

export function checkAgentOptions(options: AgentOptions): void {
  checkOptions("defineAgent()", options, AGENT_OPTIONS);
  const { input, prompt, finish, exit = "tool", maxTokens = DEFAULT_MAX_TOKENS } = options;
  is.count(maxTokens)(options.maxTokensCeiling, "maxTokensCeiling");
  assert(!input === !prompt, "`input` and `prompt` go together: a schema, and a function that renders its value.");
  for (const name of ["exit", "verify", "quotes", "vote", ...FINISH_TOOL_OPTIONS] as const) {
    assert(
      finish || options[name] === undefined,
      `\`${name}\` has no effect without \`finish\`. Add the schema, or remove the option.`,
    );
  }
  for (const name of FINISH_TOOL_OPTIONS) {
    assert(
      exit === "tool" || !options[name] || deepEqual(options[name], []),
      `\`${name}\` belongs to the finish tool, which exit "${exit}" does not have. Remove one of them.`,
    );
  }
}

/** The entries of `fallback`. One that is only a model's name becomes an object. */
export function fallbacksOf({ fallback = [] }: AgentOptions): Exclude<(typeof fallback)[number], string>[] {
  return fallback.map((entry) => (typeof entry === "string" ? { model: entry } : { ...entry }));
}

function checkParams(params: unknown = {}, name: string): void {
  assert(isObject(params), `\`${name}\` must be an object of request fields.`);
  for (const [param, option] of Object.entries(OWN_PARAMS))
    assert(!(param in params), `\`${name}.${param}\` is set by finial. Use \`${option}\`.`);
}

function checkPrices(prices: unknown): void {
  for (const [model, price] of Object.entries(prices ?? {})) {
    for (const rate of ["input", "output"]) is.amount(price?.[rate] ?? null, `prices["${model}"].${rate}`);
    for (const rate of ["cacheRead", "cacheWrite"]) is.amount(price[rate], `prices["${model}"].${rate}`);
  }
}

function checkTool(tool: unknown, name: string): void {
  assert(
    isObject(tool) && !("input_schema" in tool),
    `\`${name}\` must be made by tool(), or be one of the API's server tools.`,
  );
  assert(
    !/^(bash|text_editor|memory|computer|browser|wait)_/.test(String(tool.type)),
    `\`${name}\` is a tool that the API leaves to you to run. Define it with tool() instead.`,
  );
}

function isLabel(value: unknown): boolean {
  return typeof value === "string" || typeof value === "boolean" || Number.isFinite(value);
}

export function isSystem(value: unknown): value is System {
  return typeof value === "string" || (Array.isArray(value) && value.every((block) => typeof block?.text === "string"));
}

export function isOwnTool(tool: AnyTool): tool is Tool | ExternalTool {
  return !("type" in tool);
}
