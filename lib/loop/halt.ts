// What ends a run from outside: its signals and its deadline.

import { onAbort, setTimer } from "../base/waiting.js";
import type { Ending } from "../record/run.js";
import type { Session } from "./session.js";
import { partialOf, record } from "./step.js";

/** Settles with the loop, or at once when the run is halted, whatever the loop is waiting for. */
export function untilHalted(session: Session, loop: (session: Session) => Promise<Ending>): Promise<Ending> {
  const { signals, limits, parent } = session;
  if (signals.length === 0 && limits.timeMs === undefined) return loop(session);

  const controller = new AbortController();
  let cancels: (() => void)[] = [];
  return new Promise<Ending>((resolve, reject) => {
    const halt: Session["halt"] = (stop) => {
      if (session.halted) return;
      session.halted = stop;
      const { arriving } = session;
      const turn =
        arriving && record(session, arriving.assembly.reply(), { kind: "stop", ending: { stop } }, arriving.askedAt);
      controller.abort();
      for (const abandon of session.running) abandon();
      resolve({ stop, partial: partialOf(turn) });
    };
    session.signal = controller.signal;
    session.halt = halt;
    cancels = signals.map((signal) => onAbort(signal, () => halt(parent?.halted ?? "interrupted")));
    cancels.push(setTimer(limits.timeMs, () => halt("deadline")));
    loop(session).then(resolve, reject);
  }).finally(() => {
    for (const cancel of cancels) cancel();
  });
}
