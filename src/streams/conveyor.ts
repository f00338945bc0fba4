import { itemFolder, sessionFolder, sessionName } from "../store/folder.ts";
import { setTimeout as sleep } from "node:timers/promises";
import { hasObjective, type StreamObjective } from "../store/stream-report.ts";
import type { Encoded } from "../values/codec.ts";
import { plural } from "../values/units.ts";
import { taskLabel, type Graph } from "../workflow/graph.ts";
import { isHarmless } from "../workflow/modes.ts";
import { Admitter } from "./admitter.ts";
import { Committer } from "./committer.ts";
import { Crew, type Seat } from "./crew.ts";
import { removeItemFolder } from "./dead-folders.ts";
import { Desk } from "./desk.ts";
import type { Entry, Result } from "./entry.ts";
import { Gauge } from "./gauge.ts";
import type { StreamHost } from "./host.ts";
import { Intake, readAheadFor } from "./intake.ts";
import { Ledger } from "./ledger.ts";
import type { Said, Word } from "./letters.ts";
import type { Ownership } from "./ownership.ts";
import { Pipeline } from "./pipeline.ts";
import type { Costs } from "./replanning/costs.ts";
import { Placer } from "./replanning/placer.ts";
import type { Loss } from "./site.ts";
import type { Source } from "./source.ts";
import { Supervisor } from "./supervisor.ts";
import { Territory } from "./territory.ts";
import { Throttle } from "./throttle.ts";

export interface ConveyorOptions {
  host: StreamHost;
  workflow: { hash: string; graph: Graph };
  objective: StreamObjective;
  ownership: Ownership;
  source: Source;
  states: Map<string, Encoded>;
  storedCosts: Costs | undefined;
  /** There are results to take, or it has stopped. */
  onChange(): void;
  /** Someone has cancelled it in the store. */
  onCancel(): void;
}

/** It looks at itself more often while it is young. */
const tickMs = { first: 20, max: 200 };
const lastCostsTimeoutMs = 200;

/** A running stream at its owner: it joins the source, the processors, the store and the consumer. */
export class Conveyor {
  /** Resolves once it has stopped, with all that could be stored. */
  readonly done: Promise<void>;
  failure: { error: unknown } | undefined;
  /** It came to the end of its source by itself. */
  isExhausted = false;
  readonly ledger: Ledger;
  readonly intake: Intake;
  readonly pipeline: Pipeline;
  readonly desk: Desk;
  readonly placer: Placer;
  readonly throttle: Throttle;
  readonly admitter: Admitter;
  readonly supervisor: Supervisor;
  readonly crew: Crew;
  readonly territory: Territory;
  readonly committer: Committer;
  readonly gauge = new Gauge();
  readonly #options: ConveyorOptions;
  readonly #isLive: boolean;
  readonly #stopper = new AbortController();
  #isDraining = false;
  #isAdvanceScheduled = false;

