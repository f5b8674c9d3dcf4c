import type { Call, PendingCall, Rejected, Run, Stop } from "../record/run.js";

/** What a run reports as it goes. Only the `stop` event carries anything that has been validated as a result. */
export type RunEvent<P = unknown, C extends Call = Call> =
  /** A request is about to be sent. Steps count from 1. */
  | { readonly type: "step"; readonly step: number }
  /** Text from the model: in pieces under `stream`, whole under `run`. */
  | { readonly type: "text"; readonly text: string }
  | ({ readonly type: "tool_call" } & PendingCall)
  | ({ readonly type: "tool_result" } & C)
  /** A result went back to the model. */
  | ({ readonly type: "rejection" } & Rejected)
  /** Drop the text and partial payload shown since the last `step`: that reply will not be used. */
  | { readonly type: "discarded"; readonly reason: string }
  /** The result as far as it has arrived. It may be cut off, invalid, or rejected later. */
  | { readonly type: "partial_payload"; readonly unvalidated: unknown }
  /** Always the last event. */
  | { readonly type: "stop"; readonly stop: Stop; readonly run: Run<P, C> };
