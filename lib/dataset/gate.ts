// What every request of a job passes: the pace that the API allows, and the cost cap.

import { onAbort } from "../base/waiting.js";
import type { Request } from "../model/client.js";
import { costOf, type Price } from "../model/prices.js";

const LONGEST_BACKOFF_MS = 60_000;
/** Fewer than any text takes, so that a request is never dearer than what was set aside for it. */
const BYTES_PER_TOKEN = 2;

export class Gate {
  /** Dollars that replies have cost, earlier starts of the job included. */
  spent: number;
  /** When a rate limit's pause ends, in milliseconds since 1970. */
  pausedUntil = 0;
  #reserved = 0;
  #inFlight = 0;
  /** How many requests may be in flight. It halves at a rate limit, and grows back by one a round. */
  #window = Infinity;
  #pausesInARow = 0;
  #timer: NodeJS.Timeout | undefined;
  #isClosed = false;
  readonly #line = new Set<{ worstCase: number; answer(isAdmitted: boolean): void }>();

  constructor(
    spent: number,
    private readonly cap: number,
    private readonly price: Price | undefined,
    private readonly onCapReached: () => void,
  ) {
    this.spent = spent;
  }

  /** The most that a request can cost: all of its input written to the cache, and output up to its limit. */
  worstCase(request: Request, isBatched: boolean): number {
    if (this.cap === Infinity || !this.price) return 0;
    const input = Buffer.byteLength(JSON.stringify(request)) / BYTES_PER_TOKEN;
    const service_tier = isBatched ? "batch" : "standard";
    return costOf({ cache_creation_input_tokens: input, output_tokens: request.max_tokens, service_tier }, this.price);
  }

  /** Waits for a turn. After `true` the caller must `leave`; `false` means that it must not send. */
  enter(worstCase: number, signal: AbortSignal | undefined): Promise<boolean> {
    return new Promise((resolve) => {
      let stopWatching = (): void => {};
      const answer = (isAdmitted: boolean): void => {
        this.#line.delete(waiter);
        stopWatching();
        resolve(isAdmitted);
      };
      const waiter = { worstCase, answer };
      this.#line.add(waiter);
      this.#admit();
      if (this.#line.has(waiter)) stopWatching = onAbort(signal, () => answer(false));
    });
  }

  leave(worstCase: number): void {
    this.#inFlight--;
    this.#reserved -= worstCase;
    this.#admit();
  }

  speedUp(): void {
    this.#window += 1 / this.#window;
    this.#pausesInARow = 0;
  }

  /** Pauses every row. Requests that were refused together count as one refusal. */
  slowDown(retryAfterMs: number | undefined, isBatched: boolean): void {
    if (Date.now() >= this.pausedUntil) {
      // A narrower window would only make more batches, and each may take a day.
      if (!isBatched) this.#window = Math.max(1, Math.min(this.#window, this.#inFlight) / 2);
      this.#pausesInARow++;
    }
    const backoff = Math.min(250 * 2 ** this.#pausesInARow, LONGEST_BACKOFF_MS);
    // At least a little, and more each time, or a server that says "0" would be hammered.
    const wait = retryAfterMs === undefined ? backoff : Math.max(retryAfterMs, Math.min(this.#pausesInARow * 10, 1000));
    this.pausedUntil = Math.max(this.pausedUntil, Date.now() + wait);
  }

  close(): void {
    this.#isClosed = true;
    this.#admit();
  }

  #admit(): void {
    clearTimeout(this.#timer);
    if (!this.#isClosed && this.#line.size > 0 && this.spent >= this.cap) this.onCapReached();
    for (const { worstCase, answer } of this.#line) {
      if (this.#isClosed) {
        answer(false);
        continue;
      }
      const pause = this.pausedUntil - Date.now();
      if (pause > 0) this.#timer = setTimeout(() => this.#admit(), Math.min(pause, LONGEST_BACKOFF_MS));
      // One request may always go while money is left, or a small cap could never be spent.
      const fits = this.#inFlight + 1 <= this.#window && this.spent + this.#reserved + worstCase <= this.cap;
      if (pause > 0 || (this.#inFlight > 0 && !fits)) return;
      this.#inFlight++;
      this.#reserved += worstCase;
      answer(true);
    }
  }
}
