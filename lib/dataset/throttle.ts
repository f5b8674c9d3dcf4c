// What every request of a job passes: the pace that the API allows, and the cost cap.

import { onAbort } from "../base/waiting.js";
import type { PendingRequest } from "../loop/driver.js";
import { BATCH_DISCOUNT } from "../model/anthropic/reply.js";
import { batchingOf } from "../model/client.js";
import { costOf, priceOf } from "../model/prices.js";
import { NO_USAGE } from "../record/usage.js";

const LONGEST_BACKOFF_MS = 60_000;
/** A low estimate of bytes per token, so that the reserved cost is an upper bound. */
const BYTES_PER_TOKEN = 2;

export class Throttle {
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
  readonly #queue = new Set<{ worstCase: number; answer(isAdmitted: boolean): void }>();

  constructor(
    spent: number,
    private readonly cap: number,
    private readonly onCapReached: () => void,
  ) {
    this.spent = spent;
  }

  /** The most that a request can cost: all of its input written to the cache, and output up to its limit. */
  worstCase({ prompt, body, client }: PendingRequest): number {
    const price = priceOf(prompt.model, prompt.prices);
    if (this.cap === Infinity || !price) return 0;
    const cacheWriteTokens = Buffer.byteLength(JSON.stringify(body)) / BYTES_PER_TOKEN;
    const cost = costOf({ ...NO_USAGE, cacheWriteTokens, outputTokens: prompt.maxTokens }, price);
    return batchingOf(client) ? cost * BATCH_DISCOUNT : cost;
  }

  /** Waits for a turn. After `true` the caller must `leave`; `false` means that it must not send. */
  enter(worstCase: number, signal: AbortSignal | undefined): Promise<boolean> {
    return new Promise((resolve) => {
      let stopWatching = (): void => {};
      const answer = (isAdmitted: boolean): void => {
        this.#queue.delete(waiter);
        stopWatching();
        resolve(isAdmitted);
      };
      const waiter = { worstCase, answer };
      this.#queue.add(waiter);
      this.#admit();
      if (this.#queue.has(waiter)) stopWatching = onAbort(signal, () => answer(false));
    });
  }

  leave(worstCase: number, costUsd: number): void {
    this.spent += costUsd;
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
    if (!this.#isClosed && this.#queue.size > 0 && this.spent >= this.cap) this.onCapReached();
    for (const { worstCase, answer } of this.#queue) {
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
