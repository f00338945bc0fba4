// The `logs` output of telemetry, which telemetry.ts creates. It makes a structured record of each line that a task
// logs, each run that ends and each decision of the controller.
import { isUndoRow, type TaskColumns } from "../store/row-codec.ts";
import { groupBy } from "../values/group-by.ts";
import { addressLabel, type TaskAddress } from "../workflow/address.ts";
import type { JsonLogEntry } from "./log-entry.ts";
import type { RunChange } from "./change-feed.ts";
import { tracePositionsOf } from "./trace-ids.ts";
import type { TelemetryOutput, TelemetryContext } from "./context.ts";

/** The destination of log records: stderr or an OpenTelemetry collector. */
export interface LogSink {
  write(entry: JsonLogEntry): void;
  close(): Promise<void>;
}

const decisionsPerRead = 50;

/** A log line or the end of a run. The third kind of change, a task's result, is not logged. */
type LoggedChange = Exclude<RunChange, { task: unknown }>;

function entryOf(change: LoggedChange, addressOf: (row: TaskColumns) => TaskAddress): JsonLogEntry {
  const { at, record, graph } = change;
  const fields = { runId: record.id, workflow: record.workflow };
  if ("line" in change) {
    const { attempt, source, text } = change.line;
    // A stored line identifies its task by numbers, which become a label such as `send[3]`.
    const task = addressLabel(graph, addressOf(change.line));
    // Flyball itself ("engine") logs a line when an attempt gives no result.
    const level = source === "engine" ? "warn" : "info";
    const undo = isUndoRow(change.line) || undefined;
    return { at, level, message: text, fields: { source, ...fields, task, undo, attempt } };
  }
  const { state, stopReason } = change.ended;
  const error = stopReason.error ?? stopReason.undoError;
  const durationMs = (record.endedAt ?? at) - record.createdAt;
  const details = { state, durationMs, task: error?.task, error: error && `${error.name}: ${error.message}` };
  const level = error ? "error" : "info";
  return { at, level, message: `run ${state}`, fields: { source: "run", ...fields, ...details } };
}

export class LogOutput implements TelemetryOutput {
  readonly #context: TelemetryContext;
  readonly #sink: LogSink;
  /** Decisions up to this time, on the store's clock, have been dealt with. */
  #decisionsAfter: number | undefined;

  constructor(context: TelemetryContext, sink: LogSink) {
    this.#context = context;
    this.#sink = sink;
  }

  write(entry: JsonLogEntry): void {
    this.#sink.write({ ...entry, fields: { ...entry.fields, node: this.#context.name } });
  }

  async onChanges(changes: RunChange[]): Promise<void> {
    const logged = changes.filter((change): change is LoggedChange => !("task" in change));
    const records = logged.map(({ record }) => record);
    const positions = await tracePositionsOf(this.#context.store, records);
    const addresses = new Map<number, (row: TaskColumns) => TaskAddress>();
    for (const [run, own] of groupBy(logged, ({ run }) => run)) {
      const lines = own.flatMap((one) => ("line" in one ? one.line : []));
      addresses.set(run, await this.#context.store.runs.scopes.addresses(run, own[0]!.graph, lines));
    }
    for (const [index, one] of logged.entries())
      this.write({ ...entryOf(one, addresses.get(one.run)!), traceId: positions[index]!.traceId });
  }

  /** Logs the decisions made since the last heartbeat. Only the controller does so, so that each is logged once. */
  async logDecisions(): Promise<void> {
    const { view, self } = this.#context.heartbeat!;
    // Each call covers the decisions made before `view.now`, the store's time at the heartbeat. Subtracting 1 ms leaves
    // a decision of exactly that time for the next call.
    const after = (this.#decisionsAfter ??= self.joinedAt - 1);
    // While the pool has no controller, the decisions wait for the node that becomes the controller.
    if (view.controller === null) return;
    this.#decisionsAfter = view.now - 1;
    if (view.controller !== self.id) return;
    for (const { pool, at, kind, text, figures } of await this.#context.store.history.decisions(decisionsPerRead)) {
      if (pool !== self.pool || at <= after || at >= view.now) continue;
      // A "heal" decision is a recovery from a failure, such as the death of a node.
      const level = kind === "heal" ? "warn" : "info";
      this.write({ at, level, message: text, fields: { ...figures, source: "controller", kind } });
    }
  }

  close(): Promise<void> {
    return this.#sink.close();
  }
}
