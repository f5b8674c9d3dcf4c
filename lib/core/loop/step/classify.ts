// What a reply means. The stop reason is read first, so nothing is ever taken from a reply that broke off.

import { withoutUndefined } from "../../base/json.js";
import { isBlank } from "../../base/text.js";
import type { Prompt, Reply } from "../../model/provider.js";
import { textsOf, toolUses } from "../../record/content.js";
import type { Ending, Stop } from "../../record/run.js";

export type ClassifiedReply =
  | { readonly kind: "calls" }
  | { readonly kind: "text"; readonly text: string }
  /** The API has paused its own tools, and goes on when it is asked again. */
  | { readonly kind: "pause" }
  | Unusable;

/** A reply that is paid for and kept out of the conversation. */
export interface Unusable {
  readonly kind: "unusable";
  /** A stop's name, `broken_stream` or `no_summary`. */
  readonly reason: string;
  /** How the run ends unless a remedy is found. Absent if this reply does not end it. */
  readonly ending?: Ending | undefined;
}

export const BROKEN_STREAM = "broken_stream";
/** The reasons for which a reply was billed and yet never arrived whole. */
export const NOT_RECEIVED = ["api_error", BROKEN_STREAM, "deadline", "interrupted"];
/** The stops that have the same name as one of the API's stop reasons. */
export const API_STOPS: readonly Stop[] = [
  "max_tokens",
  "refusal",
  "stop_sequence",
  "model_context_window_exceeded",
  "schema_enforcement_failed",
];

export function classify(reply: Reply, { format }: Prompt): ClassifiedReply {
  const { stopReason, content, failure } = reply;
  const hasCalls = toolUses(content).length > 0;
  if (failure)
    return unusable(reply, "api_error", reply.brokeOff && failure.error.retryable ? BROKEN_STREAM : undefined);

  switch (stopReason) {
    case "tool_use":
      return hasCalls ? { kind: "calls" } : unusable(reply, "unknown_stop_reason");
    case "end_turn": {
      if (hasCalls) return unusable(reply, "unknown_stop_reason");
      const texts = outputTexts(reply);
      // Under a format, earlier text blocks are narration around server tools.
      return { kind: "text", text: format ? (texts.findLast((text) => !isBlank(text)) ?? "") : texts.join("") };
    }
    case "pause_turn":
      return hasCalls ? unusable(reply, "unknown_stop_reason") : { kind: "pause" };
    default:
      return unusable(reply, API_STOPS.find((stop) => stop === stopReason) ?? "unknown_stop_reason");
  }
}

export function unusable(reply: Reply, stop: Stop, reason: string = stop): Unusable {
  const { stopDetails, failure } = reply;
  const partial = outputTexts(reply).join("") || undefined;
  return { kind: "unusable", reason, ending: withoutUndefined({ stop, partial, stopDetails, error: failure?.error }) };
}

/** The reply's texts without its narration. Each piece of narration removes one text, since the answer may repeat it. */
function outputTexts({ content, narration = [] }: Reply): string[] {
  return narration.reduce(
    (rest, piece) => (rest.includes(piece) ? rest.toSpliced(rest.indexOf(piece), 1) : rest),
    textsOf(content),
  );
}
