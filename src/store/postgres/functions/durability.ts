// The functions that make an answer as durable as the server's commits. The other functions and the driver call them.
//
// A commit that waits for a synchronous standby becomes visible on the primary when its wait is cancelled, when its
// session is terminated, and when the primary restarts. A failover can still lose it. So a call that finds such rows,
// and writes nothing itself, must also wait for the standby before anyone acts on its answer.
import { SHARED_POOL } from "../../records.ts";

/** SQL for whether `be_durable` has any setting to change. A batch tests this first, to avoid the call. */
export const hasWeakSettings =
  "current_setting('synchronous_commit') = 'off' OR current_setting('client_min_messages') = 'error'";

// `await_standby` locks the row of pool 0 (`SHARED_POOL`), which always exists.
export const durability = `
-- An acknowledgement must be true even on a server that has synchronous_commit off. The client must also get warnings,
-- since a cancelled wait for the standby is reported as one.
CREATE FUNCTION flyball.be_durable() RETURNS text LANGUAGE sql RETURN concat(
  CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END,
  CASE current_setting('client_min_messages') WHEN 'error' THEN set_config('client_min_messages', 'warning', true) END);

-- Makes this transaction's commit wait until the standby has all that the transaction has seen. PostgreSQL waits only
-- for a transaction that wrote to its log, and locking a row does that without blocking an update of the row.
-- A waiting session does not notice that its client has gone. So tries of one call share a key and take turns, or they
-- would use up the server's connections while the standby is away.
CREATE FUNCTION flyball.await_standby(call_key text) RETURNS boolean LANGUAGE plpgsql SET lock_timeout = '500ms' AS $$
BEGIN
  IF current_setting('synchronous_standby_names') <> '' THEN
    PERFORM flyball.be_durable();
    PERFORM pg_advisory_xact_lock(CAST(CAST('flyball.pools'::regclass AS oid) AS integer), hashtext(call_key));
    PERFORM FROM flyball.pools WHERE id = ${SHARED_POOL} FOR KEY SHARE;
  END IF;
  RETURN true;
END $$;`;
