// `desk.work`: claims the conversations that are due, and serves a number of them at once.

import { toSettings } from "../../core/agent/start.js";
import { Misuse } from "../../core/base/misuse.js";
import { onAbort, setTimer } from "../../core/base/waiting.js";
import type { Desk } from "./desk.js";
import { DEFAULT_RETRY_MS, MOST_TAKEOVERS, retryDelay, STRANDED_AFTER_MS } from "./failure.js";
import { DEFAULT_LEASE_MS, FIRST_POLL_MS, HeldLease, now, SLOWEST_POLL_MS } from "./lease.js";
import { LeasedConversation } from "./leased.js";
import { strandedAgents } from "./listing.js";
import { Service, type WorkerContext } from "./serve.js";
import { fromStoreInTime, Queues } from "./store-calls.js";
import type { AnyWorkOptions } from "./types.js";

const DEFAULT_CONCURRENCY = 8;
const MOST_CLAIMS_AT_ONCE = 1000;
/** How long requests and tools may go on after `signal` has aborted. A tool that is cut off has an unknown outcome. */
const DEFAULT_GRACE_MS = 3000;
/** From this many takeovers on, a conversation is served alone. If it is what kills workers, no other is blamed then. */
const ALONE_FROM = 2;

export class Worker implements WorkerContext {
  /** All conversations whose leases this worker has. */
  readonly #active = new Set<Promise<void>>();
  /** What must end before a conversation can be served alone. */
  readonly #shared = new Set<Promise<unknown>>();
  readonly #alone = new Queues();
  /** How many conversations are served alone, or wait to be. */
  #suspects = 0;
  /** The conversations whose leases ran out because the store was away. Their worker has not died. */
  readonly #unreleased = new Set<string>();
  readonly #cutOff = new AbortController();
  readonly cutOff: AbortSignal = this.#cutOff.signal;
  #nextStrandedCheck = 0;
  /** Counts what may have made a conversation due, so that nothing is missed while a claim is underway. */
  #changes = 0;
  #wake = (): void => {};

  constructor(
    readonly desk: Desk,
    readonly options: AnyWorkOptions,
  ) {
    const { context, client, model, limits } = options;
    // A mistake in the options would otherwise fail each conversation in turn. A `system` function must not be called yet.
    toSettings(desk.definition, { context, client, model, limits, system: "" }, {});
  }

