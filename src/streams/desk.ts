import { randomInt } from "node:crypto";
import type { Pass, Valve } from "../admission/admission.ts";
import type { TaskUsage } from "../worker/protocol.ts";
import { jobLimitOf } from "../runs/navigator/jobs.ts";
import { signature, type Graph, type Step } from "../workflow/graph.ts";
import type { AttemptOutcome } from "../workflow/attempt.ts";
import type { Seat } from "./crew.ts";
import { Headroom } from "./headroom.ts";
import type { StreamHost } from "./host.ts";
import type { Word } from "./letters.ts";
import type { Booth, Permit, Permits } from "./permits.ts";

/** The asks for one step. */
interface Queue extends Booth {
  index: number;
  step: Step;
  valve: Valve;
  /** Those that wait for leave, in the order of their coming. */
  line: Set<Ask>;
  granted: number;
}

interface Ask {
  seat: Seat;
  number: number;
  item: number;
  queue: Queue;
  /** The task leaves its processor free. */
  waits: boolean;
  permit?: Permit;
  pass?: Pass;
}

export type DeskWord = Extract<Word, { 0: "ask" | "waits" | "release" }>;

/** A valve's limit may rise with time alone, and runs share it. */
const lookAgainMs = 20;
const reasons = {
  service: "its service takes no more",
  cpus: "its resources allow no more",
  memory: "there is memory for no more",
  tasks: "the node takes no more",
};

