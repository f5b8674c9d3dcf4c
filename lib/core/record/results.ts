import { deepFreeze } from "../base/json.js";
import { shared } from "../base/shared.js";
import type { Run } from "./run.js";

/** Each result that an agent or a producer has returned, with the plan of its agent. */
const owners = shared("results", () => new WeakMap<object, object>());

/** Freezes a result, and notes whose it is. The payload is left unfrozen, since its type is the user's and may be mutable. */
export function register(run: Run, plan: object): Run {
  deepFreeze({ ...run, payload: undefined });
  owners.set(run, plan);
  return Object.freeze(run);
}

/** Tests by identity and not by shape, because a stored run that a tool has merely read is ordinary data. */
export function isResult(value: unknown, plan?: object): value is Run {
  return owners.has(Object(value)) && (plan === undefined || owners.get(Object(value)) === plan);
}
