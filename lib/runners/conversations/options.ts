// The rules for the options of `conversations` and of its methods.

import { RESUME_INPUT_OPTIONS, RUN_OPTIONS } from "../../core/agent/options.js";
import type { AnyOptions } from "../../core/agent/types.js";
import { assert, Misuse } from "../../core/base/misuse.js";
import { checkOptions, is, type Rules, rule } from "../../core/base/options.js";
import { isBlank, messageOf } from "../../core/base/text.js";

/** An index of PostgreSQL takes keys of about 2,700 bytes. */
const MAX_ID_LENGTH = 512;
const MAX_NAME_LENGTH = 256;

const { message, ...decisions } = RESUME_INPUT_OPTIONS;
// A worker serves many runs, so it cannot name one, or make it another's child.
const { id, parent, ...sharedRunOptions } = RUN_OPTIONS;

export const LEASE_OPTIONS = {
  leaseMs: rule("a number above 0", (value) => Number.isFinite(value) && Number(value) > 0),
  waitMs: is.amount,
};

export const SEND_OPTIONS: Rules = {
  message: is.anything,
  input: is.anything,
  key: rule("text, and not empty", (value) => typeof value === "string" && value !== "", "invalid_input"),
};

export const DECIDE_OPTIONS: Rules = {
  ...decisions,
  seen: rule(
    "a whole number",
    (value) => value === Infinity || (Number.isInteger(value) && Number(value) >= 0),
    "invalid_input",
  ),
};

/** What `desk.run` takes beside the options of a run. */
export const CALLER_OPTIONS: Rules = {
  ...SEND_OPTIONS,
  ...DECIDE_OPTIONS,
  ...LEASE_OPTIONS,
  ifWaiting: is.oneOf(["hold", "cancel"]),
};

export const REQUEST_OPTIONS: Rules = { ...RUN_OPTIONS, ...CALLER_OPTIONS };

/** What `desk.work` takes beside the options of a run. */
export const WORKER_OPTIONS: Rules = {
  onResult: is.required("`onResult`, which delivers each result. Without it, no reply would be sent", is.function),
  onError: is.function,
  concurrency: is.count(1),
  untilIdle: is.boolean,
  retryMs: rule("a number of at least 0", (value) => Number.isFinite(value) && Number(value) >= 0),
  graceMs: is.amount,
  maxRunsPerHour: is.count(1),
  leaseMs: LEASE_OPTIONS.leaseMs,
};

export const WORK_OPTIONS: Rules = { ...sharedRunOptions, ...WORKER_OPTIONS };

export const ASSIGN_OPTIONS: Rules = { note: is.string };

export const REPLY_OPTIONS: Rules = { message: is.anything, key: is.text };

export const LIST_OPTIONS: Rules = {
  state: is.oneOf(["running", "waiting", "idle", "stalled", "failed"]),
  assignee: (value) => value === undefined || checkName(value),
};

export const RESULTS_OPTIONS: Rules = {
  id: (value) => value === undefined || checkId(value),
  since: rule("a date", (value) => value !== null && !Number.isNaN(new Date(value as Date).getTime())),
};

/** Leaves out the options that these rules name. */
export function runOptionsIn(given: object, others: Rules): AnyOptions {
  return Object.fromEntries(Object.entries(given).filter(([name]) => !Object.hasOwn(others, name)));
}

/** For options that a server builds from a request. Any mistake in them has the code `invalid_input`. */
export function checkInput(owner: string, options: unknown, rules: Rules): void {
  try {
    checkOptions(owner, options, rules);
  } catch (thrown) {
    throw new Misuse(messageOf(thrown), { code: "invalid_input" });
  }
}

export function checkId(id: unknown): void {
  const message = `A conversation's id must be text of 1 to ${MAX_ID_LENGTH} characters.`;
  assert(isStorable(id, MAX_ID_LENGTH), message, "invalid_input");
}

export function checkName(name: unknown): void {
  const message = `The name of an assignee must be text of 1 to ${MAX_NAME_LENGTH} characters.`;
  assert(isStorable(name, MAX_NAME_LENGTH) && !isBlank(name), message, "invalid_input");
}

function isStorable(text: unknown, maxLength: number): text is string {
  return (
    typeof text === "string" && text !== "" && text.length <= maxLength && text.isWellFormed() && !text.includes("\0")
  );
}
