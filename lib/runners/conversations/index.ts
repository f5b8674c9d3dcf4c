import { definitionOf } from "../../core/agent/agent.js";
import type { Mode } from "../../core/agent/start.js";
import { toStream } from "../../core/agent/stream.js";
import type { Agent } from "../../core/agent/types.js";
import { deepFreeze } from "../../core/base/json.js";
import { assert } from "../../core/base/misuse.js";
import { checkOptions } from "../../core/base/options.js";
import type { Call, Run } from "../../core/record/run.js";
import { decide } from "./decide.js";
import { Desk } from "./desk.js";
import { assigneeOf } from "./handover.js";
import { send } from "./inbox.js";
import type { LeaseOptions } from "./lease.js";
import { errorIn, list, stats } from "./listing.js";
import { EMPTY_RUN, NO_RUN, readLog } from "./log.js";
import { unreadIn } from "./messages.js";
import {
  ASSIGN_OPTIONS,
  checkId,
  checkInput,
  checkName,
  DECIDE_OPTIONS,
  LEASE_OPTIONS,
  LIST_OPTIONS,
  REPLY_OPTIONS,
  REQUEST_OPTIONS,
  RESULTS_OPTIONS,
  SEND_OPTIONS,
  WORK_OPTIONS,
} from "./options.js";
import { assign, recordReply } from "./people.js";
import { runRequest } from "./request.js";
import { resultLines, typedOrFailed } from "./results.js";
import type { ConversationStore } from "./store.js";
import { fromStore } from "./store-calls.js";
import type { AnyWorkOptions, Conversations, Request, StoredConversation } from "./types.js";
import { Worker } from "./worker.js";

export { memoryStore } from "./memory.js";
export { postgresStore } from "./postgres.js";
export type { ConversationEntry, ConversationState, ConversationStore, Lease } from "./store.js";
export type { ConversationOptions, Conversations, StoredConversation } from "./types.js";

const STORE_METHODS = ["send", "assign", "acquire", "claim", "write", "delete", "read", "list", "stats"] as const;

/**
 * An agent's desk. It keeps conversations in a store, for any number of processes, and answers those that are assigned
 * to the agent's `name`. Several desks may share one store.
 *
 * @example
 * const desk = conversations(support, postgresStore(pool));
 * await desk.send("T-1", { message: "Please refund B2.", key: emailId });
 * await desk.work({ onResult: ({ id, run, key }) => reply(id, run, key), signal });
 */
export function conversations<P, Input, Context, C extends Call, V, Draft>(
  agent: Agent<P, Input, Context, C, unknown, V, Draft>,
  store: ConversationStore,
  options?: LeaseOptions,
): Conversations<P, Input, Context, C, V, Draft>;
export function conversations(agent: unknown, store: ConversationStore, defaults: LeaseOptions = {}): Conversations {
  const definition = definitionOf(agent, "The first argument of conversations()");
  const missing = STORE_METHODS.find((method) => typeof store?.[method] !== "function");
  assert(
    !missing,
    `The second argument of conversations() must be a store, such as postgresStore(pool) or memoryStore(). This one has no \`${missing}\`.`,
  );
  checkOptions("conversations()", defaults, LEASE_OPTIONS);
  const desk = new Desk(definition, store, defaults);
  checkName(desk.name);

  async function run(id: string, options: Request, mode: Mode): Promise<Run> {
    checkId(id);
    checkOptions("A conversation's run", options, REQUEST_OPTIONS);
    const { message, input, approvals, results } = options;
    assert(
      [message, input, approvals ?? results].filter((given) => given !== undefined).length <= 1,
      "Give only one of `message`, `input`, and decisions in `approvals` or `results`.",
      "invalid_input",
    );
    return runRequest(desk, id, options, mode);
  }

  return {
    async send(id, given) {
      checkId(id);
      checkInput("send()", given, SEND_OPTIONS);
      const hasOne = (given.input === undefined) !== (given.message === undefined);
      assert(hasOne, "Give either `message` or `input`.", "invalid_input");
      return desk.arrivals.run(id, () => send(desk, id, given));
    },

    async decide(id, given) {
      checkId(id);
      checkInput("decide()", given, DECIDE_OPTIONS);
      assert(given.approvals || given.results, "Give `approvals` or `results`.", "invalid_input");
      await decide(desk, id, given);
    },

    async assign(id, name, options = {}) {
      checkId(id);
      checkName(name);
      checkInput("assign()", options, ASSIGN_OPTIONS);
      await assign(desk, id, name, options.note);
    },

    async recordReply(id, given) {
      checkId(id);
      checkInput("recordReply()", given, REPLY_OPTIONS);
      return desk.arrivals.run(id, () => recordReply(desk, id, given));
    },

    async work(options: AnyWorkOptions) {
      checkOptions("work()", options ?? {}, WORK_OPTIONS);
      await new Worker(desk, options).run();
    },

    async *results(filter = {}) {
      checkInput("results()", filter, RESULTS_OPTIONS);
      const since = filter.since === undefined ? undefined : new Date(filter.since);
      yield* resultLines(store, { id: filter.id, since });
    },

    run: (id, options = {}) => run(id, options, {}),
    // The loop sends only the events that the run's `events` option asks for.
    stream: (id, options = {}) => toStream(options, (listening) => run(id, listening, { streaming: true })) as never,

    async get(id) {
      checkId(id);
      return get(desk, id);
    },

    async *list(filter = {}) {
      checkInput("list()", filter, LIST_OPTIONS);
      yield* list(desk, filter);
    },

    stats: () => stats(desk),

    async delete(id) {
      checkId(id);
      await desk.arrivals.run(id, () => fromStore(id, () => store.delete(id)));
      desk.unstored.delete(id);
    },
  };
}

async function get({ store, definition }: Desk, id: string): Promise<StoredConversation | undefined> {
  const texts = await fromStore(id, () => store.read(id));
  if (!texts) return undefined;
  const { state } = texts;
  const log = readLog(id, texts);
  const result = log.record && "stop" in log.record ? log.results.at(-1) : undefined;
  const noRun = state === "idle" ? NO_RUN : EMPTY_RUN;
  const run = result ? await typedOrFailed(definition, result) : deepFreeze(log.record ?? noRun);
  const about = { state, assignee: assigneeOf(log, definition), held: deepFreeze(unreadIn(log)), ...errorIn(texts) };
  // The state was stored together with the record, and so fits it.
  return { ...about, run } as StoredConversation;
}
