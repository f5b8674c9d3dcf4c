import { shareClass } from "./shared.js";
import { messageOf } from "./text.js";

/** A mistake in the calling program. These errors are thrown, whereas other failures become a run's `stop`. */
export class Misuse extends TypeError {
  static {
    shareClass("Misuse", Misuse);
  }

  declare readonly code?: ErrorCode;

  constructor(message: string, options?: ErrorOptions & { code?: ErrorCode | undefined }) {
    super(message, options);
    if (options?.code) this.code = options.code;
  }
}

/** The `code` of an error that a server must tell apart from others. */
export type ErrorCode =
  | "unknown_call"
  | "too_late"
  | "invalid_input"
  | "agent_changed"
  | "busy"
  | "waiting"
  | "duplicate"
  | "not_found"
  | "assigned";

export function assert(condition: unknown, message: string, code?: ErrorCode): asserts condition {
  if (!condition) throw new Misuse(message, { code });
}

/** Runs `make`. If that throws, this throws a `Misuse` whose message is `prefix` and then the error's own message. */
export function withErrorPrefix<T>(prefix: string, make: () => T, code?: ErrorCode): T {
  try {
    return make();
  } catch (cause) {
    throw new Misuse(`${prefix} ${messageOf(cause)}`, { cause, code });
  }
}
