// What becomes of a call whose tool has not succeeded: it is tried again, put to a person, or answered as it ended.

import { sleep } from "../../base/waiting.js";
import { calling } from "../../base/wording.js";
import { unknownCall } from "../../record/answers.js";
import { hasUnusedApproval, isApproved, outcomeQuestion } from "../../record/call-state.js";
import type { CallOutcome } from "../../record/run.js";
import { ChildStopped, ParentLink } from "../session/parent.js";
import type { Session } from "../session/session.js";
import { execute } from "./execute.js";
import type { ReadyCall } from "./prepare.js";

/** How often an `idempotent` call whose outcome is unknown is tried again. */
const IDEMPOTENT_RETRIES = 2;
/** A tool that has thrown is given time to get its connection back. One that has timed out has had time enough. */
const WAIT_AFTER_THROW_MS = 200;

/** Resolves to nothing if the call must wait, for a person or for the run to go on. */
export async function runToAnswer(
  session: Session,
  ready: ReadyCall,
  retries: number = 0,
): Promise<CallOutcome | undefined> {
  const { state, checkpointer, halting } = session;
  const { id } = ready.use;
  state.markInvoked(id);
  const link = new ParentLink(session, id, ready.tool.child !== undefined && ready.tool.timeoutMs === undefined);
  const answer = await execute(link, ready);
  if (link.storesChild) state.releaseChild(id, answer?.ok === true);
  // If this run's own write has failed, that is why the child stopped, and it must not be taken for the child's failure.
  if (link.storesChild && !answer?.ok) await checkpointer.save();
  if (!answer || link.hasSuspendedChild) return undefined;
  if (answer.ok) return answer;

  const error = answer.error ?? link.childError;
  if (error) state.updateCall(id, { error });
  // A child's outage says nothing about the task. If the model heard of it, it might report the task as impossible.
  if (link.failure) throw new ChildStopped(link.failure);
  const call = state.refreshed(ready.call);
  // The tool's timeout has ended a child agent before that could use an approval, which an answer would throw away.
  if (call.child && hasUnusedApproval(call.child)) throw new ChildStopped({ stop: "deadline" });
  if (state.askAboutChild(id)) return undefined;
  if (link.storesChild) return answer;

  // This attempt may have had no effect, but that says nothing of an earlier one that was cut short.
  const followsUnknown = retries > 0 || ready.call.status === "started";
  if (!answer.outcomeUnknown && !followsUnknown) return answer;
  // A new call by the model would get a new key, so this one is tried again before the model hears of it.
  if (ready.tool.idempotent && answer.outcomeUnknown && retries < IDEMPOTENT_RETRIES) {
    if (answer.error) await sleep(WAIT_AFTER_THROW_MS, halting.signal);
    const mayRetry = (await session.settings.driver?.guard?.mayInvokeAgain()) ?? true;
    if (mayRetry) return runToAnswer(session, ready, retries + 1);
  }
  if (!isApproved(call))
    return answer.outcomeUnknown ? answer : unknownCall(ready.use, calling.failedAgain(answer.result));
  state.askPerson(id, outcomeQuestion(call));
  return undefined;
}
