// The kinds of request. Each is one value that says how to build its prompt, read its reply and record it.

import type { Failure, Prompt, Reply } from "../../model/provider.js";
import { textsOf } from "../../record/content.js";
import type { Ending, Open, Turn } from "../../record/run.js";
import { visibleMessages } from "../../record/summary.js";
import { transcriptMessage } from "../../record/transcript.js";
import { modelOf } from "../session/models.js";
import type { Plan } from "../session/plan.js";
import type { Session } from "../session/session.js";
import { type ClassifiedReply, classify, unusable } from "./classify.js";

export interface RequestKind {
  prompt(session: Session): Prompt;
  read(reply: Reply, prompt: Prompt): ClassifiedReply;
  /** @param turn The reply's turn, with the fields that every kind has. */
  record(session: Session, turn: Turn, reply: Reply, classified: ClassifiedReply): void;
  /** What listeners hear: the request's `step` and the reply's text, the step alone, or nothing. */
  readonly events: "step_and_text" | "step" | "none";
  /** Samples go out together and have the same bytes, so each has a step number of its own to tell it from the others. */
  readonly sampleStep?: number;
}

/** A step of the task itself. Its reply joins the conversation. */
export const WORK: RequestKind = {
  prompt(session) {
    const { plan, state, settings } = session;
    const { container, vote } = state.current.progress;
    const model = modelOf(session);
    return {
      model: model.name,
      params: model.params,
      prices: plan.prices,
      system: settings.system,
      tools: model.tools,
      isFinalCall: false,
      streamedTool: settings.streaming ? plan.finishName : undefined,
      format: plan.exit === "format" ? model.format : undefined,
      // A vote repeats the request that gave the first payload, so it leaves that payload out.
      messages: visibleMessages(state.current, vote?.messages),
      maxTokens: outputCap(session),
      cache: plan.cache,
      container,
    };
  },
  read: classify,
  record({ state }, turn, reply, classified) {
    if (classified.kind === "unusable") state.addTurn(turn, openOf(classified));
    else state.addReply(turn, reply, openOf(classified));
  },
  events: "step_and_text",
};

/** Asks for the payload alone, in a fresh conversation that has no tools and holds the transcript as data. */
export const FINAL_CALL: RequestKind = {
  prompt(session) {
    const work = WORK.prompt(session);
    const { attempts = [] } = session.state.current.progress.finalCall ?? {};
    return {
      ...work,
      isFinalCall: true,
      format: modelOf(session).format,
      messages: [transcriptMessage(work.messages), ...attempts],
      // Only a vote sends the transcript a second time.
      cache: work.cache === "conversation" && !session.plan.vote ? "prefix" : work.cache,
    };
  },
  read(reply, prompt) {
    const classified = classify(reply, prompt);
    return classified.kind === "calls" || classified.kind === "pause"
      ? unusable(reply, "unknown_stop_reason")
      : classified;
  },
  record({ state }, turn, reply, classified) {
    const text = classified.kind === "text" ? textsOf(reply.content).join("") : undefined;
    state.addTurn({ ...turn, text, finalCall: true }, openOf(classified));
  },
  events: "step_and_text",
};

export function outputCap({ plan, state }: Session): number {
  const { loweredCap, cutOffs } = state.current.progress;
  return loweredCap ?? doubledCap(plan, cutOffs);
}

export function doubledCap({ maxTokens, maxTokensCeiling }: Plan, times: number): number {
  return Math.min(maxTokens * 2 ** times, maxTokensCeiling);
}

/** The kind of request that asks for the run's answer now. */
export function mainRequest({ state }: Session): RequestKind {
  return state.current.progress.finalCall ? FINAL_CALL : WORK;
}

/** What the loop must act on before it asks again. Calls are opened by the state, which gives them their final ids. */
export function openOf(classified: ClassifiedReply): Open | undefined {
  switch (classified.kind) {
    case "text":
      return classified;
    case "calls":
    case "pause":
      return undefined;
    case "unusable":
      return classified.ending && { kind: "stop", ending: classified.ending };
  }
}

/** Something that ends the run unless a remedy is found. */
export interface Setback {
  readonly ending: Ending;
  /** Set if a request got no reply. */
  readonly failure?: Failure;
  /** The request that went wrong, if one did. */
  readonly request?: RequestKind | undefined;
}
