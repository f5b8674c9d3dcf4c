import { withoutUndefined } from "../base/json.js";
import { isBlank } from "../base/text.js";
import type { Reply } from "../model/provider.js";
import { textsOf, toolUses } from "../record/content.js";
import type { Open, Stop, Turn } from "../record/run.js";

export interface Decision {
  readonly name: Turn["decision"];
  /** Why the reply is kept out of the conversation, if it is. */
  readonly discardReason?: string;
  /** What the loop must act on before it asks again. */
  readonly open?: Open;
}

interface Situation {
  /** The turns before this one. */
  turns: readonly Turn[];
  isAtCeiling: boolean;
  wantsJson: boolean;
  isFinalCall: boolean;
}

const BROKEN_STREAM = "broken_stream";
const STREAM_RETRIES = 2;

/** What a reply means. The stop reason is read first, so nothing is ever taken from a turn that broke off. */
export function classify(reply: Reply, { turns, isAtCeiling, wantsJson, isFinalCall }: Situation): Decision {
  const { stopReason, stopDetails, content, failure, narration = [] } = reply;
  const texts = textsOf(content).filter((text) => !narration.includes(text));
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
      const text = wantsJson ? (texts.findLast((text) => !isBlank(text)) ?? "") : texts.join("");
      return { name: "open", open: { kind: "text", text } };
    }
    case "pause_turn":
      return hasCalls || isFinalCall ? stop("unknown_stop_reason") : { name: "continue" };
    case "max_tokens":
      return isAtCeiling ? stop(stopReason) : retry(stopReason);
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

/** The turns that were discarded and asked again since the last one that was not. */
function retriesIn(turns: readonly Turn[]): readonly Turn[] {
  return turns.slice(turns.findLastIndex(({ decision }) => decision !== "retry") + 1);
}

export function breaksIn(turns: readonly Turn[]): number {
  return retriesIn(turns).filter(({ reason }) => reason === BROKEN_STREAM).length;
}
