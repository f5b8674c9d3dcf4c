import { definitionOf } from "../../core/agent/agent.js";
import { restore } from "../../core/agent/resume.js";
import type { Mode } from "../../core/agent/start.js";
import { toStream } from "../../core/agent/stream.js";
import type { Agent } from "../../core/agent/types.js";
import { deepFreeze } from "../../core/base/json.js";
import { assert } from "../../core/base/misuse.js";
import { checkOptions, is } from "../../core/base/options.js";
import type { Call, Run } from "../../core/record/run.js";
import { newDecisions, storeDecisions } from "./decide.js";
import { assertFound, Desk } from "./desk.js";
import { checkMessage, isRepeatedInput, storeKey, storeMessage } from "./inbox.js";
import type { LeaseOptions } from "./lease.js";
import { EMPTY_RUN, readLog, unreadIn } from "./log.js";
import {
  checkId,
  DECIDE_OPTIONS,
  LEASE_OPTIONS,
  REQUEST_OPTIONS,
  RESULTS_OPTIONS,
  SEND_OPTIONS,
  WORK_OPTIONS,
} from "./options.js";
import { runRequest } from "./request.js";
import { listAll, resultLines } from "./results.js";
import type { ConversationStore } from "./store.js";
import { fromStore } from "./store-calls.js";
import type { AnyWorkOptions, Conversations, Request } from "./types.js";
import { Worker } from "./worker.js";

export { memoryStore } from "./memory.js";
export { postgresStore } from "./postgres.js";
export type { ConversationEntry, ConversationState, ConversationStore, Lease } from "./store.js";
export type { ConversationOptions, Conversations, StoredConversation } from "./types.js";

const STORE_METHODS = ["send", "acquire", "claim", "write", "delete", "read", "list"] as const;

/**
 * Keeps an agent's conversations in a store, for any number of processes. One process at a time runs a conversation,
 * and a tool starts only after a write has succeeded.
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
      checkOptions("send()", given, SEND_OPTIONS);
      const isInput = given.input !== undefined;
      assert(isInput === (given.message === undefined), "Give either `message` or `input`.", "invalid_input");
      const position = await desk.arrivals.run(id, async () => {
        const checked = await checkMessage(definition, id, given);
        if (!isInput || !isRepeatedInput(id, await desk.read(id), checked)) return storeMessage(store, id, checked);
        if (given.key !== undefined) await storeKey(store, id, given.key);
        return undefined;
      });
      desk.wakeWorkers();
      return { duplicate: position === undefined };
    },

    async decide(id, given) {
      checkId(id);
      checkOptions("decide()", given, DECIDE_OPTIONS);
      assert(given.approvals || given.results, "Give `approvals` or `results`.", "invalid_input");
      // A second click comes while the first is being carried out, and must not have to wait for that run's lease.
      const log = await desk.read(id);
      assertFound(log.inbox.length > 0, id);
      if ((await newDecisions(definition, log, given)).length === 0) return;
      const isFound = await desk.withLease(id, async (conversation) => {
        await conversation.read();
        await storeDecisions(definition, conversation, given);
      });
      assertFound(isFound, id);
      desk.wakeWorkers();
    },

    async work(options: AnyWorkOptions = {}) {
      checkOptions("work()", options, WORK_OPTIONS);
      await new Worker(desk, options).run();
    },

    async *results(filter = {}) {
      checkOptions("results()", filter, RESULTS_OPTIONS);
      yield* resultLines(store, {
        id: filter.id,
        since: filter.since === undefined ? undefined : new Date(filter.since),
      });
    },

    run: (id, options = {}) => run(id, options, {}),
    // The loop sends only the events that the run's `events` option asks for.
    stream: (id, options = {}) => toStream(options, (listening) => run(id, listening, { streaming: true })) as never,

    async get(id) {
      checkId(id);
      const stored = await fromStore(id, () => store.read(id));
      if (!stored) return undefined;
      const log = readLog(id, stored);
      const latest = log.record && "stop" in log.record ? await restore(definition, log.record) : log.record;
      // The state was stored together with the record, and so fits it.
      return deepFreeze({ state: stored.state, run: latest ?? EMPTY_RUN, held: unreadIn(log) }) as never;
    },

    async *list(filter = {}) {
      checkOptions("list()", filter, { state: is.oneOf(["running", "waiting", "idle", "stalled"]) });
      yield* listAll(store, filter);
    },

    async delete(id) {
      checkId(id);
      await desk.withLease(id, (conversation) => conversation.delete());
    },
  };
}
