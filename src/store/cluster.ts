import { checkFormat, formatVersion, type Sql, type SqlStatement } from "./driver.ts";
import { releasePermits } from "./permits.ts";
import { shardCount } from "./records.ts";
import { moveJobsToEvents } from "./job-events.ts";

/** A lease is revoked when another node has watched it for this long and has seen no heartbeat. */
export const leaseMs = 5000;

/** What a node is, for as long as it has its lease. */
export interface NodeInfo {
  name: string;
  /** Two nodes with the same `machine` see the same process ids. */
  machine: string;
  pid: number;
  /** Tells the process from a later one with the same id. */
  birth: string;
  slots: number;
  labels: string[];
  /** The hashes of the graphs that it has the code for. */
  graphs: string[];
  /** Where it listens on NATS, if it lends its slots to other nodes' streams. */
  link?: string;
}

/** One task name on one node. */
export interface TaskQueueReport {
  signature: string;
  workflow: string;
  task: string;
  inFlight: number;
  /** The most that admission would have in flight now. */
  limit: number;
  /** More of its tasks were waiting than the node took. */
  held?: boolean;
  /** Its latency is up, as when a service queues. */
  queued?: boolean;
  /** What sets the limit, as it would follow "because". Absent while the limit is still growing. */
  reason?: string;
}

/** A report has the busiest lanes only. */
export const reportedQueuesMax = 16;

/** What a node says of itself with each beat. */
export interface NodeReport {
  draining: boolean;
  /** Present while it cannot start workers: why not, and how many it still has for the tasks of runs. */
  unhealthy?: { cause: string; workers: number };
  navigator: { shards: number; cachedRuns: number; eventsPerSecond: number; busy: number };
  dispatcher: {
    /** The slots that it may use, and the processes that it has. */
    slots: number;
    processes: number;
    running: number;
    /** Running tasks whose `effect` forbids killing them. */
    unrepeatable: number;
    tasksPerSecond: number;
    /** The slots' worth of work that it had in flight since the last report, and what each task takes now. */
    busy: number;
    slotsEach?: number;
    /** The lanes with waiting jobs that it could run if it had more slots. */
    runnable?: number[];
    /** It has just run out of slots. */
    urgent?: boolean;
    /** How long a slot takes to start. */
    startMs?: number;
    lanes?: TaskQueueReport[];
  };
  /** The slots that its streams could use as processors. Absent means none. */
  streams?: { wanted: number };
  /** The share of its time in which it waited for the store. */
  storeBusy: number;
}

export interface Member {
  id: number;
  pool: number;
  heartbeats: number;
  joinedAt: number;
  seenAt: number;
  info: NodeInfo;
  report?: NodeReport;
}

/** What the controller wants of one node. */
export interface NodeAssignment {
  /** It is a navigator if it has any. */
  shards: number[];
  dispatchers: number;
  /** The slots that its streams may use. Absent means none. */
  processors?: number;
  /** Slots that it loses finish their tasks, even those that could be killed. */
  drain?: boolean;
  /** It has this many tasks in flight, in place of what its admission would choose. */
  inFlight?: number;
}

export interface DesiredState {
  nodes: Record<number, NodeAssignment>;
  /** How many slots the pool could use, for an autoscaler. It may be more than it has. */
  wanted?: number;
}

export interface DecisionRecord {
  kind: string;
  /** One sentence, with its figures. */
  text: string;
  figures?: Record<string, number>;
}

export interface PoolView {
  now: number;
  version: number;
  /** Null if it has none, or if that node's lease is gone. */
  controller: number | null;
  desired: DesiredState;
  /** Of every pool: a dead node may hold a limit that another pool waits for. */
  members: Member[];
}

/** The events that are due, and the waiting jobs of some lanes. */
export interface PoolBacklog {
  events: number;
  tasks: number;
}

const decisionsMax = 1000;

