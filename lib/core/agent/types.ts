import type Anthropic from "@anthropic-ai/sdk";
import type { AnyEvent, EventSet, RunEvent } from "../loop/session/events.js";
import type { Evidence, Limits, ToolContext } from "../loop/session/plan.js";
import type { Params } from "../model/anthropic/request.js";
import type { Client, OtherApiClient } from "../model/client.js";
import type { Price } from "../model/prices.js";
import type { System } from "../model/provider.js";
import type {
  Approval,
  Block,
  Call,
  Checkpoint,
  FailedCall,
  FallbackStop,
  FinalCallStop,
  Message,
  Run,
  SucceededCall,
} from "../record/run.js";
import type { InputOf, OutputOf, Schema } from "../schema/standard.js";
import type { ContextType } from "./context.js";
import type { ExternalTool, Tool } from "./tool.js";

/** A tool that the API runs itself, such as web search. It is passed through. */
type ServerTool = Exclude<Anthropic.ToolUnion, Anthropic.Tool>;
export type AnyTool = Tool | ExternalTool | ServerTool;

/** Text, or the content blocks of one user message. */
export type Content = string | readonly Block[];
/** What an agent without an `input` schema takes: text, or messages that end with the user's. */
export type Conversation = string | readonly Message[];

type Objection = string | boolean | null | undefined;

type ParamsOf<C> = C extends OtherApiClient ? C["~params"] : Params;

/** A model that takes over a run, on the same history. */
type Fallback<C> = {
  /** The model that takes over. */
  model: Anthropic.Model;
  /** The stops at which it takes over. By default, an `api_error` that is retryable. */
  on?: readonly FallbackStop[] | undefined;
  /** It takes over when a vote's confidence is below this share. Without `on`, it then takes over for nothing else. */
  below?: number | undefined;
  /** The client for this model. By default, the run's. */
  client?: Client | undefined;
  /** The request fields for this model. By default the agent's, if the client is the same. */
  params?: unknown;
} & (
  | { client?: undefined; params?: ParamsOf<C> | undefined }
  | { client: OtherApiClient; params?: ParamsOf<OtherApiClient> | undefined }
  | { client: Client | undefined; params?: Params | undefined }
);

type FieldOf<P> = unknown extends P ? string : P extends unknown ? keyof P & string : never;
type VoteBy<P> = FieldOf<P> | readonly FieldOf<P>[] | ((payload: P) => unknown);

// Callbacks are declared as properties, and not as methods. TypeScript compares a method's parameters loosely, so it would
// let a callback ask for a field that its schema lacks.

/** The options of `defineAgent`. */
export interface AgentOptions<
  Finish extends Schema | undefined = Schema | undefined,
  Input extends Schema | undefined = Schema | undefined,
  Tools extends readonly AnyTool[] = readonly AnyTool[],
  Context = unknown,
  C extends Client = Client,
  Samples extends number = number,
