import { after, onAbort } from "../base/waiting.js";
import { toRunError } from "../model/errors.js";
import { blocksOf, toolUses } from "../record/content.js";
import type { Ending, Open, Run } from "../record/run.js";
import { actOnCalls } from "./calls.js";
import { conclude } from "./conclude.js";
import { guard } from "./guards.js";
import { emptyOutbox } from "./request.js";
import { CallbackFailure, emit, type Halt, type Session, type Setup, stayAlive } from "./session.js";
import { record, step } from "./step.js";
import { actOnText } from "./text.js";
import { traceRun } from "./tracing.js";

/** Takes a run, new or resumed, from its state to its result. Everything else in finial drives or observes this. */
export function drive(setup: Setup): Promise<Run> {
  return traceRun(setup.state.id, setup.plan.model, async (isTraced) => {
    const { session, halted, release } = openSession(setup, isTraced);
    try {
      // The race is what makes a halt immediate, whatever the loop is waiting for.
      const ending = await Promise.race([halted, loop(session).catch((thrown) => endingOf(session, thrown))]);
      const run = conclude(session, session.accepted ?? ending);
      emit(session, { type: "stop", stop: run.stop, run });
      return run;
    } finally {
      release();
    }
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
    progress.finalCall = { after: ending, attempts: [] };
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

/** Wires up what can halt a run from outside: its signals and its deadline. */
function openSession(setup: Setup, isTraced: boolean): { session: Session; halted: Promise<Ending>; release(): void } {
  const { signals, limits, state, parent } = setup;
  const controller = signals.length > 0 || limits.timeMs !== undefined ? new AbortController() : undefined;
  let end = (_: Ending): void => {};
  const halted = new Promise<Ending>((resolve) => {
    end = resolve;
  });

  function halt(stop: Halt): void {
    if (session.halted) return;
    session.halted = stop;
    const { arriving } = session;
    if (arriving) record(session, arriving.assembly.reply(), { kind: "stop", ending: { stop } }, arriving.askedAt);
    controller?.abort();
    for (const abandon of session.running) abandon();
    end({ stop });
  }

  const session: Session = {
    isTraced,
    ...setup,
    outbox: emptyOutbox(setup),
    callIds: new Set(toolUses(state.messages.flatMap(blocksOf)).map(({ id }) => id)),
    deadline: performance.now() + (limits.timeMs ?? Infinity),
    signal: controller?.signal,
    running: new Set(),
    halt,
  };
  const cancels = signals.map((signal) => onAbort(signal, () => halt(parent?.halted ?? "interrupted")));
  cancels.push(after(limits.timeMs, () => halt("deadline")));
  return { session, halted, release: () => cancels.forEach((cancel) => void cancel()) };
}
