// The part of format 2 that records which files may have lost their last reference. ../file-references.ts reads it.
//
// Triggers copy each value that holds files into `released_values` when its row is deleted or overwritten. So the record
// shares the transaction of the deletion, whatever deletes the row, and an insert costs nothing more.
import type { Dialect, MigrationStatement } from "./migration.ts";

/** The bytes with which such a value begins (values/file-table.ts), in hex. */
const marker = "06666c7962616c6c2d66696c657306";

/** `at` is when the row took the reference. Without it, the time of the release counts. */
const watched: { table: string; column: string; at?: string; isOverwritten?: true }[] = [
  { table: "tasks", column: "value", at: "OLD.at", isOverwritten: true },
  { table: "blobs", column: "value", at: `(SELECT at FROM flyball.tasks WHERE ${isSameTask()})`, isOverwritten: true },
  { table: "messages", column: "value", at: "OLD.at" },
  { table: "emitted_events", column: "value" },
  { table: "debounced_inputs", column: "input", at: "OLD.at" },
  { table: "cache_entries", column: "value", at: "OLD.used_at", isOverwritten: true },
  { table: "stream_chunks", column: "data", at: "OLD.at" },
  { table: "stream_states", column: "state", isOverwritten: true },
  { table: "stream_keys", column: "state", isOverwritten: true },
  { table: "stream_closings", column: "result" },
];

function isSameTask(): string {
  return "run = OLD.run AND step = OLD.step AND part = OLD.part";
}

interface Trigger {
  name: string;
  table: string;
  events: string[];
  when: string;
  action: string;
}

function triggers(hasFiles: (value: string) => string): Trigger[] {
  const insert = "INSERT INTO flyball.released_values (at, value)";
  return [
    ...watched.map(({ table, column, at = "NULL", isOverwritten }) => ({
      name: `release_${table}`,
      table,
      events: isOverwritten ? ["DELETE", `UPDATE OF ${column}`] : ["DELETE"],
      when: hasFiles(`OLD.${column}`),
      action: `${insert} VALUES (${at}, OLD.${column})`,
    })),
    // A large value has no time of its own, so it is also recorded when the row of its task goes first.
    {
      name: "release_large_tasks",
      table: "tasks",
      events: ["DELETE"],
      when: "OLD.value IS NULL AND OLD.size > 0",
      action: `${insert} SELECT OLD.at, value FROM flyball.blobs WHERE ${isSameTask()} AND ${hasFiles("value")}`,
    },
  ];
}

export function releasedFiles({ serial, blob, id, clustered }: Dialect): MigrationStatement[] {
  const putId = (random: string): string =>
    `INSERT INTO flyball.facts (kind, key, value, at) VALUES ('store', 'id', '"' || ${random} || '"', 0)`;
  return [
    `CREATE TABLE flyball.released_values (id ${serial}, at bigint, value ${blob} NOT NULL)`,
    `CREATE TABLE flyball.released_sets (id ${id} PRIMARY KEY, at bigint NOT NULL, is_new integer NOT NULL) ${clustered}`,
    "CREATE INDEX released_sets_new ON flyball.released_sets (id) WHERE is_new = 1",
    {
      sqlite: [
        putId("lower(hex(randomblob(6)))"),
        ...triggers((value) => `instr(${value}, x'${marker}') > 0`).flatMap(({ name, table, events, when, action }) =>
          events.map(
            (event, index) =>
              `CREATE TRIGGER ${name}_${index} AFTER ${event} ON ${table} WHEN ${when} BEGIN ${action}; END`,
          ),
        ),
      ],
      postgres: [
        putId("substr(md5(CAST(random() AS text) || CAST(clock_timestamp() AS text)), 1, 12)"),
        "ALTER TABLE flyball.released_values SET (vacuum_truncate = false)",
        ...triggers((value) => `position(decode('${marker}', 'hex') IN ${value}) > 0`).flatMap(
          ({ name, table, events, when, action }) => [
            `CREATE FUNCTION flyball.${name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN ${action}; RETURN NULL; END $$`,
            `CREATE TRIGGER ${name} AFTER ${events.join(" OR ")} ON flyball.${table} FOR EACH ROW WHEN (${when})
              EXECUTE FUNCTION flyball.${name}()`,
          ],
        ),
      ],
    },
  ];
}