> {
  /** Names the agent in its records, as `agent`, and in its spans. */
  name?: string | undefined;
  /** The model to ask, such as `"claude-sonnet-5-6"`. */
  model: Anthropic.Model;
  /** Any SDK client, Bedrock's, Vertex's and Foundry's too, or one from `finial/openai`. By default `new Anthropic()`. */
  client?: C | undefined;
  /**
   * Models that take over, in this order, when the run would end with a stop in their `on`. No tool runs again.
   * An entry's `client` defaults to the run's, and its `params` to the agent's if the client is the same.
   */
  fallback?: readonly (Anthropic.Model | Fallback<NoInfer<C>>)[] | undefined;
  /** The system prompt, or a function that makes it from the run's `context`. */
  system?: System | ((about: { context: ContextOf<Context, Tools> }) => System) | undefined;
  /** Your tools, and the API's server tools. */
  tools?: Tools;
  /** With `prompt`: the agent takes this schema's value instead of text. */
  input?: Input;
  /** Renders the `input` value. The model sees nothing else of it. It may be async, and `signal` aborts with the run. */
  prompt?: (
    input: NoInfer<OutputOf<Input>>,
    about: { readonly context: ContextOf<Context, Tools>; readonly signal: AbortSignal },
  ) => Content | Promise<Content>;
  /** From `contextOf`. Every run must then be given that context. */
  context?: ContextType<Context>;
  /** The schema of the result. Without it the agent is a plain one, and ends on `end_turn` with text. */
  finish?: Finish;
  /** How the finish tool is presented to the model. */
  finishTool?:
    | {
        /** The tool's name. @default "finish" */
        name?: string;
        /** Tells the model when to call it. */
        description?: string;
      }
    | undefined;
  /**
   * How the result is asked for. `"tool"`: by the finish tool. `"final_call"`: by one more request, without tools,
   * after the model ends its turn. `"format"`: by an output format on every request.
   * @default "tool"
   */
  exit?: "tool" | "final_call" | "format" | undefined;
  /** Stops after which a final call still asks for a payload. The run keeps its `stop`. */
  finalCallAfter?: readonly FinalCallStop[] | undefined;
  /** How often an ending in prose is answered with a request to call the finish tool. @default 0 */
  reminders?: number | undefined;
  /**
   * For a finish call beside other calls. `"defer"` runs the others and asks the model to finish again with their
   * results. `"accept"` takes a valid finish and runs nothing.
   * @default "defer"
   */
  finishWithOthers?: "defer" | "accept" | undefined;
  /**
   * Checks a payload against what was really done. Return a string, which the model reads, or `false` to reject it.
   * This is the defence against a false `resolved`, and against a tool result that tells the model to finish.
   */
  verify?: (
    payload: NoInfer<OutputOf<Finish>>,
    evidence: Evidence<
      CallOf<Tools[number]>,
      Input extends Schema ? OutputOf<Input> : Conversation,
      ContextOf<Context, Tools>
    >,
    // biome-ignore lint/suspicious/noConfusingVoidType: a `verify` that returns nothing accepts
  ) => Objection | void | Promise<Objection | void>;
  /**
   * Paths of text fields, such as `"evidence"` or `"items.*.source"`, that must quote the user's messages or a tool's
   * result, in whole words. A payload with a quote that is not there goes back to the model.
   */
  quotes?: readonly string[] | undefined;
  /** Sends the request that gave the payload again, and counts the answers. No tool runs again. */
  vote?:
    | {
        /**
         * What must agree: a field of the payload, a list of fields, or a function of it that returns JSON. In a field,
         * the order of a list of plain values makes no difference, unless it is a tuple. A function keeps the order.
         */
        by: VoteBy<NoInfer<OutputOf<Finish>>>;
        /** How many answers there are in all, the first one included. */
        samples: Samples;
      }
    | undefined;
  /** Corrects unambiguous mistakes, such as letter case, without another request. `turns` notes them. @default false */
  repair?: boolean | undefined;
  /** Makes every tool strict. A schema that strict mode cannot express is refused here. @default false */
  strict?: boolean | undefined;
  /** Limits on each run: steps, rejections, repeats, time, tokens and dollars. */
  limits?: Limits | undefined;
  /** The output cap of a request. A turn that is cut off is discarded and asked again with twice the cap. @default 8192 */
  maxTokens?: number | undefined;
  /** How far the cap may be raised. By default four times `maxTokens`. */
  maxTokensCeiling?: number | undefined;
  /** `false` runs a turn's calls in order. @default true */
  parallelTools?: boolean | undefined;
  /** The model is shown the start and the end of a longer result, and `calls` keeps all of it. */
  maxResultChars?: number | undefined;
  /**
   * Before a request would pass this size, or after the API finds one too long, the older turns are summarised.
   * That changes only what the model sees: `messages`, `calls` and what `verify` gets stay whole.
   */
  compact?:
    | {
        /** The size of a request, in tokens, at which a summary is written. */
        atTokens: number;
      }
    | undefined;
  /** Sets prompt-cache marks on the shared prefix and, if there are tools, on the conversation. @default true */
  cache?: boolean | undefined;
  /** Prices by model, over the built-in table. */
  prices?: Readonly<Record<string, Price>> | undefined;
  /** Other request fields, such as `thinking`, `output_config.effort` or `metadata`. */
  params?: ParamsOf<NoInfer<C>> | undefined;
}

interface CommonRunOptions<P, C extends Call, Events extends EventSet, Draft> {
  /** Ends the run at once with `interrupted`. */
  signal?: AbortSignal | undefined;
  /** Merged over the agent's, key by key. `costUsd` and `tokens` hold until a resume gives others. */
  limits?: Limits | undefined;
  /** Replaces the agent's client. A resume or a follow-up must then be given one too. */
  client?: Client | undefined;
  /** Replaces the agent's model. It holds until a resume gives another. A change resets the counts of rejections and reminders. */
  model?: Anthropic.Model | undefined;
  /** Replaces the agent's system prompt. A resume or a follow-up must then be given one too. */
  system?: System | undefined;
  /** The run's id. By default a random UUID. */
  id?: string | undefined;
  /** Your own tags, stored with the run. */
  labels?: Checkpoint["labels"] | undefined;
  /** Called with each event. It is not awaited, and a throw does no harm. */
  onEvent?: (event: RunEvent<P, C, NoInfer<Events>, unknown, Draft>) => unknown;
  /** `"all"` adds the events `thinking`, `server_tool`, `fallback` and `compacted`, and types `tool_call` by its tool. */
  events?: Events;
  /** Awaited after each reply, before each tool starts and after each result. A throw ends the run. */
  onCheckpoint?: (checkpoint: Checkpoint<C>) => unknown;
  /** The second argument of a tool or of `verify`. This run then shares that run's signal and budgets, and counts in its cost. */
  parent?: ToolContext | Evidence | undefined;
}

