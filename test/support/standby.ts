// Helpers for the tests of a primary that has a synchronous standby.
import pg from "pg";
import { until } from "./until.ts";

/**
 * Connects to a server as its administrator. The connections are pooled, because opening one for each query would take
 * most of a test's time.
 */
export function connectAdmin(url: string) {
  const pool = new pg.Pool({ connectionString: url, allowExitOnIdle: true }).on("error", () => {});
  const rows = async (text: string) => (await pool.query(text)).rows;
  const waiting = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
  const admin = {
    rows,
    close: () => pool.end(),

    /** Changes a setting of the whole server, and waits until it is in force. */
    async configure(name: string, value: string) {
      await rows(`ALTER SYSTEM SET ${name} = '${value}'`);
      await rows("SELECT pg_reload_conf()");
      await until(`${name} to be "${value}"`, async () => (await rows(`SHOW ${name}`))[0][name] === value);
    },

    /** Lists the process ids of the sessions whose commits wait for the standby. */
    waitingForStandby: async () => (await rows(`SELECT pid ${waiting}`)).map(({ pid }) => pid),

    /** Ends the waits for the standby, and gives their process ids. The commits become visible on the primary alone. */
    interruptWaits: async (how: "cancel" | "terminate") =>
      (await rows(`SELECT pid, pg_${how}_backend(pid) ${waiting}`)).map(({ pid }) => pid),

    /**
     * Makes commits wait for a synchronous standby that does not exist. The server applies the setting a moment later,
     * so this tries commits until one waits.
     */
    async requireAbsentStandby() {
      await admin.configure("synchronous_standby_names", "absent");
      await until("a commit to wait for the standby", async () => {
        let ended = false;
        let waited = false;
        const probe = rows("SELECT pg_logical_emit_message(true, '', '')").finally(() => (ended = true));
        await until("the commit to wait or end", async () => {
          waited = (await admin.interruptWaits("cancel")).length > 0;
          return waited || ended;
        });
        await probe;
        return waited;
      });
    },
  };
  return admin;
}
