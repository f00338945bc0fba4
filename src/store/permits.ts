import type { Driver, SqlStatement } from "./driver.ts";
import type { TaskKey } from "./row-codec.ts";

// A stream's task takes a permit of a limit as a run's does: as a row of the queue, which waits behind the gate until
// it is claimed. Such a row has no run. It stands under the negated lease, and goes when the lease does.

const partsPerStep = 2 ** 30;

export function permitKey(lease: number, serial: number): TaskKey {
  return { run: -lease, step: Math.floor(serial / partsPerStep), part: serial % partsPerStep };
}

export function permitSerial({ step, part }: TaskKey): number {
  return step * partsPerStep + part;
}

const ofLease = "run = 0 - CAST($1 AS bigint)";

/** Deletes a lease's rows that match, and the turns that only they were waiting for. `$1` is the lease. */
export function dropPermits(where: string, ...params: unknown[]): SqlStatement[] {
  const chosen = `SELECT gate, lane FROM flyball.queue WHERE ${ofLease} AND ${where}`;
  const others = `SELECT gate, lane FROM flyball.queue WHERE ${ofLease} AND holder IS NULL AND NOT (${where})`;
  return [
    [`DELETE FROM flyball.turns WHERE (gate, lane) IN (${chosen} EXCEPT ${others})`, ...params],
    // A heavy one that leaves may have kept lighter ones out.
    [
      `UPDATE flyball.turns SET open_at = flyball.now_ms() WHERE open_at IS NULL AND (gate, lane) IN (${chosen})`,
      ...params,
    ],
    [`DELETE FROM flyball.queue WHERE ${ofLease} AND ${where}`, ...params],
  ];
}

/** What a batch cannot say about permits. */
export class PermitStore {
  readonly #driver: Driver;

  constructor(driver: Driver) {
    this.#driver = driver;
  }

  /** They must not be claimed. */
  async withdraw(lease: number, serials: readonly number[]): Promise<void> {
    const hasSerial = `CAST(step AS bigint) * ${partsPerStep} + part = ANY($2)`;
    await this.#driver.transact(dropPermits(hasSerial, lease, serials), { locksLimits: true });
  }

  /** Whether work outside these lanes, with a node to run it, waits for one of their limits. */
  async isContended(queueIds: readonly number[]): Promise<boolean> {
    const otherWaiters = await this.#driver.query(
      `SELECT 1 FROM flyball.turns own JOIN flyball.turns other ON other.gate = own.gate
       WHERE own.lane = ANY($1) AND NOT (other.lane = ANY($1)) AND other.pool IN (SELECT pool FROM flyball.nodes) LIMIT 1`,
      queueIds,
    );
    return otherWaiters.length > 0;
  }
}
