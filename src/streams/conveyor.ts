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
import { removePass } from "./dead-folders.ts";
import { Desk } from "./desk.ts";
import type { Entry, Result } from "./entry.ts";
import { Gauge } from "./gauge.ts";
import type { StreamHost } from "./host.ts";
import { Intake, lookaheadFor } from "./intake.ts";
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
  prior: Costs | undefined;
  /** There are results to take, or it has stopped. */
  changed(): void;
  /** Someone has cancelled it in the store. */
  cancelled(): void;
}

/** It looks at itself more often while it is young. */
const tickMs = { first: 20, most: 200 };
const lastTalliesMs = 200;

/** A running stream at its owner: it joins the source, the processors, the store and the consumer. */
export class Conveyor {
  /** Resolves once it has stopped, with all that could be stored. */
  readonly done: Promise<void>;
  failure: { error: unknown } | undefined;
  /** It came to the end of its source by itself. */
  exhausted = false;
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
  readonly #live: boolean;
  readonly #halt = new AbortController();
  #draining = false;
  #stirred = false;

  constructor(options: ConveyorOptions) {
    const { host, workflow, objective, ownership, source, states, prior } = options;
    const { graph } = workflow;
    const { record } = ownership;
    this.#options = options;
    this.#live = record.live;
    this.ledger = new Ledger(record, graph.steps, states, source.eraser);
    this.pipeline = new Pipeline(graph, this.ledger);
    this.pipeline.landed = (bytes) => this.throttle.landed(bytes, performance.now());
    const sessionDir = sessionFolder(host.keeper.setup.filesDir, record.key, sessionName(record));
    this.pipeline.relaunched = (item, replay) => void removePass(itemFolder(sessionDir, item, replay - 1));
    this.throttle = new Throttle(record.live || hasObjective(objective));
    this.desk = new Desk(graph, host, () => this.crew.seats);
    const rearrange = (): void => this.rearrange();
    this.crew = new Crew(
      { heard: (...args) => this.#heard(...args), lost: (seat, loss) => this.#lost(seat, loss), changed: rearrange },
      host.notice,
    );
    this.territory = new Territory(host, workflow, record, rearrange, (site, cause) => this.crew.cutOff(site, cause));
    this.placer = new Placer(graph, this.crew, this.pipeline, () => this.territory.sites, !hasObjective(objective));
    this.supervisor = new Supervisor(host, record.id, graph, objective, this, prior);
    this.intake = new Intake(source, record.committed, lookaheadFor(objective, record.live), {
      depth: () => this.admitter.depth,
      arrived: (entry) => {
        this.ledger.arrived(entry);
        this.#stir();
      },
      dropped: (item) => this.ledger.dropped(item),
      ended: () => {
        this.ledger.total = source.total;
        this.#stir();
      },
    });
    this.admitter = new Admitter(this, record.live || isHarmless(graph), () => this.#stir());
    this.committer = new Committer(
      this.ledger,
      ownership,
      {
        report: () => this.supervisor.reporter.report(),
        committed: (...args) => this.#committed(...args),
        fail: (error) => this.fail(error),
      },
      this.#halt.signal,
    );
    this.done = this.#run();
  }

  /** The consumer is through with them. */
  delivered(results: readonly Result[]): void {
    this.admitter.delivered(results);
    this.#stir();
  }

  /** Admits no more, and stops once the items under way are stored. */
  drain(): void {
    this.#draining = true;
    this.intake.stop();
    this.#stir();
  }

  /** Stops now, and kills the tasks that are running. */
  abort(): void {
    this.#halt.abort();
  }

  fail(error: unknown): void {
    this.failure ??= { error };
    this.abort();
  }

  /** The processors, the sites or the plan may have changed. */
  rearrange(): void {
    if (this.#halt.signal.aborted) return;
    this.placer.place(performance.now());
    this.supervisor.regulate(this.#live);
    // A live source is not opened before it can be served, or its first items would all be dropped.
    if (this.pipeline.current || !this.#live) this.intake.start();
    this.#stir();
  }

  async #run(): Promise<void> {
    const { signal } = this.#halt;
    this.rearrange();
    for (
      let last = performance.now(), pauseMs = tickMs.first;
      await sleep(pauseMs, true, { signal }).catch(() => false);
    ) {
      pauseMs = Math.min(tickMs.most, 1.2 * pauseMs);
      const now = performance.now();
      this.territory.tick(now);
      this.supervisor.tick(now, last);
      this.rearrange();
      last = now;
    }
    this.intake.stop();
    try {
      if (this.pipeline.inFlight === 0) await this.#lastTallies();
      for (const seat of this.crew.seats) this.desk.clear(seat);
      this.crew.disband();
      this.ledger.log.releaseAll();
      await this.committer.finish();
      if (this.exhausted && !this.failure) await this.supervisor.conclude();
      if (!this.failure) await this.supervisor.save();
    } catch (error) {
      this.failure ??= { error };
    }
    this.supervisor.close();
    this.territory.close();
  }

  async #lastTallies(): Promise<void> {
    const seats = this.crew.seats.filter(({ state }) => state === "ready");
    for (const { bag } of seats) bag.add(["report"]);
    const echoes = seats.map((seat) => seat.echo());
    await Promise.race([Promise.all(echoes), sleep(lastTalliesMs, undefined, { ref: false })]);
  }

  #heard(seat: Seat, words: Word[], blobs: Buffer[]): void {
    words.forEach((word, index) => {
      switch (word[0]) {
        case "ask":
        case "waits":
        case "release":
          return this.desk.hear(seat, word);
        case "said":
          return this.#said(seat, word[1], word[2]);
        case "log-ended": {
          const task = taskLabel(this.#options.workflow.graph.steps[word[2]]!, word[3]);
          return this.ledger.log.release(seat, { item: word[1], task });
        }
        case "tallies":
          this.desk.used(seat, word[2], word[3]);
          return word[1].forEach((tally) => this.supervisor.book.add(tally, performance.now()));
        case "tainted":
          seat.state = "tainted";
          return this.rearrange();
        case "hung":
          return seat.state === "gone" || this.crew.kill(seat, word[1]);
        case "echo":
          return seat.echoed();
        default:
          return this.pipeline.hear(seat, word, blobs[index]!);
      }
    });
    if (this.throttle.pace) this.crew.flush();
    this.#stir();
  }

  #said(seat: Seat, { step, part, ...line }: Said, kept: boolean): void {
    const { host, workflow } = this.#options;
    const task = taskLabel(workflow.graph.steps[step]!, part);
    if (line.source !== "engine") host.print({ task, source: line.source, text: `${line.text}\n` });
    if (kept) this.ledger.log.add({ ...line, task, at: Date.now() });
    else this.ledger.log.hold(seat, { ...line, task, at: Date.now() });
  }

  #lost(seat: Seat, loss: Loss): void {
    const held = seat.items.size;
    this.ledger.log.release(seat);
    this.desk.clear(seat);
    this.pipeline.lose(seat, loss);
    if (held === 0) return;
    const again = this.pipeline.replays.length;
    const text = `lost a processor on ${seat.site.name}, which ${loss.cause}, and starts ${plural(again, "item")} again`;
    this.supervisor.record("heal", text, { items: again });
  }

  #committed(entries: Entry[], ms: number): void {
    this.gauge.committed(entries, performance.now(), ms);
    this.pipeline.committed(entries);
    this.admitter.committed(entries);
    if (entries.length > 0) this.#options.changed();
    if (this.#options.ownership.cancelled) this.#options.cancelled();
    this.#stir();
  }

  /** All that has happened in one turn of the event loop is acted on together. */
  #stir(): void {
    if (this.#stirred) return;
    this.#stirred = true;
    setImmediate(() => {
      this.#stirred = false;
      if (!this.#halt.signal.aborted) this.#move(performance.now());
    });
  }

  #move(now: number): void {
    const { intake, pipeline } = this;
    if (this.placer.notice(pipeline.inFlight + pipeline.replays.length + intake.waiting.length, now)) this.rearrange();
    intake.shed(now);
    this.admitter.admit(now, this.#draining);
    this.admitter.setHorizon(this.crew.seats, this.#draining);
    // Before the commit, which may hold the thread.
    this.crew.flush();
    this.committer.commit(now, !this.#draining && this.admitter.atLeisure);
    const unfinished = pipeline.inFlight + pipeline.replays.length + (this.#draining ? 0 : intake.waiting.length);
    if (!intake.over || unfinished > 0 || !this.committer.idle) return;
    this.exhausted = !this.#draining;
    this.#halt.abort();
  }
}