  async run(): Promise<void> {
    const { signal, graceMs = DEFAULT_GRACE_MS } = this.options;
    let cancelGrace = (): void => {};
    const stopWatching = onAbort(signal, () => {
      cancelGrace = setTimer(graceMs, () => this.#cutOff.abort());
      this.#wake();
    });
    const onNewWork = (): void => this.#noteChange();
    this.desk.workers.add(onNewWork);
    try {
      await this.#poll();
    } finally {
      this.desk.workers.delete(onNewWork);
      await Promise.all(this.#active);
      stopWatching();
      cancelGrace();
    }
  }

  tell(error: unknown, id?: string): void {
    const { onError = logError } = this.options;
    // A listener that fails must not stop the worker.
    (async () => onError(error, id))().catch(() => {});
  }

  #noteChange(): void {
    this.#changes++;
    this.#wake();
  }

  async #poll(): Promise<void> {
    const { signal, untilIdle, concurrency = DEFAULT_CONCURRENCY } = this.options;
    let pause = FIRST_POLL_MS;
    let failures = 0;
    while (!signal?.aborted) {
      const changes = this.#changes;
      const room = this.#suspects > 0 ? 0 : Math.min(concurrency - this.#active.size, MOST_CLAIMS_AT_ONCE);
      try {
        const claimed = room > 0 ? await this.#claim(room) : 0;
        await this.#checkForStranded();
        pause = claimed > 0 ? FIRST_POLL_MS : Math.min(pause * 1.5, SLOWEST_POLL_MS);
        failures = 0;
      } catch (thrown) {
        if (signal?.aborted) return;
        if (untilIdle || thrown instanceof Misuse) throw thrown;
        this.tell(thrown);
        pause = Math.min(retryDelay(SLOWEST_POLL_MS, ++failures), DEFAULT_LEASE_MS);
      }
      if (changes !== this.#changes && failures === 0) continue;
      if (signal?.aborted || (untilIdle && this.#active.size === 0)) return;
      let cancel = (): void => {};
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
        cancel = setTimer(pause, resolve);
      });
      cancel();
    }
  }

  async #claim(limit: number): Promise<number> {
    const { store, leaseOptions, definition, name } = this.desk;
    const { leaseMs: ms = leaseOptions.leaseMs ?? DEFAULT_LEASE_MS, retryMs = DEFAULT_RETRY_MS } = this.options;
    const holder = crypto.randomUUID();
    const askedAt = now();
    const answer = store.claim({ holder, ms }, { name, limit, waitMs: Math.min(retryMs, ms) });
    const toLease = ({ id, claims }: { id: string; claims: number }): HeldLease =>
      new HeldLease(store, { id, holder, ms, sequence: 0, claims }, askedAt, this.cutOff);
    const claimed = await this.#fromStore(answer).catch((thrown) => {
      // Leases that are granted after the worker has left go back, so that other workers need not wait them out.
      answer.then((late) => Promise.all(late.map((each) => toLease(each).abandon()))).catch(() => {});
      throw thrown;
    });
    for (const { id, claims } of claimed) {
      const takeovers = this.#unreleased.delete(id) ? 0 : claims - 1;
      const conversation = new LeasedConversation(toLease({ id, claims: takeovers + 1 }), definition, retryMs);
      const isSuspect = takeovers >= ALONE_FROM && takeovers < MOST_TAKEOVERS;
      const work = isSuspect
        ? this.#serveAlone(conversation, takeovers)
        : keepIn(this.#shared, this.#serve(conversation, takeovers));
      keepIn(this.#active, work).then(() => this.#noteChange());
    }
    return claimed.length;
  }

  async #serve(conversation: LeasedConversation, takeovers: number): Promise<void> {
    await new Service(this, conversation).serve(takeovers);
    if (!(await conversation.lease.abandon())) this.#unreleased.add(conversation.id);
  }

  /** While the conversation waits for its turn, its claim is not counted, since another may kill the worker first. */
  async #serveAlone(conversation: LeasedConversation, takeovers: number): Promise<void> {
    const countClaims = (claims: number): Promise<void> => {
      conversation.lease.claims = claims;
      return conversation.refresh().catch((thrown) => this.tell(thrown, conversation.id));
    };
    this.tell(
      new Error(`${takeovers} workers have died or frozen with this conversation. It now runs alone.`),
      conversation.id,
    );
    this.#suspects++;
    keepIn(this.#shared, countClaims(takeovers));
    await this.#alone.run("", async () => {
      await Promise.all(this.#shared);
      await countClaims(takeovers + 1);
      await this.#serve(conversation, takeovers);
    });
    this.#suspects--;
  }

  /** Nobody else would notice that an agent has been renamed, or that all of its workers are gone. */
  async #checkForStranded(): Promise<void> {
    if (Date.now() < this.#nextStrandedCheck) return;
    const names = await this.#fromStore(strandedAgents(this.desk));
    this.#nextStrandedCheck = Date.now() + STRANDED_AFTER_MS;
    for (const name of names) {
      const what = `For five minutes or more, no worker of the agent ${JSON.stringify(name)} has taken what is due for it.`;
      this.tell(
        new Error(`${what} Start one, or if you have renamed the agent, assign its conversations to the new name.`),
      );
    }
  }

  #fromStore<T>(answer: Promise<T>): Promise<T> {
    return fromStoreInTime(undefined, () => answer, this.options.signal);
  }
}

/** Keeps the promise in the set until it has settled. */
function keepIn<T>(set: Set<Promise<unknown>>, work: Promise<T>): Promise<T> {
  const kept = work.finally(() => set.delete(kept));
  set.add(kept);
  return kept;
}

function logError(error: unknown, id: string | undefined): void {
  console.error(id === undefined ? "finial:" : `finial, in conversation ${JSON.stringify(id)}:`, error);
}
