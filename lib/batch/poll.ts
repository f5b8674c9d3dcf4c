import type Anthropic from "@anthropic-ai/sdk";
import { sleep } from "../base/waiting.js";
import { toFailure } from "../model/anthropic/errors.js";
import type { Batches, Scope } from "./types.js";

export type Outcome = Anthropic.Messages.MessageBatchResult;

const FIRST_POLL_MS = 1000;
const SLOWEST_POLL_MS = 60_000;
const MAX_BREAKS = 10;

/**
 * Polls until the batch has ended, and resolves to its results by custom id; to nothing if the signal aborts.
 * The results are paid for, so a transient failure is never a reason to give up on them.
 */
export async function pollBatch(
  batches: Batches,
  batchId: string,
  { workspace_id, headers }: Scope,
  pollMs: number | undefined,
  signal: AbortSignal,
  onPoll: () => void,
): Promise<Map<string, Outcome> | undefined> {
  let breaks = 0;
  for (let wait = FIRST_POLL_MS; !signal.aborted; wait = Math.min(wait * 1.5, SLOWEST_POLL_MS)) {
    let hasEnded = false;
    try {
      hasEnded = (await batches.retrieve(batchId, { workspace_id }, { signal, headers })).processing_status === "ended";
      if (hasEnded) {
        const outcomes = new Map<string, Outcome>();
        const results = await batches.results(batchId, { workspace_id }, { signal, headers });
        for await (const { custom_id, result } of results) outcomes.set(custom_id, result);
        // The SDK's iterator ends in silence when it is aborted.
        return signal.aborted ? undefined : outcomes;
      }
    } catch (thrown) {
      const { name, status, retryable } = toFailure(thrown).error;
      // The API no longer has it, so every request in it counts as missing.
      if (status === 404) return new Map();
      // A body that breaks off has no status, and is worth another try.
      const brokeOff = name === "SyntaxError" || (hasEnded && status === undefined && !retryable);
      const mayRetry = brokeOff ? ++breaks < MAX_BREAKS : retryable;
      if (!mayRetry && !signal.aborted) throw thrown;
    }
    onPoll();
    await sleep(pollMs ?? wait, signal);
  }
  return undefined;
}
