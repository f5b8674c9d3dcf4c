// What `conversations` needs of a database.

/**
 * `running`: a process is at work on it. `waiting`: calls wait for a person. `idle`: there is nothing to answer.
 * `stalled`: its assignee has a message or a run to go on with, and no process is at work on it now. `failed`: workers
 * have given it up, until it is assigned again.
 */
export type ConversationState = "running" | "waiting" | "idle" | "stalled" | "failed";

/** The sole right to write to one conversation, for a limited time. */
export interface Lease {
  /** The conversation's id. */
  readonly id: string;
  /** A token that no other lease of this conversation has had. */
  readonly holder: string;
  /** How long the lease lasts from now, by the store's own clock. 0 gives it up. */
  readonly ms: number;
  /** Counts this holder's writes from 1, so that one which timed out cannot land after a later one. It is 0 before them. */
  readonly sequence: number;
  /** If set, a write stores this as the conversation's count of claims. */
  readonly claims?: number | undefined;
}

/** One more entry of a conversation, and where the conversation stands with it. */
export interface ConversationEntry {
  /** Counts from 0. An entry that is written again replaces the one at its position. */
  readonly position: number;
  /** JSON, which must be stored as the text that it is. Without it, only the fields below change. */
  readonly text: string | undefined;
  readonly state: Exclude<ConversationState, "stalled">;
  /** It is stored only if the conversation has none. */
  readonly assignee: string;
  /** How long from now the conversation is due for a worker. It is not due at all if this is undefined. */
  readonly dueMs: number | undefined;
  /** The name of the agent whose workers may claim it. Empty for any worker. */
  readonly dueFor: string;
  /** Set if it was handed to a name that no worker has answered to yet, such as a person's. */
  readonly isOffered: boolean;
  /** JSON about the latest failure. It replaces what is stored, also if it is undefined. */
  readonly failure: string | undefined;
  /**
   * How many messages the writer has read. If there are more, the conversation is due now, `idle` becomes `running`,
   * and `dueFor` and `isOffered` stay as they are.
   */
  readonly received: number;
  /** If set, and there are more messages than `received`, the write is refused. */
  readonly isConditional?: boolean | undefined;
}

/** A message as it is handed to a store. */
export interface Envelope {
  /** The conversation's id. */
  readonly id: string;
  /** JSON, which must be stored as the text that it is. */
  readonly text: string;
  /** A digest of the id and the message's key. It is kept for ever, also after `delete`. */
  readonly digest: string | undefined;
  /** Whether the message may start a conversation. */
  readonly mayStart: boolean;
  /** The assignee of a conversation that the message starts, or that is idle and has none. */
  readonly assignee: string;
}

/** Where a conversation stands. */
export interface Status {
  readonly state: ConversationState;
  /** Empty if the conversation was stored before there were assignees. */
  readonly assignee: string;
  readonly failure: string | undefined;
}

/** All that is stored of a conversation. The texts are in order. */
export interface Texts extends Status {
  readonly entries: readonly string[];
  readonly messages: readonly string[];
}

/** Conversations that have the same assignee, state, `dueFor` and `isOffered`. A store may give several groups that are alike. */
export interface Group extends Pick<Status, "assignee" | "state">, Pick<ConversationEntry, "dueFor" | "isOffered"> {
  readonly count: number;
  /** The earliest `since` among them. */
  readonly oldest: number;
  /** The longest time for which one has been due with nobody holding its lease. 0 if there is none. */
  readonly overdueMs: number;
}

/**
 * A conversation is a list of messages, a list of entries, a lease, and the fields of its latest `ConversationEntry`.
 * Its `since` is when its state or its assignee last changed, in milliseconds since 1970. Each method must be atomic.
 * A conversation whose state is `running` is reported as `stalled` while nobody has its lease.
 */
export interface ConversationStore {
  /**
   * Appends a message without a lease. The conversation is then due unless it has `failed`, and `idle` becomes `running`.
   * If the digest is known, nothing is stored and there is no `position`. Otherwise it gives undefined if there is no
   * conversation and the message may not start one.
   */
  send(message: Envelope): Promise<{ position: number | undefined; assignee: string } | undefined>;
  /**
   * If the assignee is `from` or empty, makes it `to`, appends `text` to the messages, and says that it did. The
   * conversation is then due for any worker, with no failure and no claims. It is `running`, unless it is `waiting`
   * and the two names are the same. It takes no lease.
   */
  assign(change: { id: string; from: string; to: string; text: string }): Promise<boolean>;
  /**
   * Takes the lease unless another is still valid, and says whether it did. A holder that has not written yet gets its
   * own lease again. Undefined if there is no such conversation.
   */
  acquire(lease: Lease): Promise<boolean | undefined>;
  /**
   * Takes the leases of at most `limit` conversations that are due for any worker or for `name`, longest due first, and
   * adds one to each one's count of claims. For each earlier claim after the first, the last lease must have been over for `waitMs`.
   */
  claim(
    lease: Pick<Lease, "holder" | "ms">,
    wanted: { name: string; limit: number; waitMs: number },
  ): Promise<readonly { id: string; claims: number }[]>;
  /**
   * Renews the lease and stores the entry, and gives the number of messages. It does neither, and gives undefined, if
   * the conversation has another holder, or if a write with a higher `sequence` has landed.
   */
  write(lease: Lease, entry?: ConversationEntry): Promise<number | undefined>;
  /** Deletes all but the digests, whoever has the lease. */
  delete(id: string): Promise<void>;
  /** With `isLatest`, the texts must not come from a copy of the database that lags. */
  read(id: string, isLatest?: boolean): Promise<Texts | undefined>;
  /** One page of conversations, ordered by id. */
  list(page: {
    state?: ConversationState | undefined;
    /** Leaves out those whose assignee is neither of these. */
    assignees?: readonly [string, string] | undefined;
    /** Leaves out those whose last lease ended before this time. */
    since?: Date | undefined;
    /** The last id of the page before. */
    after: string | undefined;
    limit: number;
  }): Promise<readonly (Status & { id: string; since: number })[]>;
  /** Counts the conversations that are not `idle` or that have a due time. Its cost must not grow with the others. */
  stats(): Promise<readonly Group[]>;
}
