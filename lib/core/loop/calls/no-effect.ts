import { shareClass } from "../../base/shared.js";

/**
 * Throw this from a tool that knows that its call has had no effect. The model then reads the message, and may try
 * something else. After any other throw from an approved call, a person must say what became of it.
 *
 * @example
 * if (order.isRefunded) throw new NoEffectError("This order has been refunded already.");
 */
export class NoEffectError extends Error {
  static {
    shareClass("NoEffectError", NoEffectError);
  }

  override readonly name = "NoEffectError";
}
