import type { Client } from "../model/client.js";
import type { Outcome, Prompt, SendOptions } from "../model/provider.js";
import type { Delta } from "../record/delta.js";

/**
 * How a dataset or a queue's worker controls a run. Each method can suspend it: the run then lets the calls in flight
 * finish and ends as `interrupted`, and the driver continues it later from its last checkpoint.
 */
export interface Driver {
  /** Sends a request when it may, and again if it sees fit. Resolves to nothing to suspend the run. */
  send(request: PendingRequest): Promise<Outcome | undefined>;
  /** `false` suspends the run. */
  mayStartCalls(): boolean;
  /** Stores a checkpoint. `false` says that it could not, and suspends the run. */
  save(delta: Delta): boolean | Promise<boolean>;
}

export interface PendingRequest {
  readonly prompt: Prompt;
  readonly client: Client;
  /** As it goes to the SDK. */
  readonly body: object;
  /** How many replies the run has had. */
  readonly step: number;
  /** Aborts when the run is halted. */
  readonly signal: AbortSignal;
  send(options?: SendOptions): Promise<Outcome>;
}
