// What a run leaves behind. These types are the stored format: see docs/format.md before changing one.
// A type that is part of a result, and that finial does not export, must be an alias that this file does not export
// either. TypeScript can write only such a type into a user's declaration files.

import type Anthropic from "@anthropic-ai/sdk";
import type { Issue, Repair } from "../schema/standard.js";

export const VERSION = 2;

export const STOPS = [
  "finish",
  "end_turn_without_finish",
  "end_turn",
  "invalid_finish",
  "max_tokens",
  "refusal",
  "stop_sequence",
  "model_context_window_exceeded",
  "schema_enforcement_failed",
  "unknown_stop_reason",
  "max_steps",
  "token_budget",
  "cost_budget",
  "deadline",
  "interrupted",
  "stuck",
  "needs_approval",
  "api_error",
  "callback_error",
] as const;

/** Why a run ended. Every run has exactly one. */
export type Stop = (typeof STOPS)[number];

export const FINAL_CALL_STOPS = ["end_turn_without_finish", "invalid_finish", "max_steps", "stuck"] as const;
export type FinalCallStop = (typeof FINAL_CALL_STOPS)[number];

export const FALLBACK_STOPS = [
  "api_error",
  "refusal",
  "invalid_finish",
  "end_turn_without_finish",
  "stuck",
  "max_tokens",
  "model_context_window_exceeded",
  "schema_enforcement_failed",
  "unknown_stop_reason",
] as const;
export type FallbackStop = (typeof FALLBACK_STOPS)[number];

export const DECISIONS = [
  "open",
  "tools",
  "finish",
  "reject",
  "defer",
  "remind",
  "continue",
  "retry",
  "final_call",
  "stop",
] as const;

export type Message = Anthropic.MessageParam;
export type Block = Anthropic.ContentBlockParam;

/** Tokens billed. The whole input is the sum of all but `outputTokens`. */
export interface Usage {
  readonly inputTokens: number;
  readonly outputTokens: number;
  readonly cacheReadTokens: number;
  readonly cacheWriteTokens: number;
}

/** A failure as data. It never holds a key or a header. */
export interface RunError {
  readonly name: string;
  readonly message: string;
  /** Whether `resume` may succeed with nothing changed. */
  readonly retryable: boolean;
  readonly status?: number;
  readonly requestId?: string;
}

/** A result that went back to the model. */
export interface Rejected {
  /** What the model sent, as it came. */
  readonly input: unknown;
  readonly issues: readonly Issue[];
}

/** A call that waits for a person. */
export interface PendingCall {
  /** The key under which `resume` takes its decision or its result. */
  readonly id: string;
  readonly name: string;
  /** As the model sent it. */
  readonly input: unknown;
  /** The values that the tool will get, as JSON: the input with its defaults and transforms. Show this to a reviewer. */
  readonly parsedInput?: unknown;
  /**
   * `"result"`: the tool is external, and its call wants `results`. `"outcome"`: the call was approved and has begun,
   * and nobody knows whether it had its effect. Answer with its result, `{ retry: true }` or `{ deny }`.
   */
  readonly needs?: "result" | "outcome";
  /** With `needs: "outcome"`: what the tool threw, if it did. Show this to the person who settles the call. */
  readonly error?: RunError;
  /** Set for a call of a child agent: the names of the tools that lead to that agent, outermost first. */
  readonly via?: readonly string[];
}

/**
 * A call whose tool returned. `input` is as the model sent it, before any transform or default.
 *
 * @typeParam Pending What such a call can put in a result's `pending`.
 */
