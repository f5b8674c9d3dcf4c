// How a store is called: more than once if that is safe, and with errors in plain words.

import { Misuse } from "../../core/base/misuse.js";
import { messageOf } from "../../core/base/text.js";
import { sleep, withTimeout } from "../../core/base/waiting.js";

/** How long the store gets for a call that is made without a lease. */
const STORE_TIMEOUT_MS = 30_000;
/** Giving up on a write may lose a tool's result, so the tries outlast a short outage. */
const RETRY_AFTER_MS = [100, 400, 1000];

/** Puts a failure of the database in words that say what it means for the caller. */
export async function fromStore<T>(id: string | undefined, call: () => Promise<T>): Promise<T> {
  try {
    return await call();
  } catch (cause) {
    if (cause instanceof Misuse) throw cause;
    const what = id === undefined ? "conversations" : `conversation ${JSON.stringify(id)}`;
    // A connection that is refused at several addresses has a code and no message.
    const detail = [messageOf(cause), Object(cause).code].filter(Boolean).join(", ");
    throw new Error(`The store of ${what} failed (${detail}). Try again once it is back.`, { cause });
  }
}

/** The same for a call without a lease, which is not waited for beyond a time limit or an abort. */
export function fromStoreInTime<T>(id: string | undefined, call: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  return fromStore(id, () => withTimeout(STORE_TIMEOUT_MS, call(), signal));
}

export function notFound(id: string): Misuse {
  return new Misuse(`There is no conversation ${JSON.stringify(id)}.`, { code: "not_found" });
}

/** For a call that is safe to repeat. */
export async function withRetries<T>(call: () => Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  for (let tries = 0; ; tries++) {
    signal?.throwIfAborted();
    try {
      return await call();
    } catch (thrown) {
      signal?.throwIfAborted();
      const pause = RETRY_AFTER_MS[tries];
      if (pause === undefined || thrown instanceof Misuse) throw thrown;
      await sleep(pause, signal);
    }
  }
}

/** Runs the calls that share an id one after another, in the order in which they were made. */
export class Queues {
  readonly #last = new Map<string, Promise<unknown>>();

  run<T>(id: string, call: () => Promise<T>): Promise<T> {
    const result = (this.#last.get(id) ?? Promise.resolve()).then(call);
    const forget = (): unknown => this.#last.get(id) === settled && this.#last.delete(id);
    const settled: Promise<unknown> = result.then(forget, forget);
    this.#last.set(id, settled);
    return result;
  }
}
