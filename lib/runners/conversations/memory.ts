import type { ConversationEntry, ConversationStore, Group, Lease, Status } from "./store.js";

interface Stored {
  readonly entries: string[];
  readonly messages: string[];
  state: ConversationEntry["state"];
  assignee: string;
  since: number;
  failure?: string | undefined;
  dueAt?: number | undefined;
  dueFor: string;
  isOffered: boolean;
  claims: number;
  holder: string;
  sequence: number;
  leaseEnd: number;
}

/** A store that keeps conversations in this process, for tests. */
export function memoryStore(): ConversationStore {
  const all = new Map<string, Stored>();
  /** Those that are not idle, or have a due time. */
  const active = new Map<string, Stored>();
  const digests = new Set<string | undefined>();

  function update(id: string, stored: Stored, change: Partial<Stored>): void {
    const { state, assignee } = stored;
    Object.assign(stored, change);
    if (stored.state !== state || (assignee !== "" && stored.assignee !== assignee)) stored.since = Date.now();
    if (stored.state === "idle" && stored.dueAt === undefined) active.delete(id);
    else active.set(id, stored);
  }

  return {
    async send({ id, text, digest, mayStart, assignee }) {
      if (digests.has(digest)) return { position: undefined, assignee: all.get(id)?.assignee ?? "" };
      if (!mayStart && !all.has(id)) return undefined;
      if (digest) digests.add(digest);
      const stored = all.get(id) ?? newConversation(assignee);
      all.set(id, stored);
      if (stored.state === "idle") update(id, stored, { state: "running", assignee: stored.assignee || assignee });
      if (stored.state !== "failed") update(id, stored, { dueAt: Math.min(stored.dueAt ?? Infinity, Date.now()) });
      return { position: stored.messages.push(text) - 1, assignee: stored.assignee };
    },
    async assign({ id, from, to, text }) {
      const stored = all.get(id);
      if (!stored || ![from, ""].includes(stored.assignee)) return false;
      const state = from === to && stored.state === "waiting" ? "waiting" : "running";
      update(id, stored, { state, assignee: to, dueAt: Date.now(), dueFor: "", failure: undefined, claims: 0 });
      stored.messages.push(text);
      return true;
    },
    async acquire(lease) {
      const stored = all.get(lease.id);
      return stored && take(stored, lease);
    },
    async claim(lease, { name, limit, waitMs }) {
      const isDue = ({ dueAt = Infinity, dueFor, leaseEnd, claims }: Stored): boolean =>
        [name, ""].includes(dueFor) && Math.max(dueAt, leaseEnd + waitMs * Math.max(claims - 1, 0)) <= Date.now();
      return [...active]
        .filter(([, stored]) => isDue(stored))
        .sort(([, a], [, b]) => Number(a.dueAt) - Number(b.dueAt))
        .slice(0, limit)
        .flatMap(([id, stored]) => (take(stored, lease) ? { id, claims: ++stored.claims } : []));
    },
    async write({ id, holder, ms, sequence, claims }, entry) {
      const stored = all.get(id);
      if (stored?.holder !== holder || stored.sequence > sequence) return undefined;
      const hasUnread = stored.messages.length > (entry?.received ?? 0);
      if (hasUnread && entry?.isConditional) return undefined;
      update(id, stored, { sequence, leaseEnd: Date.now() + ms, claims: claims ?? stored.claims });
      if (!entry) return stored.messages.length;
      const { text, state, dueMs, dueFor, isOffered, failure } = entry;
      if (text !== undefined) stored.entries[entry.position] = text;
      const standing = hasUnread
        ? { state: state === "idle" ? "running" : state, dueAt: Date.now() }
        : { state, dueAt: dueMs === undefined ? undefined : Date.now() + dueMs, dueFor, isOffered };
      update(id, stored, { ...standing, failure, assignee: stored.assignee || entry.assignee });
      return stored.messages.length;
    },
    async delete(id) {
      all.delete(id);
      active.delete(id);
    },
    async read(id) {
      const stored = all.get(id);
      return stored && { ...statusOf(stored), entries: [...stored.entries], messages: [...stored.messages] };
    },
    async list({ state, assignees, since, after = "", limit }) {
      return [...(state === undefined || state === "idle" ? all : active)]
        .filter(([id, { leaseEnd }]) => id > after && leaseEnd >= Number(since ?? 0))
        .map(([id, stored]) => ({ id, since: stored.since, ...statusOf(stored) }))
        .filter((found) => found.state === (state ?? found.state) && assignees?.includes(found.assignee) !== false)
        .sort((a, b) => (a.id < b.id ? -1 : 1))
        .slice(0, limit);
    },
    stats: async () => [...active.values()].map(groupOf),
  };
}

function newConversation(assignee: string): Stored {
  const lease = { holder: "", sequence: 0, leaseEnd: 0, claims: 0 };
  return { entries: [], messages: [], state: "idle", assignee, since: 0, dueFor: assignee, isOffered: false, ...lease };
}

function isLeased({ leaseEnd }: Stored): boolean {
  return leaseEnd > Date.now();
}

function take(stored: Stored, { holder, ms }: Pick<Lease, "holder" | "ms">): boolean {
  if (stored.holder === holder ? stored.sequence > 0 : isLeased(stored)) return false;
  Object.assign(stored, { holder, sequence: 0, leaseEnd: Date.now() + ms });
  return true;
}

function statusOf(stored: Stored): Status {
  const { state, assignee, failure } = stored;
  return { state: state === "running" && !isLeased(stored) ? "stalled" : state, assignee, failure };
}

function groupOf(stored: Stored): Group {
  const { assignee, dueFor, since, isOffered, dueAt = Infinity } = stored;
  const overdueMs = Math.max(Date.now() - Math.max(dueAt, stored.leaseEnd), 0);
  return { assignee, state: statusOf(stored).state, dueFor, isOffered, count: 1, oldest: since, overdueMs };
}
