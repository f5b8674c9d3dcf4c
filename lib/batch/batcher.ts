// Gathers requests into batches, and hands each its reply.

import { createHash, randomBytes } from "node:crypto";
import { APIError, APIUserAbortError, RetryableError } from "@anthropic-ai/sdk";
import { assert } from "../base/misuse.js";
import { onAbort, sleep } from "../base/waiting.js";
import type { Batching, Request, RequestOptions } from "../model/client.js";
import { isRateLimit, retryAfterMs, STATUS_BY_TYPE, toRunError } from "../model/errors.js";
import { Ledger } from "./ledger.js";
import type { Batches, BatchOptions } from "./types.js";
import { type Outcome, watch } from "./watch.js";

/** One request, from its run's asking to its reply. */
interface Ticket {
  readonly customId: string;
  readonly params: Request & { stream?: false };
  readonly bytes: number;
  resends: number;
  batchId?: string | undefined;
  /** Whether it found its batch in the ledger. */
  isReattached: boolean;
  isAbandoned: boolean;
  resolve(message: unknown): void;
  reject(error: unknown): void;
}

interface OpenBatch {
  readonly tickets: Set<Ticket>;
  readonly watching: AbortController;
}

const API_MAX_REQUESTS = 100_000;
const API_MAX_BYTES = 250_000_000;
/** The JSON around a request's parameters. */
const ENVELOPE_BYTES = 100;
const LEAST_GATHER_MS = 200;
/** A steady trickle of requests holds a batch back for at most this many quiet periods. */
const LONGEST_GATHER = 50;

export class Batcher implements Batching {
  readonly #gathered = new Set<Ticket>();
  readonly #open = new Map<string, OpenBatch>();
  /** Results that no run has asked for yet. After a restart, runs come back one by one. */
  readonly #unclaimed = new Map<string, Map<string, Outcome>>();
  readonly #verdicts = new WeakSet<object>();
  readonly #uploads = new Set<Promise<void>>();
  readonly #ledger: Ledger;
  #loading: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #gatheringSince = 0;
  #lastBatchMs = 0;

  constructor(
    private readonly batches: Batches,
    private readonly options: BatchOptions,
  ) {
    this.#ledger = new Ledger(options.journal);
  }

