// One step: ask the model, classify the reply, record it, and write a checkpoint.

import { withoutUndefined } from "../base/json.js";
import { readPartialJson } from "../base/partial-json.js";
import { onAbort, sleep } from "../base/waiting.js";
import {
  type Failure,
  isFailure,
  type Outcome,
  type Prompt,
  type Reply,
  type SendOptions,
  type StreamListener,
} from "../model/provider.js";
import { providerOf } from "../model/providers.js";
import { blocksOf, isThinking, textsOf, withoutBlocks } from "../record/content.js";
import { withoutCulprits } from "../record/oversized.js";
import type { Block, Ending, Turn } from "../record/run.js";
import { transcriptMessage } from "../record/transcript.js";
import { breaksIn, classify, type Decision } from "./classify.js";
import type { Halt, Session } from "./session.js";

const STREAM_BACKOFF_MS = 200;

export async function step(session: Session): Promise<Ending | undefined> {
  const { plan, state, settings } = session;
  const { turns } = state.current;
  if (breaksIn(turns) > 0) await sleep(STREAM_BACKOFF_MS * breaksIn(turns), session.signal);
  session.emit({ type: "step", step: turns.length + 1 });
  session.throwIfHalted();

  state.askModel(session.model.name);
  const prompt = nextPrompt(session);
  const askedAt = performance.now();
  let soFar: (() => Reply) | undefined;
  // A stream that a halt cuts short has been billed, so what has arrived is recorded.
  const stopWatching = onAbort(session.signal, () => soFar && recordHalted(session, soFar(), askedAt));
  const outcome = await send(session, prompt, (read) => {
    soFar = read;
  });
  stopWatching();
  if (!outcome) return undefined;
  if (isFailure(outcome)) return onFailure(session, outcome);

  const decision = classify(outcome, {
    turns,
    isAtCeiling: prompt.maxTokens >= plan.maxTokensCeiling,
    wantsJson: prompt.format !== undefined,
    isFinalCall: prompt.isFinalCall,
  });
  const { reason } = record(session, outcome, decision, askedAt);
  if (!settings.streaming) for (const text of textsOf(outcome.content)) session.emit({ type: "text", text });
  if (reason) session.emit({ type: "discarded", reason });
  await session.checkpointSpend();
  return undefined;
}

function nextPrompt({ plan, state, settings, model }: Session): Prompt {
  const { messages, progress } = state.current;
  const { finalCall, cutOffs, container } = progress;
  return {
    model: model.name,
    params: model.params,
    prices: plan.prices,
    system: settings.system,
    tools: model.tools,
    isFinalCall: finalCall !== undefined,
    format: finalCall || plan.exit === "format" ? model.format : undefined,
    messages: finalCall ? [transcriptMessage(messages), ...finalCall.attempts] : messages,
    maxTokens: Math.min(plan.maxTokens * 2 ** cutOffs, plan.maxTokensCeiling),
    cache: finalCall && plan.cache === "conversation" ? "prefix" : plan.cache,
    container,
  };
}

/** Resolves to nothing if the driver has suspended the run. */
async function send(session: Session, prompt: Prompt, onStart: SendOptions["onStart"]): Promise<Outcome | undefined> {
  const {
    state,
    signal,
    model: { client },
  } = session;
  const { driver, streaming, parentCallId } = session.settings;
  const request = providerOf(client).prepare(prompt);
  const listener = streaming ? toListener(session, prompt) : undefined;
  const send = (own?: SendOptions): Promise<Outcome> => request.send({ signal, listener, onStart, ...own });
  if (!driver) return send();
  const step = state.current.turns.length;
  const hasFallback = (failure: Failure): boolean => session.fallbackFor(endingOf(failure)) !== undefined;
  const outcome = await driver.send({
    hasFallback,
    ...request,
    client,
    maxTokens: prompt.maxTokens,
    parentCallId,
    step,
    signal,
    send,
  });
  if (!outcome && !signal.aborted) session.suspend();
  return outcome;
}

function recordHalted(session: Session, reply: Reply, askedAt: number): void {
  const stop: Halt = session.signal.reason;
  record(session, reply, { name: "stop", discardReason: stop }, askedAt);
  session.state.end({ stop, partial: partialOf(reply.content) });
}

function record(session: Session, reply: Reply, decision: Decision, askedAt: number): Turn {
  const turn = session.state.recordReply(reply, decision, Math.round(performance.now() - askedAt));
  session.spend(reply);
  return turn;
}

/** Removes the cause from the conversation, so that the loop asks again, or else ends the run. */
function onFailure({ state }: Session, failure: Failure): Ending | undefined {
  const { kind, error } = failure;
  const { messages, turns, progress } = state.current;
  if (kind === "thinking_unbound" && messages.flatMap(blocksOf).some(isThinking)) {
    state.replaceMessages(0, withoutBlocks(messages, isThinking));
    return undefined;
  }
  const isRefused = kind === "too_long" || kind === "too_large" || kind === "bad_media";
  const smaller = isRefused && withoutCulprits(messages, kind === "bad_media" ? error.message : undefined);
  if (smaller) {
    state.replaceMessages(smaller.from, smaller.messages);
    return undefined;
  }
  if (kind === "max_tokens_too_high" && progress.cutOffs > 0) {
    state.undoDoubling();
    return withoutUndefined({ stop: "max_tokens", error, partial: partialOf(turns.at(-1)?.discarded) });
  }
  return endingOf(failure);
}

function endingOf({ kind, error }: Failure): Ending {
  return { stop: kind === "too_long" ? "model_context_window_exceeded" : "api_error", error };
}

function partialOf(discarded: readonly Block[] = []): string | undefined {
  return textsOf(discarded).join("") || undefined;
}

function toListener(session: Session, { format }: Prompt): StreamListener {
  const { finishName, finish } = session.plan;
  let text = "";
  let shownLength = 0;
  const showPartial = (json: string): void => {
    // Long JSON is parsed only each time it has grown by 5%, or the parsing would take quadratic time.
    if (json.length > 4096 && json.length >= shownLength && json.length < shownLength * 1.05) return;
    shownLength = json.length;
    const unvalidated = finish?.unwrap(readPartialJson(json));
    if (unvalidated !== undefined) session.emit({ type: "partial_payload", unvalidated });
  };
  return {
    text(delta) {
      session.emit({ type: "text", text: delta });
      text += delta;
      if (format) showPartial(text);
    },
    thinking() {},
    toolInput(name, json) {
      if (name === finishName) showPartial(json);
    },
  };
}
