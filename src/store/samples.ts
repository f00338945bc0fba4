// The history behind the dashboard's charts. The controller's node writes a sample each second, and the API reads them.
import type { SqlStatement } from "./driver.ts";
import { Queries } from "./queries.ts";

/** Figures of the whole store at one time, by name. */
export type MetricSample = Record<string, number>;

/**
 * Each time range has `count` samples, `stepMs` apart. Its rows are a ring buffer, so the history cannot grow. The
 * column `place` is the index in the ring.
 */
export const sampleRanges = {
  "5m": { stepMs: 1000, count: 300 },
  "1h": { stepMs: 10_000, count: 360 },
  "24h": { stepMs: 300_000, count: 288 },
  "7d": { stepMs: 1_800_000, count: 336 },
} as const;

export type SampleRange = keyof typeof sampleRanges;

export class SampleStore extends Queries {
  /** Each sample is stored for the interval of `stepMs` that contains `at`. */
  async put(at: number, samples: readonly (readonly [SampleRange, MetricSample])[]): Promise<void> {
    const upsert = `INSERT INTO flyball.samples (step_ms, place, at, sample) VALUES ($1, $2, $3, $4)
      ON CONFLICT (step_ms, place) DO UPDATE SET at = excluded.at, sample = excluded.sample`;
    await this.sql.transact(
      samples.map(([range, sample]): SqlStatement => {
        const { stepMs, count } = sampleRanges[range];
        const step = Math.floor(at / stepMs);
        return [upsert, stepMs, step % count, step * stepMs, JSON.stringify(sample)];
      }),
    );
  }

  /** Returns the samples of the range that ends at `now`, oldest first. */
  async list(range: SampleRange, now: number): Promise<{ at: number; sample: MetricSample }[]> {
    const { stepMs, count } = sampleRanges[range];
    const rows = await this.sql.query<{ at: number; sample: string }>(
      "SELECT at, sample FROM flyball.samples WHERE step_ms = $1 AND at > $2 ORDER BY at",
      ...[stepMs, now - stepMs * count],
    );
    return rows.map(({ at, sample }) => ({ at, sample: JSON.parse(sample) as MetricSample }));
  }
}
