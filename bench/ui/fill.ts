// Fills a store with finished runs by SQL, much faster than running them. Benchmarks and tests of large lists use it.
import { encode } from "../../src/values/codec.ts";
import { definitionOf } from "../../src/workflow/definition.ts";
import { workflow } from "../../src/workflow/workflow.ts";
import { sql } from "../../test/support/servers.ts";
import { execSqlite } from "../../test/support/sqlite.ts";

const stack =
  "    at pay (/srv/shop/src/payments/client.ts:142:11)\\n    at async charge (/srv/shop/src/flows/checkout.ts:37:20)";
const graph = JSON.stringify(definitionOf(workflow("none", (flow) => flow.task("charge", {}, () => 0)))!.graph);
const output = encode({ total: 1250, receipt: "r-0123456789abcdef" }, "the output").toString("hex");

/**
 * Writes runs into an empty store, one for every 2 s up to now, in an order that makes filters slow. The ten oldest are
 * of "audit", and the next 45% of "import". Then "order", of which half failed, alternates with "invoice", which never
 * failed. The newest 5% are children. Keys are `stride` apart, as if the runs between had been pruned.
 */
export async function fillRuns(store: string, count: number, stride = 1): Promise<void> {
  const began = Date.now() - 2000 * count;
  const [imports, orders] = [Math.floor(0.45 * count), Math.floor(0.95 * count)];
  const failed = `n > ${imports} AND n <= ${orders} AND n % 3 = 0`;
  const insert = (prefix: string, numbers: string): string => `
    INSERT INTO ${prefix}graphs (hash, graph) VALUES ('none', '${graph}');
    INSERT INTO ${prefix}runs (key, id, pool, shard, workflow, graph, state, trouble, output, parent, created_at, ended_at) ${prefix && "OVERRIDING SYSTEM VALUE"}
    SELECT ${stride} * n, CASE WHEN n <= ${imports} THEN 'import/' WHEN n <= ${orders} THEN 'order-' ELSE 'order-${orders}~mail~' END || n, 0, n % 64,
      CASE WHEN n <= 10 THEN 'audit' WHEN n <= ${imports} THEN 'import' WHEN n <= ${orders} THEN (CASE WHEN n % 3 = 1 THEN 'invoice' ELSE 'order' END) ELSE 'mail' END, 'none',
      CASE WHEN ${failed} THEN 'failed' WHEN n % (${count} / 100) = 11 THEN 'cancelled' ELSE 'completed' END,
      CASE WHEN ${failed} THEN '{"error":{"task":"charge","attempt":1,"name":"Error","message":"card ' || n || ' was Declined","stack":"${stack}"}}' END,
      CASE WHEN NOT (${failed}) THEN ${prefix ? `'\\x${output}'::bytea` : `x'${output}'`} END,
      CASE WHEN n > ${orders} THEN 'order-${orders}' END, ${began} + 2000 * n, ${began} + 2000 * n + 750
    FROM ${numbers}`;
  if (store.startsWith("postgres")) {
    const prefix = `${new URL(store).searchParams.get("schema") ?? "flyball"}.`;
    await sql(store, insert(prefix, `generate_series(1::bigint, ${count}) n`));
    await sql(store, `ALTER TABLE ${prefix}runs ALTER key RESTART WITH ${stride * count + 1}`);
    // In a real store of this age, autovacuum would have done this.
    await sql(store, `VACUUM ANALYZE ${prefix}runs`);
    return;
  }
  execSqlite(
    store,
    insert(
      "",
      `(WITH RECURSIVE up (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < ${count}) SELECT n FROM up)`,
    ),
  );
  execSqlite(store, "PRAGMA wal_checkpoint(TRUNCATE)");
}

/**
 * Gives the runs of `fillRuns` tenants and tags. Each run has an `account` that it shares with about nine others, and
 * the `region` "eu" if its number is even, or else "us". One run in ten has the `plan` "pro", and the oldest tenth has
 * the `source` "legacy". Two in five belong to the tenant "big", and the others to 97 small ones. The numbers of "pro"
 * and of "big" are odd, so neither ever meets "eu".
 */
export async function fillLabels(store: string, count: number, stride = 1): Promise<void> {
  const isPostgres = store.startsWith("postgres");
  const prefix = isPostgres ? `${new URL(store).searchParams.get("schema") ?? "flyball"}.` : "";
  const n = `(key / ${stride})`;
  const tags = {
    account: `'a' || (${n} % ${Math.floor(count / 10) + 1})`,
    region: `CASE WHEN ${n} % 2 = 0 THEN 'eu' ELSE 'us' END`,
    plan: `CASE WHEN ${n} % 10 = 1 THEN 'pro' END`,
    source: `CASE WHEN ${n} <= ${count / 10} THEN 'legacy' END`,
  };
  const fields = Object.entries(tags).map(
    ([name, value], index) => `coalesce('${index > 0 ? "," : ""}"${name}":"' || ${value} || '"', '')`,
  );
  const rows = Object.entries(tags).map(
    ([name, value]) => `SELECT key, '${name}', ${value} FROM ${prefix}runs WHERE ${value} IS NOT NULL`,
  );
  const statements = `
    UPDATE ${prefix}runs SET tags = '{' || ${fields.join(" || ")} || '}',
      tenant = CASE WHEN ${n} % 10 IN (1, 3, 5, 7) THEN 'big' ELSE 't' || (${n} % 97) END;
    INSERT INTO ${prefix}run_tags (run, name, value) ${rows.join(" UNION ALL ")} ORDER BY 1`;
  if (isPostgres) {
    await sql(store, statements);
    await sql(store, `VACUUM ANALYZE ${prefix}runs, ${prefix}run_tags`);
  } else {
    execSqlite(store, `PRAGMA cache_size = -500000; ${statements}; PRAGMA wal_checkpoint(TRUNCATE)`);
  }
}
