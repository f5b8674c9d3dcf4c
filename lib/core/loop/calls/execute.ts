// Runs one call of one tool.

import { CallbackError } from "../../base/callback.js";
import { Misuse } from "../../base/misuse.js";
import { isError } from "../../base/shared.js";
import { messageOf, truncate } from "../../base/text.js";
import { onAbort, setTimer } from "../../base/waiting.js";
import { calling } from "../../base/wording.js";
import { replayedCall } from "../../model/client.js";
import { toRunError } from "../../model/failure.js";
import { failedCall, unknownCall } from "../../record/answers.js";
import { hasUnusedApproval, isApproved, reopened } from "../../record/call-state.js";
import { isResult } from "../../record/results.js";
import { type Call, type CallOutcome, type FailedCall, hasAnswer, hasPayload, type Run } from "../../record/run.js";
import { shorten, toStoredResult } from "../../record/tool-result.js";
import { checkBudgets } from "../session/limits.js";
import type { ParentLink } from "../session/parent.js";
import { ChildStopped, NoClient } from "../session/parent.js";
import type { Plan, PlannedTool, ToolContext } from "../session/plan.js";
import type { Session } from "../session/session.js";
import { traceTool } from "../session/tracing.js";
import { NoEffectError } from "./no-effect.js";
import type { ReadyCall } from "./prepare.js";

const MAX_ERROR_LENGTH = 4000;

/** What came of a call, and the value that its tool returned, before that was turned into JSON. */
interface Ran {
  readonly call: Call;
  readonly returned?: unknown;
}

/**
 * Never waits for a tool past its timeout or the run's halt. There is no answer if the tool's agent has paused, to go on
 * when this run does. It rejects only if answering the call would lose an approval that was given to that agent.
 */
export function execute(link: ParentLink, ready: ReadyCall): Promise<CallOutcome | undefined> {
  const { session } = link;
  const { use, call, tool } = ready;
  return traceTool(link.callId, use.name, async () => {
    const about = link.attachTo({ callId: link.callId, idempotencyKey: call.key, context: session.settings.context });
    const cancels: (() => void)[] = [];
    const answer = await new Promise<CallOutcome | undefined>((resolve, reject) => {
      const giveUp = (why: string): void => {
        resolve(unknownCall(use, why));
        link.abort();
      };
      cancels.push(setTimer(tool.timeoutMs, () => giveUp(calling.timedOut(tool.timeoutMs ?? 0))));
      cancels.push(onAbort(session.halting.signal, () => giveUp(calling.outcomeUnknown)));
      runForModel(session, ready, about).then(resolve, reject);
    }).finally(() => {
      for (const cancel of cancels) cancel();
    });
    return answer?.ok && link.hasChild ? { ...answer, fromAgent: true } : answer;
  });
}

async function runForModel(session: Session, ready: ReadyCall, about: ToolContext): Promise<CallOutcome | undefined> {
  const { use, tool } = ready;
  const ran = await runTool(session, ready, about);
  if (!tool.child) session.settings.driver?.guard?.onReturned(use.name);
  if (!ran) return undefined;
  const { call, returned } = ran;
  const reader = call.ok ? tool : { ...tool, toModel: undefined };
  return { ...call, ...(await whatModelReads(session.plan, reader, returned, call.result)) };
}

