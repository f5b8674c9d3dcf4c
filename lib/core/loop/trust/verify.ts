// Checks a payload with the user's `verify` function.

import { CallbackError } from "../../base/callback.js";
import { deepCopy, deepFreeze, valueAt } from "../../base/json.js";
import { isBlank, truncate } from "../../base/text.js";
import { onAbort } from "../../base/waiting.js";
import { finishing } from "../../base/wording.js";
import { isResult } from "../../record/results.js";
import { isTransient } from "../../record/run.js";
import { checkBudgets } from "../session/limits.js";
import { ParentLink } from "../session/parent.js";
import type { Evidence } from "../session/plan.js";
import type { Session } from "../session/session.js";
import type { Candidate, Findings } from "./check.js";

const MAX_OBJECTION_LENGTH = 1500;

export async function checkWithVerify(session: Session, candidate: Candidate): Promise<Findings> {
  const { plan, state, settings, halting } = session;
  if (!plan.verify) return { issues: [] };
  // A batch finds a judge's request again by this name, so it must be the same after a restart.
  const link = new ParentLink(session, `verify ${state.current.turns.length}`, true);
  const [input] = await Promise.allSettled([settings.input()]);
  halting.throwIfHalted();
  const stopWatching = onAbort(halting.signal, () => link.abort());
  try {
    // `verify` gets a copy, so that it can sort a list without changing the result.
    const message = objectionIn(await plan.verify(deepCopy(candidate.payload), evidenceFor(link, candidate, input)));
    return { issues: message === undefined ? [] : [{ path: "", message }] };
  } catch (cause) {
    // `invoke` throws when a judge meets the budget that it shares with this run, and that budget is the true cause.
    const budget = checkBudgets(session);
    if (budget && valueAt(cause, ["run", "stop"]) === budget.stop) state.end(budget);
    throw new CallbackError("verify", {
      cause,
      retryable: link.failure?.error?.retryable || isFromTransientRun(cause),
    });
  } finally {
    stopWatching();
    // A judge that the driver has suspended gave no verdict, whatever `verify` has made of its stop.
    if (link.hasSuspendedChild) state.end({ stop: "interrupted" });
  }
}

/** `invoke` throws with its run, which tells of the failure also if the judge was given no `parent`. */
function isFromTransientRun(thrown: unknown): boolean {
  const run = valueAt(thrown, ["run"]);
  return isResult(run) && isTransient(run);
}

function objectionIn(verdict: unknown): string | undefined {
  if (verdict === undefined || verdict === null || verdict === true) return undefined;
  if (typeof verdict === "string" && !isBlank(verdict)) return truncate(verdict, MAX_OBJECTION_LENGTH);
  if (typeof verdict === "string" || verdict === false) return finishing.unverified;
  // An Error or a list of problems that was returned and not thrown must never pass as approval.
  throw new TypeError("return a string or false to reject, and true or nothing to accept.");
}

function evidenceFor(link: ParentLink, { messages }: Candidate, input: PromiseSettledResult<unknown>): Evidence {
  const { state, settings } = link.session;
  const { calls, progress } = state.current;
  return link.attachTo({
    calls: deepFreeze([...calls]),
    callsThisRun: deepFreeze(calls.slice(progress.earlierCalls)),
    messages: deepFreeze([...messages]),
    message: progress.followUp === undefined ? undefined : messages[progress.followUp]?.content,
    context: settings.context,
    get input(): unknown {
      // An input that could not be restored fails only a `verify` that reads it.
      if (input.status === "rejected") throw input.reason;
      return input.value;
    },
  });
}
