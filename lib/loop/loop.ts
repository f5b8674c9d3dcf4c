import { toRunError } from "../model/errors.js";
import type { Ending, Open, Run } from "../record/run.js";
import { actOnCalls } from "./calls.js";
import { conclude } from "./conclude.js";
import { guard } from "./guards.js";
import { untilHalted } from "./halt.js";
import { CallbackFailure, emit, openSession, type Session, type Setup, stayAlive } from "./session.js";
import { step } from "./step.js";
import { actOnText, startFinalCall } from "./text.js";
import { traceRun } from "./tracing.js";

/** Takes a run, new or resumed, from its state to its result. Everything else in finial drives or observes this. */
export function drive(setup: Setup): Promise<Run> {
  return traceRun(setup.state.id, setup.plan.model, async (isTraced) => {
    const session = openSession(setup, isTraced);
    const ending = await untilHalted(session, loop).catch((thrown) => endingOf(session, thrown));
    const run = conclude(session, session.accepted ?? ending);
    setup.plan.results.add(run);
    emit(session, { type: "stop", stop: run.stop, run });
    return run;
  });
}

/** Act on the reply that is open. If none is, check the limits and pay for the next. */
async function loop(session: Session): Promise<Ending> {
  const { plan, state } = session;
  const { progress } = state;
  for (;;) {
    stayAlive(session);
    const ending = progress.open ? await act(session, progress.open) : (guard(session) ?? (await step(session)));
    if (!ending) continue;
    if (progress.finalCall || !plan.finalCallAfter.includes(ending.stop) || session.halted) return ending;
    startFinalCall(state, ending);
  }
}

function act(session: Session, open: Open): Promise<Ending | undefined> | Ending | undefined {
  switch (open.kind) {
    case "calls":
      return actOnCalls(session);
    case "text":
      return actOnText(session, open.text);
    case "stop":
      return open.ending;
  }
}

function endingOf(session: Session, thrown: unknown): Ending {
  if (session.halted) return { stop: session.halted };
  if (!(thrown instanceof CallbackFailure)) throw thrown;
  const { name, message } = toRunError(thrown.cause, session.client);
  return { stop: "callback_error", error: { name, message: `${thrown.message}: ${message}`, retryable: false } };
}
