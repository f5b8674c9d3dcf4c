// A worker's failure at a conversation, for a reason outside its run. It is tried again for a day, and then given up.

import { tryParseJson } from "../../core/base/json.js";
import { toUnicodeEscape } from "../../core/base/text.js";
import { toRunError } from "../../core/model/failure.js";
import type { RunError } from "../../core/record/run.js";

export const DEFAULT_RETRY_MS = 1000;
export const LONGEST_RETRY_MS = 5 * 60_000;
const GIVE_UP_AFTER_MS = 24 * 3_600_000;
/** A conversation is given up once this many workers in a row have died or frozen while they had it. */
export const MOST_TAKEOVERS = 4;
/** If work has been due for this long and no worker has taken it, its agent is taken to be gone. */
export const STRANDED_AFTER_MS = 5 * 60_000;

/** This is a stored format: see docs/format.md. Times are in milliseconds since 1970. */
export interface Failure {
  readonly error: RunError;
  /** How many failures there have been in a row, and when the first was. */
  readonly count: number;
  readonly since: number;
  /** Absent once the conversation has been given up. */
  readonly retryAt?: number | undefined;
  /** Set if the store has refused a reply that is paid for: the position that its entry would have. */
  readonly unstoredAt?: number | undefined;
}

/** A failure that another try would only make worse. */
export class NoRetry extends Error {
  constructor(
    override readonly name: "worker_died" | "too_many_runs",
    message: string,
  ) {
    super(message);
  }
}

export function failureAfter(earlier: Failure | undefined, thrown: unknown, retryMs: number): Failure {
  const count = (earlier?.count ?? 0) + 1;
  const since = earlier?.since ?? Date.now();
  const mayRetry = !(thrown instanceof NoRetry) && hasTimeLeft(since);
  const retryAt = mayRetry ? Date.now() + retryDelay(retryMs, count) : undefined;
  return { ...earlier, error: toRunError(thrown, false), count, since, retryAt };
}

export function isGivenUp(failure: Failure | undefined): boolean {
  return failure !== undefined && failure.retryAt === undefined;
}

/** Whether something that has kept failing since this time is still worth another try. */
export function hasTimeLeft(since: number): boolean {
  return Date.now() - since < GIVE_UP_AFTER_MS;
}

export function retryDelay(retryMs: number, failures: number): number {
  // The exponent is capped, because it would otherwise reach Infinity, and 0 times that is not a number.
  return Math.min(retryMs * 2 ** Math.min(failures - 1, 64), Math.max(retryMs, LONGEST_RETRY_MS));
}

/** The text is ASCII, because the failure may be that the database cannot store some other character. */
export function serialiseFailure(failure: Failure | undefined): string | undefined {
  return failure && JSON.stringify(failure).replace(/[^ -~]/g, toUnicodeEscape);
}

export function parseFailure(text: string | undefined): Failure | undefined {
  // Only `serialiseFailure` writes this text.
  return text === undefined ? undefined : (tryParseJson(text) as Failure | undefined);
}
