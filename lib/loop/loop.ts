import { toRunError } from "../model/failure.js";
import { register } from "../record/results.js";
import type { Ending, Open, Run } from "../record/run.js";
import { actOnCalls } from "./calls.js";
import { possibleCuts } from "./compaction.js";
import { checkLimits } from "./limits.js";
import { actOnText } from "./payload.js";
import type { Plan } from "./plan.js";
import { CallbackError, Session, type Settings } from "./session.js";
import type { RunState } from "./state.js";
import { step, summarise } from "./step.js";
import { traceRun } from "./tracing.js";

/** Takes a run, new or resumed, from its state to its result. Everything else in finial drives or observes this. */
export function runLoop(plan: Plan, settings: Settings, state: RunState): Promise<Run> {
  const session = new Session(plan, settings, state);
  const { name: model, provider } = session.model;
  return traceRun({ ...state.current, model }, provider.name, async () => {
    await session.untilHalted(() => loop(session)).catch((thrown) => state.end(endingOf(session, thrown)));
    const run = register(state.toResult(), plan);
    session.emit({ type: "stop", stop: run.stop, run });
    return run;
  });
}

/** Acts on the reply that is open. If none is, checks the limits and pays for the next. */
async function loop(session: Session): Promise<void> {
  const { state } = session;
  while (!state.ending) {
    session.throwIfHalted();
    const { open } = state.current.progress;
    let ending = open ? await act(session, open) : (checkLimits(session) ?? (await step(session)));
    if (ending?.stop === "model_context_window_exceeded" && canSummarise(session)) {
      state.dismissStop();
      ending = checkLimits(session) ?? (await summarise(session));
    }
    if (session.isSuspended) state.end({ stop: "interrupted" });
    else if (ending && fallBack(session, ending)) await session.checkpoint();
    else if (ending) endOrStartFinalCall(session, ending);
  }
}

function canSummarise(session: Session): boolean {
  const { progress, turns } = session.state.current;
  const hasJustFailed = progress.open !== undefined && turns.at(-1)?.summary;
  return !hasJustFailed && possibleCuts(session).length > 0;
}

/** Hands the run to the next model that takes this ending, and says whether there was one. */
function fallBack(session: Session, ending: Ending): boolean {
  const { plan, state, settings } = session;
  const index = session.fallbackFor(ending);
  if (index === undefined) return false;
  if (ending.stop === "end_turn_without_finish" && plan.finishName) state.remind(plan.finishName);
  const from = session.model.name;
  state.changeModel({ index, from: settings.models[0].name });
  session.emit({ type: "fallback", from, to: session.model.name, stop: ending.stop });
  return true;
}

function endOrStartFinalCall({ plan, state }: Session, ending: Ending): void {
  if (!state.current.progress.finalCall && plan.finalCallAfter.includes(ending.stop)) state.startFinalCall(ending);
  else state.end(ending);
}

function act(session: Session, open: Open): Ending | Promise<Ending | undefined> {
  switch (open.kind) {
    case "calls":
      return actOnCalls(session);
    case "text":
      return actOnText(session, open.text);
    case "stop":
      return open.ending;
  }
}

function endingOf({ state, model }: Session, thrown: unknown): Ending {
  if (state.ending) return state.ending;
  if (!(thrown instanceof CallbackError)) throw thrown;
  const { name, message } = toRunError(thrown.cause, false, model.client);
  return { stop: "callback_error", error: { name, message: `${thrown.message}: ${message}`, retryable: false } };
}
