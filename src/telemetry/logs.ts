import { taskLabel } from "../workflow/graph.ts";
import type { Entry } from "./entry.ts";
import type { News } from "./feed.ts";
import { lineageOf } from "./ids.ts";
import type { Outlet, Scene } from "./scene.ts";

export interface Sink {
  write(entry: Entry): void;
  close(): Promise<void>;
}

const decisionsPerLook = 50;

function entryOf(news: Exclude<News, { task: unknown }>): Entry {
  const { at, record, graph } = news;
  const fields = { runId: record.id, workflow: record.workflow };
  if ("line" in news) {
    const { step, part, attempt, source, text } = news.line;
    const task = taskLabel(graph.steps[Math.abs(step)]!, part);
    const level = source === "engine" ? "warn" : "info";
    return { at, level, message: text, fields: { source, ...fields, task, undo: step < 0 || undefined, attempt } };
  }
  const { state, stopReason } = news.ended;
  const error = stopReason.error ?? stopReason.undoError;
  const durationMs = (record.endedAt ?? at) - record.createdAt;
  return {
    at,
    level: error ? "error" : "info",
    message: `run ${state}`,
    fields: {
      source: "run",
      ...fields,
      state,
      durationMs,
      task: error?.task,
      error: error && `${error.name}: ${error.message}`,
    },
  };
}

/** What tasks log, the ends of runs and the controller's decisions, as records. */
export class Logs implements Outlet {
  readonly #scene: Scene;
  readonly #sink: Sink;
  #decisionsAfter: number | undefined;

  constructor(scene: Scene, sink: Sink) {
    this.#scene = scene;
    this.#sink = sink;
  }

  write(entry: Entry): void {
    this.#sink.write({ ...entry, fields: { ...entry.fields, node: this.#scene.name } });
  }

  async hear(news: News[]): Promise<void> {
    const told = news.filter((one) => !("task" in one)) as Exclude<News, { task: unknown }>[];
    const lineages = await lineageOf(
      this.#scene.store,
      told.map(({ record }) => record),
    );
    for (const [index, one] of told.entries()) this.write({ ...entryOf(one), traceId: lineages[index]!.traceId });
  }

  /** Called with each beat. A decision is logged by whoever is the controller when it is next looked for. */
  async tellDecisions(): Promise<void> {
    const { view, self } = this.#scene.sight!;
    const after = (this.#decisionsAfter ??= self.joinedAt - 1);
    if (view.controller === null) return;
    this.#decisionsAfter = view.now - 1;
    if (view.controller !== self.id) return;
    for (const { pool, at, kind, text, figures } of await this.#scene.store.history.decisions(decisionsPerLook)) {
      if (pool !== self.pool || at <= after || at >= view.now) continue;
      this.write({
        at,
        level: kind === "heal" ? "warn" : "info",
        message: text,
        fields: { ...figures, source: "controller", kind },
      });
    }
  }

  close(): Promise<void> {
    return this.#sink.close();
  }
}