/** The options of one run. `context` is required if the agent or one of its tools declares one. */
export type RunOptions<
  P = unknown,
  Context = unknown,
  C extends Call = Call,
  Events extends EventSet = undefined,
  Draft = unknown,
> = CommonRunOptions<P, C, Events, Draft> & Given<Context>;

export type Given<Context> = unknown extends Context
  ? {
      /** Any value for your tools, `verify` and a `system` function. It is neither shown to the model nor stored. */
      context?: unknown;
    }
  : {
      /** The value that the agent or its tools declare with `contextOf`. It is neither shown to the model nor stored. */
      context: Context;
    };

/** The options of `agent.resume`: those of a run, and what a person has added since. */
export type ResumeOptions<
  P = unknown,
  Context = unknown,
  C extends Call = Call,
  Events extends EventSet = undefined,
  Draft = unknown,
> = RunOptions<P, Context, C, Events, Draft> & {
  /** The person's next message. It starts a new run, with a new id and fresh limits, on the same history. */
  message?: Content | undefined;
  /** Decisions on `pending` calls, by call id. */
  approvals?: Readonly<Record<string, ApprovalWith<EditOf<C>>>> | undefined;
  /** The results of `pending` calls that have `needs`, by call id. */
  results?: Readonly<Record<string, unknown>> | undefined;
  /** Who gave these `approvals` or `results`. It is kept on each of those calls. */
  decidedBy?: string | undefined;
};

/** An edit is left unchecked if there is no tool to check it against. That lets one agent's type pass for a wider one. */
type ApprovalWith<Edit> = unknown extends Edit ? Approval : [Edit] extends [never] ? Approval : Approval<Edit>;

/** A call's id does not say which tool it is for, so an edit may be the input of any tool, a child agent's too. */
type EditOf<C extends Call> =
  | (C extends SucceededCall<string, infer Input> ? Input : never)
  | ChildInput<NonNullable<Run<unknown, C>["pending"]>[number]>;
type ChildInput<Pending> = Pending extends { readonly via: unknown; readonly input: infer Input } ? Input : never;

/** The options of any run, as finial reads them. `onEvent` is a method here, so that a listener to fewer events fits. */
export type AnyOptions = Omit<ResumeOptions<unknown, unknown, Call, EventSet>, "onEvent"> & {
  onEvent?(event: AnyEvent): unknown;
};

/** Options may be left out unless there is a context. They can always be given, also where `Context` is still generic. */
export type Rest<Context, Options> = [options: Options] | (unknown extends Context ? [options?: Options] : never);

/** A run's events as they happen. Breaking out of the iteration interrupts the run. */
export interface RunStream<
  P = unknown,
  C extends Call = Call,
  Events extends EventSet = undefined,
  V = unknown,
  Draft = unknown,
> extends AsyncIterable<RunEvent<P, C, Events, V, Draft>> {
  /** Settles whether or not anyone iterates. */
  readonly result: Promise<Run<P, C, V>>;
}

/**
 * An agent serves any number of runs at once. Its functions work detached from it.
 *
 * @typeParam Value What `invoke` resolves to: the payload `P`, or for a plain agent its text.
 * @typeParam V What a finished run has besides: `confidence` and `votes`, if the agent votes.
 * @typeParam Draft The `finish` schema's input, of which a `partial_payload` event holds a part.
 */
export interface Agent<
  P = unknown,
  Input = Conversation,
  Context = unknown,
  C extends Call = Call,
  Value = P,
  V = unknown,
  Draft = unknown,