export interface SucceededCall<Name = string, Input = unknown, Result = unknown, Pending = unknown> {
  readonly id: string;
  readonly ok: true;
  readonly name: Name;
  readonly input: Input;
  /** Set if `input` is a person's edit of the model's. */
  readonly edited?: true;
  /** The `decidedBy` option of the `resume` that decided this call. */
  readonly decidedBy?: string;
  /** Set if the tool ran another agent, so that `result` may be a model's own words. */
  readonly fromAgent?: true;
  /** For a tool from `asTool`: the calls of its agent, and of that agent's own children. */
  readonly childCalls?: readonly Call[];
  /** What the tool returned, as JSON. */
  readonly result: Result;
  /** What the tool's `toModel` threw, if it did. The model was then told only that the tool had run. */
  readonly error?: RunError;
  /** Never set: it only carries the type. */
  readonly "~pending"?: Pending;
}

/** A call that threw, timed out, or was not run. */
export interface FailedCall
  extends Pick<SucceededCall, "id" | "name" | "input" | "edited" | "decidedBy" | "childCalls"> {
  readonly ok: false;
  /** What the model was told. */
  readonly result: string;
  /** Set if the tool was never invoked, so the call has had no effect. */
  readonly notRun?: true;
  /** Set if the call was cut short, or threw after it was approved, so it may or may not have had its effect. */
  readonly outcomeUnknown?: true;
  /** What an approved call threw, or the error of the child agent that the call ran. */
  readonly error?: RunError;
}

/** One call of a tool. Narrow on `ok` first: a failed call can have any name and input. */
export type Call = SucceededCall | FailedCall;

/** A call's outcome, with what the model is shown of it if that is not `result`. */
export type CallOutcome = Call & { readonly shown?: unknown };

/**
 * `true` lets a pending call run, `{ input }` runs it with that input, and `{ deny }` tells the model why it did not.
 * `{ retry: true }` says that a call with `needs: "outcome"` had no effect, and runs it again.
 */
// biome-ignore lint/suspicious/noExplicitAny: a server reads a plain `Approval` from a request, and `resume` checks its input
export type Approval<Input = any> =
  true | { readonly input: Input } | { readonly deny: string } | { readonly retry: true };

/** What the model sees in place of older turns. */
export interface HistorySummary {
  /** As the model wrote it. */
  readonly text: string;
  /** Lines that list the calls which must not be repeated. */
  readonly calls: readonly string[];
  /** The indexes of the older messages that are still shown, since they hold the task. */
  readonly task: readonly number[];
  /** The index of the first of the newest messages. */
  readonly upTo: number;
  /** How many messages there were when it was written. */
  readonly at: number;
}

/** One reply of the model, and what the loop made of it. */
export interface Turn {
  readonly requestId?: string;
  /** The model that answered, as the API names it. */
  readonly model?: string;
  readonly usage: Usage;
  /** What this reply cost. Absent if that is unknown. */
  readonly costUsd?: number;
  /** How long the request took. */
  readonly ms: number;
  readonly apiStopReason: string | null;
  /** `open` until the loop has acted on the reply. */
  readonly decision: (typeof DECISIONS)[number];
  /** Why a reply was not used: a stop's name, `broken_stream`, `no_summary`, `outvoted`, `low_confidence` or `superseded`. */
  readonly reason?: string;
  /** Where the reply stands in `messages`. Absent if it was empty, discarded, or the final call's. */
  readonly message?: number;
  /** The text of a summary or of the final call, neither of which is in `messages`. */
  readonly text?: string;
  /** The content of a reply that was kept out of `messages`. */
  readonly discarded?: readonly Block[];
  readonly rejected?: Rejected;
  readonly repairs?: readonly Repair[];
  readonly finalCall?: true;
  /** Set if the reply is a summary of older turns. It is not in `messages`. */
  readonly summary?: true;
  /** Set if the reply is one more sample of a vote. It is not a step of the work. */
  readonly sample?: true;
}

/** One answer of a vote, and how many samples gave it. */
type Vote = {
  /** What `vote.by` takes from the payload. */
  readonly value: unknown;
  readonly count: number;
};

