import { itemFolder, sessionFolder, sessionName } from "../store/folders.ts";
import { setTimeout as sleep } from "node:timers/promises";
import { hasObjective, type StreamObjective } from "../store/stream-report.ts";
import type { Encoded } from "../values/codec.ts";
import { plural } from "../values/units.ts";
import { taskLabel, type WorkflowGraph } from "../workflow/graph.ts";
import { hasNoEffects } from "../workflow/modes.ts";
import { Admitter } from "./core/admitter.ts";
import { Committer } from "./committer.ts";
import { ProcessorPool, type ProcessorHandle } from "./processor-pool.ts";
import { removeItemFolder } from "./item-folders.ts";
import { TaskGrants } from "./task-grants.ts";
import type { ItemEntry, ItemResult } from "./core/entry.ts";
import { StreamMeter } from "./meter.ts";
import type { NodeServices } from "./node-services.ts";
import { SourceReader, readAheadFor } from "./source-reader.ts";
import { ReorderBuffer } from "./core/reorder-buffer.ts";
import type { TaskLogLine, ToOwner } from "./transport/protocol.ts";
import type { Ownership } from "./ownership.ts";
import { ItemPipeline } from "./core/pipeline.ts";
import type { StreamCosts } from "./replanning/costs.ts";
import { Placer } from "./replanning/placer.ts";
import type { ProcessorLoss } from "./transport/host.ts";
import type { StreamSource } from "./source.ts";
import { Supervisor } from "./supervisor.ts";
import { NodeDiscovery } from "./transport/node-discovery.ts";
import { Throttle } from "./core/throttle.ts";

export interface StreamOwnerOptions {
  node: NodeServices;
  workflow: { hash: string; graph: WorkflowGraph };
  objective: StreamObjective;
  ownership: Ownership;
  source: StreamSource;
  states: Map<string, Encoded>;
  storedCosts: StreamCosts | undefined;
  /** There are results to take, or it has stopped. */
  onChange(): void;
  /** Someone has cancelled it in the store. */
  onCancel(): void;
}

/** It looks at itself more often while it is young. */
const tickMs = { first: 20, max: 200 };
const lastCostsTimeoutMs = 200;

/** A running stream at its owner: it joins the source, the processors, the store and the consumer. */
export class StreamOwner {
  /** Resolves once it has stopped, with all that could be stored. */
  readonly done: Promise<void>;
  failure: { error: unknown } | undefined;
  /** It came to the end of its source by itself. */
  isExhausted = false;
  readonly buffer: ReorderBuffer;
  readonly reader: SourceReader;
  readonly pipeline: ItemPipeline;
  readonly grants: TaskGrants;
  readonly placer: Placer;
  readonly throttle: Throttle;
  readonly admitter: Admitter;
  readonly supervisor: Supervisor;
  readonly pool: ProcessorPool;
  readonly discovery: NodeDiscovery;
  readonly committer: Committer;
  readonly meter = new StreamMeter();
  readonly #options: StreamOwnerOptions;
  readonly #isLive: boolean;
  readonly #stopper = new AbortController();
  #isDraining = false;
  #isAdvanceScheduled = false;

