// Records which code each pool's nodes run, as a digest (a hash) of each workflow's source. A node writes this when it
// joins. A run copies the digest when it is stored and when its state changes, so even a client that has no code starts
// runs with the right digest.
import type { WorkflowGraph } from "../workflow/graph.ts";
import type { SqlStatement } from "./driver.ts";
import { Queries } from "./queries.ts";
import { unfinishedStates, type CodeDigests, type RunRecord } from "./records.ts";

/**
 * Reads the digests of the first and the last code of a run or stream. A run that was stored before any node served its
 * graph has only the last digest, which then counts as the first too. The exception is work from Flyball 0.1.0, which
 * has no `salt`, and may hold results of code that nobody recorded.
 */
export function toCodeDigests(code: string | null, lastCode: string | null, salt: string | null): CodeDigests {
  const first = code ?? (salt ? lastCode : null) ?? undefined;
  return { code: first, lastCode: lastCode === first ? undefined : (lastCode ?? undefined) };
}

/** SQL for the digest that is served for a run. The arguments are SQL too. */
export function servedDigestSql(table: string, pool: string, graph: string): string {
  return `(SELECT digest FROM ${table} s WHERE s.pool = ${pool} AND s.graph = ${graph})`;
}

export class ServedCode extends Queries {
  /** Stores the digests, also for other graphs of the same workflow and version. Returns whether any digest changed. */
  async put(
    pool: number,
    graphs: readonly { hash: string; graph: WorkflowGraph }[],
    digests: Record<string, string>,
  ): Promise<boolean> {
    if (graphs.length === 0) return false;
    // A graph with a higher position was deployed later.
    const positionOf = (hash: string): string =>
      `(SELECT coalesce(deploy_order, 0) FROM flyball.graphs WHERE hash = ${hash})`;
    // An old node that restarts must leave alone a newer graph that another node serves.
    const update = `UPDATE flyball.served_code SET digest = $4
      WHERE pool = $1 AND workflow = $2 AND version = $3 AND digest <> $4
        AND NOT (${positionOf("served_code.graph")} > ${positionOf("$5")}
          AND EXISTS (SELECT 1 FROM flyball.nodes n WHERE n.pool = $1 AND n.info LIKE '%' || served_code.graph || '%'))
      RETURNING graph`;
    const insert = `INSERT INTO flyball.served_code (pool, workflow, version, digest, graph) VALUES ($1, $2, $3, $4, $5)
      ON CONFLICT DO NOTHING`;
    const keyOf = ({ name, version }: WorkflowGraph): string => `${name}~${version}`;
    // All nodes write in one order, so that two cannot deadlock.
    const ordered = graphs.toSorted((a, b) => (keyOf(a.graph) < keyOf(b.graph) ? -1 : 1));
    const statements = ordered.flatMap(({ hash, graph }) =>
      [update, insert].map((sql): SqlStatement => [sql, pool, graph.name, graph.version ?? "", digests[hash]!, hash]),
    );
    return (await this.sql.transact(statements)).some((changed) => changed.length > 0);
  }

  async get({ pool, graph }: Pick<RunRecord, "pool" | "graph">): Promise<string | undefined> {
    const select = "SELECT digest FROM flyball.served_code WHERE pool = $1 AND graph = $2";
    return (await this.firstRow<{ digest: string }>(select, pool, graph))?.digest;
  }

  /** Counts the unfinished runs of each workflow that began under other code than is served now. */
  outdatedRuns(pool: number): Promise<{ workflow: string; digest: string; count: number }[]> {
    return this.sql.query(
      `SELECT r.workflow, s.digest, count(*) AS count FROM flyball.runs r, flyball.served_code s
       WHERE r.state = ANY($2) AND r.pool = $1 AND s.pool = $1 AND s.graph = r.graph AND r.code <> s.digest
       GROUP BY r.workflow, s.digest`,
      pool,
      unfinishedStates,
    );
  }
}