  async send(request: Request, { signal, requestKey = "" }: RequestOptions = {}): Promise<unknown> {
    assert(!request.stream, "A batch cannot be streamed. Use `agent.run`, or a client that is no batchClient.");
    this.#loading ??= this.#ledger.load();
    await this.#loading;
    const json = JSON.stringify(request);
    const digest = createHash("sha256").update(requestKey).update(json).digest("hex").slice(0, 40);
    const seat = this.#ledger.claim(digest);
    let stopWatching = (): void => {};
    return new Promise((resolve, reject) => {
      const ticket: Ticket = {
        customId: seat?.customId ?? `${digest}-${randomBytes(8).toString("hex")}`,
        params: request,
        bytes: Buffer.byteLength(json) + ENVELOPE_BYTES,
        resends: 0,
        isReattached: seat !== undefined,
        isAbandoned: false,
        resolve,
        reject,
      };
      if (seat) this.#await(seat.batchId, ticket);
      else this.#gather(ticket);
      stopWatching = onAbort(signal ?? undefined, () => this.#abandon(ticket));
    }).finally(() => stopWatching());
  }

  isVerdict(thrown: unknown): boolean {
    return this.#verdicts.has(Object(thrown));
  }

  uploads(): Promise<unknown> {
    return Promise.all(this.#uploads);
  }

  #gather(ticket: Ticket): void {
    ticket.batchId = undefined;
    if (this.#gathered.size === 0) this.#gatheringSince = performance.now();
    this.#gathered.add(ticket);
    // The longer batches take, the more it pays to wait for a slow tool and spare its run a round.
    const { gatherMs = Math.max(LEAST_GATHER_MS, this.#lastBatchMs / 100) } = this.options;
    const left = this.#gatheringSince + gatherMs * LONGEST_GATHER - performance.now();
    clearTimeout(this.#timer);
    const upload = (): void => {
      const flushing = this.#flush().finally(() => this.#uploads.delete(flushing));
      this.#uploads.add(flushing);
    };
    this.#timer = setTimeout(upload, Math.max(0, Math.min(gatherMs, left)));
  }

  async #flush(): Promise<void> {
    const { maxRequests = API_MAX_REQUESTS, maxBytes = API_MAX_BYTES } = this.options;
    const tickets = [...this.#gathered];
    this.#gathered.clear();
    let group: Ticket[] = [];
    let bytes = 0;
    for (const ticket of tickets) {
      if (
        group.length >= Math.min(maxRequests, API_MAX_REQUESTS) ||
        bytes + ticket.bytes > Math.min(maxBytes, API_MAX_BYTES)
      ) {
        await this.#submit(group);
        [group, bytes] = [[], 0];
      }
      group.push(ticket);
      bytes += ticket.bytes;
    }
    await this.#submit(group);
  }

  /** Never rejects: a failure goes to the tickets. */
  async #submit(group: Ticket[], failures: number = 0): Promise<void> {
    const tickets = group.filter(({ isAbandoned }) => !isAbandoned);
    if (tickets.length === 0) return;
    let batchId: string;
    try {
      const requests = tickets.map(({ customId, params }) => ({ custom_id: customId, params }));
      batchId = (await this.batches.create({ requests }, { maxRetries: 0 })).id;
    } catch (thrown) {
      const error = toRunError(thrown);
      if (error.retryable && failures < this.#retries) {
        await sleep(retryAfterMs(thrown) ?? (isRateLimit(error) ? 5000 : 500) * 2 ** failures);
        return this.#submit(tickets, failures + 1);
      }
      // Halving finds the request at fault, or a size that is taken.
      const isOneAtFault = error.status === 413 || (error.status === 400 && /requests\.\d/.test(error.message));
      if (isOneAtFault) this.#verdicts.add(Object(thrown));
      if (!isOneAtFault || tickets.length === 1) return void tickets.map(({ reject }) => reject(thrown));
      await this.#submit(tickets.splice(0, tickets.length / 2));
      return this.#submit(tickets);
    }
    this.#ledger.record(
      batchId,
      tickets.map(({ customId }) => customId),
    );
    for (const ticket of tickets) this.#await(batchId, ticket);
    this.#tell();
  }

  #await(batchId: string, ticket: Ticket): void {
    ticket.batchId = batchId;
    const outcomes = this.#unclaimed.get(batchId);
    if (ticket.isAbandoned) this.#ledger.vacate({ batchId, customId: ticket.customId });
    else if (outcomes) this.#settle(ticket, outcomes);
    else (this.#open.get(batchId) ?? this.#watch(batchId)).tickets.add(ticket);
  }

  #watch(batchId: string): OpenBatch {
    const batch = { tickets: new Set<Ticket>(), watching: new AbortController() };
    const since = performance.now();
    this.#open.set(batchId, batch);
    const close = (deliver: (ticket: Ticket) => void): void => {
      this.#open.delete(batchId);
      for (const ticket of batch.tickets) deliver(ticket);
      this.#tell();
    };
    watch(this.batches, batchId, this.options.pollMs, batch.watching.signal, () => this.#tell()).then(
      (outcomes) => {
        if (!outcomes) return;
        this.#lastBatchMs = performance.now() - since;
        close((ticket) => this.#settle(ticket, outcomes));
        if (outcomes.size > 0) this.#unclaimed.set(batchId, outcomes);
      },
      (thrown) =>
        close(({ customId, reject }) => {
          this.#ledger.vacate({ batchId, customId });
          reject(thrown);
        }),
    );
    return batch;
  }

  #settle(ticket: Ticket, outcomes: Map<string, Outcome>): void {
    const outcome = outcomes.get(ticket.customId);
    outcomes.delete(ticket.customId);
    if (outcome?.type === "succeeded") {
      ticket.resolve({ ...outcome.message, usage: { ...outcome.message?.usage, service_tier: "batch" } });
      return;
    }
    const error = toError(outcome);
    this.#verdicts.add(error);
    const isPassing = outcome?.type !== "canceled" && toRunError(error).retryable;
    // What an earlier process was refused cost nothing, and says nothing about now.
    if (ticket.isReattached || (isPassing && ticket.resends++ < this.#retries)) this.#gather(ticket);
    else ticket.reject(error);
    ticket.isReattached = false;
  }

  /** The batch is not cancelled: others wait for it, and this request's reply can still be claimed. */
  #abandon(ticket: Ticket): void {
    const { batchId, customId } = ticket;
    ticket.isAbandoned = true;
    ticket.reject(new APIUserAbortError());
    if (this.#gathered.delete(ticket) && this.#gathered.size === 0) clearTimeout(this.#timer);
    const batch = this.#open.get(batchId ?? "");
    if (batchId === undefined || !batch?.tickets.delete(ticket)) return;
    this.#ledger.vacate({ batchId, customId });
    if (batch.tickets.size > 0) return;
    batch.watching.abort();
    this.#open.delete(batchId);
  }

  get #retries(): number {
    return this.options.retries ?? 2;
  }

  #tell(): void {
    try {
      this.options.onStatus?.({
        batches: Array.from(this.#open, ([id, { tickets }]) => ({ id, waiting: tickets.size })),
      });
    } catch {
      // A listener never harms a run.
    }
  }
}

/** The error that the same request would have got on its own. One that was never processed is worth sending again. */
function toError(outcome: Exclude<Outcome, { type: "succeeded" }> | undefined): Error {
  if (outcome?.type === "errored") {
    const { error } = outcome;
    const headers = new Headers(error.request_id ? { "request-id": error.request_id } : {});
    return APIError.generate(STATUS_BY_TYPE[error.error?.type] ?? 500, error, undefined, headers);
  }
  const fate = outcome ? { canceled: "was cancelled", expired: "expired" }[outcome.type] : "has no result";
  return new RetryableError(`The request ${fate ?? "has no result"} in its batch.`);
}