  constructor(options: StreamOwnerOptions) {
    const { node, workflow, objective, ownership, source, states, storedCosts } = options;
    const { graph } = workflow;
    const { record } = ownership;
    this.#options = options;
    this.#isLive = record.live;
    this.buffer = new ReorderBuffer(record, graph.steps, states, source.eraser);
    this.pipeline = new ItemPipeline(graph, this.buffer);
    this.pipeline.onItemDone = (bytes) => this.throttle.recordItemDone(bytes, performance.now());
    const sessionDir = sessionFolder(node.workers.setup.filesDir, record.key, sessionName(record));
    this.pipeline.onRestart = (item, restart) => void removeItemFolder(itemFolder(sessionDir, item, restart - 1));
    this.throttle = new Throttle(record.live || hasObjective(objective));
    this.grants = new TaskGrants(graph, node, () => this.pool.processors);
    const updateLayout = (): void => this.updateLayout();
    this.pool = new ProcessorPool(
      {
        onMessages: (...args) => this.#onMessages(...args),
        onLoss: (processor, loss) => this.#onProcessorLost(processor, loss),
        onChange: updateLayout,
      },
      node.notice,
    );
    this.discovery = new NodeDiscovery(node, workflow, record, updateLayout, (host, cause) =>
      this.pool.loseHost(host, cause),
    );
    this.placer = new Placer(graph, this.pool, this.pipeline, () => this.discovery.hosts, !hasObjective(objective));
    this.supervisor = new Supervisor(node, record.id, graph, objective, this, storedCosts);
    this.reader = new SourceReader(source, record.committed, readAheadFor(objective, record.live), {
      readAheadItems: () => this.admitter.readAheadItems,
      onArrival: (entry) => {
        this.buffer.recordArrival(entry);
        this.#scheduleAdvance();
      },
      onDrop: (item) => this.buffer.recordDrop(item),
      onEnd: () => {
        this.buffer.total = source.total;
        this.#scheduleAdvance();
      },
    });
    this.admitter = new Admitter(this, record.live || hasNoEffects(graph), () => this.#scheduleAdvance());
    this.committer = new Committer(
      this.buffer,
      ownership,
      {
        report: () => this.supervisor.reporter.report(),
        onCommit: (...args) => this.#onCommit(...args),
        onError: (error) => this.fail(error),
      },
      this.#stopper.signal,
    );
    this.done = this.#run();
  }

  /** The consumer is through with them. */
  recordDelivery(results: readonly ItemResult[]): void {
    this.admitter.recordDelivery(results);
    this.#scheduleAdvance();
  }

  /** Admits no more, and stops once the items under way are stored. */
  drain(): void {
    this.#isDraining = true;
    this.reader.stop();
    this.#scheduleAdvance();
  }

  /** Stops now, and kills the tasks that are running. */
  abort(): void {
    this.#stopper.abort();
  }

  fail(error: unknown): void {
    this.failure ??= { error };
    this.abort();
  }

  /** The processors, the sites or the plan may have changed. */
  updateLayout(): void {
    if (this.#stopper.signal.aborted) return;
    this.placer.place(performance.now());
    this.supervisor.configureThrottle(this.#isLive);
    // A live source is not opened before it can be served, or its first items would all be dropped.
    if (this.pipeline.layout || !this.#isLive) this.reader.start();
    this.#scheduleAdvance();
  }

  async #run(): Promise<void> {
    const { signal } = this.#stopper;
    this.updateLayout();
    for (
      let lastTickAt = performance.now(), pauseMs = tickMs.first;
      await sleep(pauseMs, true, { signal }).catch(() => false);
    ) {
      pauseMs = Math.min(tickMs.max, 1.2 * pauseMs);
      const now = performance.now();
      this.discovery.tick(now);
      this.supervisor.tick(now, lastTickAt);
      this.updateLayout();
      lastTickAt = now;
    }
    this.reader.stop();
    try {
      if (this.pipeline.inFlight === 0) await this.#collectLastCosts();
      for (const processor of this.pool.processors) this.grants.releaseAll(processor);
      this.pool.closeAll();
      this.buffer.log.releaseAll();
      await this.committer.finish();
      if (this.isExhausted && !this.failure) await this.supervisor.checkObjectiveAtEnd();
      if (!this.failure) await this.supervisor.saveCosts();
    } catch (error) {
      this.failure ??= { error };
    }
    this.supervisor.close();
    this.discovery.close();
  }

  async #collectLastCosts(): Promise<void> {
    const processors = this.pool.processors.filter(({ state }) => state === "ready");
    for (const { outbox } of processors) outbox.add(["report"]);
    const echoes = processors.map((processor) => processor.echo());
    await Promise.race([Promise.all(echoes), sleep(lastCostsTimeoutMs, undefined, { ref: false })]);
  }

  #onMessages(processor: ProcessorHandle, messages: ToOwner[], blobs: Buffer[]): void {
    messages.forEach((message, index) => {
      switch (message[0]) {
        case "request":
        case "waiting":
        case "release":
          return this.grants.receive(processor, message);
        case "log":
          return this.#onLogLine(processor, message[1], message[2]);
        case "log-ended": {
          const task = taskLabel(this.#options.workflow.graph.steps[message[2]]!, message[3]);
          return this.buffer.log.release(processor, { item: message[1], task });
        }
        case "costs":
          this.grants.recordUsage(processor, message[2], message[3]);
          return message[1].forEach((sample) => this.supervisor.costTracker.add(sample, performance.now()));
        case "retiring":
          processor.state = "retiring";
          return this.updateLayout();
        case "hung":
          return processor.state === "gone" || this.pool.kill(processor, message[1]);
        case "echo":
          return processor.onEcho();
        default:
          return this.pipeline.receive(processor, message, blobs[index]!);
      }
    });
    if (this.throttle.pace) this.pool.flush();
    this.#scheduleAdvance();
  }

  #onLogLine(processor: ProcessorHandle, { step, part, ...line }: TaskLogLine, isHead: boolean): void {
    const { node, workflow } = this.#options;
    const task = taskLabel(workflow.graph.steps[step]!, part);
    if (line.source !== "engine") node.print({ task, source: line.source, text: `${line.text}\n` });
    if (isHead) this.buffer.log.add({ ...line, task, at: Date.now() });
    else this.buffer.log.hold(processor, { ...line, task, at: Date.now() });
  }

  #onProcessorLost(processor: ProcessorHandle, loss: ProcessorLoss): void {
    const heldCount = processor.items.size;
    this.buffer.log.release(processor);
    this.grants.releaseAll(processor);
    this.pipeline.recoverFromLoss(processor, loss);
    if (heldCount === 0) return;
    const restartCount = this.pipeline.restartQueue.length;
    const text = `lost a processor on ${processor.host.name}, which ${loss.cause}, and starts ${plural(restartCount, "item")} again`;
    this.supervisor.recordDecision("heal", text, { items: restartCount });
  }

