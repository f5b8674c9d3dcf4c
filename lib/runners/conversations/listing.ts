// `desk.list` and `desk.stats`: where conversations stand, without reading any of them.

import type { RunError } from "../../core/record/run.js";
import type { Desk } from "./desk.js";
import { parseFailure } from "./failure.js";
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

/** A conversation that has no assignee yet counts as this desk's, here and in `stats`. */
export async function* list(
  { store, name }: Desk,
  { state, assignee }: { state?: ConversationState | undefined; assignee?: string | undefined },
): AsyncGenerator<Listed> {
  const assignees: Page["assignees"] =
    assignee === undefined ? undefined : [assignee, assignee === name ? "" : assignee];
  for await (const found of listAll(store, { state, assignees })) {
    const { id, state, since } = found;
    yield { id, state, assignee: found.assignee || name, since: new Date(since), ...errorIn(found) };
  }
}

export function errorIn({ state, failure }: Status): { error?: RunError } {
  return state === "failed" ? { error: parseFailure(failure)?.error } : {};
}

export async function stats({ store, name }: Desk): Promise<Counted[]> {
  const counted = new Map<string, Counted>();
  for (const group of await fromStore(undefined, () => store.stats())) {
    const { state } = group;
    const assignee = group.assignee || name;
    const key = `${assignee}\0${state}`;
    const { count = 0, oldest = Infinity } = counted.get(key) ?? {};
    const earliest = new Date(Math.min(Number(oldest), group.oldest));
    counted.set(key, { assignee, state, count: count + group.count, oldest: earliest });
  }
  return [...counted].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, each]) => each);
}
