// Sorts the errors of a call to PostgreSQL by what can be done about them, for connections.ts. The codes are SQLSTATEs,
// from appendix A of PostgreSQL's manual.
import pg from "pg";
import { FlyballError, messageOf } from "../../values/errors.ts";

/** The connection has been silent for too long. */
export class NoResponseError extends Error {}

/** The primary has committed, but someone ended its wait for the synchronous standby. */
export class NotReplicatedError extends Error {}

/**
 * - `conflict`: another transaction was in the way.
 * - `outage`: the server is away, starting, full, read-only or, as after a failover, refusing us for now.
 * - `interrupted`: the call was cut short. That is an outage, unless the size of the call is the cause.
 * - `refused`: the data is at fault. It breaks a constraint, a trigger's check or one of the server's limits.
 * - `fatal`: nothing will work, as when a privilege or a table is missing.
 */
export type PostgresErrorKind = "conflict" | "outage" | "interrupted" | "refused" | "fatal";

export function classifyError(error: unknown): PostgresErrorKind {
  if (error instanceof FlyballError || error instanceof TypeError || error instanceof RangeError) return "fatal";
  if (error instanceof NoResponseError || error instanceof NotReplicatedError) return "outage";
  // Proxies refuse with codes of their own choosing.
  if (!(error instanceof pg.DatabaseError) || error.severity === "FATAL") return "interrupted";
  const code = error.code ?? "08";
  // The codes are: serialization failure, deadlock, lock timeout.
  if (/^(40001|40P01|55P03)/.test(code)) return "conflict";
  // Invalid data, a broken constraint, a configured or built-in limit, a RAISE in a function, an internal error.
  if (/^(22|23|53400|54|P0|XX000)/.test(code)) return "refused";
  // A broken connection, a transaction's timeout, no memory, a cancel or a shutdown.
  if (/^(08|25P0[34]|53200|57)/.test(code)) return "interrupted";
  // A refused login, no such database, no resources, a system error, a read-only server, an object that is not ready.
  return /^(28|3D|53|58|25006|55000)/.test(code) ? "outage" : "fatal";
}

export function codeOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException).code;
}

/** The codes of a cancel, of `statement_timeout` and of `transaction_timeout`. */
export function mayBeTimeLimit(error: unknown): boolean {
  return codeOf(error) === "57014" || codeOf(error) === "25P04";
}

export function describeError(error: unknown): string {
  const message = messageOf(error) || String(codeOf(error));
  // An incompatible migration drops the functions and types of all earlier releases, whose names begin with "v" and a
  // hash. The codes mean an undefined function and an undefined object.
  if (/^(42883|42704)$/.test(codeOf(error) ?? "") && /v[\da-f]{8}_/.test(message))
    return "a newer Flyball has migrated the store and removed this release's functions. Upgrade Flyball";
  const idTooLong = error instanceof pg.DatabaseError && error.code === "54000" && error.table === "runs";
  return idTooLong
    ? `a child run's id is too long (${message}). The id holds the names of all calls above the child, so shorten those`
    : message;
}
