// A conversation while its lease is held. It keeps the log in step with the store, and stores one entry at a time.

import type { Definition } from "../../core/agent/definition.js";
import { Misuse } from "../../core/base/misuse.js";
import { DEFAULT_RETRY_MS, type Failure, isGivenUp } from "./failure.js";
import { assigneeOf, closingOf, deskNameOf } from "./handover.js";
import type { HeldLease } from "./lease.js";
import { type Addition, bareLog, EMPTY_LOG, type Entry, type Log, readLog, withAddition } from "./log.js";
import { assignmentsIn } from "./messages.js";
import { isHandedOver } from "./next.js";
import { standingOf } from "./schedule.js";
import type { Texts } from "./store.js";
import { notFound, Queues } from "./store-calls.js";

export class LeasedConversation {
  /** What is stored. */
  log: Log = EMPTY_LOG;
  /** Called whenever `log` has been read again. */
  onRead = (): void => {};
  isDeleted = false;
  readonly #writer: { name: string; retryMs: number };
  readonly #turns = new Queues();

  /** @param retryMs The first wait after a failure. */
  constructor(
    readonly lease: HeldLease,
    private readonly definition: Definition,
    retryMs: number = DEFAULT_RETRY_MS,
  ) {
    this.#writer = { name: deskNameOf(definition), retryMs };
    lease.renew = () => this.refresh();
  }

  get id(): string {
    return this.lease.id;
  }

  async open(): Promise<void> {
    await this.#turns.run(this.id, () => this.#read());
    await this.closeFormerRun();
  }

  /** Does nothing unless the conversation has changed hands. */
  async closeFormerRun(): Promise<void> {
    while (isHandedOver(this.log)) await this.append((log) => closingOf(log, this.definition));
  }

  /** Renews the lease, and reads any messages that have come. */
  refresh(): Promise<void> {
    return this.#turns.run(this.id, async () => {
      const received = await this.lease.write();
      if (received === undefined) await this.#explainRefusal(false);
      else if (this.log !== EMPTY_LOG && received > this.log.received) await this.#read();
    });
  }

  /** Resolves once the entry is stored. `add` is called when it is this entry's turn. */
  async append(add: (log: Log) => Addition): Promise<void> {
    await this.#turns.run(this.id, () => this.#write(add(this.log), {}));
  }

  /**
   * For an entry that rests on `basis`. If a message has come since that was read, this stores nothing and resolves to
   * false, and `log` has that message.
   */
  appendUnlessChanged(basis: Log, addition: Addition): Promise<boolean> {
    return this.#turns.run(
      this.id,
      async () => basis.received === this.log.received && this.#write(addition, { isConditional: true }),
    );
  }

  /** Gives the lease up, and stores where the conversation stands with all that has come by then. */
  release(entry?: Entry, failure?: Failure): Promise<void> {
    const assignments = assignmentsIn(this.log.inbox).length;
    return this.#turns.run(this.id, async () => {
      for (let isWritten = false; !isWritten; ) {
        const { log } = this;
        const closing = isHandedOver(log) ? closingOf(log, this.definition) : undefined;
        const addition = closing ? { ...closing, entry: { ...closing.entry, ...entry } } : entry && { entry };
        // An assignment outweighs a failure from before it, unless the same delivery is to be tried again.
        const isSameDelivery = log.unreported.length > 0 && !isGivenUp(failure);
        const stillFails = isSameDelivery || assignmentsIn(log.inbox).length === assignments ? failure : undefined;
        isWritten = await this.#write(addition, { isConditional: true, isLast: true, failure: stillFails });
      }
    });
  }

  async #read(): Promise<Texts> {
    const texts = await this.lease.read();
    // A conversation with fewer entries than before is a new one under the same id.
    if (!texts || texts.entries.length < this.log.length) {
      this.isDeleted = true;
      this.lease.lose();
      throw notFound(this.id);
    }
    if (this.log === EMPTY_LOG) this.log = bareLog(texts);
    const log = readLog(this.id, texts);
    this.log = { ...log, assignee: assigneeOf(log, this.definition) };
    this.onRead();
    return texts;
  }

  async #write(
    addition: Addition | undefined,
    how: { isConditional?: true; isLast?: true; failure?: Failure | undefined },
  ): Promise<boolean> {
    const { isConditional, isLast, failure } = how;
    const position = this.log.length;
    const log = addition ? withAddition(this.log, addition) : this.log;
    const text = addition && JSON.stringify(addition.entry);
    const entry = Object.assign(standingOf(log, this.#writer, failure), { position, text, isConditional });
    const received = await this.lease.write(entry, isLast);
    if (received === undefined) {
      const { entries } = await this.#explainRefusal(isConditional === true);
      // A write whose answer was lost is tried again, and only that second try may have been refused.
      return !isLast && entries[position] === text;
    }
    this.log = log;
    if (received > log.received) await this.#read();
    return true;
  }

  /** Throws, unless a new message may be why a write was refused. */
  async #explainRefusal(isConditional: boolean): Promise<Texts> {
    const { received } = this.log;
    if (!isConditional) this.lease.lose();
    const texts = await this.#read();
    if (isConditional && this.log.received > received) return texts;
    this.lease.lose();
    const message = `This process was silent for longer than \`leaseMs\`, and another has taken over conversation ${JSON.stringify(this.id)}.`;
    throw new Misuse(message, { code: "busy" });
  }
}
