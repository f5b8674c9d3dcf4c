// One paid call: ask the model, count the reply, and put it where it belongs.

import { withoutUndefined } from "../base/json.js";
import { isBlank } from "../base/text.js";
import { sleep } from "../base/waiting.js";
import { ask, type Streaming } from "../model/ask.js";
import { isCapRefused, isPromptTooLong } from "../model/errors.js";
import { readPartialJson } from "../model/partial-json.js";
import { costOf, toUsage } from "../model/prices.js";
import type { Reply } from "../model/reply.js";
import { isThinking, textsOf } from "../record/content.js";
import type { Block, Ending, Message, RunError, Turn } from "../record/run.js";
import { breaksIn, classify, type Decision } from "./classify.js";
import { buildRequest } from "./request.js";
import { checkpoint, emit, type Session, spend, stayAlive } from "./session.js";

const STREAM_BACKOFF_MS = 200;

export async function step(session: Session): Promise<Ending | undefined> {
  const { plan, state } = session;
  const { turns, progress } = state;
  const breaks = breaksIn(turns);
  if (breaks > 0) await sleep(STREAM_BACKOFF_MS * breaks, session.signal);
  emit(session, { type: "step", step: turns.length + 1 });
  stayAlive(session);

  const request = buildRequest(session);
  const finalCall = progress.finalCall !== undefined;
  const wantsJson = finalCall || plan.exit === "format";
  const askedAt = performance.now();
  const reply = await ask(
    session.client,
    request,
    session.signal,
    session.streaming ? listen(session, wantsJson, askedAt) : undefined,
  );
  if (session.halted) return undefined;
  session.arriving = undefined;
  if (!("content" in reply)) return failure(session, reply);

  const decision = classify(reply, {
    turns,
    atCeiling: request.max_tokens >= plan.maxTokensCeiling,
    wantsJson,
    finalCall,
  });
  const turn = record(session, reply, decision, askedAt);
  if (session.onEvent && !session.streaming)
    for (const text of textsOf(reply.content)) emit(session, { type: "text", text });
  if (turn.reason) emit(session, { type: "discarded", reason: turn.reason });
  await checkpoint(session);
  return undefined;
}

export function record(session: Session, reply: Reply, decision: Decision, askedAt: number): Turn {
  const { plan, state } = session;
  const { messages, progress } = state;
  const usage = toUsage(reply.usage);
  spend(session, usage, plan.price && costOf(reply.usage, plan.price, usage));

  const isKept = decision.kind !== "retry" && decision.kind !== "stop";
  const content = isKept && !progress.finalCall ? sendable(reply.content, messages) : [];
  const turn: Turn = withoutUndefined({
    requestId: reply.requestId,
    usage,
    ms: Math.round(performance.now() - askedAt),
    apiStopReason: reply.stopReason,
    decision: decision.kind === "pause" ? "continue" : isKept ? "open" : decision.kind,
    reason: decision.kind === "retry" ? decision.reason : decision.kind === "stop" ? decision.ending.stop : undefined,
    message: content.length > 0 ? messages.length : undefined,
    discarded: isKept ? undefined : reply.content,
    finalCall: progress.finalCall && true,
  });
  state.turns.push(turn);
  if (content.length > 0) messages.push({ role: "assistant", content });

  if (isKept) progress.container = reply.container ?? progress.container;
  if (turn.reason === "max_tokens") progress.cutOffs++;
  if (decision.kind === "calls") progress.open = { kind: "calls", started: [], answers: [], approvals: [] };
  if (decision.kind === "text" || decision.kind === "stop") progress.open = decision;
  return turn;
}

/** The reply less what the API would refuse to take back: blank text, thinking at the end, an id that is not its own. */
function sendable(content: Block[], history: readonly Message[]): Block[] {
  const blocks = content.filter((block) => block.type !== "text" || !isBlank(block.text));
  const end = blocks.findLastIndex((block) => !isThinking(block)) + 1;
  const taken = new Set<string>();
  const isTaken = (id: string): boolean =>
    taken.has(id) ||
    history.some(
      ({ content }) => typeof content !== "string" && content.some((old) => old.type === "tool_use" && old.id === id),
    );
  return blocks.slice(0, end).map((block) => {
    if (block.type !== "tool_use") return block;
    let id = block.id.replace(/[^\w-]/g, "_");
    while (!id || isTaken(id)) id += `_${history.length}_${taken.size}`;
    taken.add(id);
    return id === block.id ? block : { ...block, id };
  });
}

function failure({ state: { turns, progress } }: Session, error: RunError): Ending {
  if (isPromptTooLong(error)) return { stop: "model_context_window_exceeded", error };
  if (progress.cutOffs === 0 || !isCapRefused(error)) return { stop: "api_error", error };
  // A resumed run goes back to the last cap that the model took.
  progress.cutOffs--;
  return withoutUndefined({ stop: "max_tokens", error, partial: partialOf(turns.at(-1)) });
}

export function partialOf(turn: Turn | undefined): string | undefined {
  return textsOf(turn?.discarded ?? []).join("") || undefined;
}

function listen(session: Session, wantsJson: boolean, askedAt: number): Streaming {
  const { finishName, finish } = session.plan;
  let text = "";
  let shownLength = 0;
  const showPartial = (json: string): void => {
    // Past a few kilobytes, only after it has grown by a share, or the parsing would be quadratic.
    if (json.length > 4096 && json.length >= shownLength && json.length < shownLength * 1.05) return;
    shownLength = json.length;
    const unvalidated = finish?.unwrap(readPartialJson(json));
    if (unvalidated !== undefined) emit(session, { type: "partial_payload", unvalidated });
  };
  return {
    opened(assembly) {
      session.arriving = { assembly, askedAt };
    },
    text(delta) {
      emit(session, { type: "text", text: delta });
      if (!wantsJson) return;
      text += delta;
      showPartial(text);
    },
    toolInput(name, json) {
      if (name === finishName) showPartial(json);
    },
  };
}
