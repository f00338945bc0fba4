import type { Driver, Statement } from "./driver.ts";
import { SHARED_POOL, type RunRecord, type TaskRecord } from "./records.ts";
import { runColumns, toRun, type RunRow } from "./runs.ts";

const rowsPerStatement = 5000;
/** The rows of the runs that a row of `runs` has called, at any depth. Their ids begin with its own and "~". */
const descendants = `flyball.runs child WHERE child.id > runs.id || '~' AND child.id < runs.id || '\x7f'`;

/** Deletes finished runs in small transactions. A run's own row goes first, so that it is never seen in part. */
export class Pruner {
  readonly #driver: Driver;

  constructor(driver: Driver) {
    this.#driver = driver;
  }

  /** Runs in any state, oldest first. */
  async page(afterKey: number, count: number): Promise<RunRecord[]> {
    const select = `SELECT ${runColumns} FROM flyball.runs WHERE key > $1 ORDER BY key LIMIT $2`;
    return (await this.#driver.query<RunRow>(select, afterKey, count)).map(toRun);
  }

  /** Deletes those of the runs that are finished and have no child runs, and gives their keys. */
  async deleteChildless(keys: readonly number[]): Promise<number[]> {
    // With NOT EXISTS, PostgreSQL may expect an early match and read the whole table for each run.
    const childless = `(SELECT min(child.id) FROM ${descendants}) IS NULL`;
    return this.#delete(keys, `key = ANY($1) AND ended_at IS NOT NULL AND ${childless}`, keys);
  }

  /** Those of the runs whose descendants are all finished. */
  async settled(keys: readonly number[]): Promise<number[]> {
    const unfinished = `SELECT count(*) FROM ${descendants} AND child.ended_at IS NULL`;
    const select = `SELECT key FROM flyball.runs WHERE key = ANY($1) AND (${unfinished}) = 0`;
    return (await this.#driver.query<{ key: number }>(select, keys)).map(({ key }) => key);
  }

  /**
   * Deletes up to `each` finished descendants of each run, children before their parents, and says how many. If one of
   * the runs has been reopened, it deletes none.
   */
  async deleteDescendants(roots: readonly number[], each: number): Promise<number> {
    const last = `SELECT child.key FROM ${descendants} ORDER BY child.id DESC LIMIT $2`;
    const families = await this.#driver.query<{ keys: string | null }>(
      `SELECT (SELECT string_agg(CAST(key AS text), ',') FROM (${last}) AS last) AS keys FROM flyball.runs WHERE key = ANY($1)`,
      roots,
      each,
    );
    const keys = families.flatMap(({ keys }) => keys?.split(",").map(Number) ?? []);
    if (keys.length === 0) return 0;
    const reopened = "SELECT key FROM flyball.runs root WHERE root.key = ANY($2) AND root.ended_at IS NULL";
    const where = `key = ANY($1) AND ended_at IS NOT NULL AND NOT EXISTS (${reopened})`;
    return (await this.#delete([...roots, ...keys], where, keys, roots)).length;
  }

  async #delete(
    locked: readonly number[],
    where: string,
    keys: readonly number[],
    ...params: unknown[]
  ): Promise<number[]> {
    const results = await this.#driver.transact([
      // The lock keeps a retry from reopening a run between the two statements that follow.
      ["UPDATE flyball.runs SET shard = shard WHERE key = ANY($1)", locked],
      [`INSERT INTO flyball.pruned (key, id) SELECT key, id FROM flyball.runs WHERE ${where}`, keys, ...params],
      [
        "DELETE FROM flyball.runs WHERE key IN (SELECT key FROM flyball.pruned WHERE key = ANY($1)) RETURNING key",
        keys,
      ],
    ]);
    return (results.at(-1) as { key: number }[]).map(({ key }) => key);
  }

  /** The run's tasks that began and then failed or were stopped, each with the number of its last attempt. */
  attemptsWithoutResult(run: number): Promise<Pick<TaskRecord, "step" | "part" | "round" | "attempt" | "state">[]> {
    return this.#driver.query(
      `SELECT step, part, round, attempt, state FROM flyball.tasks
       WHERE run = $1 AND state IN ('failed', 'stopped') AND attempt > 0`,
      run,
    );
  }

  /** Deleted runs whose remains are not yet cleared away. */
  remains(count: number): Promise<{ key: number; id: string }[]> {
    return this.#driver.queryDurable("SELECT key, id FROM flyball.pruned ORDER BY key LIMIT $1", count);
  }

  /** Deletes some of the rows of deleted runs, and says whether that was the last of them. */
  async clear(keys: readonly number[]): Promise<boolean> {
    const some = (table: string, key: string, count: number): Statement => [
      `DELETE FROM flyball.${table} WHERE (${key}) IN (SELECT ${key} FROM flyball.${table} WHERE run = ANY($1) LIMIT ${count}) RETURNING run`,
      keys,
    ];
    const deleted = await this.#driver.transact([
      some("tasks", "run, step, part", rowsPerStatement),
      some("blobs", "run, step, part", 20),
      some("logs", "id", rowsPerStatement),
      some("events", "id", rowsPerStatement),
      some("traced", "run", rowsPerStatement),
      some("halts", "run", rowsPerStatement),
    ]);
    if (deleted.some((rows) => rows.length > 0)) return false;
    await this.#driver.query("DELETE FROM flyball.pruned WHERE key = ANY($1)", keys);
    return true;
  }

  /** Drops the bookkeeping that nothing needs any more. */
  async tidy(): Promise<void> {
    await this.#driver.query("DELETE FROM flyball.gates WHERE next_at < flyball.now_ms() - 60000");
    const resumes = await this.#driver.query<{ key: string; value: string }>(
      "SELECT key, value FROM flyball.facts WHERE kind = 'resume' AND at < flyball.now_ms() - 60000",
    );
    for (const { key, value } of resumes) {
      const { id } = JSON.parse(value) as { id: string };
      const unused = `NOT EXISTS (SELECT 1 FROM flyball.runs WHERE id = $2 OR (id > $2 || '/' AND id < $2 || '0'))`;
      await this.#driver.query(`DELETE FROM flyball.facts WHERE kind = 'resume' AND key = $1 AND ${unused}`, key, id);
    }
    await this.#driver.query(
      `DELETE FROM flyball.pools WHERE id <> ${SHARED_POOL} AND NOT EXISTS (SELECT 1 FROM flyball.nodes WHERE pool = pools.id)
       AND NOT EXISTS (SELECT 1 FROM flyball.facts WHERE kind = 'resume' AND key = CAST(pools.id AS text))`,
    );
    await this.#driver.query(
      `DELETE FROM flyball.served_code WHERE pool <> ${SHARED_POOL}
       AND NOT EXISTS (SELECT 1 FROM flyball.facts WHERE kind = 'resume' AND key = CAST(served_code.pool AS text))`,
    );
  }
}
