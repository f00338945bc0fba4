// Turns each batch that the node has committed into changes for the metrics, traces and logs. telemetry.ts creates the
// feed. A batch names runs only by their numeric keys, so the feed reads the runs from the store. It does that in the
// background, so that no commit waits for it.
import type { Batch } from "../store/batch.ts";
import { isFinished, type LogLine, type RunRecord, type TaskRecord } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import type { WorkflowGraph } from "../workflow/graph.ts";
import { BackgroundQueue } from "./background-queue.ts";

/**
 * `run` is the run's key. In a task, `ms` is how long its attempt took, and `node` is the lease of the node that ran
 * it.
 */
type StoredChange = { run: number; at: number } & (
  | { task: Pick<TaskRecord, "step" | "part" | "state" | "ms" | "node"> }
  | { line: LogLine }
  | { ended: Pick<RunRecord, "state" | "stopReason"> }
);

/** A task result, a log line or the end of a run that this node has stored, together with its run. */
export type RunChange = StoredChange & { record: RunRecord; graph: WorkflowGraph };

export class ChangeFeed {
  readonly #queue: BackgroundQueue<StoredChange>;

  constructor(store: Store, onChanges: (changes: RunChange[]) => Promise<unknown>, notice: (message: string) => void) {
    const handle = async (stored: StoredChange[]): Promise<void> => {
      const runs = new Map<number, Pick<RunChange, "record" | "graph">>();
      for (const record of await store.details.runs([...new Set(stored.map(({ run }) => run))]))
        runs.set(record.key, { record, graph: await store.runs.graph(record.graph) });
      await onChanges(stored.filter(({ run }) => runs.has(run)).map((one) => Object.assign(one, runs.get(one.run)!)));
    };
    this.#queue = new BackgroundQueue({ name: "measurements", capacity: 200_000, chunkSize: 5000, handle, notice });
  }

  recordCommit({ tasks, logs, runs }: Batch): void {
    const at = Date.now();
    for (const line of logs) this.#queue.push({ run: line.run, at, line });
    for (const { run, step, part, state, ms, node } of tasks) {
      // Step 0 only checks the input, so users do not count it as a task. A "waiting" task, such as a sleep, has not
      // ended yet.
      if (step !== 0 && state !== "waiting") this.#queue.push({ run, at, task: { step, part, state, ms, node } });
    }
    for (const { key, state, stopReason } of runs)
      if (isFinished(state)) this.#queue.push({ run: key, at, ended: { state, stopReason } });
  }

  flush(): Promise<void> {
    return this.#queue.flush();
  }
}
