import { shareClass } from "./shared.js";
import { messageOf } from "./text.js";

/** Wraps what the user's own code has thrown. Inside a run, it ends that run with `callback_error`. */
export class CallbackError extends Error {
  static {
    shareClass("CallbackError", CallbackError);
  }

  /** Whether the callback may succeed at another try, with nothing changed. */
  readonly retryable: boolean;

  /** @param callback What the message calls the code that threw. */
  constructor(
    readonly callback: string,
    { cause, retryable = false }: { cause: unknown; retryable?: boolean },
  ) {
    super(`${callback}: ${messageOf(cause)}`, { cause });
    this.retryable = retryable;
  }
}

export async function invokeCallback<T>(name: string, callback: () => T): Promise<Awaited<T>> {
  try {
    return await callback();
  } catch (cause) {
    throw new CallbackError(name, { cause });
  }
}
