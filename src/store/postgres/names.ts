// Turns the names in Flyball's SQL into those that a PostgreSQL store really has. The driver and the set-up call it.
//
// The functions and their row types are versioned apart from the tables. Their names begin with a hash of their
// definitions, so each release installs and calls its own set, and two releases can share a schema.
import { digest } from "../../values/names.ts";
import { functions } from "./functions/commit.ts";

const definitions = functions.join(";\n");
const versioned = new Set(
  Array.from(definitions.matchAll(/CREATE (?:FUNCTION|TYPE) flyball\.(\w+)/g), ([, name]) => name),
);

/** What the names of this release's functions and types begin with. */
export const functionPrefix = `v${digest(definitions).slice(0, 8)}_`;
/** A regular expression for the prefix of any release. */
export const anyFunctionPrefix = "^v[0-9a-f]{8}_";

export function withVersionedNames(sql: string): string {
  return sql.replace(/flyball\.(\w+)/g, (all, name: string) =>
    versioned.has(name) ? `flyball.${functionPrefix}${name}` : all,
  );
}

/**
 * Replaces the prefix `flyball.` with the store's schema. The string `'flyball.'` on its own is the name of the channel
 * for LISTEN and NOTIFY, which becomes the schema's name with a dot.
 */
export function inSchema(sql: string, schema: string): string {
  return sql.replace(/('?)flyball\.('?)/g, (_, open: string, close: string) =>
    close ? `'${schema}.'` : `${open}"${schema}".`,
  );
}
