// One step: ask the model, classify the reply, record it, and write a checkpoint.

import { withoutUndefined } from "../base/json.js";
import { onAbort, sleep } from "../base/waiting.js";
import { compaction } from "../base/wording.js";
import { type Failure, isFailure, type Outcome, type Prompt, type Reply, type SendOptions } from "../model/provider.js";
import { blocksOf, isThinking, textsOf, withoutBlocks } from "../record/content.js";
import { withoutCulprits } from "../record/oversized.js";
import type { Block, Ending } from "../record/run.js";
import { visibleMessages } from "../record/summary.js";
import { transcriptMessage } from "../record/transcript.js";
import { breaksIn, classify, classifySummary, type Decision, NO_SUMMARY } from "./classify.js";
import { isSummaryDue, possibleCuts, toSummary } from "./compaction.js";
import type { Driver } from "./driver.js";
import { eventsOf, streamListener } from "./events.js";
import type { Halt, Session } from "./session.js";

const STREAM_BACKOFF_MS = 200;

export async function step(session: Session): Promise<Ending | undefined> {
  if (isSummaryDue(session)) return summarise(session);
  const prompt = nextPrompt(session);
  const failure = await ask(session, prompt, (reply) => classify(reply, prompt, session));
  return failure && onFailure(session, failure);
}

/** The request is the one before it and an instruction, so it reads the cache, and is known to fit. */
export async function summarise(session: Session, cuts: number[] = possibleCuts(session)): Promise<Ending | undefined> {
  const { current } = session.state;
  const prompt: Prompt = {
    ...nextPrompt(session),
    messages: [...visibleMessages(current, cuts.at(-1)), { role: "user", content: compaction.instruction }],
    format: undefined,
    // Only at the second attempt, since forbidding calls costs the cache.
    forbidsCalls: current.turns.at(-1)?.reason === NO_SUMMARY,
  };
  const failure = await ask(
    session,
    prompt,
    (reply) => classifySummary(reply, prompt, session, (text) => toSummary(session, text, cuts)),
    true,
  );
  // A model with a smaller window has taken over, or the input was long from the start.
  if (failure?.kind === "too_long" && cuts.length > 1) return summarise(session, cuts.slice(0, cuts.length / 2));
  return failure && onFailure(session, failure);
}

function nextPrompt({ plan, state, settings, model }: Session): Prompt {
  const { finalCall, cutOffs, container } = state.current.progress;
  const messages = visibleMessages(state.current);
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

/** Pays for one reply and records it. Resolves to the failure if there is no reply. */
async function ask(
  session: Session,
  prompt: Prompt,
  decide: (reply: Reply) => Decision,
  isSummary: boolean = false,
): Promise<Failure | undefined> {
  const { state, settings, signal } = session;
  const { turns } = state.current;
  const breaks = breaksIn(turns);
  if (breaks > 0) await sleep(STREAM_BACKOFF_MS * breaks, signal);
  session.emit({ type: "step", step: turns.length + 1 });
  session.throwIfHalted();
  state.askModel(prompt.model);

  const askedAt = performance.now();
  const record = (reply: Reply, decision: Decision): void => {
    state.recordReply(reply, decision, { ms: Math.round(performance.now() - askedAt), isSummary });
    session.spend(reply);
  };
  let soFar: (() => Reply) | undefined;
  // A stream that a halt cuts short has been billed, so what has arrived is recorded.
  const stopWatching = onAbort(signal, () => {
    const [reply, stop]: [Reply | undefined, Halt] = [soFar?.(), signal?.reason];
    if (!reply) return;
    record(reply, { name: "stop", discardReason: stop });
    state.end({ stop, partial: partialOf(reply.content) });
  });
  const outcome = await send(session, prompt, {
    listener: settings.streaming && !isSummary ? streamListener(session, prompt) : undefined,
    onStart(read) {
      soFar = read;
    },
  });
  stopWatching();
  if (!outcome || isFailure(outcome)) return outcome;

  const decision = decide(outcome);
  record(outcome, decision);
  for (const event of eventsOf(isSummary ? [] : outcome.content, decision, settings.streaming)) session.emit(event);
  await session.checkpointSpend();
  return undefined;
}

function send(session: Session, prompt: Prompt, options: SendOptions): Promise<Outcome | undefined> {
  const { signal, model, settings } = session;
  if (settings.driver) return sendThrough(settings.driver, session, prompt, options);
  return model.provider.prepare(prompt).send({ ...options, signal });
}

/** Resolves to nothing if the driver has suspended the run. */
async function sendThrough(
  driver: Driver,
  session: Session,
  prompt: Prompt,
  options: SendOptions,
): Promise<Outcome | undefined> {
  const { state, signal, model } = session;
  const { parentCallId } = session.settings;
  const request = model.provider.prepare(prompt);
  const outcome = await driver.send({
    ...request,
    client: model.client,
    maxTokens: prompt.maxTokens,
    parentCallId,
    step: state.current.turns.length,
    signal,
    hasFallback: (failure) => session.fallbackFor(endingOf(failure)) !== undefined,
    send: (own) => request.send({ ...options, signal, ...own }),
  });
  if (!outcome && !signal?.aborted) session.suspend();
  return outcome;
}

/** Removes the cause from the conversation, so that the loop asks again, or else ends the run. */
function onFailure(session: Session, failure: Failure): Ending | undefined {
  const { state } = session;
  const { messages, turns, progress } = state.current;
  const { kind, error } = failure;
  if (kind === "thinking_unbound" && messages.flatMap(blocksOf).some(isThinking)) {
    state.replaceMessages(0, withoutBlocks(messages, isThinking));
    return undefined;
  }
  // A summary or a larger model loses less than a result that is dropped, so the loop tries those first.
  const hasOtherWay = possibleCuts(session).length > 0 || session.fallbackFor(endingOf(failure)) !== undefined;
  const isRefused = kind === "too_large" || kind === "bad_media" || (kind === "too_long" && !hasOtherWay);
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
