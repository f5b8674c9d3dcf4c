import { assert, Misuse } from "../../core/base/misuse.js";
import { checkOptions, is } from "../../core/base/options.js";
import { messageOf } from "../../core/base/text.js";
import { sleep } from "../../core/base/waiting.js";
import { statementsFor } from "./postgres-sql.js";
import { migrationFor, tablesFor } from "./postgres-tables.js";
import type { ConversationStore, Group, Status } from "./store.js";

/** A pool or a client of `pg`, a PGlite, or a client that gives the rows alone, as Neon's does. */
interface Queryable {
  query(text: string, values: unknown[]): PromiseLike<{ rows: unknown[] } | unknown[]>;
}

/** The fields of all the rows that the statements give. */
interface Row extends Omit<Status, "failure">, Group {
  readonly id: string;
  readonly since: number;
  readonly failure: string | null;
  readonly list: "entries" | "messages";
  readonly entry: string;
  readonly position: number | null;
  readonly received: number;
  readonly claims: number;
  readonly ok: boolean;
}

/** At most 54 characters, so that the names made from it stay within PostgreSQL's 63. */
const TABLE_NAME = /^(?:([a-z_][a-z\d_]{0,62})\.)?([a-z_][a-z\d_]{0,53})$/;

/** The statement met another under a strict isolation level, or in a deadlock. It has changed nothing. */
const CONFLICT = /^(40001|40P01)$/;
/** The server has not let the client in, so the statement has not run. */
const LOGIN_REFUSED = /^28[\dA-Z]{3}$/;
/** The waits between these tries add up to about two seconds. */
const MOST_TRIES = 30;
/** A missing right, table, schema or database. Trying again would not help. */
const WRONG_SETUP = /^(42|3D|3F)[\dA-Z]{3}$/;

/**
 * A store in PostgreSQL. It creates or migrates its tables at first use. Each of its methods is one statement, so it
 * works through any pool.
 *
 * @param client Anything with `query(text, values)`, such as a `Pool` of `pg`, or a PGlite.
 * @example
 * const desk = conversations(support, postgresStore(new Pool()));
 */
export function postgresStore(
  client: Queryable,
  options: {
    /** The first table's name, with or without a schema. @default "finial_conversations" */
    table?: string | undefined;
  } = {},
): ConversationStore {
  assert(typeof client?.query === "function", "postgresStore() takes a client that has `query`, such as a Pool of pg.");
  checkOptions("postgresStore()", options, { table: is.anything });
  const { table = "finial_conversations" } = options;
  const [, schema, name] = (typeof table === "string" && TABLE_NAME.exec(table)) || [];
  assert(
    name,
    `\`table\` must be a name such as "conversations" or "support.conversations", in at most 54 lower-case letters, digits and _, not ${JSON.stringify(table)}.`,
  );
  const sql = statementsFor(tablesFor(schema, name));
  const migration = migrationFor(schema, name);
  let migrating: Promise<unknown> | undefined;

  async function query(text: string, ...values: unknown[]): Promise<Row[]> {
    migrating ??= execute(client, migration, [], false).catch((thrown) => {
      migrating = undefined;
      throw thrown;
    });
    await migrating;
    return execute(client, text, values, true);
  }

  return {
    async send({ id, text, digest, mayStart, assignee }) {
      const [row] = await query(sql.send, id, text, digest, mayStart, assignee);
      return row && { position: row.position ?? undefined, assignee: row.assignee };
    },

    assign: async ({ id, from, to, text }) => (await query(sql.assign, id, from, to, text)).length > 0,

    acquire: async ({ id, holder, ms }) => (await query(sql.acquire, id, holder, ms))[0]?.ok,

    claim: ({ holder, ms }, { name, limit, waitMs }) => query(sql.claim, holder, ms, name, limit, waitMs),

    async write({ id, holder, ms, sequence, claims }, entry) {
      const renewal = [id, holder, ms, sequence, claims];
      if (!entry) return (await query(sql.renew, ...renewal))[0]?.received;
      const { position, text, state, dueMs, received, isConditional = false, dueFor, isOffered, failure } = entry;
      const standing = [state, dueMs, received, isConditional, dueFor, isOffered, failure, entry.assignee];
      const stateIfUnread = state === "idle" ? "running" : state;
      return (await query(sql.write, ...renewal, position, text, ...standing, stateIfUnread))[0]?.received;
    },

    delete: async (id) => void (await query(sql.delete, id)),

    async read(id, isLatest) {
      const rows = await query(isLatest ? sql.readLatest : sql.read, id);
      const textsOf = (wanted: Row["list"]): string[] =>
        rows.flatMap(({ list, entry }) => (list === wanted ? entry : []));
      return rows[0] && { ...statusOf(rows[0]), entries: textsOf("entries"), messages: textsOf("messages") };
    },

    async list({ state, assignees, since, after = "", limit }) {
      const states = [state === "stalled" ? "running" : state, state];
      const rows = await query(sql.list, after, limit, since?.toJSON(), ...states, assignees?.[0], assignees?.[1]);
      return rows.map((row) => ({ id: row.id, since: row.since, ...statusOf(row) }));
    },

    stats: () => query(sql.stats),
  };
}

function statusOf({ state, assignee, failure }: Row): Status {
  return { state, assignee, failure: failure ?? undefined };
}

/** @param hasConnected A login that has worked before is refused only for a time, as while its password is rotated. */
async function execute(client: Queryable, text: string, values: unknown[], hasConnected: boolean): Promise<Row[]> {
  const parameters = values.map((value) => value ?? null);
  for (let tries = 1; ; tries++) {
    try {
      const result = await client.query(text, parameters);
      // A client cannot know the rows' types. The statements decide them.
      return (Array.isArray(result) ? result : result.rows) as Row[];
    } catch (cause) {
      const { code } = Object(cause);
      const isLoginRefused = LOGIN_REFUSED.test(code);
      if (WRONG_SETUP.test(code) || (isLoginRefused && !hasConnected))
        throw new Misuse(`PostgreSQL refuses: ${messageOf(cause)} (${code}).`, { cause });
      if (!(CONFLICT.test(code) || isLoginRefused) || tries === MOST_TRIES) throw cause;
      await sleep(Math.random() * 10 * tries);
    }
  }
}