/** Gives a stream's processors leave to start tasks that wait, by the node's admission and the tasks' limits. */
export class Desk {
  readonly #queues: Queue[];
  /** Those with a line. */
  readonly #busy = new Set<Queue>();
  /** By signature. */
  readonly #valves = new Map<string, Valve>();
  readonly #permits: Permits;
  readonly #headroom: Headroom;
  readonly #seats: () => readonly Seat[];
  readonly #asks = new WeakMap<Seat, Map<number, Ask>>();
  readonly #heldBytes = new WeakMap<Seat, number>();
  /** By item: how many of its tasks are waiting with their leave, and how many for it. */
  readonly #served = new Map<number, number>();
  readonly #queued = new Map<number, number>();
  #granted = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    graph: Graph,
    { admission, permits, means }: Pick<StreamHost, "admission" | "permits" | "means">,
    seats: () => readonly Seat[],
  ) {
    this.#permits = permits;
    this.#seats = seats;
    this.#headroom = new Headroom(admission, means, () => ({
      heldBytes: seats().reduce((sum, seat) => sum + (this.#heldBytes.get(seat) ?? 0), 0),
      nodes: new Set(seats().map(({ site }) => site)).size || 1,
    }));
    this.#queues = graph.steps.map((step, index) => {
      const own = signature(graph, step);
      const valve = admission.valve({ signature: own, workflow: graph.name, step });
      this.#valves.set(own, valve);
      const room = (): number => Math.min(...Object.values(this.#rooms(queue)));
      const queue: Queue = { index, step, valve, line: new Set(), granted: 0, lane: randomInt(2 ** 47), room };
      return queue;
    });
  }

  /** The items with a task that has begun and leaves its processor free. */
  get served(): number {
    return this.#served.size;
  }

  /** The items with a task that waits for leave. */
  get queued(): number {
    return this.#queued.size;
  }

  /** Why tasks are waiting for leave, if any are. */
  get holdup(): string | undefined {
    const [queue] = [...this.#busy].sort((a, b) => b.line.size - a.line.size);
    if (!queue) return undefined;
    const { step, granted } = queue;
    const [bound, room] = Object.entries(this.#rooms(queue)).sort((a, b) => a[1] - b[1])[0]!;
    if (step.limit && room > 0) return `"${step.name}" waits for the limit "${step.limit.name}"`;
    return `"${step.name}" is held to ${granted} at a time, as ${reasons[bound as keyof typeof reasons]}`;
  }

  /** The steps of which the item has a task here. */
  stepsOf(seat: Seat, item: number): number[] {
    return [...this.#asksOf(seat).values()].flatMap((ask) => (ask.item === item ? [ask.queue.index] : []));
  }

  hear(seat: Seat, word: DeskWord): void {
    const asks = this.#asksOf(seat);
    const number = word[1];
    const known = asks.get(number);
    if (word[0] === "release") {
      asks.delete(number);
      this.#end(known!, word[2], word[3]);
      return this.#serve();
    }
    if (known) {
      known.waits = true;
      return count(this.#served, known.item, 1);
    }
    const queue = this.#queues[word[3]]!;
    const ask: Ask = { seat, number, item: word[2], queue, waits: word[0] === "waits" || word[4] };
    asks.set(number, ask);
    if (word[0] === "waits") return this.#begin(ask);
    this.#busy.add(queue);
    queue.line.add(ask);
    count(this.#queued, ask.item, 1);
    const gate = jobLimitOf(queue.step, { gate: word[5] ?? undefined });
    if (gate)
      this.#permits.request((ask.permit = { booth: queue, gate, rank: ask.item, granted: () => this.#grant(ask) }));
    this.#serve();
    if (!ask.pass) seat.bag.add(["queued", number]);
  }

  /** `heldBytes` is what the seat's running tasks hold. */
  used(seat: Seat, usages: readonly TaskUsage[], heldBytes: number): void {
    for (const usage of usages) this.#valves.get(usage.signature)!.used(usage);
    if (!seat.site.distance) this.#heldBytes.set(seat, heldBytes);
  }

  /** The processor is gone. */
  clear(seat: Seat): void {
    for (const ask of this.#asksOf(seat).values()) this.#end(ask, { kind: "lost", reason: "" }, 0);
    this.#asks.delete(seat);
  }

  #asksOf(seat: Seat): Map<number, Ask> {
    if (!this.#asks.has(seat)) this.#asks.set(seat, new Map());
    return this.#asks.get(seat)!;
  }

  /** How many more could start, by each bound. A task that needs more than there is still runs, alone. */
  #rooms({ step, valve, granted }: Queue): Record<keyof typeof reasons, number> {
    const { memory, tasks } = this.#headroom.fitting(valve);
    const least = this.#granted === 0 ? 1 : 0;
    const cpus = step.resources?.cpus;
    return {
      service: valve.profile.limit - valve.inFlight,
      cpus: cpus ? Math.max(1, Math.floor(this.#seats().length / cpus)) - granted : Infinity,
      memory: Math.max(least, memory),
      tasks: Math.max(least, tasks),
    };
  }

  /** Later steps go first, so that items end before others begin. */
  #serve(): void {
    for (const queue of [...this.#busy].sort((a, b) => b.index - a.index)) {
      if (queue.step.limit) {
        if (queue.room() >= 1) this.#permits.nudge();
        continue;
      }
      for (const ask of queue.line) {
        if (queue.room() < 1) break;
        this.#grant(ask);
      }
    }
    if (this.#busy.size === 0 || this.#timer) return;
    this.#timer = setTimeout(() => {
      this.#timer = undefined;
      this.#serve();
    }, lookAgainMs);
  }

  #grant(ask: Ask): void {
    this.#leaveLine(ask);
    this.#begin(ask);
    ask.seat.bag.add(["grant", ask.number]);
  }

  #leaveLine(ask: Ask): void {
    const { queue } = ask;
    queue.line.delete(ask);
    if (queue.line.size === 0) this.#busy.delete(queue);
    count(this.#queued, ask.item, -1);
  }

  #begin(ask: Ask): void {
    const { queue } = ask;
    this.#headroom.count(queue.valve, 1);
    ask.pass = queue.valve.begin();
    queue.granted++;
    this.#granted++;
    if (ask.waits) count(this.#served, ask.item, 1);
  }

  #end(ask: Ask, outcome: AttemptOutcome, ms: number): void {
    const { queue, permit, pass } = ask;
    if (permit) this.#permits.release(permit);
    if (!pass) return this.#leaveLine(ask);
    queue.valve.end(pass, { outcome, ms });
    this.#headroom.count(queue.valve, -1);
    queue.granted--;
    this.#granted--;
    if (ask.waits) count(this.#served, ask.item, -1);
  }
}

function count(counts: Map<number, number>, key: number, change: number): void {
  const total = (counts.get(key) ?? 0) + change;
  if (total > 0) counts.set(key, total);
  else counts.delete(key);
}
