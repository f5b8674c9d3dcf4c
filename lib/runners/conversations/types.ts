import type {
  AnyOptions,
  Content,
  Conversation,
  Rest,
  ResumeOptions,
  RunOptions,
  RunStream,
} from "../../core/agent/types.js";
import type { EventSet } from "../../core/loop/session/events.js";
import type { Call, Checkpoint, Run, RunError } from "../../core/record/run.js";
import type { Deciding } from "./decide.js";
import type { Sending } from "./inbox.js";
import type { LeaseOptions } from "./lease.js";
import type { Counted, Listed } from "./listing.js";
import type { Replying } from "./people.js";
import type { ConversationLine } from "./results.js";
import type { ConversationState } from "./store.js";

/** The options of `desk.run` and `desk.stream`: those of `agent.resume`, of `send` and of `decide`, and a few more. */
export type ConversationOptions<
  P = unknown,
  Input = Conversation,
  Context = unknown,
  C extends Call = Call,
  Events extends EventSet = undefined,
  Draft = unknown,
> = ResumeOptions<P, Context, C, Events, Draft> &
  LeaseOptions &
  Omit<Sending<Input>, "message"> &
  Pick<Deciding, "seen"> & {
    /** What a message does while calls wait. `"cancel"` answers them as not approved. @default "hold" */
    ifWaiting?: "hold" | "cancel" | undefined;
  };

export type Request = Omit<ConversationOptions, "onEvent" | "events" | "input"> & AnyOptions & Sending;

/** The options of `desk.work`: those of a run, and these. */
type WorkOptions<P, Context, C extends Call, V, Events extends EventSet> = Omit<
  RunOptions<P, unknown, C, Events>,
  "context" | "signal" | "id" | "parent"
> &
  Pick<LeaseOptions, "leaseMs"> &
  (unknown extends Context ? Partial<WorkContext<Context>> : WorkContext<Context>) & {
    /**
     * Gets each run that ends or begins to wait, at least once and in its conversation's order, unless it has answered
     * a caller of `desk.run`. `key` is the same on a repeat. If this throws, it is called again later.
     */
    onResult: (result: { readonly id: string; readonly run: Run<P, C, V>; readonly key: string }) => unknown;
    /** Hears of every failure that will be tried again or is given up, an outage included. By default it is logged. */
    onError?(error: unknown, id: string | undefined): unknown;
    /** Stops the worker. */
    signal?: AbortSignal | undefined;
    /** How long requests and tools that are underway may go on after `signal` has aborted. @default 3000 */
    graceMs?: number | undefined;
    /** A conversation that needs more runs than this within an hour has `failed`. @default 50 */
    maxRunsPerHour?: number | undefined;
    /** Stops the worker as soon as nothing is due. @default false */
    untilIdle?: boolean | undefined;
    /** How many conversations this worker runs at once. @default 8 */
    concurrency?: number | undefined;
    /** The first wait after a failure. It doubles each time, up to five minutes. @default 1000 */
    retryMs?: number | undefined;
  };

type WorkContext<Context> = {
  /** The `context` of every run, or a function that makes it from the conversation's id. */
  context:
    | ((id: string) => Context | Promise<Context>)
    // `unknown` would swallow the function's type, and its parameter would have none.
    | (unknown extends Context ? NonNullable<unknown> | null | undefined : Context);
};

export type AnyWorkOptions = Omit<WorkOptions<unknown, unknown, Call, unknown, EventSet>, "onEvent"> &
  Pick<AnyOptions, "onEvent">;

/** A conversation as it is stored now. Narrow it on `state`. */
export type StoredConversation<P = unknown, C extends Call = Call, V = unknown> = {
  /** The agent, team or person that has it. */
  readonly assignee: string;
  /** What no model has read yet, oldest first: the customer's messages, and notes and colleagues' replies, marked as such. */
  readonly held: readonly Content[];
} & (
  | { readonly state: "waiting"; readonly run: Extract<Run<P, C, V>, { readonly stop: "needs_approval" }> }
  | { readonly state: "idle"; readonly run: Run<P, C, V> }
  /** Until a process has taken up the first message, `run` is empty: it has no id and no messages. */
  | { readonly state: "running" | "stalled"; readonly run: Checkpoint<C> & Partial<Run<P, C, V>> }
  | { readonly state: "failed"; readonly run: Checkpoint<C> & Partial<Run<P, C, V>>; readonly error: RunError }
);

