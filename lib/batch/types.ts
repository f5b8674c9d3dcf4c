import type Anthropic from "@anthropic-ai/sdk";

export type Batches = Pick<Anthropic["messages"]["batches"], "create" | "retrieve" | "results">;

/** What the API wants with every call about a batch, and not in the batch's requests. */
export interface Scope {
  readonly workspace_id: string | undefined;
  readonly headers: Record<string, string>;
}

/** The options of `batchClient`. */
export interface BatchOptions {
  /** How often to ask whether a batch has ended. By default after a second, then less often, down to once a minute. */
  pollMs?: number | undefined;
  /** A batch is sent once no request has come for this long. By default 200 ms, or a hundredth of the last batch's time. */
  gatherMs?: number | undefined;
  /**
   * A file that lists what was submitted. After a restart, a request that is listed waits for its batch and is not
   * paid for again. Delete the file when the job is done, or the same requests will get the same replies.
   */
  journal?: string | undefined;
  /** How often a request that expired, or failed for a transient reason, is sent again. @default 2 */
  retries?: number | undefined;
  /** Requests in one batch. By default the API's limit, 100,000. */
  maxRequests?: number | undefined;
  /** The size of one batch. By default just under the API's limit of 256 MB. */
  maxBytes?: number | undefined;
  /** Hears what the client is waiting for, after each submission and each poll. A throw does no harm. */
  onStatus?: ((status: BatchStatus) => void) | undefined;
}

/** What a `batchClient` is waiting for. */
export interface BatchStatus {
  /** The open batches, each with the number of requests that wait for it. */
  readonly batches: readonly { readonly id: string; readonly waiting: number }[];
}
