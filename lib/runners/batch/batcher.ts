// Gathers requests into Message Batches, and delivers each reply to the request that is waiting for it.

import { createHash, randomBytes } from "node:crypto";
import { APIUserAbortError } from "@anthropic-ai/sdk";
import { invokeCallback } from "../../core/base/callback.js";
import { assert } from "../../core/base/misuse.js";
import { onAbort, sleep } from "../../core/base/waiting.js";
import { toFailure } from "../../core/model/anthropic/errors.js";
import { betaHeaders, type Params } from "../../core/model/anthropic/request.js";
import type { Batching, Client, Request, RequestOptions } from "../../core/model/client.js";
import { CacheWarmer, withHourMarks } from "./cache.js";
import { BatchJournal } from "./journal.js";
import { type Outcomes, type Polling, pollBatch, toError } from "./poll.js";
import type { Batches, BatchOptions, Scope } from "./types.js";
import { type BatchRequest, findResults, splitIntoBatches, uploadBatch } from "./upload.js";

/** One request that waits for its reply. */
interface Item extends BatchRequest {
  resends: number;
  batchId?: string | undefined;
  /** Whether the request was submitted earlier, and its batch was found in the journal. */
  isReattached: boolean;
  isAbandoned: boolean;
  resolve(message: unknown): void;
  reject(error: unknown): void;
}

interface OpenBatch {
  readonly items: Set<Item>;
  readonly watching: AbortController;
}

/** An allowance for the JSON that wraps a request's parameters in a batch, and for its longer cache marks. */
const ENVELOPE_BYTES = 150;
const MIN_GATHER_MS = 200;
/** If requests keep arriving, the batch is sent anyway after this many times `gatherMs`. */
const MAX_GATHER_PERIODS = 50;

export class Batcher implements Batching {
  readonly #gathered = new Set<Item>();
  readonly #open = new Map<string, OpenBatch>();
  /** Results that no run has asked for yet. After a restart, runs come back one by one. */
  readonly #unclaimed = new Map<string, Outcomes>();
  readonly #requestErrors = new WeakSet<object>();
  readonly #uploads = new Set<Promise<void>>();
  readonly #warmer = new CacheWarmer();
  #journal: BatchJournal;
  #loading: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #gatheringSince = 0;
  #lastBatchMs = 0;

  constructor(
    readonly client: Client,
    private readonly batches: Batches,
    private readonly options: BatchOptions,
  ) {
    this.#journal = new BatchJournal(options.journal);
  }

  async send(request: Request & Params, { signal, requestKey = "", headers }: RequestOptions = {}): Promise<unknown> {
    assert(
      !request.stream,
      "A batch cannot be streamed. Use `agent.run`, or use a client that does not come from batchClient().",
    );
    await this.#load();
    const json = JSON.stringify(request);
    const digest = digestOf(json, requestKey);
    const entry = this.#journal.claim(digest);
    const { betas, workspace_id, ...params } = request;
    const parts = {
      customId: entry?.customId ?? `${digest}-${randomBytes(8).toString("hex")}`,
      params: withHourMarks(params as Item["params"]),
      scope: { workspace_id, headers: { ...headers, ...betaHeaders({ betas }).headers } },
      bytes: Buffer.byteLength(json) + ENVELOPE_BYTES,
    };
    const abort = signal ?? undefined;
    return this.#warmer.inTurn(request, entry !== undefined, abort, () => this.#enqueue(parts, entry?.batchId, abort));
  }

  /** @param batchId The batch that holds the request, if it was submitted earlier. */
  #enqueue(parts: BatchRequest, batchId: string | undefined, signal: AbortSignal | undefined): Promise<unknown> {
    let stopWatching = (): void => {};
    return new Promise((resolve, reject) => {
      const item = { ...parts, resends: 0, isReattached: batchId !== undefined, isAbandoned: false, resolve, reject };
      if (batchId === undefined) this.#gather(item);
      else this.#await(batchId, item);
      stopWatching = onAbort(signal, () => this.#abandon(item));
    }).finally(() => stopWatching());
  }

  useJournal(path: string): boolean {
    if (this.options.journal !== undefined) return false;
    [this.#journal, this.#loading] = [new BatchJournal(path), undefined];
    return true;
  }

  #load(): Promise<void> {
    this.#loading ??= this.#journal.load();
    return this.#loading;
  }

  async hasSubmitted(): Promise<boolean> {
    await this.#load();
    return !this.#journal.isEmpty;
  }

  async isSubmitted(body: object, requestKey: string): Promise<boolean> {
    return (await this.hasSubmitted()) && this.#journal.has(digestOf(JSON.stringify(body), requestKey));
  }

  isRequestError(thrown: unknown): boolean {
    return this.#requestErrors.has(Object(thrown));
  }

