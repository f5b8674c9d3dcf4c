import { invokeCallback } from "../../base/callback.js";
import { deepFreeze } from "../../base/json.js";
import type { Call, PendingCall, Rejected, Run, Stop, SucceededCall } from "../../record/run.js";

/** The `events` option of a run. */
export type EventSet = "all" | undefined;

/**
 * What a run reports as it goes. Only the `stop` event carries anything that has been validated as a result.
 *
 * @typeParam Events `"all"` for a run with `events: "all"`.
 * @typeParam Draft The `finish` schema's input.
 */
export type RunEvent<
  P = unknown,
  C extends Call = Call,
  Events extends EventSet = undefined,
  V = unknown,
  Draft = unknown,
> =
  /** A request is about to be sent. Steps count from 1. */
  | { readonly type: "step"; readonly step: number }
  /** Text from the model: in pieces under `stream`, whole under `run`. */
  | { readonly type: "text"; readonly text: string }
  | (Events extends "all" ? CheckedCall<C> | ExtraEvent : { readonly type: "tool_call" } & PendingCall)
  | ({ readonly type: "tool_result" } & C)
  /** A result went back to the model. */
  | ({ readonly type: "rejection" } & Rejected)
  /** Drop the text and partial payload shown since the last `step`: that reply will not be used. */
  | { readonly type: "discarded"; readonly reason: string }
  /** The result as far as it has arrived. It may be cut off, invalid, or rejected later. */
  | { readonly type: "partial_payload"; readonly unvalidated: DeepPartial<Draft> }
  /** Always the last event. */
  | { readonly type: "stop"; readonly stop: Stop; readonly run: Run<P, C, V> };

/** A value of which any part, at any depth, may still be missing. A text may be cut short, so an enum is any string. */
type DeepPartial<T> = T extends string
  ? string
  : T extends readonly (infer Item)[]
    ? DeepPartial<Item>[]
    : T extends object
      ? { [K in keyof T]?: DeepPartial<T[K]> }
      : T;

/** A call that has passed its schema and is about to run. One that is refused has only its `tool_result`. */
type CheckedCall<C> =
  C extends SucceededCall<infer Name, infer Input>
    ? { readonly type: "tool_call"; readonly id: string; readonly name: Name; readonly input: Input }
    : never;

type ExtraEvent =
  /** In pieces under `stream`, whole under `run`. */
  | { readonly type: "thinking"; readonly text: string }
  /** The API has run one of its own tools, such as web search. */
  | { readonly type: "server_tool"; readonly id: string; readonly name: string; readonly input: unknown }
  /** The model `to` takes over a run that would have ended with `stop`. */
  | { readonly type: "fallback"; readonly from: string; readonly to: string; readonly stop: Stop }
  /** From now on the model sees this summary in place of the older turns. */
  | { readonly type: "compacted"; readonly summary: string };

export type AnyEvent = RunEvent<unknown, Call, EventSet>;

const EXTRA_EVENTS: readonly string[] = [
  "thinking",
  "server_tool",
  "fallback",
  "compacted",
] satisfies ExtraEvent["type"][];

export interface Listening {
  readonly events?: EventSet;
  readonly onEvent?: ((event: AnyEvent) => unknown) | undefined;
}

/** Returns a function that tells the caller of an event. After a halt, the caller hears nothing but the stop. */
export function emitter({ onEvent, events }: Listening, signal?: AbortSignal): (event: AnyEvent) => void {
  return (event) => {
    const isWanted = events === "all" || !EXTRA_EVENTS.includes(event.type);
    if (!onEvent || !isWanted || (signal?.aborted && event.type !== "stop")) return;
    // Most events share their parts with the run's state, so they are frozen.
    const shown = event.type === "partial_payload" ? event : deepFreeze(event);
    // A listener is not awaited, and its errors are ignored.
    invokeCallback("onEvent", () => onEvent(shown)).catch(() => {});
  };
}
