import { isObject, valueAt } from "../base/json.js";
import { assert, assertOptions, assertType } from "../base/misuse.js";
import { truncate } from "../base/text.js";
import { hasPayload, type Run, type Stop, type Usage } from "../record/run.js";
import { addUsage, NO_USAGE, totalInput } from "../record/usage.js";
import { Counter } from "./counter.js";
import { type Finding, findingsOf } from "./findings.js";

/** How a set of runs went, as JSON. */
export interface Summary {
  readonly runs: number;
  /** Runs by stop. */
  readonly stops: Partial<Record<Stop, number>>;
  /** Runs that have a payload, by `finish` or by the final call. */
  readonly withPayload: number;
  /** The payload field that `values` counts. */
  readonly by: string;
  readonly values: Record<string, number>;
  readonly steps: {
    readonly p50: number;
    readonly p95: number;
    readonly p99: number;
    readonly max: number;
    /** Half again the p99 of the runs that reached their end, and at least three more. Absent if none did. */
    readonly suggestedLimit?: number;
    /** Runs by their number of steps. */
    readonly counts: Record<number, number>;
  };
  /** Rejected results by the field at fault. The empty path is the result as a whole. */
  readonly rejectedFields: Record<string, number>;
  readonly usage: Usage;
  /** The share of input tokens that was read from the cache, from 0 to 1. */
  readonly cacheShare: number;
  /** Absent if the cost of any run is unknown. */
  readonly costUsd?: number;
  /** What needs attention, each with its fix. */
  readonly findings: Finding[];
}

export const DEFAULT_FIELD = "status";
export const MAX_LABEL_LENGTH = 200;

/**
 * Counts how runs ended, and says in words what needs attention. It holds no run, so a generator of any length will do.
 *
 * @param options.by The payload field whose values are counted, `status` by default. Dots reach into objects.
 * @example
 * const { stops, findings } = summarize(runs);
 */
export function summarize(runs: Iterable<Run>, options: { by?: string | undefined } = {}): Summary {
  assertOptions("summarize()", options, ["by"]);
  assertType("by", options.by, "string");
  assert(typeof runs?.[Symbol.iterator] === "function", "summarize() takes a list, or another iterable, of results.");
  const { by = DEFAULT_FIELD } = options;
  const [stops, steps, stepsToEnd] = [new Counter<Stop>(), new Counter<number>(), new Counter<number>()];
  const [values, rejectedFields] = [new Counter<string>(), new Counter<string>()];
  const counted = { withPayload: 0, everyCallFailed: 0, retriedAfterCutOff: 0 };
  let usage = NO_USAGE;
  let costUsd = 0;

  for (const run of runs) {
    assert(typeof run?.stop === "string", "summarize() takes results. Of a dataset's line, pass its `run`.");
    stops.add(run.stop);
    steps.add(run.steps);
    if (run.stop === "finish" || run.stop === "end_turn") stepsToEnd.add(run.steps);
    const value = payloadValue(run, by);
    if (value !== undefined) values.add(value);
    for (const { rejected } of run.turns) {
      const fields = rejected?.issues.map(({ path }) => path.replace(/\[\d+\]/g, "[]"));
      for (const field of new Set(fields)) rejectedFields.add(field);
    }
    if (hasPayload(run)) counted.withPayload++;
    if (hasPayload(run) && run.calls.length > 0 && run.calls.every(({ ok }) => !ok)) counted.everyCallFailed++;
    if (run.stop !== "max_tokens" && run.turns.some(({ reason }) => reason === "max_tokens"))
      counted.retriedAfterCutOff++;
    usage = addUsage(usage, run.usage);
    costUsd += run.costUsd ?? Number.NaN;
  }

  const longest = percentile(stepsToEnd, 99);
  return {
    runs: stops.total,
    stops: stops.toObject(),
    withPayload: counted.withPayload,
    by,
    values: values.toObject(),
    steps: {
      p50: percentile(steps, 50),
      p95: percentile(steps, 95),
      p99: percentile(steps, 99),
      max: percentile(steps, 100),
      ...(longest > 0 && { suggestedLimit: Math.max(Math.ceil(longest * 1.5), longest + 3) }),
      counts: steps.toObject(),
    },
    rejectedFields: rejectedFields.toObject(),
    usage,
    cacheShare: usage.cacheReadTokens / (totalInput(usage) || 1),
    ...(!Number.isNaN(costUsd) && { costUsd }),
    findings: findingsOf(stops, counted),
  };
}

/** A payload's field as a label. A scalar payload is its own label. */
export function payloadValue(run: Run, by: string): string | undefined {
  if (!hasPayload(run)) return undefined;
  const { payload } = run;
  const value = isObject(payload) || Array.isArray(payload) ? valueAt(payload, by.split(".")) : payload;
  return value === undefined
    ? undefined
    : truncate(typeof value === "object" ? JSON.stringify(value) : String(value), MAX_LABEL_LENGTH);
}

/** By nearest rank, so it is always a value that occurred. */
function percentile(counter: Counter<number>, percent: number): number {
  let rank = Math.ceil((counter.total * percent) / 100);
  for (const [value, count] of [...counter].sort(([a], [b]) => a - b)) {
    rank -= count;
    if (rank <= 0) return value;
  }
  return 0;
}