  uploads(): Promise<unknown> {
    return Promise.all(this.#uploads);
  }

  #gather(item: Item): void {
    item.batchId = undefined;
    if (this.#gathered.size === 0) this.#gatheringSince = performance.now();
    this.#gathered.add(item);
    // A request that misses this batch must wait for the next one, so gathering lasts longer when batches are slow.
    const { gatherMs = Math.max(MIN_GATHER_MS, this.#lastBatchMs / 100) } = this.options;
    const left = this.#gatheringSince + gatherMs * MAX_GATHER_PERIODS - performance.now();
    clearTimeout(this.#timer);
    const upload = (): void => {
      const flushing = this.#flush().finally(() => this.#uploads.delete(flushing));
      this.#uploads.add(flushing);
    };
    this.#timer = setTimeout(upload, Math.max(0, Math.min(gatherMs, left)));
  }

  async #flush(): Promise<void> {
    const batches = splitIntoBatches(this.#gathered, this.options);
    this.#gathered.clear();
    for (const items of batches) await this.#submit(items);
  }

  /** Submits one batch. It never rejects: on failure it rejects the promises of the batch's requests. */
  async #submit(group: Item[], failures: number = 0): Promise<void> {
    const items = group.filter(({ isAbandoned }) => !isAbandoned);
    if (!items[0]) return;
    let batchId: string;
    try {
      batchId = await uploadBatch(this.#polling(items[0].scope), this.#journal, items);
    } catch (thrown) {
      const { kind, error, retryAfterMs } = toFailure(thrown);
      if (error.retryable && failures < this.#retries) {
        await sleep(retryAfterMs ?? (kind === "rate_limit" ? 5000 : 500) * 2 ** failures);
        return this.#submit(items, failures + 1);
      }
      // Splitting the batch in two isolates an invalid request, or reaches a size that the API accepts.
      const shouldSplit = error.status === 413 || (error.status === 400 && /requests\.\d/.test(error.message));
      if (shouldSplit) this.#requestErrors.add(Object(thrown));
      if (!shouldSplit || items.length === 1) return void items.map(({ reject }) => reject(thrown));
      await this.#submit(items.splice(0, items.length / 2));
      return this.#submit(items);
    }
    for (const item of items) this.#await(batchId, item);
    this.#reportStatus();
  }

  #polling(scope: Scope): Polling {
    return { ...scope, batches: this.batches, pollMs: this.options.pollMs, onPoll: () => this.#reportStatus() };
  }

  #await(batchId: string, item: Item): void {
    item.batchId = batchId;
    const outcomes = this.#unclaimed.get(batchId);
    if (item.isAbandoned) this.#journal.release({ batchId, customId: item.customId });
    else if (outcomes) this.#settle(item, outcomes);
    else (this.#open.get(batchId) ?? this.#watch(batchId, item.scope)).items.add(item);
  }

  #watch(batchId: string, scope: Scope): OpenBatch {
    const batch = { items: new Set<Item>(), watching: new AbortController() };
    const { signal } = batch.watching;
    const since = performance.now();
    this.#open.set(batchId, batch);
    const close = (deliver: (item: Item) => void): void => {
      if (signal.aborted) return;
      this.#open.delete(batchId);
      for (const item of batch.items) deliver(item);
      this.#reportStatus();
    };
    const [polling, upload] = [{ ...this.#polling(scope), signal }, this.#journal.uploads.get(batchId)];
    (upload ? findResults(polling, this.#journal, upload) : pollBatch(polling, batchId)).then(
      (outcomes) => {
        this.#lastBatchMs = performance.now() - since;
        close((item) => this.#settle(item, outcomes));
        this.#unclaimed.set(batchId, outcomes);
      },
      (thrown) =>
        close(({ customId, reject }) => {
          this.#journal.release({ batchId, customId });
          reject(thrown);
        }),
    );
    return batch;
  }

  #settle(item: Item, outcomes: Outcomes): void {
    const outcome = outcomes.get(item.customId);
    outcomes.delete(item.customId);
    if (outcome?.type === "succeeded") {
      item.resolve({ ...outcome.message, usage: { ...outcome.message?.usage, service_tier: "batch" } });
      return;
    }
    const error = toError(outcome);
    this.#requestErrors.add(error);
    const isTransient = outcome?.type !== "canceled" && toFailure(error).error.retryable;
    // If an earlier process submitted the request, its failure may be out of date. It cost nothing, so we resend it.
    if (item.isReattached || (isTransient && item.resends++ < this.#retries)) this.#gather(item);
    else item.reject(error);
    item.isReattached = false;
  }

  /** Stops waiting for an aborted request. Its batch goes on for the others, and its reply can be claimed later. */
  #abandon(item: Item): void {
    const { batchId, customId } = item;
    item.isAbandoned = true;
    item.reject(new APIUserAbortError());
    if (this.#gathered.delete(item) && this.#gathered.size === 0) clearTimeout(this.#timer);
    const batch = this.#open.get(batchId ?? "");
    if (batchId === undefined || !batch?.items.delete(item)) return;
    this.#journal.release({ batchId, customId });
    if (batch.items.size > 0) return;
    batch.watching.abort();
    this.#open.delete(batchId);
  }

  get #retries(): number {
    return this.options.retries ?? 2;
  }

  #reportStatus(): void {
    const batches = Array.from(this.#open, ([id, { items }]) => ({ id, waiting: items.size }));
    // An error in the listener must not affect any run, whether the listener throws or rejects.
    invokeCallback("onStatus", () => this.options.onStatus?.({ batches })).catch(() => {});
  }
}

function digestOf(json: string, requestKey: string): string {
  return createHash("sha256").update(requestKey).update(json).digest("hex").slice(0, 40);
}
