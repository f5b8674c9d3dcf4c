import { plural } from "../base/text.js";
import type { Stop } from "../record/run.js";
import type { Counter } from "./counter.js";

/** Something in a set of runs that needs attention. */
export interface Finding {
  /** A stop's name, `every_call_failed` or `cut_off_and_asked_again`. */
  readonly kind: string;
  readonly runs: number;
  readonly message: string;
  readonly mend: string;
}

interface Rule {
  /** The least share of runs at which the rule is reported. By default, one run is enough. */
  from?: number;
  message: string;
  mend: string;
}

const RULES: { [Kind in Stop | "every_call_failed" | "cut_off_and_asked_again"]?: Rule } = {
  end_turn_without_finish: {
    from: 0.05,
    message:
      "ended in prose (end_turn_without_finish). That is a problem of the prompt or the tool's description, not of the loop.",
    mend: "Say there when to finish, and give the schema a way to report what these runs say. `reminders: 1` and `finalCallAfter` recover some, for a request each.",
  },
  max_tokens: {
    message: "ended cut off (max_tokens). A cut-off answer is never taken as a result.",
    mend: "Raise `maxTokens`, which thinking spends too, or ask for a shorter result.",
  },
  cut_off_and_asked_again: {
    message: "had a reply cut off at max_tokens, which was paid for and asked again.",
    mend: "Raise `maxTokens`, so that the first request has room.",
  },
  every_call_failed: {
    message: "finished although every tool call failed. An exit is no proof that the task was done.",
    mend: "Read these payloads, fix the tool, and let `verify` reject a claim that `calls` does not support.",
  },
  invalid_finish: {
    from: 0.01,
    message: "never sent a valid result (invalid_finish).",
    mend: "Describe or loosen the fields that are rejected most, and try `repair: true`.",
  },
  max_steps: {
    from: 0.01,
    message: "hit the step limit (max_steps), so the true number of steps is unknown.",
    mend: "If they were getting somewhere, raise `limits.steps`. If not, tell the model when to give up.",
  },
  stuck: {
    from: 0.01,
    message: "repeated the same calls with the same results (stuck).",
    mend: "Let the tool's result say what to try next, or mark a tool that is meant to be repeated as `polling`.",
  },
  api_error: {
    message: "failed at the API (api_error).",
    mend: "Read a run's `error`. Running a dataset again retries those that failed transiently.",
  },
  callback_error: { message: "ended because a callback threw (callback_error).", mend: "Read a run's `error`." },
};

export function findingsOf(
  stops: Counter<Stop>,
  counted: { everyCallFailed: number; retriedAfterCutOff: number },
): Finding[] {
  const counts = new Map<string, number>(stops)
    .set("every_call_failed", counted.everyCallFailed)
    .set("cut_off_and_asked_again", counted.retriedAfterCutOff);
  return Object.entries(RULES).flatMap(([kind, { from = 0, message, mend }]) => {
    const runs = counts.get(kind) ?? 0;
    return runs > 0 && runs / stops.total >= from
      ? { kind, runs, message: `${plural(runs, "run")} ${message}`, mend }
      : [];
  });
}