/** A field of the payload that was found in what the model was shown. */
type Quote = {
  /** Where it stands in the payload, such as `items[0].source`. */
  readonly path: string;
  /** The source's own wording, which may differ from the payload's in case, spacing and punctuation. */
  readonly text: string;
  /** The call in whose result it was found. Absent if it was found in a user's message. */
  readonly callId?: string;
};

/** How a run ended, apart from its history. */
export interface Ending extends Partial<Payload<unknown>>, Partial<Details<Call>> {
  readonly stop: Stop;
}

/** What a person was last shown of a call. */
export interface Question extends Pick<PendingCall, "input" | "parsedInput" | "needs"> {
  /** Set if `input` is a person's edit, whose values have changed since. */
  readonly edited?: true;
  /** Set, from 2, if the call is asked about again under a new id. It is part of the id in `pending`. */
  readonly revision?: number;
  /** The `parsedInput` that the person approved before this question, if the schema could no longer give those values. */
  readonly approvedBefore?: unknown;
  /** How many times a person has been asked about this call. */
  readonly times: number;
}

/** What a person or a webhook has said of a call. */
export type CallDecision = { readonly decidedBy?: string | undefined } & (
  | {
      readonly kind: "approve";
      readonly edit?: unknown;
      /** Set when the call starts with values that its question lacks, as it does after an edit. */
      readonly parsedInput?: unknown;
    }
  | { readonly kind: "deny"; readonly reason: string }
  /** `shown` is what the model reads, if that is not `result`. `error` is what the tool's `toModel` threw. */
  | { readonly kind: "result"; readonly result: unknown; readonly shown?: unknown; readonly error?: RunError }
);

/** What has become of one call of the latest reply so far. */
export interface OpenCall {
  readonly id: string;
  /** The tool's `idempotencyKey`. */
  readonly key: string;
  readonly question?: Question | undefined;
  /** The answer to that question. */
  readonly decision?: CallDecision | undefined;
  /** Set if the tool may have begun. */
  readonly started?: true | undefined;
  /** For a tool from `asTool`: the latest checkpoint of its agent. */
  readonly child?: Checkpoint | undefined;
  /** The error of the latest attempt that had one. */
  readonly error?: RunError | undefined;
  readonly outcome?: CallOutcome | undefined;
}

/** The calls of the latest reply, in its order. */
export interface OpenCalls {
  readonly kind: "calls";
  readonly calls: readonly OpenCall[];
}

/** A reply that was paid for and not yet acted on. */
export type Open =
  OpenCalls | { readonly kind: "text"; readonly text: string } | { readonly kind: "stop"; readonly ending: Ending };

/** What is counted for the model in use. Another model starts with all of it anew. */
export interface ModelCounters {
  rejections: number;
  reminders: number;
  /** Replies that were cut off, each of which doubles the next request's `max_tokens`. */
  cutOffs: number;
  /** Set if the model's window leaves room for only this many tokens of output. */
  loweredCap?: number | undefined;
  /** How many messages there were when this model last failed to write a summary. */
  summaryFailedAt?: number | undefined;
  /** How many turns came before this model's, and so count toward none of its retries or repeats. */
  earlierTurns?: number | undefined;
}

/** A fallback's taking over of a run. */
export interface Handover {
  /** The place in the list of the model that it took over from. The run's own is 0. */
  readonly from: number;
  /** How the run would have ended without it. */
  readonly ending: Ending;
  /** An estimate of the conversation's size at that moment. */
  readonly tokens: number;
  /** Set if it took over for a low confidence. `ending` then has a payload, which stands if the fallback fails. */
  readonly withdrawn?: Withdrawn;
}

/** An answer that was taken out of the conversation, with all that is needed to put it back. */
export interface Withdrawn {
  /** Where it stood in `messages`. */
  readonly at: number;
  /** The index of its turn. */
  readonly turn: number;
  /** The reply, and the results of its calls. */
  readonly messages: readonly Message[];
  /** The calls beside the finish, which did not run. */
  readonly calls: readonly Call[];
  /** How many calls there were without those. */
  readonly earlierCalls: number;
  readonly summary?: HistorySummary | undefined;
  readonly finalCall?: FinalCall | undefined;
}