  constructor(options: ConveyorOptions) {
    const { host, workflow, objective, ownership, source, states, storedCosts } = options;
    const { graph } = workflow;
    const { record } = ownership;
    this.#options = options;
    this.#isLive = record.live;
    this.ledger = new Ledger(record, graph.steps, states, source.eraser);
    this.pipeline = new Pipeline(graph, this.ledger);
    this.pipeline.onItemDone = (bytes) => this.throttle.recordItemDone(bytes, performance.now());
    const sessionDir = sessionFolder(host.keeper.setup.filesDir, record.key, sessionName(record));
    this.pipeline.onRestart = (item, restart) => void removeItemFolder(itemFolder(sessionDir, item, restart - 1));
    this.throttle = new Throttle(record.live || hasObjective(objective));
    this.desk = new Desk(graph, host, () => this.crew.seats);
    const updateLayout = (): void => this.updateLayout();
    this.crew = new Crew(
      { onMessages: (...args) => this.#onMessages(...args), onLoss: (seat, loss) => this.#onProcessorLost(seat, loss), onChange: updateLayout },
      host.notice,
    );
    this.territory = new Territory(host, workflow, record, updateLayout, (site, cause) => this.crew.loseHost(site, cause));
    this.placer = new Placer(graph, this.crew, this.pipeline, () => this.territory.sites, !hasObjective(objective));
    this.supervisor = new Supervisor(host, record.id, graph, objective, this, storedCosts);
    this.intake = new Intake(source, record.committed, readAheadFor(objective, record.live), {
      readAheadItems: () => this.admitter.readAheadItems,
      onArrival: (entry) => {
        this.ledger.recordArrival(entry);
        this.#scheduleAdvance();
      },
      onDrop: (item) => this.ledger.recordDrop(item),
      onEnd: () => {
        this.ledger.total = source.total;
        this.#scheduleAdvance();
      },
    });
    this.admitter = new Admitter(this, record.live || isHarmless(graph), () => this.#scheduleAdvance());
    this.committer = new Committer(
      this.ledger,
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
  recordDelivery(results: readonly Result[]): void {
    this.admitter.recordDelivery(results);
    this.#scheduleAdvance();
  }

  /** Admits no more, and stops once the items under way are stored. */
  drain(): void {
    this.#isDraining = true;
    this.intake.stop();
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
    if (this.pipeline.layout || !this.#isLive) this.intake.start();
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
      this.territory.tick(now);
      this.supervisor.tick(now, lastTickAt);
      this.updateLayout();
      lastTickAt = now;
    }
    this.intake.stop();
    try {
      if (this.pipeline.inFlight === 0) await this.#collectLastCosts();
      for (const seat of this.crew.seats) this.desk.releaseAll(seat);
      this.crew.closeAll();
      this.ledger.log.releaseAll();
      await this.committer.finish();
      if (this.isExhausted && !this.failure) await this.supervisor.checkObjectiveAtEnd();
      if (!this.failure) await this.supervisor.saveCosts();
    } catch (error) {
      this.failure ??= { error };
    }
    this.supervisor.close();
    this.territory.close();
  }

  async #collectLastCosts(): Promise<void> {
    const seats = this.crew.seats.filter(({ state }) => state === "ready");
    for (const { bag } of seats) bag.add(["report"]);
    const echoes = seats.map((seat) => seat.echo());
    await Promise.race([Promise.all(echoes), sleep(lastCostsTimeoutMs, undefined, { ref: false })]);
  }

  #onMessages(seat: Seat, words: Word[], blobs: Buffer[]): void {
    words.forEach((word, index) => {
      switch (word[0]) {
        case "ask":
        case "waits":
        case "release":
          return this.desk.receive(seat, word);
        case "said":
          return this.#onLogLine(seat, word[1], word[2]);
        case "log-ended": {
          const task = taskLabel(this.#options.workflow.graph.steps[word[2]]!, word[3]);
          return this.ledger.log.release(seat, { item: word[1], task });
        }
        case "tallies":
          this.desk.recordUsage(seat, word[2], word[3]);
          return word[1].forEach((tally) => this.supervisor.costTracker.add(tally, performance.now()));
        case "tainted":
          seat.state = "tainted";
          return this.updateLayout();
        case "hung":
          return seat.state === "gone" || this.crew.kill(seat, word[1]);
        case "echo":
          return seat.onEcho();
        default:
          return this.pipeline.receive(seat, word, blobs[index]!);
      }
    });
    if (this.throttle.pace) this.crew.flush();
    this.#scheduleAdvance();
  }

  #onLogLine(seat: Seat, { step, part, ...line }: Said, kept: boolean): void {
    const { host, workflow } = this.#options;
    const task = taskLabel(workflow.graph.steps[step]!, part);
    if (line.source !== "engine") host.print({ task, source: line.source, text: `${line.text}\n` });
    if (kept) this.ledger.log.add({ ...line, task, at: Date.now() });
    else this.ledger.log.hold(seat, { ...line, task, at: Date.now() });
  }

  #onProcessorLost(seat: Seat, loss: Loss): void {
    const heldCount = seat.items.size;
    this.ledger.log.release(seat);
    this.desk.releaseAll(seat);
    this.pipeline.recoverFromLoss(seat, loss);
    if (heldCount === 0) return;
    const restartCount = this.pipeline.restartQueue.length;
    const text = `lost a processor on ${seat.site.name}, which ${loss.cause}, and starts ${plural(restartCount, "item")} again`;
    this.supervisor.recordDecision("heal", text, { items: restartCount });
  }

  #onCommit(entries: Entry[], ms: number): void {
    this.gauge.recordCommit(entries, performance.now(), ms);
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
    const { intake, pipeline } = this;
    if (this.placer.recordItemCount(pipeline.inFlight + pipeline.restartQueue.length + intake.waiting.length, now)) this.updateLayout();
    intake.dropStale(now);
    this.admitter.admit(now, this.#isDraining);
    this.admitter.applyBackpressure(this.crew.seats, this.#isDraining);
    // Before the commit, which may hold the thread.
    this.crew.flush();
    this.committer.commit(now, !this.#isDraining && this.admitter.canDelayCommit);
    const unfinished = pipeline.inFlight + pipeline.restartQueue.length + (this.#isDraining ? 0 : intake.waiting.length);
    if (!intake.isEnded || unfinished > 0 || !this.committer.isIdle) return;
    this.isExhausted = !this.#isDraining;
    this.#stopper.abort();
  }
}
