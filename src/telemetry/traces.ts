import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import type { RunRecord } from "../store/records.ts";
import type { TraceMark } from "../store/traced.ts";
import { Backlog } from "./backlog.ts";
import type { News } from "./feed.ts";
import { groupBy } from "../values/group-by.ts";
import { lineageOf } from "./ids.ts";
import { send } from "./otlp.ts";
import { Recorder } from "./recorder.ts";
import type { Outlet, Scene } from "./scene.ts";
import { instalment, type Story } from "./spans.ts";

/** Of a map, this many elements get a span, and those that failed. No viewer can show a hundred thousand. */
const elementsMax = 200;
const runsMax = 50_000;
const usualDelayMs = 5000;

/** A child that has completed is still undone if its parent fails. */
function mayGoOn({ record: { state, parent }, graph }: Story): boolean {
  return state !== "completed" || (!!parent && graph.steps.some(({ undo, child }) => undo ?? child?.undoes));
}

/**
 * Spans are made from the store, by the node that navigates the run: a few seconds after its tasks end, and when it
 * ends. So a trace is whole wherever its tasks ran, and whichever nodes died with spans that they had not yet sent.
 */
export class Traces implements Outlet {
  readonly #scene: Scene;
  readonly #exporter: OTLPTraceExporter;
  readonly #recorder: Recorder;
  /** Each run as it was at an ending, or with no `endedAt` for what it has done so far. */
  readonly #backlog: Backlog<RunRecord>;
  /** Runs with spans to send, the longest waiting first. Most end meanwhile, and are sent in one piece. */
  readonly #stirred = new Map<number, { record: RunRecord; at: number }>();
  readonly #timer: NodeJS.Timeout;

  constructor(scene: Scene, url: URL) {
    this.#scene = scene;
    this.#exporter = new OTLPTraceExporter({ url: url.href });
    this.#recorder = new Recorder(scene.resource);
    const handle = (records: RunRecord[]): Promise<void> => this.#send(records);
    this.#backlog = new Backlog({ what: "traces", itemsMax: runsMax, chunk: 64, handle, notice: scene.notice });
    const delayMs = Number(process.env.OTEL_BSP_SCHEDULE_DELAY) || usualDelayMs;
    this.#timer = setInterval(() => this.#release(performance.now() - delayMs), Math.min(delayMs, 1000)).unref();
  }

  async hear(news: News[]): Promise<void> {
    for (const one of news) {
      if ("ended" in one) {
        this.#stirred.delete(one.run);
        this.#backlog.push({ ...one.record, ...one.ended, endedAt: one.record.endedAt ?? one.at });
      } else if ("task" in one && (one.task.part < elementsMax || one.task.state === "failed")) {
        this.#stir(one.record);
      }
    }
  }

  close(): Promise<void> {
    clearInterval(this.#timer);
    this.#release(Infinity);
    return this.#backlog.settled();
  }

  /** One that finds no room is sent with its next task, or at its end. */
  #stir(record: RunRecord): void {
    if (!this.#stirred.has(record.key) && this.#stirred.size < runsMax / 2)
      this.#stirred.set(record.key, { record, at: performance.now() });
  }

  #release(stirredBy: number): void {
    for (const [key, { record, at }] of this.#stirred) {
      if (at > stirredBy) return;
      this.#stirred.delete(key);
      this.#backlog.push({ ...record, endedAt: null });
    }
  }

  async #send(records: RunRecord[]): Promise<void> {
    const { store, names, sight } = this.#scene;
    const stories = await this.#read(records);
    const marks = await store.traced.get(stories.map(({ record }) => record.key));
    const moved = new Map<number, TraceMark>();
    for (const story of stories) {
      const { key } = story.record;
      const { spans, mark, more } = instalment(story, moved.get(key) ?? marks.get(key), sight?.view.now ?? 0, names);
      for (const span of spans) this.#recorder.record(story.traceId, span);
      if (more) this.#stir(story.record);
      if (spans.length > 0 && mayGoOn(story)) moved.set(key, mark);
    }
    await send(this.#exporter, this.#recorder.take());
    await store.traced.put(moved);
  }

  async #read(asked: RunRecord[]): Promise<Story[]> {
    const { store } = this.#scene;
    const unended = asked.filter(({ endedAt }) => endedAt === null).map(({ key }) => key);
    // One that has ended since, perhaps on another node, is sent by whoever ended it.
    const now = unended.length > 0 ? await store.details.runs(unended) : [];
    const going = new Set(now.filter(({ endedAt }) => endedAt === null).map(({ key }) => key));
    const records = asked.filter(({ key, endedAt }) => endedAt !== null || going.has(key));
    const sampled = (await lineageOf(store, records))
      .map((lineage, index) => ({ ...lineage, record: records[index]! }))
      .filter((lineage) => this.#recorder.isSampled(lineage));
    const keys = sampled.map(({ record }) => record.key);
    const rows = groupBy(await store.details.outline(keys, elementsMax), ({ run }) => run);
    const remarks = groupBy(await store.details.remarks(keys, elementsMax), ({ run }) => run);
    return Promise.all(
      sampled.map(async (one) => ({
        ...one,
        graph: await store.runs.graph(one.record.graph),
        rows: rows.get(one.record.key) ?? [],
        remarks: remarks.get(one.record.key) ?? [],
      })),
    );
  }
}
