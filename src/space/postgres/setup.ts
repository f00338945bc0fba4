// Brings a PostgreSQL store up to date when the driver opens it: creates it, migrates it, and installs this release's
// functions. All of that is one transaction, and any number of processes may attempt it at once.
import type pg from "pg";
import { InputError } from "../../values/errors.ts";
import { formatVersion, type DriverOptions } from "../driver.ts";
import { migrateWhenSafe, selectLeases, type Lease, type LeaseCheck } from "../migrations/lease-check.ts";
import { breaksNodesOf, pendingStatements } from "../migrations/list.ts";
import type { Connections } from "./connections.ts";
import { functions } from "./functions/commit.ts";
import { inspect, type StoreState } from "./inspect.ts";
import { anyFunctionPrefix, inSchema, withVersionedNames } from "./names.ts";

const inspectMs = 15_000;
/** A migration is silent for as long as it works on a large table. TCP keep-alive still finds a server that is gone. */
const migrateMs = 2 ** 31 - 1;
const lockErrors = ["55P03", "40P01"];

/** A migration takes as long as the store is large, so the limits that the role or the server sets are lifted. */
const liftTimeouts = `DO $$ BEGIN
  PERFORM set_config(name, '0', true) FROM pg_settings WHERE name IN ('statement_timeout', 'transaction_timeout');
END $$`;
/** The lock keeps nodes from joining, and from renewing their leases, until the migration has ended. */
const lockNodes = "LOCK TABLE flyball.nodes IN EXCLUSIVE MODE";
const storeNow = "CAST(date_part('epoch', clock_timestamp()) * 1000 AS bigint)";

/** After a breaking migration, this makes the clients of earlier releases fail if they are still connected. */
const dropFunctions = `DO $$ DECLARE
  own oid := (SELECT relnamespace FROM pg_class WHERE oid = 'flyball.format'::regclass);
  statement text;
BEGIN
  FOR statement IN
    SELECT format('DROP FUNCTION IF EXISTS %s CASCADE', oid::regprocedure) FROM pg_proc
      WHERE pronamespace = own AND proname ~ '${anyFunctionPrefix}'
    UNION ALL SELECT format('DROP TYPE IF EXISTS %s CASCADE', oid::regtype) FROM pg_type
      WHERE typnamespace = own AND typname ~ '${anyFunctionPrefix}'
  LOOP EXECUTE statement; END LOOP;
END $$`;

export function setUp(
  connections: Connections,
  schema: string,
  location: string,
  { create, notice }: DriverOptions,
): Promise<void> {
  return migrateWhenSafe(location, notice, async (leases) => {
    const state = await connections.once((client) => inspect(client, schema, location), inspectMs);
    if (state.format === 0 && !create)
      throw new InputError(
        `there is no store in ${location} yet; the first \`flyball node\` or \`flyball run\` makes it`,
      );
    if (state.format >= formatVersion && state.hasFunctions) return state.format;
    return connections
      .once((client) => migrate(client, schema, location, leases), migrateMs)
      .catch((error: unknown) => {
        if (lockErrors.includes((error as pg.DatabaseError).code ?? "")) return undefined;
        throw error;
      });
  });
}

/** Returns the format that it found, or undefined if it changed nothing because older nodes may be alive. */
async function migrate(
  client: pg.ClientBase,
  schema: string,
  location: string,
  leases: LeaseCheck,
): Promise<number | undefined> {
  // Running nodes queue up behind a lock that is being waited for, so the wait is kept short and tried again.
  // The idle timeout frees the locks if this process is frozen.
  await client.query(`BEGIN; SET LOCAL lock_timeout = '1s'; SET LOCAL idle_in_transaction_session_timeout = '5s';
    ${liftTimeouts}`);
  await client.query(lockSchema(schema));
  const state = await inspect(client, schema, location);
  if (breaksNodesOf(state.format)) {
    await client.query(inSchema(lockNodes, schema));
    const { rows } = await client.query<Lease & { now: number }>(
      inSchema(`SELECT *, ${storeNow} AS now FROM (${selectLeases}) leases`, schema),
    );
    if (!leases.allDead(rows, rows[0]?.now ?? 0)) return void (await client.query("ROLLBACK"));
  }
  // The commit is sent with the statements, so the server never waits for this process while it holds their locks.
  await client.query([...statementsFrom(state, schema), "COMMIT"].join(";\n"));
  return state.format;
}

/** Flyball 0.1.0 takes the same lock to create a store. */
function lockSchema(schema: string): string {
  return `DO $$ BEGIN PERFORM pg_advisory_xact_lock(hashtext('${schema}'), 1); END $$`;
}

function statementsFrom({ hasSchema, format, hasFunctions }: StoreState, schema: string): string[] {
  const breaking = breaksNodesOf(format);
  return [
    ...(hasSchema ? [] : [`CREATE SCHEMA "${schema}"`]),
    ...(breaking ? [dropFunctions] : []),
    ...pendingStatements(format, "postgres"),
    ...(breaking || !hasFunctions ? functions.map(withVersionedNames) : []),
  ].map((sql) => inSchema(sql, schema));
}
