import { withoutUndefined } from "../base/json.js";
import { isBlank } from "../base/text.js";
import type { Reply } from "../model/reply.js";
import { textsOf, toolUses } from "../record/content.js";
import type { Ending, Stop, Turn } from "../record/run.js";

export type Decision =
  | { kind: "calls" }
  | { kind: "text"; text: string }
  | { kind: "pause" }
  | { kind: "retry"; reason: string }
  | { kind: "stop"; ending: Ending };

interface Situation {
  /** The turns before this one. */
  turns: readonly Turn[];
  atCeiling: boolean;
  wantsJson: boolean;
  finalCall: boolean;
}

const BROKEN_STREAM = "broken_stream";
const STREAM_RETRIES = 2;

/** What a reply means. The stop reason is read first, so nothing is ever taken from a turn that broke off. */
export function classify(reply: Reply, { turns, atCeiling, wantsJson, finalCall }: Situation): Decision {
  const { stopReason, stopDetails, content, broken } = reply;
  const texts = textsOf(content);
  const stop = (stop: Stop): Decision => ({
    kind: "stop",
    ending: withoutUndefined({ stop, partial: texts.join("") || undefined, stopDetails, error: broken }),
  });
  const retry = (reason: string): Decision => ({ kind: "retry", reason });

  if (broken) return broken.retryable && breaksIn(turns) < STREAM_RETRIES ? retry(BROKEN_STREAM) : stop("api_error");
  const hasCalls = toolUses(content).length > 0;
  switch (stopReason) {
    case "tool_use":
      return hasCalls && !finalCall ? { kind: "calls" } : stop("unknown_stop_reason");
    case "end_turn":
      if (hasCalls) return stop("unknown_stop_reason");
      // Under a format, earlier text blocks are narration around server tools.
      return { kind: "text", text: wantsJson ? (texts.findLast((text) => !isBlank(text)) ?? "") : texts.join("") };
    case "pause_turn":
      return hasCalls || finalCall ? stop("unknown_stop_reason") : { kind: "pause" };
    case "max_tokens":
      return atCeiling ? stop(stopReason) : retry(stopReason);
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
