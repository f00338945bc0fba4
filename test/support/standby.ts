// Helpers for the tests of a primary that has a synchronous standby.
import { sql } from "./servers.ts";
import { until } from "./until.ts";

/** Changes a setting of the whole server, and waits until new sessions have it. */
export async function configure(url: string, name: string, value: string): Promise<void> {
  await sql(url, `ALTER SYSTEM SET ${name} = '${value}'`);
  await sql(url, "SELECT pg_reload_conf()");
  await until(`${name} to be "${value}"`, async () => (await sql(url, `SHOW ${name}`))[0]![name] === value);
}

/** The process ids of the sessions whose commits wait for the standby. */
export async function waitingForStandby(url: string): Promise<number[]> {
  const rows = await sql(url, "SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep'");
  return rows.map(({ pid }) => pid as number);
}

/** Ends the waits for the standby. The commits then become visible on the primary alone. */
export async function interruptWaits(url: string, how: "cancel" | "terminate"): Promise<number[]> {
  const interrupt = `SELECT pid, pg_${how}_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'`;
  return (await sql(url, interrupt)).map(({ pid }) => pid as number);
}

/** Names a synchronous standby that does not exist. The server applies that a moment later, so a commit tests it. */
export async function requireAbsentStandby(url: string): Promise<void> {
  await configure(url, "synchronous_standby_names", "absent");
  await until("a commit to wait for the standby", async () => {
    let ended = false;
    let waited = false;
    const probe = sql(url, "SELECT pg_logical_emit_message(true, '', '')").finally(() => (ended = true));
    await until(
      "the commit to end",
      async () => (waited ||= (await interruptWaits(url, "cancel")).length > 0) || ended,
    );
    await probe;
    return waited;
  });
}