  #onCommit(entries: ItemEntry[], ms: number): void {
    this.meter.recordCommit(entries, performance.now(), ms);
    this.pipeline.recordCommit(entries);
    this.admitter.recordCommit(entries);
    if (entries.length > 0) this.#options.onChange();
    if (this.#options.ownership.isCancelled) this.#options.onCancel();
    this.#scheduleAdvance();
  }

  /** All that has happened in one turn of the event loop is acted on together. */
  #scheduleAdvance(): void {
    if (this.#isAdvanceScheduled) return;
    this.#isAdvanceScheduled = true;
    setImmediate(() => {
      this.#isAdvanceScheduled = false;
      if (!this.#stopper.signal.aborted) this.#advance(performance.now());
    });
  }

  #advance(now: number): void {
    const { reader, pipeline } = this;
    if (this.placer.recordItemCount(pipeline.inFlight + pipeline.restartQueue.length + reader.waiting.length, now))
      this.updateLayout();
    reader.dropStale(now);
    this.admitter.admit(now, this.#isDraining);
    this.admitter.applyBackpressure(this.pool.processors, this.#isDraining);
    // Before the commit, which may hold the thread.
    this.pool.flush();
    this.committer.commit(now, !this.#isDraining && this.admitter.canDelayCommit);
    const unfinished =
      pipeline.inFlight + pipeline.restartQueue.length + (this.#isDraining ? 0 : reader.waiting.length);
    if (!reader.isEnded || unfinished > 0 || !this.committer.isIdle) return;
    this.isExhausted = !this.#isDraining;
    this.#stopper.abort();
  }
}
