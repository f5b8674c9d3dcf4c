// Converts the options of `defineAgent`, once, into what every run needs.

import Anthropic from "@anthropic-ai/sdk";
import { deepCopy, wellFormed, withoutUndefined } from "../base/json.js";
import { assert } from "../base/misuse.js";
import type { ChildAgent, Limits, Plan } from "../loop/session/plan.js";
import type { Settings } from "../loop/session/session.js";
import { batchingOf, type Client } from "../model/client.js";
import type { System } from "../model/provider.js";
import { toContract } from "../schema/contract.js";
import { declarer } from "./declare.js";
import { assertPrices, type Models, toModels } from "./models.js";
import { checkAgentOptions, DEFAULT_MAX_TOKENS, isOwnTool, isSystem } from "./options.js";
import type { Prompting } from "./task.js";
import { planTool } from "./tool.js";
import { mayFetchText, planQuotes, planVote, trustSettings } from "./trust.js";
import type { AgentOptions } from "./types.js";

export interface Definition extends Prompting {
  readonly plan: Plan;
  readonly models: Models;
  readonly limits: Settings["limits"];
  readonly needsContext: boolean;
  /** Whether the agent has `quotes` and no tool that could give it text, so that its input must have some. */
  readonly quotesItsInput: boolean;
  /** Whether `system` is a function that takes an argument, whether or not a context is declared. */
  readonly systemReadsContext: boolean;
  /** The settings of `vote`, `quotes` and `below`, for a dataset's digest of the agent. */
  readonly trustSettings: readonly unknown[];
  /** The `client` option. */
  readonly ownClient: Client | undefined;
  /** The agent's own client, or else the SDK's default. */
  client(): Client;
  /** Whether this is the agent's own client, or one that sends its requests through that in batches. */
  usesClient(client: Client): boolean;
  /** The system prompt of a run that has this context. */
  system(context: unknown): System | undefined;
}

const DEFAULT_LIMITS = { steps: 40, rejections: 3, repeats: 5 };

export function define(options: AgentOptions): Definition {
  checkAgentOptions(options);
  const { tools = [], maxTokens = DEFAULT_MAX_TOKENS, cache = true, input, prompt } = options;
  const exit = options.finish && (options.exit ?? "tool");
  const finish = options.finish && toContract(options.finish, "`finish`");
  const plan: Plan = {
    name: options.name,
    prices: deepCopy(options.prices ?? {}),
    maxTokens,
    maxTokensCeiling: options.maxTokensCeiling ?? maxTokens * 4,
    tools: new Map(tools.filter(isOwnTool).map((tool) => [tool.name, planTool(tool)])),
    maxResultChars: options.maxResultChars,
    compactAt: options.compact?.atTokens,
    parallelTools: options.parallelTools ?? true,
    // Without tools or a vote, most runs are one request long, and caching their conversation would only cost.
    cache: !cache ? "nothing" : tools.length > 0 || options.vote ? "conversation" : "prefix",
    repair: options.repair ?? false,
    exit,
    finish,
    finishName: exit === "tool" ? (options.finishTool?.name ?? "finish") : undefined,
    finalCallAfter: [...(options.finalCallAfter ?? [])],
    finishWithOthers: options.finishWithOthers ?? "defer",
    reminders: options.reminders ?? 0,
    verify: options.verify as Plan["verify"],
    quotes: planQuotes(options, finish),
    vote: planVote(options, finish),
  };
  let { client } = options;
  const definition: Definition = {
    plan,
    models: toModels(options, declarer(options, plan), maxTokens),
    input,
    prompt,
    quotesItsInput: plan.quotes !== undefined && !mayFetchText(options, plan),
    system: systemOf(options),
    limits: mergeLimits(DEFAULT_LIMITS, options.limits),
    needsContext: [options, ...tools].some((owner) => "context" in owner && owner.context),
    systemReadsContext: typeof options.system === "function" && options.system.length > 0,
    trustSettings: trustSettings(options),
    ownClient: options.client,
    client: () => (client ??= new Anthropic()),
    usesClient: (other) => other === client || (client !== undefined && batchingOf(other)?.client === client),
  };
  assertPrices(definition, "`limits.costUsd`", definition.limits.costUsd);
  return definition;
}

/** `asTool` adds the definition to a child, since the loop cannot import its type. */
export interface DefinedChild extends ChildAgent {
  readonly definition: Definition;
}

/** The agents that are this agent's tools, each with its tool's name. */
export function childrenOf({ plan }: Definition): [name: string, child: Definition][] {
  return [...plan.tools].flatMap(([name, { child }]) => (child ? [[name, (child as DefinedChild).definition]] : []));
}

function systemOf({ system }: AgentOptions): Definition["system"] {
  if (typeof system !== "function") {
    const fixed = wellFormed(system);
    return () => fixed;
  }
  return (context) => {
    const rendered = system({ context });
    assert(
      isSystem(rendered),
      "The `system` function must return a string or a list of text blocks, and must not be async.",
    );
    return wellFormed(rendered);
  };
}

export function assertContext({ needsContext }: Definition, context: unknown): void {
  assert(context !== undefined || !needsContext, "This agent or one of its tools declares a context. Pass `context`.");
}

export function mergeLimits(base: Settings["limits"], given: Limits = {}): Settings["limits"] {
  return Object.assign({ ...base }, withoutUndefined(given));
}

const WORKER_TIME_MS = 15 * 60_000;

/** Nobody watches a worker's runs, so a tool that hangs would keep its place for ever. A batch may rightly take a day. */
export function workerLimits(definition: Definition, client: Client | undefined, given: Limits = {}): Limits {
  const sender = client ?? definition.ownClient;
  const otherwise = sender && batchingOf(sender) ? undefined : WORKER_TIME_MS;
  return { ...given, timeMs: given.timeMs ?? definition.limits.timeMs ?? otherwise };
}
