// An agent's definition after it has been checked and converted: all that its runs share.

import type Anthropic from "@anthropic-ai/sdk";
import type { JsonObject } from "../../base/json.js";
import type { Client } from "../../model/client.js";
import type { Prices } from "../../model/prices.js";
import type { Prompt, Provider } from "../../model/provider.js";
import type { Block, Call, Checkpoint, Message, Run, Stop } from "../../record/run.js";
import type { Accepted, Contract } from "../../schema/contract.js";

/** The first limit to trip ends the run. `Infinity` lifts one. */
export interface Limits {
  /** Replies from the model. The final call, summaries and the samples of a vote do not count. @default 40 */
  steps?: number | undefined;
  /** Rejected results that the model may correct. @default 3 */
  rejections?: number | undefined;
  /** Times that the same calls may give the same results. @default 5 */
  repeats?: number | undefined;
  /** Wall-clock time. It starts anew on `resume`. */
  timeMs?: number | undefined;
  /** The time for one request, with its retries and its stream. It ends in a retryable `api_error`, so a fallback takes over. */
  stepMs?: number | undefined;
  /** The sum of all four usage counters, checked before each request. */
  tokens?: number | undefined;
  /** Estimated dollars, checked before each request. */
  costUsd?: number | undefined;
}

/** The second argument of a tool's `run`. Pass it as `parent` when the tool runs another agent. */
export interface ToolContext<Context = unknown> {
  /** Aborts when the run is halted or the call times out. */
  readonly signal: AbortSignal;
  /** The call's id in `calls`. It is unique only within one conversation. */
  readonly callId: string;
  /** The same for every attempt at this call, in any process, and different for any other call. Give it to a payment API. */
  readonly idempotencyKey: string;
  readonly context: Context;
}

/** The second argument of `verify`. Pass it as `parent` when `verify` runs another agent as a judge. */
export interface Evidence<C extends Call = Call, Input = unknown, Context = unknown> {
  /** Every call of the conversation. */
  readonly calls: readonly C[];
  /** Those since the conversation's last answer. A claim about what was just done must rest on these. */
  readonly callsThisRun: readonly C[];
  /** The latest follow-up, if there has been one. */
  readonly message: string | readonly Block[] | undefined;
  /** The whole conversation, without any summary. */
  readonly messages: readonly Message[];
  /** What the run began with, as the `input` schema gives it. */
  readonly input: Input;
  /** The run's `context` option. */
  readonly context: Context;
  /** Aborts when the run is halted. */
  readonly signal: AbortSignal;
}

/** Under this key, the `run` of a tool from `asTool` holds its agent. A tool that replaces `run` so becomes an ordinary one. */
export const CHILD_AGENT: unique symbol = Symbol.for("finial.childAgent");

export interface ChildAgent {
  readonly plan: Plan;
  /** Starts the agent on this input, or continues it from its stored checkpoint. */
  run(about: ToolContext, input: Pick<Accepted, "value" | "input">, stored: Checkpoint | undefined): Promise<Run>;
}

export interface PlannedTool {
  readonly child?: ChildAgent | undefined;
  readonly contract: Contract;
  readonly timeoutMs?: number | undefined;
  readonly idempotent?: boolean | undefined;
  readonly polling?: boolean | undefined;
  readonly needsApproval?: boolean | ((input: unknown, about: Omit<ToolContext, "signal">) => unknown) | undefined;
  readonly maxResultChars?: number | undefined;
  /** Such a tool has no `run`: its result comes with `resume`. */
  readonly external?: boolean | undefined;
  run?(input: unknown, about: ToolContext): unknown;
  toModel?(result: unknown): unknown;
}

export interface Declarations {
  /** The user's, the API's own and the finish tool. */
  readonly tools: readonly Anthropic.ToolUnion[];
  /** The schema of the result, if any request asks for it as a format. */
  readonly format: JsonObject | undefined;
}

/** A model that a run may ask, with the agent's schemas as its API takes them. */
export interface Model extends Declarations {
  readonly name: string;
  readonly client: Client;
  readonly provider: Provider;
  readonly params: object;
  /** For a fallback: the stops at which it takes over. By default, an `api_error` that is retryable. */
  readonly on: readonly Stop[] | undefined;
  /** For a fallback: it also takes over from a payload whose confidence is below this. */
  readonly below: number | undefined;
}

export interface Plan {
  readonly name: string | undefined;
  readonly prices: Prices;
  readonly maxTokens: number;
  readonly maxTokensCeiling: number;
  readonly tools: ReadonlyMap<string, PlannedTool>;
  readonly parallelTools: boolean;
  readonly maxResultChars: number | undefined;
  /** `compact.atTokens`. */
  readonly compactAt: number | undefined;
  readonly cache: Prompt["cache"];
  readonly repair: boolean;
  /** `undefined` for a plain agent, as is `finish`. */
  readonly exit: "tool" | "final_call" | "format" | undefined;
  readonly finish: Contract | undefined;
  /** The finish tool's name, if there is one. */
  readonly finishName: string | undefined;
  readonly finalCallAfter: readonly Stop[];
  readonly finishWithOthers: "defer" | "accept";
  readonly reminders: number;
  readonly verify: ((payload: unknown, evidence: Evidence) => unknown) | undefined;
  /** The paths of the quoted fields, each as its steps. */
  readonly quotes: readonly (readonly string[])[] | undefined;
  readonly vote: PlannedVote | undefined;
}

interface PlannedVote {
  /** The fields that are compared, unless a function chooses them. A review takes them as its default. */
  readonly fields?: string[];
  readonly samples: number;
  by(payload: unknown): unknown;
  /** Takes what `by` gave, as JSON. Two answers are the same if this gives equal values for them. */
  comparable(value: unknown): unknown;
}
