// What the methods of one `conversations()` share.

import type { Definition } from "../../core/agent/definition.js";
import { unlessAborted } from "../../core/base/waiting.js";
import { assigneeOf, deskNameOf } from "./handover.js";
import { acquire, type LeaseOptions } from "./lease.js";
import { LeasedConversation } from "./leased.js";
import { type Log, readLog } from "./log.js";
import type { Unstored } from "./runner.js";
import type { ConversationStore } from "./store.js";
import { fromStoreInTime, notFound, Queues } from "./store-calls.js";

export class Desk {
  /** The assignee that this desk answers for. */
  readonly name: string;
  /** Messages that one process is given for one conversation are stored in that order, also if none is awaited. */
  readonly arrivals = new Queues();
  /** Each wakes one of this process's workers, so that it need not wait for its next poll. */
  readonly workers = new Set<() => void>();
  /** Results that this process has paid for and could not store, by conversation. */
  readonly unstored = new Map<string, Unstored>();
  /** The conversations whose results are with `onResult` now. */
  readonly #lent = new Map<string, LeasedConversation>();
  readonly #borrowers = new Queues();

  constructor(
    readonly definition: Definition,
    readonly store: ConversationStore,
    readonly leaseOptions: LeaseOptions,
  ) {
    this.name = deskNameOf(definition);
  }

  wakeWorkers(): void {
    for (const wake of this.workers) wake();
  }

  /** The conversation as it is stored now, without a lease. */
  async read(id: string, signal?: AbortSignal): Promise<Log> {
    const reading = fromStoreInTime(id, () => this.store.read(id, true), signal);
    return readLog(id, await unlessAborted(signal, reading));
  }

  /** The same for a conversation that must exist. It has an assignee, also if none is stored yet. */
  async find(id: string): Promise<Log> {
    const log = await this.read(id);
    if (log.inbox.length === 0) throw notFound(id);
    return { ...log, assignee: assigneeOf(log, this.definition) };
  }

  /** For a conversation that has no assignee stored. One that is gone or cannot be read counts as this desk's. */
  async assigneeOf(id: string): Promise<string> {
    return (await this.find(id).catch(() => undefined))?.assignee ?? this.name;
  }

  /** Lets `withLease` use this lease during `work`. Otherwise an `onResult` that decides would wait for itself. */
  async lend(conversation: LeasedConversation, work: () => Promise<unknown>): Promise<void> {
    this.#lent.set(conversation.id, conversation);
    try {
      await work();
    } finally {
      this.#lent.delete(conversation.id);
      await this.#borrowers.run(conversation.id, async () => {});
    }
  }

  /** Runs a short piece of work under the conversation's lease. */
  async withLease(id: string, work: (conversation: LeasedConversation) => Promise<unknown>): Promise<void> {
    const lent = this.#lent.get(id);
    if (lent) await this.#borrowers.run(id, () => lent.open().then(() => work(lent)));
    else await this.#withNewLease(id, this.leaseOptions, work);
  }

  /**
   * Brings the stored state up to date after an assignment or a colleague's reply. If this fails, nothing is lost:
   * whoever has the lease does the same on giving it up, and otherwise the next worker does.
   */
  async updateState(id: string): Promise<void> {
    await this.#withNewLease(id, { ...this.leaseOptions, waitMs: 0 }, async () => {}).catch(() => {});
    this.wakeWorkers();
  }

  async #withNewLease(id: string, options: LeaseOptions, work: Parameters<Desk["withLease"]>[1]): Promise<void> {
    const lease = await acquire(this.store, id, options);
    if (!lease) throw notFound(id);
    const conversation = new LeasedConversation(lease, this.definition);
    try {
      await conversation.open();
      await work(conversation);
      // The work is stored by now. A lease that cannot be given up runs out by itself.
      await conversation.release().catch(() => {});
    } finally {
      await lease.abandon();
    }
  }
}