/** A vote that is underway. */
export interface OpenVote {
  /** How many messages the request had that gave the first payload. */
  readonly messages: number;
  /** The index of that payload's turn. */
  readonly turn: number;
  /** How the run would have ended without a vote. It has `payloadInput` but no `payload`, which may not be JSON. */
  readonly first: Ending;
  /** The numbers of the samples that have come. Their turns are the last ones, in the same order. */
  readonly received: readonly number[];
}

/** A final call that is underway: the stop that led to it, and its rejected attempts. */
export interface FinalCall {
  readonly after?: Ending;
  readonly attempts: readonly Message[];
}

/** The options that a run was given in place of its agent's. A resume must not fall back on the agent's. */
export interface OwnOptions {
  readonly model?: string | undefined;
  /** A limit that was lifted is `null`, since JSON has no `Infinity`. */
  readonly costUsd?: number | null | undefined;
  readonly tokens?: number | null | undefined;
  /** These two are only noted: a client cannot be stored, and a prompt would make every record large. */
  readonly client?: true | undefined;
  readonly system?: true | undefined;
}

/** The loop's own bookkeeping, which `resume` reads. */
export interface Progress extends ModelCounters {
  /** How many of `messages` are the run's input, if that was a list of messages. */
  inputMessages?: number | undefined;
  /** Set if the system prompt was made from the run's context, so that `resume` must be given one too. */
  needsContext?: true | undefined;
  /** The input with its types, as `devalue` writes it. Set if JSON loses something that may still be read, like a date. */
  typedInput?: string | undefined;
  own?: OwnOptions | undefined;
  /** The index in `messages` of the follow-up that this run answers. */
  followUp?: number | undefined;
  /** Follow-ups that join the conversation once a person has settled the calls whose outcome is unknown. */
  held?: readonly Message[] | undefined;
  /** How many of `calls` came before the conversation's latest answer. */
  earlierCalls?: number | undefined;
  summary?: HistorySummary | undefined;
  container?: string | undefined;
  /** Set once a fallback has taken over: its place in the list, from 1, and the model that the run began with. */
  fallback?: { readonly index: number; readonly from: string } | undefined;
  /** How the run came to that fallback, oldest first. If it fails, the run falls back on these. */
  handovers?: readonly Handover[] | undefined;
  /** The place in the list of a fallback that has failed and given the run back. It does not take over again. */
  failedFallback?: number | undefined;
  /** Set while `costUsd` is absent: what the replies of the models that have a price have cost. */
  knownCostUsd?: number | undefined;
  open?: Open | undefined;
  /** In a result: the last turn as it was before the stop closed it, if `resume` must take it up again. */
  unfinished?: OpenCalls | undefined;
  finalCall?: FinalCall | undefined;
  vote?: OpenVote | undefined;
}

/** A run between two steps, as frozen JSON. Store it, and hand it to `agent.resume`. */
export interface Checkpoint<C extends Call = Call> {
  /** The version of the stored format. */
  readonly version: typeof VERSION;
  readonly id: string;
  readonly labels: Readonly<Record<string, string | number | boolean>>;
  /** The agent's `name`, if it has one. */
  readonly agent?: string;
  /** The last model asked. */
  readonly model: string;
  /** An ISO 8601 time. */
  readonly startedAt: string;
  /** A digest of `system` and `tools`. */
  readonly fingerprint: string;
  /** The run's input as JSON, kept for `verify` after a resume. Absent for a list of messages. */
  readonly input?: unknown;
  /** The conversation. It only grows, and a result's can be sent again. It is empty until `prompt` has returned. */
  readonly messages: readonly Message[];
  /** Replies received, discarded ones and the final call included. */
  readonly steps: number;
  /** All that was billed, child agents included. */
  readonly usage: Usage;
  /** An estimate from `prices`. Absent if a model's price is unknown. */
  readonly costUsd?: number;
  /** The last reply's `stop_reason`, as it came. */
  readonly apiStopReason: string | null;
  readonly turns: readonly Turn[];
  /** The calls of your tools, in order. The finish tool's are in `turns`. */
  readonly calls: readonly C[];
  /** The loop's own bookkeeping. Keep it with the rest; there is no need to read it. */
  readonly progress: Readonly<Progress>;
}

