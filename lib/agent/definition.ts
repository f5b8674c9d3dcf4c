// Checks the options of `defineAgent`, and converts them once into what every run needs.

import Anthropic from "@anthropic-ai/sdk";
import { deepCopy, isObject, wellFormed, withoutUndefined } from "../base/json.js";
import { assert, assertAmount, assertCount, assertOneOf, assertOptions, assertType } from "../base/misuse.js";
import { finishing } from "../base/wording.js";
import type { Limits, Plan, PlannedTool } from "../loop/plan.js";
import type { Settings } from "../loop/session.js";
import type { Client } from "../model/client.js";
import { priceOf } from "../model/prices.js";
import type { System } from "../model/provider.js";
import { FINAL_CALL_STOPS } from "../record/run.js";
import { type Contract, toContract } from "../schema/contract.js";
import { isSchema } from "../schema/source.js";
import { assertFitsRequest, type StrictSchema } from "../schema/strict.js";
import { assertToolName, planTool, type Tool } from "./tool.js";
import type { AgentOptions, AnyTool } from "./types.js";

export interface Definition extends Pick<AgentOptions, "input" | "prompt" | "system"> {
  readonly plan: Plan;
  readonly limits: Settings["limits"];
  readonly needsContext: boolean;
  client(): Client;
}

const OPTIONS = (
  "model client system tools input prompt context finish finishTool exit finalCallAfter reminders finishWithOthers " +
  "verify repair strict limits maxTokens maxTokensCeiling parallelTools cache prices params"
).split(" ");
const FINISH_TOOL_OPTIONS = ["finishTool", "finalCallAfter", "reminders", "finishWithOthers"] as const;
const OWN_PARAMS = {
  model: "model",
  messages: "run()",
  system: "system",
  tools: "tools",
  max_tokens: "maxTokens",
  stream: "stream()",
};
const DEFAULT_LIMITS = { steps: 40, rejections: 3, repeats: 5 };
const DEFAULT_MAX_TOKENS = 8192;

export function define(options: AgentOptions): Definition {
  checkOptions(options);
  const {
    model,
    tools = [],
    maxTokens = DEFAULT_MAX_TOKENS,
    finalCallAfter = [],
    cache = true,
    input,
    prompt,
    prices,
  } = options;
  const exit = options.finish && (options.exit ?? "tool");
  const finish = options.finish && toContract(options.finish, "`finish`");
  const finishName = exit === "tool" ? (options.finishTool?.name ?? "finish") : undefined;
  const format = exit !== "tool" || finalCallAfter.length > 0 ? finish?.strict() : undefined;

  const strictSchemas: StrictSchema[] = [];
  const declare = (name: string, description: string, contract: Contract): Anthropic.Tool => {
    const strict = options.strict ? contract.strict() : undefined;
    if (strict) strictSchemas.push(strict);
    // Both conversions end in an object root.
    const input_schema = (strict?.schema ?? contract.wire) as Anthropic.Tool.InputSchema;
    return { name, description, input_schema, ...(strict && { strict: true }) };
  };
  const own = new Map<string, PlannedTool>();
  const declared = tools.map((tool): Anthropic.ToolUnion => {
    if (!isOwnTool(tool)) return tool;
    const planned = planTool(tool);
    own.set(tool.name, planned);
    return {
      ...declare(tool.name, tool.description, planned.contract),
      ...(tool.deferLoading && { defer_loading: true }),
    };
  });
  if (finish && finishName)
    declared.push(declare(finishName, options.finishTool?.description ?? finishing.description, finish));
  assertDistinctNames(declared);
  assert(
    declared.length === 0 || declared.some((tool) => !("defer_loading" in tool && tool.defer_loading)),
    "Every tool has `deferLoading`, so the model could find none. Add the API's tool search tool.",
  );
  assertFitsRequest(strictSchemas, exit === "format" ? format : undefined);

  const plan: Plan = {
    model,
    prices: deepCopy(prices ?? {}),
    params: wellFormed(options.params ?? {}),
    maxTokens,
    maxTokensCeiling: options.maxTokensCeiling ?? maxTokens * 4,
    tools: own,
    declarations: wellFormed(declared),
    parallelTools: options.parallelTools ?? true,
    // Without tools most runs are one request long, and caching their conversation would only cost.
    cache: !cache ? "nothing" : tools.length > 0 ? "conversation" : "prefix",
    repair: options.repair ?? false,
    exit,
    finish,
    finishName,
    format: wellFormed(format?.schema),
    finalCallAfter: [...finalCallAfter],
    finishWithOthers: options.finishWithOthers ?? "defer",
    reminders: options.reminders ?? 0,
    verify: options.verify as Plan["verify"],
  };
  let { client } = options;
  return {
    plan,
    input,
    prompt,
    system: wellFormed(options.system),
    limits: mergeLimits(plan, DEFAULT_LIMITS, options.limits),
    needsContext: [options, ...tools].some((owner) => "context" in owner && owner.context),
    client: () => (client ??= new Anthropic()),
  };
}

