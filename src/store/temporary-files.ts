// The holds on temporary files, in the table `temporary_files`. A row says that the value of a task refers to a set of
// such files. Its state is one of these:
//   held       a step of the run may still read the files
//   kept       the files are in a result that is not temporary, so they stay until the run is pruned
//   released   the run no longer needs them, and a node is yet to check whether any other does
//   swept      a node has checked that. The row stays, because it says which task can make the files again
import { Queries } from "./queries.ts";
import type { RedoTarget } from "./records.ts";

export interface ReleasedHold {
  set: string;
  id: string;
}

const rowId = "CAST(run AS text) || '/' || CAST(step AS text) || '/' || CAST(part AS text) || '/' || file_set";

export class TemporaryFileQueries extends Queries {
  released(count: number): Promise<ReleasedHold[]> {
    const select = `SELECT file_set AS "set", ${rowId} AS id FROM flyball.temporary_files WHERE state = 'released' LIMIT $1`;
    return this.sql.queryDurable(select, count);
  }

  /** A run that has failed or was cancelled needs no files: its retry makes them again if they are gone. */
  async setsInUse(sets: readonly string[]): Promise<Set<string>> {
    const rows = await this.sql.query<{ set: string }>(
      `SELECT file_set AS "set" FROM flyball.temporary_files t WHERE file_set = ANY($1) AND (state = 'kept'
         OR (state = 'held' AND (SELECT 1 FROM flyball.runs WHERE key = t.run AND ended_at IS NULL) = 1))`,
      sets,
    );
    return new Set(rows.map(({ set }) => set));
  }

  async markSwept(holds: readonly ReleasedHold[]): Promise<void> {
    await this.sql.query(
      `UPDATE flyball.temporary_files SET state = 'swept' WHERE state = 'released' AND ${rowId} = ANY($1)`,
      holds.map(({ id }) => id),
    );
  }

  /** The tasks of the run that make these sets. A set that several have yielded has only one of them. */
  async producers(run: number, sets: readonly string[]): Promise<{ set: string; target: RedoTarget }[]> {
    const rows = await this.sql.query<{ set: string; producer: string }>(
      `SELECT file_set AS "set", min(producer) AS producer FROM flyball.temporary_files
       WHERE file_set = ANY($2) AND run + 0 = $1 AND producer IS NOT NULL GROUP BY file_set`,
      ...[run, sets],
    );
    return rows.map(({ set, producer }) => ({ set, target: JSON.parse(producer) as RedoTarget }));
  }
}