type Payload<P> = {
  /** The schema's output. It has passed the schema and `verify`. */
  readonly payload: P;
  /** The JSON that the payload was parsed from. */
  readonly payloadInput: unknown;
};

/** The calls that these tools can make wait, told apart by `name`. */
type PendingOf<C extends Call> = PendingCall & ([C] extends [FailedCall] ? unknown : Waiting<C>);
type Waiting<C> = C extends SucceededCall<unknown, unknown, unknown, infer Pending> ? Pending : never;

type Details<C extends Call> = {
  /** Under `vote`: the share of all samples that agree with the payload. It is a score, and not a probability. */
  readonly confidence: number;
  /** Under `vote`: each answer with its count, largest first. */
  readonly votes: readonly Vote[];
  /** Under `quotes`: each quoted passage, as its source has it. */
  readonly quotes: readonly Quote[];
  /** The last turn's text on the two `end_turn` stops; on `finish`, the payload's `answer` if that is a string. */
  readonly output: string;
  /** The text of a turn that was cut off or refused. Do not use it as an answer. */
  readonly partial: string;
  /** The last rejected result. */
  readonly rejected: Rejected;
  /** The calls that wait for a decision. */
  readonly pending: readonly PendingOf<C>[];
  /** The API's details of a refusal or a stop sequence. */
  readonly stopDetails: Readonly<Record<string, unknown>>;
  /** What failed: the API, a callback, or the final call. */
  readonly error: RunError;
};

/** For each stop that has one, the field that its results always have. */
export const ALWAYS_PRESENT = {
  end_turn: "output",
  end_turn_without_finish: "output",
  invalid_finish: "rejected",
  needs_approval: "pending",
  api_error: "error",
  callback_error: "error",
} as const;
type AlwaysPresent = typeof ALWAYS_PRESENT;

type Ended<S extends Stop, C extends Call> = S extends Stop
  ? { readonly stop: S } & Checkpoint<C> &
      Partial<Details<C>> &
      Pick<Details<C>, S extends keyof AlwaysPresent ? AlwaysPresent[S] : never>
  : never;

/** A run that has a payload: by `finish`, or by the final call after another stop. */
export type FinishedRun<P = unknown, C extends Call = Call, V = unknown> = Ended<"finish" | FinalCallStop, C> &
  Payload<P> &
  V;

/** A run that has no payload. */
export type UnfinishedRun<C extends Call = Call> = Ended<Exclude<Stop, "finish">, C> & Partial<Payload<undefined>>;

/**
 * The result of a run, as frozen JSON. Narrow it on `stop`, or hand it to `route`.
 *
 * @typeParam V What a finished run has besides: `confidence` and `votes`, if the agent votes.
 */
export type Run<P = unknown, C extends Call = Call, V = unknown> = FinishedRun<P, C, V> | UnfinishedRun<C>;

/** This tests `payloadInput`, since a transform may turn a valid payload into `undefined`. */
export function hasPayload<P, C extends Call>(run: Run<P, C>): run is FinishedRun<P, C> {
  return run.payloadInput !== undefined;
}

/** Whether there is nothing left to do for a run, unless a message follows. */
export function hasAnswer(run: Run): boolean {
  return hasPayload(run) || run.stop === "end_turn";
}

/** Whether the run stopped for a reason that says nothing about its task, and is worth resuming as it is. */
export function isTransient(run: Run): boolean {
  return run.stop === "interrupted" || run.error?.retryable === true;
}