function checkOptions(options: AgentOptions): void {
  assertOptions("defineAgent()", options, OPTIONS);
  const {
    model,
    tools = [],
    input,
    prompt,
    finish,
    exit = "tool",
    finishTool = {},
    finalCallAfter = [],
    params = {},
  } = options;
  const { maxTokens = DEFAULT_MAX_TOKENS } = options;
  assert(typeof model === "string" && model !== "", 'defineAgent() needs a `model`, such as "claude-sonnet-5-6".');
  checkClientAndSystem(options);
  assert(Array.isArray(tools), "`tools` must be a list.");
  tools.forEach(checkTool);
  assert(!input === !prompt, "`input` and `prompt` go together: a schema, and a function that renders its value.");
  assert(!input || isSchema(input), "`input` must be a Zod schema or another Standard Schema.");
  for (const name of ["prompt", "verify"] as const) assertType(name, options[name], "function");
  for (const name of ["repair", "strict", "parallelTools", "cache"] as const)
    assertType(name, options[name], "boolean");

  assertOneOf("exit", exit, ["tool", "final_call", "format"]);
  for (const name of ["exit", "verify", ...FINISH_TOOL_OPTIONS] as const) {
    assert(
      finish || options[name] === undefined,
      `\`${name}\` has no effect without \`finish\`. Add the schema, or remove the option.`,
    );
  }
  for (const name of FINISH_TOOL_OPTIONS) {
    const isIdle =
      options[name] === undefined || options[name] === 0 || (name === "finalCallAfter" && finalCallAfter.length === 0);
    assert(
      exit === "tool" || isIdle,
      `\`${name}\` belongs to the finish tool, which exit "${exit}" does not have. Remove one of them.`,
    );
  }
  assertOptions("`finishTool`", finishTool, ["name", "description"]);
  assertToolName("`finishTool.name`", finishTool.name ?? "finish");
  assertType("finishTool.description", finishTool.description, "string");
  assert(Array.isArray(finalCallAfter), "`finalCallAfter` must be a list of stops.");
  for (const stop of finalCallAfter) assertOneOf("finalCallAfter", stop, FINAL_CALL_STOPS);
  assertOneOf("finishWithOthers", options.finishWithOthers, ["defer", "accept"]);
  assertCount("reminders", options.reminders, 0);

  assert(Number.isInteger(maxTokens) && maxTokens >= 1, "`maxTokens` must be a whole number of at least 1.");
  assertCount("maxTokensCeiling", options.maxTokensCeiling, maxTokens);
  for (const [param, option] of Object.entries(OWN_PARAMS))
    assert(!(param in params), `\`params.${param}\` is set by finial. Use \`${option}\`.`);
  assert(
    !params.output_config?.format,
    '`params.output_config.format` is set by finial. Use `finish` with exit "format".',
  );
  assert(Array.isArray(params.betas ?? []), "`params.betas` must be a list of names.");
  const budget = params.thinking?.type === "enabled" ? params.thinking.budget_tokens : 0;
  assert(
    budget < maxTokens,
    `\`maxTokens\` (${maxTokens}) includes thinking. Raise it above \`params.thinking.budget_tokens\` (${budget}).`,
  );
  for (const [name, price] of Object.entries(options.prices ?? {})) {
    for (const rate of ["input", "output"] as const) assertAmount(`prices["${name}"].${rate}`, price?.[rate] ?? null);
    for (const rate of ["cacheRead", "cacheWrite"] as const) assertAmount(`prices["${name}"].${rate}`, price[rate]);
  }
}

/** These two may be given to an agent and to a run alike. */
export function checkClientAndSystem({
  client,
  system,
}: {
  client?: Client | undefined;
  system?: System | undefined;
}): void {
  assert(
    !client || typeof client.messages?.create === "function",
    "`client` must be an SDK client, such as `new Anthropic()`.",
  );
  const isBlocks = Array.isArray(system) && system.every((block) => typeof block?.text === "string");
  assert(
    system === undefined || typeof system === "string" || isBlocks,
    "`system` must be a string or a list of text blocks.",
  );
}

function isOwnTool(tool: AnyTool): tool is Tool {
  return !("type" in tool);
}

function checkTool(tool: AnyTool, index: number): void {
  assert(
    isObject(tool) && !("input_schema" in tool),
    `\`tools[${index}]\` must be made by tool(), or be one of the API's server tools.`,
  );
  const needsRunner = !isOwnTool(tool) && /^(bash|text_editor|memory|computer|browser|wait)_/.test(tool.type);
  assert(
    !needsRunner,
    `\`tools[${index}]\` is a tool that the API leaves to you to run. Define it with tool() instead.`,
  );
}

function assertDistinctNames(tools: Anthropic.ToolUnion[]): void {
  const names = tools.flatMap((tool) => ("name" in tool ? [tool.name] : []));
  const twice = names.find((name, at) => names.indexOf(name) !== at);
  assert(!twice, `Two tools are named ${twice}. Rename one; the finish tool's name is \`finishTool.name\`.`);
}

export function mergeLimits(plan: Plan, base: Settings["limits"], given: Limits | undefined): Settings["limits"] {
  if (given === undefined) return base;
  assertOptions("`limits`", given, ["steps", "rejections", "repeats", "timeMs", "tokens", "costUsd"]);
  assertCount("limits.steps", given.steps, 1);
  assertCount("limits.rejections", given.rejections, 0);
  assertCount("limits.repeats", given.repeats, 2);
  for (const name of ["timeMs", "tokens", "costUsd"] as const) assertAmount(`limits.${name}`, given[name]);
  assertPrice(plan, "`limits.costUsd`", given.costUsd);
  return Object.assign({ ...base }, withoutUndefined(given));
}

export function assertPrice({ prices, model }: Plan, owner: string, limit: number | undefined): void {
  assert(
    !Number.isFinite(limit) || priceOf(model, prices),
    `${owner} needs the price of ${model}. Add \`prices: { "${model}": { input, output } }\` to the agent, in dollars per million tokens.`,
  );
}

export function assertContext({ needsContext }: Definition, context: unknown): void {
  assert(context !== undefined || !needsContext, "This agent or one of its tools declares a context. Pass `context`.");
}
