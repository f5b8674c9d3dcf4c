// One request of any kind: send it, record the reply, and write a checkpoint.

import { onAbort, sleep } from "../../base/waiting.js";
import { batchingOf } from "../../model/client.js";
import { errorOf } from "../../model/failure.js";
import {
  type Failure,
  isFailure,
  type Outcome,
  type Prompt,
  type Reply,
  type SendOptions,
} from "../../model/provider.js";
import { textsOf } from "../../record/content.js";
import type { Ending, Turn } from "../../record/run.js";
import type { Halt } from "../session/halting.js";
import { checkBudgets } from "../session/limits.js";
import { modelOf, nextFallback } from "../session/models.js";
import { countSpend, saveSpend } from "../session/parent.js";
import type { Session } from "../session/session.js";
import { traceRequest } from "../session/tracing.js";
import { reserve, waitForRoom } from "./budget.js";
import type { ClassifiedReply } from "./classify.js";
import { BROKEN_STREAM } from "./classify.js";
import { eventsOf, streamListener } from "./reply-events.js";
import type { RequestKind, Setback } from "./requests.js";
import { sendWithin } from "./timeout.js";

const STREAM_BACKOFF_MS = 200;

/** Resolves to a setback if there was no reply, or none that can be used. */
export async function ask(session: Session, request: RequestKind): Promise<Setback | undefined> {
  const { state, settings, halting } = session;
  const showsText = request.events === "step_and_text";
  const breaks = state.retryReasons().filter((reason) => reason === BROKEN_STREAM).length;
  if (breaks > 0) await sleep(STREAM_BACKOFF_MS * breaks, halting.signal);
  for (let room = waitForRoom(session); room; room = waitForRoom(session)) {
    await room;
    const ending = checkBudgets(session);
    if (ending) return { ending };
  }
  const emit = request.events === "none" ? () => {} : session.emit;
  emit({ type: "step", step: state.current.turns.length + 1 });
  halting.throwIfHalted();
  const prompt = request.prompt(session);
  state.askModel(prompt.model);

  const askedAt = performance.now();
  const record = (reply: Reply, classified: ClassifiedReply): void => {
    request.record(session, toTurn(reply, classified, Math.round(performance.now() - askedAt)), reply, classified);
    countSpend(session, reply);
  };
  let readSoFar: (() => Reply) | undefined;
  // A stream that a halt cuts short has been billed, so what has arrived is recorded.
  const stopWatching = onAbort(halting.signal, () => {
    const reply = readSoFar?.();
    if (!reply) return;
    const stop: Halt = halting.signal?.reason;
    record(reply, { kind: "unusable", reason: stop });
    if (showsText) state.end({ stop, partial: textsOf(reply.content).join("") || undefined });
  });
  const release = reserve(session, prompt);
  const outcome = await send(session, request, prompt, {
    // A sample is streamed if the first reply was, though nobody hears it, so that the two requests are the same.
    listener:
      settings.streaming && request.events !== "step" ? streamListener({ ...session, emit }, prompt) : undefined,
    onStart(read) {
      readSoFar = read;
    },
  }).catch((thrown) => {
    release(undefined);
    throw thrown;
  });
  stopWatching();
  // Waiting requests will see this reply's cost, because nothing is awaited between this release and `record` below.
  release(outcome && !isFailure(outcome) ? outcome : undefined);
  if (!outcome) return undefined;
  if (isFailure(outcome)) return { ending: endingOf(outcome), failure: outcome, request };

  const classified = request.read(outcome, prompt);
  record(outcome, classified);
  if (showsText) for (const event of eventsOf(outcome.content, settings.streaming)) emit(event);
  if (classified.kind === "unusable") emit({ type: "discarded", reason: classified.reason });
  await saveSpend(session);
  return classified.kind === "unusable" && classified.ending ? { ending: classified.ending, request } : undefined;
}

function toTurn(
  { requestId, model, usage, costUsd, apiStopReason, content }: Reply,
  classified: ClassifiedReply,
  ms: number,
): Turn {
  const facts = { requestId, model, usage, costUsd, ms, apiStopReason };
  if (classified.kind === "unusable")
    return { ...facts, decision: "stop", reason: classified.reason, discarded: content };
  return { ...facts, decision: classified.kind === "pause" ? "continue" : "open" };
}

/** Resolves to nothing if the driver has suspended the run. */
async function send(
  session: Session,
  { sampleStep }: RequestKind,
  prompt: Prompt,
  given: SendOptions,
): Promise<Outcome | undefined> {
  const { state, settings, halting } = session;
  const { signal } = halting;
  const { provider, client } = modelOf(session);
  const prepared = provider.prepare(prompt);
  const options = { ...given, signal, ...(sampleStep !== undefined && { requestKey: `sample ${sampleStep}` }) };
  // A batch takes hours, and is paid for whether or not anyone waits for it.
  const stepMs = batchingOf(client) ? undefined : settings.limits.stepMs;
  const sendOnce = (own?: SendOptions): Promise<Outcome> =>
    traceRequest(provider, prompt.model, () =>
      stepMs === undefined
        ? prepared.send({ ...options, ...own })
        : sendWithin(stepMs, prepared, { ...options, ...own }),
    );
  if (!settings.driver) return sendOnce();

  const outcome = await settings.driver.send({
    ...prepared,
    client,
    maxTokens: prompt.maxTokens,
    parentCallId: settings.parent?.callId,
    step: sampleStep ?? state.current.turns.length,
    signal,
    hasFallback: (failure) => nextFallback(session, endingOf(failure)) !== undefined,
    send: sendOnce,
  });
  if (!outcome && !signal?.aborted) halting.suspend();
  return outcome;
}

function endingOf(failure: Failure): Ending {
  return { stop: failure.kind === "too_long" ? "model_context_window_exceeded" : "api_error", error: errorOf(failure) };
}
