// Rebuilds the API's replies from a stored run, for `replayClient`.

import { isObject, type JsonObject, valueAt } from "../core/base/json.js";
import { assert } from "../core/base/misuse.js";
import { compaction } from "../core/base/wording.js";
import { API_STOPS, NOT_RECEIVED } from "../core/loop/step/classify.js";
import type { Request } from "../core/model/client.js";
import { blocksOf, textsOf, toolUses } from "../core/record/content.js";
import type { Run, RunError, Turn } from "../core/record/run.js";
import { WRAPPER } from "../core/schema/wire.js";
import type { Exchange } from "./http.js";

/** Reasons for discarding a reply that correspond to one of the API's stop reasons. */
const API_STOP_REASONS: string[] = [...API_STOPS, "unknown_stop_reason"];

const OUTAGE = { status: 529, message: "A fallback took over here." };
const OVERFLOW = { status: 400, message: "prompt is too long" };
const NO_SUMMARY = { status: 400, message: "The stored run has no summary here." };

/** Returns a function that gives the stored run's next reply, or `undefined` when there are no more. */
export function replyAs(run: Run): (request: Request) => Exchange | undefined {
  const { earlierTurns, followUp = 0, inputMessages = 1 } = run.progress;
  // `followUp` is also set when a held message joins a run. Only a true follow-up comes after another run's replies.
  const ownReplies = new Set(run.turns.map(({ message }) => message));
  const isFollowUp = run.messages.some(
    ({ role }, at) => role === "assistant" && at >= inputMessages && at < followUp && !ownReplies.has(at),
  );
  const replies = [...run.turns.entries()].filter(
    ([, { reason = "", discarded }]) => !(discarded && NOT_RECEIVED.includes(reason)),
  );
  const replyCount = replies.length;
  return (request) => {
    const isFirst = replies.length === replyCount;
    assert(
      !isFirst || !isFollowUp || request.messages.length > inputMessages,
      "This result answers a follow-up, so its replies do not fit a new run. Replay it with `agent.resume(earlier, { message, client })`.",
    );
    const [index = Infinity, turn] = replies[0] ?? [];
    // The record has no turn for a failed request that led to a fallback, nor for a fallback that failed to improve on
    // the payload. An outage is simulated in both cases.
    const needsFallback = earlierTurns !== undefined && index >= earlierTurns && request.model !== run.model;
    if (needsFallback || (!turn && earlierTurns !== undefined && run.confidence !== undefined)) return toError(OUTAGE);
    // The record also has no turn for the overflow that led to a summary, or for a request for a summary that failed.
    const asksForSummary = textsOf(blocksOf(request.messages.at(-1))).at(-1) === compaction.instruction;
    if (turn && asksForSummary !== Boolean(turn.summary)) return toError(asksForSummary ? NO_SUMMARY : OVERFLOW);
    replies.shift();
    if (turn) return { response: toMessage(run, turn, request) };
    return run.stop === "api_error" || run.error?.status ? toError(run.error) : undefined;
  };
}

function toError({ status = 500, message }: Partial<RunError> = {}): Exchange {
  return { status, response: { type: "error", error: { message } } };
}

function toMessage(run: Run, turn: Turn, request: Request): JsonObject {
  const { usage, model = run.model, discarded, message } = turn;
  const text = turn.text ?? (turn.finalCall ? finalText(run, turn, request) : undefined);
  const content =
    discarded ?? (text === undefined ? blocksOf(run.messages[message ?? -1]) : [{ type: "text" as const, text }]);
  // The stop reason is derived from the turn, because `apiStopReason` may be in another API's vocabulary.
  const ending =
    toolUses(content).length > 0
      ? "tool_use"
      : turn.decision === "continue" && !turn.summary
        ? "pause_turn"
        : "end_turn";
  return {
    type: "message",
    role: "assistant",
    model,
    content,
    stop_reason: discarded && API_STOP_REASONS.includes(turn.reason ?? "") ? turn.reason : ending,
    stop_details: turn === run.turns.at(-1) ? run.stopDetails : undefined,
    usage: {
      input_tokens: usage.inputTokens,
      output_tokens: usage.outputTokens,
      cache_read_input_tokens: usage.cacheReadTokens,
      cache_creation_input_tokens: usage.cacheWriteTokens,
    },
  };
}

function finalText({ payloadInput }: Run, { rejected }: Turn, { output_config }: Request): string {
  if (rejected) return typeof rejected.input === "string" ? rejected.input : JSON.stringify(rejected.input);
  const keysOf = (value: unknown): string => (isObject(value) ? Object.keys(value).join() : "");
  const isWrapped =
    keysOf(valueAt(output_config, ["format", "schema", "properties"])) === WRAPPER && keysOf(payloadInput) !== WRAPPER;
  return JSON.stringify(isWrapped ? { [WRAPPER]: payloadInput } : payloadInput) ?? "";
}