/** An agent's desk, from `conversations`. */
export interface Conversations<
  P = unknown,
  Input = unknown,
  Context = unknown,
  C extends Call = Call,
  V = unknown,
  Draft = unknown,
> {
  /**
   * Stores a customer's message for the conversation's assignee, without waiting for a run. A new conversation is
   * assigned to this desk. `duplicate` says that the `key` has come before, and that nothing was stored.
   *
   * @throws With the code `invalid_input` for a message that is malformed or too large.
   */
  send(id: string, message: Sending<Input>): Promise<{ readonly duplicate: boolean; readonly assignee: string }>;
  /**
   * Gives a conversation to another agent, a team or a person, without waiting for a run. The former assignee starts
   * nothing more, and its waiting approvals are cancelled. Any name revives a conversation that has `failed`.
   *
   * @throws With the code `not_found` or `invalid_input`.
   */
  assign(
    id: string,
    name: string,
    options?: {
      /** Tells the new assignee what it should know. The customer does not get it. */
      note?: string | undefined;
    },
  ): Promise<void>;
  /**
   * Notes what a colleague has told the customer, so that an agent knows of it later. It sends nothing.
   *
   * @throws With the code `not_found` or `invalid_input`.
   */
  recordReply(id: string, reply: Replying): Promise<{ readonly duplicate: boolean }>;
  /**
   * Checks a reviewer's decisions, and stores them for `work` to carry out. Repeating one does no harm.
   *
   * @throws With a `code` for a decision that cannot be honoured. Nothing is stored then.
   */
  decide(id: string, decisions: Deciding<C>): Promise<void>;
  /** Runs whatever is due for this agent: new messages, decisions, and runs that were cut short. Any number of processes may do so. */
  work<E extends EventSet = undefined>(options: WorkOptions<P, Context, C, V, E>): Promise<void>;
  /** Every stored run, oldest first, as the lines of a results file. A run that has waited is there once, as it is now. */
  results(filter?: {
    /** Only this conversation's runs. */
    id?: string | undefined;
    /** Only the runs whose latest result was stored at this time or later. */
    since?: Date | string | number | undefined;
  }): AsyncIterable<ConversationLine>;
  /**
   * Stores a message or decisions, runs the conversation in this process, and resolves to its result once that is stored.
   * With nothing to add, it continues a run that was cut short, or gives the latest result.
   *
   * @throws With a `code` for what the caller may have to handle, and without one if the store fails.
   */
  run<E extends EventSet = undefined>(
    id: string,
    ...options: Rest<Context, ConversationOptions<P, Input, Context, C, E, Draft>>
  ): Promise<Run<P, C, V>>;
  /** The same as `run`, over a streamed connection, with its events. */
  stream<E extends EventSet = undefined>(
    id: string,
    ...options: Rest<Context, ConversationOptions<P, Input, Context, C, E, Draft>>
  ): RunStream<P, C, E, V, Draft>;
  /**
   * Reads a conversation without waiting for a process that is running it. Undefined if there is none. A run whose
   * payload does not fit this agent's schema, such as another agent's, is given as a `callback_error` without it.
   */
  get(id: string): Promise<StoredConversation<P, C, V> | undefined>;
  /** The conversations of all assignees, ordered by id. It reads them a page at a time. */
  list(filter?: {
    /** Lists only the conversations in this state. */
    state?: ConversationState | undefined;
    /** Lists only the conversations that are assigned to this name. */
    assignee?: string | undefined;
  }): AsyncIterable<Listed>;
  /** Counts the conversations of each assignee and state, apart from those that are idle with an agent. */
  stats(): Promise<Counted[]>;
  /** Deletes a conversation, and so stops any run of it. Digests of its keys stay, so that none can start it again. */
  delete(id: string): Promise<void>;
}
