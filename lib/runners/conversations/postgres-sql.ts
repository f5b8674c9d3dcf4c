// The statements of `postgresStore`. Each ends in a SELECT, since clients differ in what they give for an UPDATE.

import type { Tables } from "./postgres-tables.js";
import type { ConversationStore } from "./store.js";

const STATE = "CASE WHEN state = 'running' AND lease_end <= now() THEN 'stalled' ELSE state END";
const STATUS = `${STATE} AS state, assignee, failure`;
const duration = (ms: string): string => `${ms}::float8 * interval '1 millisecond'`;
const inMs = (time: string): string => `round(extract(epoch FROM ${time}) * 1000)::float8`;

export function statementsFor(tables: Tables): Record<keyof ConversationStore | "readLatest" | "renew", string> {
  const { conversations, entries, messages, keys } = tables;
  // The row is locked apart from the join, because a join that has waited for a lock can repeat one row of a UNION in place of all.
  const read = (lock: string): string => `
    SELECT conversation.*, list, entry FROM (SELECT ${STATUS} FROM ${conversations} WHERE id = $1 ${lock}) AS conversation, (
      SELECT 'entries' AS list, position, entry FROM ${entries} WHERE id = $1
      UNION ALL SELECT 'messages', position, entry FROM ${messages} WHERE id = $1
    ) AS texts ORDER BY position`;
  const dueFor = (name: string): string => `
    SELECT id FROM ${conversations}
    WHERE due_for = ${name} AND due_at <= now() AND lease_end <= now() - greatest(claims - 1, 0) * ${duration("$5")}
    ORDER BY due_at LIMIT $4 FOR UPDATE SKIP LOCKED`;
  const renewal = `lease_end = now() + ${duration("$3")}, sequence = $4, claims = coalesce($5, claims)`;
  const isHolder = "id = $1 AND holder = $2 AND sequence <= $4";
  const newState = "CASE WHEN received > $10 THEN $16 ELSE $8 END";

  return {
    // The conversation's row is locked until the message is in, which gives the messages their order.
    send: `
      WITH allowed AS (SELECT WHERE $4::boolean OR EXISTS (SELECT FROM ${conversations} WHERE id = $1)),
      fresh AS (
        INSERT INTO ${keys} SELECT $3::text FROM allowed WHERE $3::text IS NOT NULL ON CONFLICT DO NOTHING RETURNING digest
      ), counted AS (
        INSERT INTO ${conversations} AS old (id, state, holder, lease_end, received, due_at, assignee, due_for)
        SELECT $1, 'running', '', now(), 1, now(), $5::text, $5::text FROM allowed
        WHERE $3::text IS NULL OR EXISTS (SELECT FROM fresh)
        ON CONFLICT (id) DO UPDATE SET received = old.received + 1,
          due_at = CASE old.state WHEN 'failed' THEN NULL ELSE least(old.due_at, excluded.due_at) END,
          state = coalesce(nullif(old.state, 'idle'), 'running'),
          since = CASE old.state WHEN 'idle' THEN now() ELSE old.since END,
          assignee = CASE WHEN old.assignee = '' AND old.state = 'idle' THEN excluded.assignee ELSE old.assignee END
        RETURNING id, received, assignee
      ), stored AS (INSERT INTO ${messages} SELECT id, received - 1, $2::text FROM counted RETURNING position)
      SELECT (SELECT position FROM stored),
        coalesce((SELECT assignee FROM counted), (SELECT assignee FROM ${conversations} WHERE id = $1), '') AS assignee
      WHERE EXISTS (SELECT FROM allowed) OR EXISTS (SELECT FROM ${keys} WHERE digest = $3::text)`,

    assign: `
      WITH assigned AS (
        UPDATE ${conversations} SET assignee = $3, received = received + 1, due_at = now(), due_for = '', failure = NULL,
          claims = 0, state = CASE WHEN $2::text = $3::text AND state = 'waiting' THEN state ELSE 'running' END,
          since = CASE WHEN $2::text = $3::text AND state IN ('waiting', 'running') THEN since ELSE now() END
        WHERE id = $1 AND assignee IN ($2::text, '') RETURNING id, received
      ), stored AS (INSERT INTO ${messages} SELECT id, received - 1, $4::text FROM assigned)
      SELECT id FROM assigned`,

    acquire: `
      WITH taken AS (
        UPDATE ${conversations} SET holder = $2, sequence = 0, lease_end = now() + ${duration("$3")}
        WHERE id = $1 AND CASE holder WHEN $2 THEN sequence = 0 ELSE lease_end <= now() END RETURNING id
      ) SELECT EXISTS (SELECT FROM taken) AS ok FROM ${conversations} WHERE id = $1`,

    // Each name is looked up by itself, so that the index gives its conversations in order and none need be sorted.
    claim: `
      WITH for_any AS (${dueFor("''")}), for_name AS (${dueFor("$3")}), taken AS (
        UPDATE ${conversations} SET holder = $1, sequence = 0, lease_end = now() + ${duration("$2")}, claims = claims + 1
        WHERE id = ANY (ARRAY (SELECT id FROM for_any UNION ALL SELECT id FROM for_name LIMIT $4)) RETURNING id, claims
      ) SELECT id, claims FROM taken`,

    renew: `
      WITH held AS (UPDATE ${conversations} SET ${renewal} WHERE ${isHolder} RETURNING received)
      SELECT received FROM held`,

    // The update locks the conversation's row, so no other process can take the lease before the entry is in.
    // A conversation that stays due keeps its due time until the lease is given up, which spares every index an update.
    write: `
      WITH held AS (
        UPDATE ${conversations} SET ${renewal}, failure = $14, assignee = coalesce(nullif(assignee, ''), $15),
          state = ${newState}, since = CASE WHEN state = ${newState} THEN since ELSE now() END,
          due_at = CASE WHEN $3::float8 > 0 AND $9::float8 = 0 THEN least(due_at, now())
            WHEN received > $10 THEN now() ELSE now() + ${duration("$9")} END,
          due_for = CASE WHEN received > $10 THEN due_for ELSE $12 END,
          is_offered = CASE WHEN received > $10 THEN is_offered ELSE $13 END
        WHERE ${isHolder} AND NOT ($11::boolean AND received > $10) RETURNING id, received
      ), written AS (
        INSERT INTO ${entries} SELECT id, $6::integer, $7::text FROM held WHERE $7::text IS NOT NULL
        ON CONFLICT (id, position) DO UPDATE SET entry = excluded.entry
      ) SELECT received FROM held`,

    delete: `WITH deleted AS (DELETE FROM ${conversations} WHERE id = $1 RETURNING id) SELECT id FROM deleted`,

    read: read(""),
    // A pooler such as Pgpool may send a plain SELECT to a standby, but sends one that locks to the primary.
    readLatest: read("FOR SHARE"),

    // The index knows only the stored state, $4, in which a stalled conversation is still running.
    list: `
      SELECT id, ${STATUS}, ${inMs("since")} AS since FROM ${conversations}
      WHERE id > $1 AND state IS NOT NULL AND ($3::timestamptz IS NULL OR lease_end >= $3::timestamptz)
        AND ($4::text IS NULL OR (state = $4::text AND ${STATE} = $5::text))
        AND ($6::text IS NULL OR assignee IN ($6::text, $7::text))
      ORDER BY id LIMIT $2`,

    stats: `
      SELECT assignee, ${STATE} AS state, due_for AS "dueFor", is_offered AS "isOffered",
        count(*)::integer AS count, ${inMs("min(since)")} AS oldest,
        greatest(${inMs("now() - min(greatest(due_at, lease_end)) FILTER (WHERE due_at IS NOT NULL)")}, 0) AS "overdueMs"
      FROM ${conversations} WHERE state IN ('running', 'waiting', 'failed') OR due_at IS NOT NULL GROUP BY 1, 2, 3, 4`,
  };
}
