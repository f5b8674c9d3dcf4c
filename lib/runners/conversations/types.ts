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
import type { Call, Checkpoint, Run } from "../../core/record/run.js";
import type { Deciding } from "./decide.js";
import type { Sending } from "./inbox.js";
import type { LeaseOptions } from "./lease.js";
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
     * Gets each run that ends or begins to wait, at least once and in its conversation's order, unless a caller of
     * `desk.run` got it. `key` is the same on a repeat. If this throws, it is called again later.
     */
    onResult?: (result: { readonly id: string; readonly run: Run<P, C, V>; readonly key: string }) => unknown;
    /** Hears of what the worker will try again, such as a failure of the store or of `onResult`. By default it is logged. */
    onError?(error: unknown, id: string | undefined): unknown;
    /** Stops the worker. Requests and tools that are underway get three seconds to end. */
    signal?: AbortSignal | undefined;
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
  /** The messages that the model has not seen yet, oldest first. */
  readonly held: readonly Content[];
} & (
  | { readonly state: "waiting"; readonly run: Extract<Run<P, C, V>, { readonly stop: "needs_approval" }> }
  | { readonly state: "idle"; readonly run: Run<P, C, V> }
  /** Until a process has taken up the first message, `run` is empty: it has no id and no messages. */
  | { readonly state: "running" | "stalled"; readonly run: Checkpoint<C> & Partial<Run<P, C, V>> }
);

/** An agent's conversations in a store, from `conversations`. */
export interface Conversations<
  P = unknown,
  Input = unknown,
  Context = unknown,
  C extends Call = Call,
  V = unknown,
  Draft = unknown,
> {
  /**
   * Stores a message for `work` to answer, in any state and without waiting for a run. `duplicate` says that its `key`
   * has come before, and that nothing was stored.
   *
   * @throws With the code `invalid_input` for a message that is malformed or too large.
   */
  send(id: string, message: Sending<Input>): Promise<{ readonly duplicate: boolean }>;
  /**
   * Checks a reviewer's decisions, and stores them for `work` to carry out. Repeating one does no harm.
   *
   * @throws With a `code` for a decision that cannot be honoured. Nothing is stored then.
   */
  decide(id: string, decisions: Deciding<C>): Promise<void>;
  /** Runs whatever is due: new messages, decisions, and runs that were cut short. Any number of processes may do so. */
  work<E extends EventSet = undefined>(...options: Rest<Context, WorkOptions<P, Context, C, V, E>>): Promise<void>;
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
  /** Reads a conversation without waiting for a process that is running it. Undefined if there is none. */
  get(id: string): Promise<StoredConversation<P, C, V> | undefined>;
  /** The conversations in this state, or all of them, ordered by id. It reads them a page at a time. */
  list(filter?: {
    /** Lists only the conversations in this state. */
    state?: ConversationState | undefined;
  }): AsyncIterable<{ readonly id: string; readonly state: ConversationState }>;
  /** Deletes a conversation, once no process is running it. Digests of its keys stay, so that none can start it again. */
  delete(id: string): Promise<void>;
}
