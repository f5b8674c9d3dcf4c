// From a stored record back to a result, or to a state that the loop can go on with.

import { deepCopy } from "../base/json.js";
import { assert } from "../base/misuse.js";
import { checkOptions } from "../base/options.js";
import { onAbort, setTimer } from "../base/waiting.js";
import { continuedState, followUpState } from "../loop/continuation.js";
import { runLoop } from "../loop/loop.js";
import { emitter } from "../loop/session/events.js";
import type { Launch, Settings } from "../loop/session/session.js";
import { reopened } from "../record/call-state.js";
import { parseRecord } from "../record/parse.js";
import { isResult, register } from "../record/results.js";
import { type Checkpoint, hasAnswer, hasPayload, type Message, type Run } from "../record/run.js";
import { withApprovalsOfV1 } from "../record/upgrade.js";
import { totalTokens } from "../record/usage.js";
import { listIssues, type NewDecision, validateResumeInput } from "./decisions.js";
import type { Definition } from "./definition.js";
import { RESUME_INPUT_OPTIONS, RUN_OPTIONS } from "./options.js";
import { type Mode, toSettings } from "./start.js";
import { storedInput, type Task, userMessage } from "./task.js";
import type { AnyOptions } from "./types.js";

const CHECK_GRACE_MS = 250;
const TOO_SLOW =
  "The run was halted while a schema or a `toModel` was still at work. Nothing has changed. Resume it again.";

/** Parses a stored result's payload again, so that it has the schema's output type. */
export async function restore({ plan }: Definition, run: Run): Promise<Run> {
  if (!hasPayload(run)) return register(run, plan);
  assert(
    plan.finish,
    "This result has a payload, and this agent has no `finish` schema to read it with. Use parseRun().",
    "agent_changed",
  );
  const checked = await plan.finish.parseStored(run.payloadInput);
  assert(
    !checked.issues,
    `The stored payload does not fit this agent's \`finish\` schema. parseRun() reads it untyped.\n${listIssues(checked.issues)}`,
    "agent_changed",
  );
  // A record from before the agent voted must fail every threshold, and not pass as `undefined`.
  const unvoted = plan.vote && { confidence: run.confidence ?? 0, votes: run.votes ?? [] };
  return register({ ...run, ...unvoted, payload: deepCopy(checked.value) }, plan);
}

/** @param task The run's input, for a caller that still has it. */
export async function resume(
  definition: Definition,
  from: unknown,
  options: AnyOptions,
  mode: Mode = {},
  task?: Task,
): Promise<Run> {
  checkOptions("resume()", options, { ...RUN_OPTIONS, ...RESUME_INPUT_OPTIONS });
  const record = reopened(parseRecord(from));
  const decisions = await inTime(definition, options, validateResumeInput(definition.plan, record, options));
  const followUp = options.message === undefined ? undefined : [userMessage(options.message, "`message`")];
  if (followUp || !("stop" in record) || !hasAnswer(record))
    return runLoop(prepareResume(definition, record, { decisions, followUp, task }, options, mode));

  const run = isResult(from, definition.plan) ? from : await inTime(definition, options, restore(definition, record));
  if (mode.streaming)
    emitter({ onEvent: options.onEvent, events: options.events })({ type: "stop", stop: run.stop, run });
  return run;
}

/**
 * A schema may hang while it checks a decision or a stored payload. No run has begun then that could end with a stop, so
 * this rejects, and the record is unchanged. A quick check outlasts an abort, so that its decision is still stored.
 */
async function inTime<T>({ limits }: Definition, options: AnyOptions, checking: Promise<T>): Promise<T> {
  const cancels: (() => void)[] = [];
  const late = new Promise<never>((_, reject) => {
    const giveUp = (): unknown => cancels.push(setTimer(CHECK_GRACE_MS, () => reject(new Error(TOO_SLOW))));
    cancels.push(onAbort(options.signal, giveUp), setTimer(options.limits?.timeMs ?? limits.timeMs, giveUp));
  });
  try {
    return await Promise.race([checking, late]);
  } finally {
    for (const cancel of cancels) cancel();
  }
}

/** What a stored run goes on with. All of it has been checked. */
interface Additions {
  readonly decisions?: readonly NewDecision[];
  /** The messages that begin a new run. */
  readonly followUp?: readonly Message[] | undefined;
  readonly task?: Task | undefined;
}

export function prepareResume(
  definition: Definition,
  stored: Checkpoint,
  { decisions = [], followUp, task }: Additions,
  options: AnyOptions,
  mode: Mode,
): Launch {
  const { plan } = definition;
  const record = reopened(withApprovalsOfV1(stored, (name) => plan.tools.get(name)?.needsApproval === true));
  assertSystemHasContext(definition, record, options);
  const input = task?.input ?? storedInput(definition, record);
  const settings = toSettings(definition, options, mode, input, record.progress.own);
  if (!followUp) assertPriced(record, settings);
  const state = followUp
    ? followUpState(plan, settings, options, record, followUp)
    : continuedState(plan, settings, options, record, options.model !== undefined);
  state.decideCalls(decisions);
  return { plan, settings, state };
}

export function assertSystemHasContext(
  definition: Definition,
  record: Checkpoint,
  { context, system }: AnyOptions,
): void {
  assert(
    !definition.systemReadsContext || !record.progress.needsContext || context !== undefined || system !== undefined,
    "This run's `system` prompt was made from its context. Pass `context` again.",
  );
}

function assertPriced({ costUsd, turns, model }: Checkpoint, { limits }: Settings): void {
  // A stream that broke before its usage came also makes the cost unknown, and no price would change that.
  const lacksPrice = turns.some((turn) => turn.costUsd === undefined && totalTokens(turn.usage) > 0);
  assert(
    costUsd !== undefined || !lacksPrice || !Number.isFinite(limits.costUsd),
    `\`limits.costUsd\` needs the price of ${model}, which this run did not have when it began.`,
  );
}
