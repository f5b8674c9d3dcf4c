// `desk.list` and `desk.stats`: where conversations stand. Only one that has no assignee yet is read for that.

import type { RunError } from "../../core/record/run.js";
import type { Desk } from "./desk.js";
import { parseFailure, STRANDED_AFTER_MS } from "./failure.js";
import type { ConversationState, ConversationStore, Status } from "./store.js";
import { fromStore } from "./store-calls.js";

const PAGE_SIZE = 500;

/** A conversation in `desk.list`. */
export type Listed = {
  readonly id: string;
  readonly state: ConversationState;
  readonly assignee: string;
  /** When its state or its assignee last changed. `running` and `stalled` count as one state. */
  readonly since: Date;
  /** Why it has `failed`. */
  readonly error?: RunError;
};

/** The conversations that one assignee has in one state. */
export type Counted = Pick<Listed, "assignee" | "state"> & {
  readonly count: number;
  /** The earliest `since` among them. */
  readonly oldest: Date;
};

type Page = Parameters<ConversationStore["list"]>[0];

export async function* listAll(
  store: ConversationStore,
  filter: Omit<Page, "after" | "limit">,
): AsyncGenerator<Status & { id: string; since: number }> {
  let after: string | undefined;
  do {
    const page = await fromStore(undefined, () => store.list({ ...filter, after, limit: PAGE_SIZE }));
    yield* page;
    after = page.length < PAGE_SIZE ? undefined : page.at(-1)?.id;
  } while (after !== undefined);
}

export async function* list(
  desk: Desk,
  { state, assignee }: { state?: ConversationState | undefined; assignee?: string | undefined },
): AsyncGenerator<Listed> {
  // Conversations from before there were assignees may be many, so only a desk's list of its own looks among them.
  const assignees: Page["assignees"] = assignee ? [assignee, assignee === desk.name ? "" : assignee] : undefined;
  for await (const found of listAll(desk.store, { state, assignees })) {
    const listed = await toListed(desk, found);
    if (!assignee || listed.assignee === assignee) yield listed;
  }
}

async function toListed(desk: Desk, found: Status & { id: string; since: number }): Promise<Listed> {
  const { id, state, since } = found;
  // One that has no assignee has to be read, unless it is idle, and so any desk's.
  const assignee = found.assignee || (state === "idle" ? desk.name : await desk.assigneeOf(id));
  return { id, state, assignee, since: new Date(since), ...errorIn(found) };
}

export function errorIn({ state, failure }: Status): { error?: RunError } {
  return state === "failed" ? { error: parseFailure(failure)?.error } : {};
}

export async function stats(desk: Desk): Promise<Counted[]> {
  const counted = new Map<string, Counted>();
  function add(assignee: string, state: ConversationState, more: number, since: number): void {
    const key = `${assignee}\0${state}`;
    const { count = 0, oldest = Infinity } = counted.get(key) ?? {};
    counted.set(key, { assignee, state, count: count + more, oldest: new Date(Math.min(Number(oldest), since)) });
  }

  const statesToRead = new Set<ConversationState>();
  for (const { assignee, state, count, oldest } of await fromStore(undefined, () => desk.store.stats())) {
    if (assignee || state === "idle") add(assignee || desk.name, state, count, oldest);
    else statesToRead.add(state);
  }
  for (const state of statesToRead) {
    for await (const { id, since } of listAll(desk.store, { state, assignees: ["", ""] }))
      add(await desk.assigneeOf(id), state, 1, since);
  }
  return [...counted].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, each]) => each);
}

/** The other agents that have left work undone for too long. A person's queue may wait for as long as it likes. */
export async function strandedAgents({ store, name }: Desk): Promise<Set<string>> {
  const groups = await store.stats();
  const stranded = new Set<string>();
  for (const { dueFor, state, isOffered, overdueMs } of groups) {
    if (dueFor === "" || dueFor === name || overdueMs < STRANDED_AFTER_MS) continue;
    if (!isOffered || (state === "stalled" && (await isAgent(dueFor)))) stranded.add(dueFor);
  }
  return stranded;

  /** Only an agent has idle conversations that `stats` leaves out. */
  async function isAgent(assignee: string): Promise<boolean> {
    const idle = groups.filter((group) => group.assignee === assignee && group.state === "idle");
    const limit = idle.reduce((sum, { count }) => sum + count, 1);
    return (
      (await store.list({ state: "idle", assignees: [assignee, assignee], after: undefined, limit })).length === limit
    );
  }
}
