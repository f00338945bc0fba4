// Measures the dashboard; docs/dashboard.md has the results.
// Usage: npm run bench:ui -- [lists] [large] [overhead] [sqlite] [postgres]. By default all of them run.
import { startPostgres } from "../../test/support/servers.ts";
import { large } from "./large.ts";
import { lists } from "./lists.ts";
import { overhead } from "./overhead.ts";
import { TestCluster } from "./test-cluster.ts";

const benchmarks = { lists, large, overhead };

function chosen<T extends string>(names: T[]): T[] {
  const named = names.filter((name) => process.argv.includes(name));
  return named.length > 0 ? named : names;
}

for (const store of chosen(["sqlite", "postgres"])) {
  const postgres = store === "postgres" ? await startPostgres() : undefined;
  for (const name of chosen(Object.keys(benchmarks) as (keyof typeof benchmarks)[])) {
    console.log(`${name} on ${store}`);
    const cluster = new TestCluster(postgres && `${postgres.url}?schema=${name}`);
    await benchmarks[name](cluster).finally(() => cluster.close());
  }
  await postgres?.remove();
}