async function runTool(session: Session, ready: ReadyCall, about: ToolContext): Promise<Ran | undefined> {
  const { use, tool, checked } = ready;
  // A replay has none of a child agent's replies, so a call that ran a child gives what came of it in the stored run.
  const stored = replayedCall(session.settings.models[0].client, use.id);
  if (stored?.name === use.name && (tool.child || (stored.ok && stored.fromAgent)))
    return { call: stored, returned: stored.result };
  try {
    if (!tool.child) {
      const returned = await tool.run?.(checked.value, about);
      if (isError(returned)) throw returned;
      return { call: toCall(ready, returned), returned };
    }
    const run = await tool.child.run(about, checked, ready.child);
    if (hasPaused(session, run)) return undefined;
    if (hasUnusedApproval(reopened(run))) throw new ChildStopped({ stop: run.stop, error: run.error });
    return { call: toCall(ready, run), returned: answerOf(run) };
  } catch (thrown) {
    if (thrown instanceof ChildStopped) throw thrown;
    if (mustEndRun(ready, thrown)) throw new CallbackError(use.name, { cause: thrown });
    const message = calling.failed(describe(thrown));
    if (thrown instanceof NoEffectError) return { call: failedCall(use, message) };
    const call = toFailedCall(ready, message);
    return { call: call.outcomeUnknown ? { ...call, error: toRunError(thrown, false) } : call };
  }
}

/**
 * The model usually reads what a tool has thrown. The run ends instead if a child agent could not be started, or if
 * answering the call would lose an approval that the child has not used yet.
 */
function mustEndRun({ tool, child }: ReadyCall, thrown: unknown): boolean {
  if (thrown instanceof NoClient || (child && hasUnusedApproval(child))) return true;
  return tool.child !== undefined && !(thrown instanceof Misuse);
}

/**
 * An approved call that fails may have had its effect first, as when a connection drops after the bank has paid. A child
 * agent from `asTool` is exempt, since its own calls are on record.
 */
function toFailedCall({ use, call, tool }: ReadyCall, message: string): FailedCall {
  return isApproved(call) && !tool.child ? unknownCall(use, message) : failedCall(use, message);
}

/** A child pauses for a person, and for a budget of the runs above it, which then stop for that budget themselves. */
function hasPaused(parent: Session, child: Run): boolean {
  const cause = child.error?.name ?? child.stop;
  return child.stop === "needs_approval" || (!hasPayload(child) && cause === checkBudgets(parent)?.stop);
}

/**
 * Applies the tool's `toModel` and `maxResultChars` to a result. There is no `shown` if the model reads it as it is.
 *
 * @param result The same as `returned`, as JSON.
 */
export async function whatModelReads(
  plan: Plan,
  tool: PlannedTool,
  returned: unknown,
  result: unknown,
): Promise<Pick<CallOutcome, "shown" | "error">> {
  let shown = result;
  try {
    if (tool.toModel) shown = toStoredResult(await tool.toModel(returned));
  } catch (thrown) {
    // The call has had its effect, so it still counts as one that succeeded. The model does not read the error, whose
    // message may quote the very data that `toModel` was meant to keep from it.
    return { shown: calling.unshown, error: toRunError(thrown, false) };
  }
  shown = shorten(shown, tool.maxResultChars ?? plan.maxResultChars);
  return shown === result ? {} : { shown };
}

function toCall(ready: ReadyCall, returned: unknown): Call {
  const { use, checked } = ready;
  const call = { id: use.id, name: use.name, input: checked.input, ok: true as const };
  if (!isResult(returned)) return { ...call, result: storable(returned) };
  // A child's whole result would hand the supervisor a transcript, and pass off a stop as a success.
  if (!hasAnswer(returned)) return toFailedCall(ready, calling.childStopped(returned.stop));
  return { ...call, result: storable(answerOf(returned)), fromAgent: true };
}

function answerOf(run: Run): unknown {
  return hasPayload(run) ? run.payload : run.output;
}

/** A tool that has returned has succeeded, so a value that JSON cannot hold is replaced by a note that says so. */
function storable(value: unknown): unknown {
  try {
    return toStoredResult(value);
  } catch (thrown) {
    return calling.unencodable(describe(thrown));
  }
}

/** A database's error often quotes its connection string, and the model could repeat that to a customer. */
function describe(thrown: unknown): string {
  return truncate(messageOf(thrown), MAX_ERROR_LENGTH).replace(/(:\/\/[^\s/:@]*):[^\s/]*@/g, "$1:[password]@");
}
