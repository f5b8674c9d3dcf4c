// The interface between the loop and a model API. The loop passes in a prompt, and gets back a reply or a failure.
// Messages and tools use the Messages API's shapes, because that is the stored format.

import type Anthropic from "@anthropic-ai/sdk";
import type { JsonObject } from "../base/json.js";
import type { Block, Message, RunError, Usage } from "../record/run.js";
import type { StrictRules } from "../schema/strict.js";
import type { RequestOptions } from "./client.js";
import type { Prices } from "./prices.js";

export type System = string | Anthropic.TextBlockParam[];

/** Everything that goes into one request. */
export interface Prompt {
  readonly model: string;
  /** The API's own fields, as the user gave them. */
  readonly params: object;
  readonly system: System | undefined;
  readonly tools: readonly Anthropic.ToolUnion[];
  /** The final call leaves out the tools, and the `params` that go with them. */
  readonly isFinalCall: boolean;
  /** Keeps the tools, to which the conversation refers, but lets the model call none. */
  readonly forbidsCalls?: boolean;
  /** The tool whose input is shown as it arrives. An API that would hold that input back is asked not to. */
  readonly streamedTool: string | undefined;
  /** The JSON Schema that the reply's text must follow. */
  readonly format: JsonObject | undefined;
  readonly messages: readonly Message[];
  readonly maxTokens: number;
  /** How much of the prompt a later request is likely to repeat. */
  readonly cache: "nothing" | "prefix" | "conversation";
  /** The id of the code container that an earlier reply named. */
  readonly container: string | undefined;
  /** The user's own prices. */
  readonly prices: Prices;
}

export interface Reply {
  readonly content: Block[];
  /** The stop reason, translated to the Messages API's vocabulary. */
  readonly stopReason: string | null;
  /** The stop reason as the API sent it. */
  readonly apiStopReason: string | null;
  /** The model that answered. */
  readonly model: string;
  readonly stopDetails?: JsonObject | undefined;
  readonly usage: Usage;
  /** Undefined if the model's price is unknown. */
  readonly costUsd: number | undefined;
  readonly requestId?: string | undefined;
  readonly container?: string | undefined;
  /** Set if the reply failed after it had begun. It was billed, and `content` is only what had arrived. */
  readonly failure?: Failure;
  /** Whether `failure` ended a stream early. The SDKs do not retry that, so the loop does. */
  readonly brokeOff?: boolean;
  /** The texts in `content` that only announce what the model is about to do. They are left out of the run's output. */
  readonly narration?: readonly string[];
}

/** A request that got no reply. The loop and the drivers act on `kind`; the user reads `error`. */
export interface Failure {
  readonly kind:
    | "transient"
    | "rate_limit"
    /** Every other request would fail too: a bad key, no credit, an unknown model. */
    | "account"
    /** The request does not fit in the model's context window. */
    | "too_long"
    /** The request exceeds the API's limit in bytes. */
    | "too_large"
    /** An image or a document cannot be read. */
    | "bad_media"
    /** A thinking block's signature belongs to a different conversation. */
    | "thinking_unbound"
    /** The model does not take this `maxTokens`. */
    | "max_tokens_too_high"
    | "other";
  readonly error: RunError;
  /**
   * Set for `too_long` if the input plus `maxTokens` exceeded the window. It is the most tokens that are left for the
   * reply, or 0 if the server does not say.
   */
  readonly room?: number;
  /** For `bad_media`: the `source` of each block that the API has refused, if it says which. */
  readonly media?: readonly unknown[];
  readonly retryAfterMs?: number | undefined;
  /** What the client threw. */
  readonly cause?: unknown;
}

export type Outcome = Reply | Failure;

export function isFailure(outcome: Outcome): outcome is Failure {
  return "kind" in outcome;
}

export interface StreamListener {
  text(delta: string): void;
  thinking(delta: string): void;
  /** The input of a tool call so far, as unfinished JSON. */
  toolInput(name: string, json: string): void;
}

export interface SendOptions extends Pick<RequestOptions, "signal" | "maxRetries" | "requestKey"> {
  /** If set, the reply is streamed to this listener. */
  readonly listener?: StreamListener | undefined;
  /** Called when a stream starts. `soFar` returns the partial reply, so that an aborted run can count its cost. */
  onStart?(soFar: () => Reply): void;
}

export interface ModelRequest {
  /** The request body that is passed to the SDK. */
  readonly body: object;
  /** What it would cost with this usage. Undefined if the model has no price. */
  costOf(usage: Usage): number | undefined;
  /** Sends the request. An API error resolves to a `Failure`, and only a programming error rejects. */
  send(options: SendOptions): Promise<Outcome>;
}

/** The rules of one API. They are checked when an agent is defined, which may be before it has a client. */
export interface Api {
  /** Clients of the same API have the same name. */
  readonly name: string;
  readonly strict: StrictRules;
  /** Throws for a tool or a parameter that cannot work. */
  check(tools: readonly Anthropic.ToolUnion[], params: object, maxTokens: number): void;
}

/** Sends requests to one API through one client. */
export interface Provider {
  /** The provider's name in OpenTelemetry's GenAI conventions. */
  readonly name: string;
  /** Whether the client itself records each request's tokens on an OpenTelemetry span. */
  readonly tracesRequests?: boolean;
  readonly api: Api;
  prepare(prompt: Prompt): ModelRequest;
}
