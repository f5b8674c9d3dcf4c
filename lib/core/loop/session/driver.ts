import type { Client } from "../../model/client.js";
import type { Failure, ModelRequest, Outcome, SendOptions } from "../../model/provider.js";
import type { Checkpoint } from "../../record/run.js";

/**
 * How a dataset or a queue's worker controls a run. Each method can suspend it: the run then lets the calls in flight
 * finish and ends as `interrupted`, and the driver continues it later from its last checkpoint.
 */
export interface Driver {
  /** Sends a request when the driver has room for it, and may retry it. Resolving to nothing suspends the run. */
  send(request: PendingRequest): Promise<Outcome | undefined>;
  /** Asked before tools start. `false` suspends the run. */
  mayStartCalls(): boolean;
  /** Stores a checkpoint. `false` says that it could not, and suspends the run. */
  save(checkpoint: Checkpoint): boolean | Promise<boolean>;
  /** Set if the run can be taken away from this process. It holds for child agents too. */
  readonly guard?: Guard | undefined;
}

export interface Guard {
  /** Asked at the last moment before a tool is invoked. `false` suspends the run. */
  mayInvoke(): boolean;
  /** The same for a call that is tried again. No checkpoint comes before that, so this asks the store. */
  mayInvokeAgain(): Promise<boolean>;
  /** Halts the run if its lease has run out. A process that was frozen goes on with its work before any timer fires. */
  checkClock(): void;
  /** Hears that a tool has returned or thrown, also if the run has ended since. */
  onReturned(tool: string): void;
}

export interface PendingRequest extends Pick<ModelRequest, "body" | "costOf"> {
  readonly client: Client;
  readonly maxTokens: number;
  /** For a child agent's request: the call that started the child. */
  readonly parentCallId: string | undefined;
  /** A number that no other request of the run has: how many replies came before it, or a sample's own. */
  readonly step: number;
  /** Aborts when the run is halted, if it can be. */
  readonly signal: AbortSignal | undefined;
  /** Whether another model would take over if the request ended so. */
  hasFallback(failure: Failure): boolean;
  send(options?: SendOptions): Promise<Outcome>;
}

/** A child agent's requests pass its parent's driver. Its run is part of one call, so it is not stored by itself. */
export function childDriver(parent: Driver | undefined): Driver {
  return {
    send: (request) => (parent ? parent.send(request) : request.send()),
    mayStartCalls: () => true,
    save: () => true,
    guard: parent?.guard,
  };
}
