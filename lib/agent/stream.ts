import { Notifier, onAbort } from "../base/waiting.js";
import type { RunEvent } from "../loop/events.js";
import type { Run } from "../record/run.js";
import type { RunOptions, RunStream } from "./types.js";

/** Starts a run and buffers its events. The run never waits for its reader. */
export function toStream(options: RunOptions, run: (options: RunOptions) => Promise<Run>): RunStream {
  const controller = new AbortController();
  const notifier = new Notifier();
  let unread: RunEvent[] = [];
  let isOver = false;

  const onEvent = (event: RunEvent): unknown => {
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

  async function* read(): AsyncGenerator<RunEvent, undefined> {
    while (unread.length > 0 || !isOver) {
      if (unread.length === 0) await notifier.wait();
      const events = unread;
      unread = [];
      yield* events;
    }
    // Misuse reaches a reader who never looks at `result`.
    await result;
  }
  const reader = read();
  const iterator: AsyncIterator<RunEvent> = {
    next: () => reader.next(),
    return() {
      // Here and not in a `finally` above, which would wait for the next event.
      controller.abort();
      return reader.return(undefined);
    },
  };
  return { result, [Symbol.asyncIterator]: () => iterator };
}
