import { withoutUndefined } from "../base/json.js";
import { isBlank } from "../base/text.js";
import type { Prompt, Reply } from "../model/provider.js";
import { textsOf, toolUses } from "../record/content.js";
import type { Open, Stop, Summary, Turn } from "../record/run.js";
import type { Plan } from "./plan.js";

export interface Decision {
  readonly name: Turn["decision"];
  /** Why the reply is kept out of the conversation, if it is. */
  readonly discardReason?: string;
  /** What the loop must act on before it asks again. */
  readonly open?: Open;
  readonly summary?: Summary;
}

/** The run before this reply. */
interface Situation {
  readonly plan: Plan;
  readonly state: { readonly current: { readonly turns: readonly Turn[] } };
}

export const NO_SUMMARY = "no_summary";
const BROKEN_STREAM = "broken_stream";
const STREAM_RETRIES = 2;

/** What a reply means. The stop reason is read first, so nothing is ever taken from a turn that broke off. */
export function classify(
  reply: Reply,
  { maxTokens, format, isFinalCall }: Prompt,
  { plan, state }: Situation,
): Decision {
  const { turns } = state.current;
  const { stopReason, stopDetails, content, failure, narration = [] } = reply;
  const texts = withoutNarration(textsOf(content), narration);
  const hasCalls = toolUses(content).length > 0;
  const retry = (reason: string): Decision => ({ name: "retry", discardReason: reason });
  const stop = (stop: Stop): Decision => {
    const ending = withoutUndefined({ stop, partial: texts.join("") || undefined, stopDetails, error: failure?.error });
    return { name: "stop", discardReason: stop, open: { kind: "stop", ending } };
  };

  if (failure) {
    return reply.brokeOff && failure.error.retryable && breaksIn(turns) < STREAM_RETRIES
      ? retry(BROKEN_STREAM)
      : stop("api_error");
  }
  switch (stopReason) {
    case "tool_use":
      if (!hasCalls || isFinalCall) return stop("unknown_stop_reason");
      return { name: "open", open: { kind: "calls", started: [], answers: [], approvals: [] } };
    case "end_turn": {
      if (hasCalls) return stop("unknown_stop_reason");
      // Under a format, earlier text blocks are narration around server tools.
      const text = format ? (texts.findLast((text) => !isBlank(text)) ?? "") : texts.join("");
      return { name: "open", open: { kind: "text", text } };
    }
    case "pause_turn":
      return hasCalls || isFinalCall ? stop("unknown_stop_reason") : { name: "continue" };
    case "max_tokens":
      return maxTokens >= plan.maxTokensCeiling ? stop(stopReason) : retry(stopReason);
    case "schema_enforcement_failed":
      return retriesIn(turns).at(-1)?.reason === stopReason ? stop(stopReason) : retry(stopReason);
    case "refusal":
    case "stop_sequence":
    case "model_context_window_exceeded":
      return stop(stopReason);
    default:
      return stop("unknown_stop_reason");
  }
}

/** The same for the reply to a request for a summary, which must be text and nothing else. */
export function classifySummary(
  reply: Reply,
  prompt: Prompt,
  situation: Situation,
  toSummary: (text: string) => Summary,
): Decision {
  const decision = classify(reply, prompt, situation);
  const { open, discardReason } = decision;
  if (discardReason) return decision;
  if (open?.kind === "text" && !isBlank(open.text)) return { name: "continue", summary: toSummary(open.text) };
  if (!prompt.forbidsCalls) return { name: "retry", discardReason: NO_SUMMARY };
  const stop = "unknown_stop_reason";
  const error = {
    name: "NoSummary",
    message: "The model was asked twice for a summary, and wrote none.",
    retryable: false,
  };
  return { name: "stop", discardReason: stop, open: { kind: "stop", ending: { stop, error } } };
}

/** Each piece of narration removes one text, since the answer may repeat it. */
function withoutNarration(texts: string[], narration: readonly string[]): string[] {
  return narration.reduce(
    (rest, piece) => (rest.includes(piece) ? rest.toSpliced(rest.indexOf(piece), 1) : rest),
    texts,
  );
}

/** The turns that were discarded and asked again since the last one that was not. */
function retriesIn(turns: readonly Turn[]): readonly Turn[] {
  return turns.slice(turns.findLastIndex(({ decision }) => decision !== "retry") + 1);
}

export function breaksIn(turns: readonly Turn[]): number {
  return retriesIn(turns).filter(({ reason }) => reason === BROKEN_STREAM).length;
}
