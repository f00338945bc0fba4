import type { Batch } from "../store/batch.ts";
import { isFinished, type LogLine, type RunRecord, type TaskRecord } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import type { Graph } from "../workflow/graph.ts";
import { Backlog } from "./backlog.ts";

type Happening = { run: number; at: number } & (
  | { task: Pick<TaskRecord, "step" | "part" | "state" | "ms" | "node"> }
  | { line: LogLine }
  | { ended: Pick<RunRecord, "state" | "stopReason"> }
);

/** Something that this node has stored, with the run that it is about. */
export type News = Happening & { record: RunRecord; graph: Graph };

/** A batch names runs only by their keys. This looks them up, many at a time and apart from the commit loop. */
export class Feed {
  readonly #backlog: Backlog<Happening>;

  constructor(store: Store, listener: (news: News[]) => Promise<void>, notice: (message: string) => void) {
    const handle = async (happenings: Happening[]): Promise<void> => {
      const runs = new Map<number, Pick<News, "record" | "graph">>();
      for (const record of await store.details.runs([...new Set(happenings.map(({ run }) => run))]))
        runs.set(record.key, { record, graph: await store.runs.graph(record.graph) });
      await listener(
        happenings.filter(({ run }) => runs.has(run)).map((one) => Object.assign(one, runs.get(one.run)!)),
      );
    };
    this.#backlog = new Backlog({ what: "measurements", itemsMax: 200_000, chunk: 5000, handle, notice });
  }

  committed({ tasks, logs, runs }: Batch): void {
    const at = Date.now();
    for (const line of logs) this.#backlog.push({ run: line.run, at, line });
    for (const { run, step, part, state, ms, node } of tasks) {
      // The check of the input is no task.
      if (step !== 0 && state !== "waiting") this.#backlog.push({ run, at, task: { step, part, state, ms, node } });
    }
    for (const { key, state, stopReason } of runs)
      if (isFinished(state)) this.#backlog.push({ run: key, at, ended: { state, stopReason } });
  }

  settled(): Promise<void> {
    return this.#backlog.settled();
  }
}