> {
  /** Never set. It keeps an agent from passing for one that takes any input, or that needs no context. */
  readonly "~needs"?: (input: Input, context: Context) => void;
  /** Runs to a named stop. It resolves for every stop, and rejects only for misuse. */
  run<E extends EventSet = undefined>(
    input: Input,
    ...options: Rest<Context, RunOptions<P, Context, C, E, Draft>>
  ): Promise<Run<P, C, V>>;
  /**
   * Calls the agent like a function. It resolves to the payload, or for a plain agent to its text.
   * @throws {UnfinishedRunError} If the run has neither.
   */
  invoke<E extends EventSet = undefined>(
    input: Input,
    ...options: Rest<Context, RunOptions<P, Context, C, E, Draft>>
  ): Promise<Value>;
  /** The same run as `run`, over a streamed connection, with its events. */
  stream<E extends EventSet = undefined>(
    input: Input,
    ...options: Rest<Context, RunOptions<P, Context, C, E, Draft>>
  ): RunStream<P, C, E, V, Draft>;
  /** Continues from a checkpoint or a result, also one that another process stored as JSON. */
  resume<E extends EventSet = undefined>(
    from: Checkpoint | string,
    ...options: Rest<Context, ResumeOptions<P, Context, C, E, Draft>>
  ): Promise<Run<P, C, V>>;
  /** The same as `resume`, over a streamed connection, with its events. */
  resumeStream<E extends EventSet = undefined>(
    from: Checkpoint | string,
    ...options: Rest<Context, ResumeOptions<P, Context, C, E, Draft>>
  ): RunStream<P, C, E, V, Draft>;
  /**
   * Restores a stored result, parsing its payload anew with the agent's schema. `verify` does not run again.
   * @throws If the record is damaged, or its payload no longer fits.
   */
  parse(json: unknown): Promise<Run<P, C, V>>;
  /**
   * Makes a tool of this agent, for another agent. Its input is this agent's `input` schema, or `{ task: string }`.
   * This agent's run is stored with the other's, and its calls that wait for a person appear in the other's `pending`.
   */
  asTool<const Name extends string>(options: {
    /** Letters, digits, `_` and `-`; at most 128. */
    name: Name;
    /** What this agent does and when to use it, for the other agent's model. */
    description: string;
  }): AgentTool<
    Name,
    Conversation extends Input ? (unknown extends Input ? unknown : { task: string }) : Input,
    Value,
    Context,
    C
  >;
}

/** The type for a table of agents that differ. An input and a context are then checked only when the agent runs. */
// biome-ignore lint/suspicious/noExplicitAny: with `unknown` no agent would fit, and with `never` none could be run
export type AnyAgent = Agent<unknown, any, any>;

/** A tool made by `agent.asTool`. */
export interface AgentTool<
  Name extends string = string,
  Input = unknown,
  Result = unknown,
  Context = unknown,
  C extends Call = Call,
> extends Tool<Name, Schema<Input, unknown>, Result, Context> {
  /** Never set: it only carries the type of the agent's calls. */
  readonly "~calls"?: C;
}

/** The entries that these tools make in `calls`. */
export type CallOf<T> =
  | FailedCall
  | (T extends Tool<infer Name, infer S, infer Result, infer _>
      ? SucceededCall<Name, Frozen<InputOf<S>>, AsJson<Result>, WaitingCall<Name, S> | WaitingInChild<T>>
      : T extends ExternalTool<infer Name, infer S, infer Result>
        ? SucceededCall<Name, Frozen<InputOf<S>>, AsJson<Result>, WaitingCall<Name, S>>
        : never);

type WaitingCall<Name, S> = {
  readonly name: Name;
  readonly input: Frozen<InputOf<S>>;
  readonly parsedInput: AsJson<OutputOf<S>>;
};

type WaitingInChild<T> = "~calls" extends keyof T
  ? NonNullable<T["~calls"]> extends infer C
    ? C extends SucceededCall<unknown, unknown, unknown, infer Pending>
      ? Pending & { readonly via: readonly string[] }
      : never
    : never
  : never;

/** The agent's own context, and that of each of its tools. */
export type ContextOf<Own, Tools extends readonly AnyTool[]> = Own &
  (Needs<Tools[number]> extends (context: infer All) => void ? All : unknown);

type Needs<T> = T extends { readonly context?: ContextType<infer Context> }
  ? (context: Context) => void
  : (context: unknown) => void;

/** A call's input is frozen with the rest of its record. */
type Frozen<T> = T extends object ? { readonly [K in keyof T]: Frozen<T[K]> } : T;

/** A tool's return type after its trip through JSON. */
type AsJson<T> = unknown extends T ? T : T extends Checkpoint ? unknown : T extends void ? null : Stored<T>;

type Stored<T> = T extends { toJSON(): infer Json }
  ? Json
  : T extends ReadonlyMap<infer Key, infer Value>
    ? readonly Stored<[Key, Value]>[]
    : T extends ReadonlySet<infer Item>
      ? readonly Stored<Item>[]
      : T extends object
        ? { readonly [K in keyof T]: Stored<T[K]> }
        : T extends bigint
          ? string
          : T;
