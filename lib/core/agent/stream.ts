import { Notifier, onAbort } from "../base/waiting.js";
import type { AnyEvent, EventSet } from "../loop/session/events.js";
import type { Call, Run } from "../record/run.js";
import type { AnyOptions, RunStream } from "./types.js";

/** Starts a run and buffers its events. The run never waits for its reader. */
export function toStream<Events extends EventSet>(
  options: AnyOptions,
  run: (options: AnyOptions) => Promise<Run>,
): RunStream<unknown, Call, Events> {
  const controller = new AbortController();
  const notifier = new Notifier();
  let unread: AnyEvent[] = [];
  let isOver = false;

  const onEvent = (event: AnyEvent): unknown => {
    unread.push(event);
    notifier.notify();
    return options.onEvent?.(event);
  };
  const stopWatching = onAbort(options.signal, () => controller.abort());
  const result = run({ ...options, signal: controller.signal, onEvent });
  const end = (): void => {
    isOver = true;
    stopWatching();
    notifier.notify();
  };
  result.then(end, end);

  async function* read(): AsyncGenerator<AnyEvent, undefined> {
    while (unread.length > 0 || !isOver) {
      if (unread.length === 0) await notifier.wait();
      const events = unread;
      unread = [];
      yield* events;
    }
    // Awaiting the result makes a misuse throw here, for a reader who never looks at `result`.
    await result;
  }
  const reader = read();
  const iterator: AsyncIterator<AnyEvent> = {
    next: () => reader.next(),
    return() {
      // The run is aborted here, because a `finally` in the generator would wait for the next event first.
      controller.abort();
      return reader.return(undefined);
    },
  };
  // The cast is safe, because the loop sends only the events that the run's `events` option asks for.
  return { result, [Symbol.asyncIterator]: () => iterator } as RunStream<unknown, Call, Events>;
}
