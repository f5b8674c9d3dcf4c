// `limits.stepMs`: the most that one request may take, with the client's own retries and the whole of its stream.

import { onAbort, setTimer } from "../../base/waiting.js";
import type { Failure, ModelRequest, Outcome, Reply, SendOptions } from "../../model/provider.js";

export const STEP_TIMEOUT = "StepTimeout";

/** It resolves on time even if the client ignores its signal, as the SDKs do while they wait to try again. */
export async function sendWithin(ms: number, request: ModelRequest, options: SendOptions): Promise<Outcome> {
  const controller = new AbortController();
  const cancels = [onAbort(options.signal ?? undefined, () => controller.abort())];
  let readSoFar: (() => Reply) | undefined;
  const timeout = new Promise<Outcome>((resolve) => {
    const message = `The request took longer than \`limits.stepMs\`, which is ${ms} ms.`;
    const failure: Failure = { kind: "transient", error: { name: STEP_TIMEOUT, message, retryable: true } };
    const giveUp = (): void => {
      // A stream that has begun is billed, so what has arrived is recorded.
      resolve(readSoFar ? { ...readSoFar(), failure } : failure);
      controller.abort();
    };
    cancels.push(setTimer(ms, giveUp));
  });
  function onStart(read: () => Reply): void {
    readSoFar = read;
    options.onStart?.(read);
  }
  try {
    return await Promise.race([timeout, request.send({ ...options, signal: controller.signal, onStart })]);
  } finally {
    for (const cancel of cancels) cancel();
  }
}
