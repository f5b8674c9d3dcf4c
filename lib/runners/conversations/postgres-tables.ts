// The tables of `postgresStore`. They are a stored format: see docs/format.md before changing them.

/** Each table's name as it stands in a statement. */
export type Tables = Record<"conversations" | "entries" | "messages" | "keys", string>;

/** The names must have been checked, since they go into the text. */
export function quoted(schema: string | undefined, name: string): string {
  return schema ? `"${schema}"."${name}"` : `"${name}"`;
}

export function tablesFor(schema: string | undefined, name: string): Tables {
  return {
    conversations: quoted(schema, name),
    entries: quoted(schema, `${name}_entries`),
    messages: quoted(schema, `${name}_messages`),
    keys: quoted(schema, `${name}_keys`),
  };
}

/**
 * One statement that creates the tables, or brings those of an earlier release up to date. Each release's step is known
 * to be done by the last thing that it creates. Once all are done, the statement needs no rights and takes no lock.
 */
export function migrationFor(schema: string | undefined, name: string): string {
  const { conversations, entries, messages, keys } = tablesFor(schema, name);
  const isMissing = (relation: string): string => `to_regclass('${relation}') IS NULL`;
  const lastIndex = quoted(schema, `${name}_by_name`);
  const listOfTexts = `(
    id text COLLATE "C" REFERENCES ${conversations} ON DELETE CASCADE, position integer, entry text NOT NULL,
    PRIMARY KEY (id, position))`;

  // A process that has waited for the lock looks again. Its first CREATE makes it see what the other has done.
  return String.raw`DO $migrate$ BEGIN IF ${isMissing(lastIndex)} THEN
    PERFORM pg_advisory_xact_lock(hashtext('finial ${name}'));
    CREATE TABLE IF NOT EXISTS ${conversations} (
      id text COLLATE "C" PRIMARY KEY, state text, holder text NOT NULL, lease_end timestamptz NOT NULL);

    IF ${isMissing(entries)} THEN
      CREATE INDEX "${name}_by_state" ON ${conversations} (state, id);
      CREATE TABLE ${entries} ${listOfTexts};
    END IF;

    IF ${isMissing(keys)} THEN
      ALTER TABLE ${conversations} ADD sequence integer NOT NULL DEFAULT 0, ADD received integer NOT NULL DEFAULT 0,
        ADD due_at timestamptz;
      UPDATE ${conversations} SET due_at = now() WHERE state = 'running';
      CREATE TABLE ${messages} ${listOfTexts};
      CREATE TABLE ${keys} (digest text COLLATE "C" PRIMARY KEY);
      -- A key stands at the end of its entry or before the record. It is found as text, since the type json refuses NUL.
      INSERT INTO ${keys} SELECT encode(sha256(convert_to(id || ' ' || key, 'UTF8')), 'hex')
      FROM ${entries}, substring(entry FROM $key$,"key":("(?:[^"\\]|\\.)*")(?:}$|,"checkpoint":\{"version":1,)$key$) AS key
      WHERE key IS NOT NULL ON CONFLICT DO NOTHING;
    END IF;

    IF ${isMissing(lastIndex)} THEN
      ALTER TABLE ${conversations} ADD assignee text NOT NULL DEFAULT '', ADD since timestamptz NOT NULL DEFAULT now(),
        ADD due_for text NOT NULL DEFAULT '', ADD is_offered boolean NOT NULL DEFAULT false, ADD failure text,
        ADD claims integer NOT NULL DEFAULT 0;
      UPDATE ${conversations} SET since = lease_end WHERE lease_end < now();
      DROP INDEX IF EXISTS ${quoted(schema, `${name}_by_due`)};
      CREATE INDEX "${name}_by_due" ON ${conversations} (due_for, due_at) WHERE due_at IS NOT NULL;
      CREATE INDEX "${name}_by_name" ON ${conversations} (assignee, id);
      -- Until the new columns have statistics, the planner may read the whole table for each poll.
      IF FOUND THEN ANALYZE ${conversations}; END IF;
    END IF;
  END IF; END $migrate$`;
}
