import { deepFreeze, withoutUndefined } from "../base/json.js";
import { calling } from "../base/wording.js";
import type { Ending, Run, RunError } from "../record/run.js";
import { abandonCalls } from "./answers.js";
import { decide, type Session, snapshot } from "./session.js";

/** Turns an ending into the frozen result, leaving a history that can be sent again. */
export function conclude(session: Session, ending: Ending): Run {
  const { plan, state } = session;
  const { progress } = state;
  if (progress.open?.kind === "calls" && ending.stop !== "needs_approval") {
    abandonCalls(state, plan.finishName, calling.notStarted);
    decide(session, { decision: "stop", reason: ending.stop });
  }
  // Text stays open until it is the output, so that a run that was halted an instant before can still end on it.
  if (progress.open?.kind === "stop" || ending.output !== undefined) progress.open = undefined;

  const { after, attempts = [] } = progress.finalCall ?? {};
  // A final call that stood in for another stop is not resumed: the loop is, with the allowance that it had.
  if (after) {
    progress.open = undefined;
    progress.rejections -= attempts.filter(({ role }) => role === "user").length;
  }
  if (after || ending.stop === "finish") progress.finalCall = undefined;
  const outcome = after ? afterFinalCall(after, ending) : ending;
  // Each stop is built with the fields that its member of `Run` requires; the stored format's tests hold it to that.
  return deepFreeze(Object.assign(snapshot(state), withoutUndefined(outcome))) as Run;
}

function afterFinalCall(after: Ending, ending: Ending): Ending {
  if (ending.stop === "finish") return { ...after, payload: ending.payload, payloadInput: ending.payloadInput };
  const { stop, error, rejected } = ending;
  const detail =
    error?.message ?? rejected?.issues.map(({ path, message }) => (path ? `${path}: ${message}` : message)).join("\n");
  const message = `The final call ended with ${stop}${detail ? `: ${detail}` : "."}`;
  const why: RunError = { name: stop, retryable: stop === "interrupted", ...error, message };
  return { ...after, error: why };
}
