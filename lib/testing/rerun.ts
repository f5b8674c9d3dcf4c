// A stored result as the replies that led to it.

import { isObject, type JsonObject, valueAt } from "../base/json.js";
import type { Request } from "../model/client.js";
import { blocksOf, toolUses } from "../record/content.js";
import type { Run, Turn } from "../record/run.js";
import { WRAPPER } from "../schema/wire.js";
import type { Exchange } from "./http.js";

/** Turns that a halt or the connection ended, and not the model. */
const CUT_SHORT = ["broken_stream", "api_error", "deadline", "interrupted"];

/** Each exchange is a function of its request, since an old record's final call can be rebuilt only with its format. */
export function exchangesOf(run: Run): ((request: Request) => Exchange)[] {
  const replies = run.turns
    .filter(({ reason = "", discarded }) => !(discarded && CUT_SHORT.includes(reason)))
    .map(
      (turn) =>
        (request: Request): Exchange => ({ response: toMessage(run, turn, request) }),
    );
  const { status = run.stop === "api_error" ? 500 : undefined, message } = run.error ?? {};
  return status === undefined
    ? replies
    : [...replies, () => ({ status, response: { type: "error", error: { message } } })];
}

function toMessage(run: Run, turn: Turn, request: Request): JsonObject {
  const { usage, model = run.model, discarded, message } = turn;
  const text = turn.text ?? (turn.finalCall ? finalText(run, turn, request) : undefined);
  const content =
    discarded ?? (text === undefined ? blocksOf(run.messages[message ?? -1]) : [{ type: "text" as const, text }]);
  // From the decision, since `apiStopReason` may be another API's word.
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
    stop_reason: discarded && turn.reason !== "no_summary" ? turn.reason : ending,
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
