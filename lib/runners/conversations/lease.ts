import { assert } from "../../core/base/misuse.js";
import { onAbort, setTimer, sleep, withTimeout } from "../../core/base/waiting.js";
import type { ConversationEntry, ConversationStore, Lease, Texts } from "./store.js";
import { fromStore, withRetries } from "./store-calls.js";

export interface LeaseOptions {
  /** If a process has not renewed its lease for this long, another may go on with its run. @default 30000 */
  leaseMs?: number | undefined;
  /** How long a caller waits while another process runs the conversation, before it throws `busy`. @default 60000 */
  waitMs?: number | undefined;
}

export const DEFAULT_LEASE_MS = 30_000;
export const DEFAULT_WAIT_MS = 60_000;
export const FIRST_POLL_MS = 10;
export const SLOWEST_POLL_MS = 250;
/** The least time that the store gets for an answer. It gets as long after an abort, to store the result. */
const SHORTEST_TIMEOUT_MS = 1000;

const timeoutOf = ({ ms }: Pick<Lease, "ms">): number => Math.max(ms / 3, SHORTEST_TIMEOUT_MS);

/** A moment by both clocks. The steady one stands still while a machine sleeps, and the other can be set back. */
export interface Moment {
  readonly steady: number;
  readonly wall: number;
}

export const now = (): Moment => ({ steady: performance.now(), wall: Date.now() });

/** Waits for the conversation's lease. Undefined if there is no such conversation. */
export async function acquire(
  store: ConversationStore,
  id: string,
  options: LeaseOptions & { signal?: AbortSignal | undefined },
): Promise<HeldLease | undefined> {
  const { leaseMs = DEFAULT_LEASE_MS, waitMs = DEFAULT_WAIT_MS, signal } = options;
  const lease = { id, holder: crypto.randomUUID(), ms: leaseMs, sequence: 0 };
  const giveUpAt = performance.now() + waitMs;
  let askedAt = now();
  let answer: Promise<unknown> = Promise.resolve();
  function ask(): Promise<boolean | undefined> {
    askedAt = now();
    const asking = store.acquire(lease);
    answer = asking;
    return fromStore(id, () => withTimeout(timeoutOf(lease), asking, signal));
  }

  for (let pause = FIRST_POLL_MS; ; pause = Math.min(pause * 1.5, SLOWEST_POLL_MS)) {
    const isHeld = await withRetries(ask, signal).catch((thrown) => {
      // The store may grant the lease after the caller has left, and the next caller should not have to wait it out.
      answer.finally(() => store.write({ ...lease, ms: 0, sequence: 1 }).catch(() => {})).catch(() => {});
      throw thrown;
    });
    if (isHeld === undefined) return undefined;
    if (isHeld) return new HeldLease(store, lease, askedAt, signal);
    const left = giveUpAt - performance.now();
    assert(
      left > 0,
      `Conversation ${JSON.stringify(id)} is still in use after ${waitMs} ms. Try again, or raise \`waitMs\`.`,
      "busy",
    );
    await sleep(Math.min(pause, left), signal);
  }
}

export class HeldLease {
  /** For a worker's lease: the count of claims that the next write stores. Giving the lease up sets it back to 0. */
  claims: number | undefined;
  /** Called when the lease is due to be renewed. It must either write, or lose the lease. */
  renew = async (): Promise<unknown> => (await this.write()) ?? this.lose();
  #sequence = 0;
  #renewedAt: Moment;
  #cancelTimers = (): void => {};
  readonly #stopWatching: () => void;
  #isOver = false;
  readonly #lost = new AbortController();
  /** Aborts when the store is no longer waited for. */
  readonly #givenUp = new AbortController();

  /** @param askedAt When the lease was asked for, so it lasts at least from then. */
  constructor(
    private readonly store: ConversationStore,
    private readonly lease: Lease,
    askedAt: Moment,
    signal: AbortSignal | undefined,
  ) {
    this.claims = lease.claims;
    this.#renewedAt = askedAt;
    let cancel = (): void => {};
    const stopWatching = onAbort(signal, () => {
      cancel = setTimer(SHORTEST_TIMEOUT_MS, () => this.#givenUp.abort(signal?.reason));
    });
    this.#stopWatching = () => {
      stopWatching();
      cancel();
    };
    this.#keepAlive();
  }

  get id(): string {
    return this.lease.id;
  }

  /** Aborts once another process has taken the lease, or could have by this process's own clock. */
  get lost(): AbortSignal {
    return this.#lost.signal;
  }

  /** Whether no other process can have the conversation now. It reads the clock, and does not wait for a timer. */
  get isValid(): boolean {
    return !this.#isOver && !this.lost.aborted && this.#leftMs() > 0;
  }

  lose(): void {
    this.#lost.abort();
  }

  read(): Promise<Texts | undefined> {
    // A long conversation takes long to read, so a read gets the whole lease.
    return this.#call(() => this.store.read(this.id, true), 3 * timeoutOf(this.lease));
  }

  /** Resolves to the number of messages, or to nothing if the write is refused. The last write gives the lease up. */
  async write(entry?: ConversationEntry, isLast: boolean = false): Promise<number | undefined> {
    if (this.#isOver) return undefined;
    const lease = this.#next(isLast);
    let askedAt = now();
    const received = await this.#call(() => {
      askedAt = now();
      return this.store.write(lease, entry);
    });
    if (received === undefined) return undefined;
    this.#renewedAt = askedAt;
    if (isLast) this.#end();
    else this.#keepAlive();
    return received;
  }

  /** Gives the lease up and stores nothing. Resolves to false if the store is away. The lease then runs out by itself. */
  async abandon(): Promise<boolean> {
    if (this.#isOver) return true;
    this.#end();
    return withTimeout(SHORTEST_TIMEOUT_MS, this.store.write(this.#next(true))).then(
      () => true,
      () => false,
    );
  }

  #next(isLast: boolean): Lease {
    const claims = isLast && this.claims !== undefined ? 0 : this.claims;
    return { ...this.lease, ms: isLast ? 0 : this.lease.ms, sequence: ++this.#sequence, claims };
  }

  #end(): void {
    this.#isOver = true;
    this.#cancelTimers();
    this.#stopWatching();
  }

  #call<T>(call: () => Promise<T>, timeoutMs: number = timeoutOf(this.lease)): Promise<T> {
    const { signal } = this.#givenUp;
    return withRetries(() => fromStore(this.id, () => withTimeout(timeoutMs, call(), signal)), signal);
  }

  #leftMs(): number {
    const { steady, wall } = now();
    return this.lease.ms - Math.max(steady - this.#renewedAt.steady, wall - this.#renewedAt.wall);
  }

  #keepAlive(): void {
    this.#cancelTimers();
    if (this.#isOver) return;
    const leftMs = this.#leftMs();
    // The answer took so long that another process may have taken over, and no tool may start on the strength of it.
    if (leftMs <= 0) this.lose();
    const cancelExpiry = setTimer(leftMs, () => this.lose());
    const cancelRenewal = setTimer(Math.max(leftMs, 0) / 3, () => void this.#renewInTime());
    this.#cancelTimers = () => {
      cancelExpiry();
      cancelRenewal();
    };
  }

  /** A renewal that fails does no harm by itself, since every write checks the lease. */
  async #renewInTime(): Promise<void> {
    const before = this.#renewedAt;
    while (this.isValid && this.#renewedAt === before && !this.#givenUp.signal.aborted)
      await this.renew().catch(() => sleep(SLOWEST_POLL_MS));
  }
}