/** Leases, the controller's seat and the desired state. */
export class ClusterStore {
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  /** `lease` is a number that was never used before. */
  async join(lease: number, pool: number, info: NodeInfo): Promise<void> {
    const compatible = `FROM flyball.format WHERE version <= ${formatVersion}`;
    const results = await this.#sql.transact(
      [
        [
          `INSERT INTO flyball.nodes (id, pool, joined_at, seen_at, info)
           SELECT $1, $2, flyball.now_ms(), flyball.now_ms(), $3 ${compatible} ON CONFLICT DO NOTHING`,
          ...[lease, pool, JSON.stringify(info)],
        ],
        [`INSERT INTO flyball.batches (lease, seq) SELECT $1, 0 ${compatible} ON CONFLICT DO NOTHING`, lease],
        ["INSERT INTO flyball.pools (id) VALUES ($1) ON CONFLICT (id) DO UPDATE SET version = pools.version + 1", pool],
        ["SELECT version FROM flyball.format"],
      ],
      { wake: true },
    );
    checkFormat((results.at(-1) as [{ version: number }])[0].version, "the store");
  }

  /** Renews the lease. False if it was revoked. It throws once the store needs a newer release than this one. */
  async renewLease(lease: number, report: NodeReport): Promise<boolean> {
    const [row] = await this.#sql.query<{ version: number }>(
      `UPDATE flyball.nodes SET beat = beat + 1, seen_at = flyball.now_ms(), report = $2 WHERE id = $1
       RETURNING (SELECT version FROM flyball.format) AS version`,
      ...[lease, JSON.stringify(report)],
    );
    if (row) checkFormat(row.version, "the store");
    return row !== undefined;
  }

  /**
   * Makes sure that the lease's batch `seq` is never stored, even if a sending of it is still on its way. The next batch
   * is then `seq + 2`: leaving out two numbers lets this call, when sent again, tell its own write from the batch's.
   * Returns false if the batch is stored already, or if the lease is gone.
   */
  async voidBatch(lease: number, seq: number): Promise<boolean> {
    const skip = "UPDATE flyball.batches SET seq = $3 WHERE lease = $1 AND seq IN ($2, $3) RETURNING lease";
    const [skipped] = await this.#sql.transact([[skip, lease, seq - 1, seq + 1]]);
    return skipped!.length > 0;
  }

  /** Makes the pool's nodes look at it now rather than at their next beat. */
  async notifyPool(pool: number): Promise<void> {
    await this.#sql.transact([["UPDATE flyball.pools SET version = version + 1 WHERE id = $1", pool]], {
      wake: true,
    });
  }

  /** The number that changes with the pool's members and desired state. It is much cheaper to read than the view. */
  async version(pool: number): Promise<number> {
    const [row] = await this.#sql.query<{ version: number }>("SELECT version FROM flyball.pools WHERE id = $1", pool);
    return row?.version ?? 0;
  }

  async view(pool: number): Promise<PoolView> {
    type ViewRow = Pick<PoolView, "now" | "version" | "controller"> &
      Omit<Member, "info" | "report"> & { desired: string | null; info: string | null; report: string | null };
    const rows = await this.#sql.query<ViewRow>(
      `SELECT flyball.now_ms() AS now, p.version, p.controller, CASE WHEN n.id = p.controller THEN p.desired END AS desired,
         n.id, n.pool, n.beat AS heartbeats, n.joined_at AS "joinedAt", n.seen_at AS "seenAt", n.info, n.report
       FROM flyball.pools p LEFT JOIN flyball.nodes n ON true WHERE p.id = $1 ORDER BY n.joined_at, n.id`,
      pool,
    );
    const members = rows.flatMap(({ id, pool, heartbeats, joinedAt, seenAt, info, report }): Member[] =>
      info === null
        ? []
        : [
            {
              id,
              pool,
              heartbeats,
              joinedAt,
              seenAt,
              info: JSON.parse(info) as NodeInfo,
              report: JSON.parse(report ?? "null") ?? undefined,
            },
          ],
    );
    const controllerRow = rows.find((row) => row.id !== null && row.id === row.controller);
    const desired = JSON.parse(controllerRow?.desired ?? '{"nodes":{}}') as DesiredState;
    return {
      now: rows[0]?.now ?? 0,
      version: rows[0]?.version ?? 0,
      controller: controllerRow?.id ?? null,
      desired,
      members,
    };
  }

  /** Each count stops at `most`, so that a long queue costs no more to look at. */
  async backlog(pool: number, queueIds: readonly number[], max: number): Promise<PoolBacklog> {
    const count = (rows: string): string => `(SELECT count(*) FROM (SELECT 1 FROM flyball.${rows} LIMIT $3) capped)`;
    const [backlog] = await this.#sql.query<PoolBacklog>(
      `SELECT ${count("events WHERE pool = $1 AND shard = ANY($4) AND due <= (SELECT flyball.now_ms())")} AS events,
        ${count("queue WHERE pool = $1 AND queue_id = ANY($2) AND holder IS NULL AND limit_id IS NULL")} AS tasks`,
      ...[pool, queueIds, max, Array.from({ length: shardCount(pool) }, (_, shard) => shard)],
    );
    return backlog!;
  }

  /** Makes the lease the pool's controller, unless a lease that still exists is. */
  async becomeController(pool: number, lease: number): Promise<void> {
    await this.#sql.query(
      `UPDATE flyball.pools SET controller = $2 WHERE id = $1 AND EXISTS (SELECT 1 FROM flyball.nodes WHERE id = $2)
       AND NOT EXISTS (SELECT 1 FROM flyball.nodes WHERE id = pools.controller)`,
      pool,
      lease,
    );
  }

  /** Stores the desired state and the reasons for it, if the lease is still the pool's controller. */
  async saveDesiredState(
    pool: number,
    lease: number,
    desired: DesiredState,
    decisions: DecisionRecord[],
  ): Promise<void> {
    const isController =
      "EXISTS (SELECT 1 FROM flyball.pools p JOIN flyball.nodes n ON n.id = p.controller WHERE p.id = $1 AND n.id = $2)";
    await this.#sql.transact(
      [
        [
          `UPDATE flyball.pools SET desired = $3, version = version + 1 WHERE id = $1 AND controller = $2 AND ${isController}`,
          pool,
          lease,
          JSON.stringify(desired),
        ],
        ...decisions.flatMap((decision) => insertDecision(pool, decision, isController, lease)),
      ],
      { wake: true },
    );
  }

  /** Stores decisions that changed no desired state. */
  async saveDecisions(pool: number, decisions: DecisionRecord[]): Promise<void> {
    await this.#sql.transact(decisions.flatMap((decision) => insertDecision(pool, decision, "$2 = 0", 0)));
  }

  /**
   * Ends a lease: its jobs are reported lost and its shards are freed. With `beat`, only if it has not been renewed
   * since. Gives the number of jobs, or null if this call did not end it.
   */
  async revokeLease(member: Pick<Member, "id" | "pool">, heartbeats: number | null): Promise<number | null> {
    const isGone = "NOT EXISTS (SELECT 1 FROM flyball.nodes WHERE id = $1)";
    const orphaned = `holder = $1 AND ${isGone}`;
    const [deleted, , jobCounts] = await this.#sql.transact(
      [
        ["DELETE FROM flyball.nodes WHERE id = $1 AND beat = coalesce($2, beat) RETURNING id", member.id, heartbeats],
        [`DELETE FROM flyball.batches WHERE lease = $1 AND ${isGone}`, member.id],
        [`SELECT count(*) AS count FROM flyball.queue WHERE ${orphaned}`, member.id],
        ...releasePermits(`(holder = $1 OR lease = $1) AND ${isGone}`).map((sql): SqlStatement => [sql, member.id]),
        ...moveJobsToEvents("lost", orphaned, member.id),
        [`DELETE FROM flyball.shards WHERE ${orphaned}`, member.id],
        ["UPDATE flyball.pools SET version = version + 1 WHERE id = $1", member.pool],
      ],
      { wake: true, locksLimits: true },
    );
    return deleted!.length > 0 ? (jobCounts![0] as { count: number }).count : null;
  }
}

function insertDecision(pool: number, decision: DecisionRecord, condition: string, lease: number): SqlStatement[] {
  return [
    [
      `INSERT INTO flyball.decisions (pool, at, decision) SELECT CAST($1 AS bigint), flyball.now_ms(), $3 WHERE ${condition}`,
      ...[pool, lease, JSON.stringify(decision)],
    ],
    [`DELETE FROM flyball.decisions WHERE id <= (SELECT max(id) FROM flyball.decisions) - ${decisionsMax}`],
  ];
}
