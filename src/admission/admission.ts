import type { TaskQueueReport } from "../store/cluster.ts";
import type { Step } from "../workflow/graph.ts";
import { Valve, type Lesson, type Surroundings } from "./valve.ts";
import type { Company } from "./window.ts";

export type { Lesson, Profile, Shape, Valve } from "./valve.ts";
export type { Pass } from "./window.ts";

export interface Subject {
  signature: string;
  workflow: string;
  step: Step;
}

type Calls = Pick<TaskQueueReport, "signature" | "inFlight" | "queued">;

/** A generated graph has hundreds of names, and to try each alone would take longer than its tasks do. */
class Hunch {
  chance = 1;
  #lightInARow = 0;

  learn(heavy: boolean): void {
    this.#lightInARow = heavy ? 0 : this.#lightInARow + 1;
    this.chance = Math.max(0.01, 0.9 ** Math.max(0, this.#lightInARow - 16));
  }
}

/** Decides how many tasks of each kind are in flight. It does no I/O, so a dispatcher or a processor can have one. */
export class Admission {
  /** The machine has no idle core. */
  saturated = false;
  readonly #valves = new Map<string, Valve>();
  readonly #lessons: ReadonlyMap<string, Lesson>;
  readonly #around: Surroundings;
  #nodes = 1;
  /** By signature: what the other nodes have in flight, and the part of it that meets a queue. */
  #others = new Map<string, { inFlight: number; queued: number }>();
  #othersQueued = 0;

  /** `lessons` are by signature. */
  constructor(
    lessons: ReadonlyMap<string, Lesson> = new Map(),
    now = (): number => performance.timeOrigin + performance.now(),
  ) {
    this.#lessons = lessons;
    this.#around = {
      now,
      saturated: () => this.saturated,
      company: (valve) => this.#companyOf(valve),
      hunch: new Hunch(),
      unanswered: new Set(),
      queued: new Set(),
    };
  }

  get valves(): Iterable<Valve> {
    return this.#valves.values();
  }

  valve({ signature, step }: Subject): Valve {
    let valve = this.#valves.get(signature);
    if (!valve) {
      valve = new Valve(signature, step, this.#around, this.#lessons.get(signature));
      this.#valves.set(signature, valve);
    }
    return valve;
  }

  /** How many nodes may start on the same work, this one included, and what all others of the store have in flight. */
  seePeers(nodes: number, lanes: readonly Calls[]): void {
    this.#nodes = nodes;
    this.#others = new Map();
    this.#othersQueued = 0;
    for (const { signature, inFlight, queued } of lanes) {
      const sum = this.#others.get(signature) ?? { inFlight: 0, queued: 0 };
      this.#others.set(signature, { inFlight: sum.inFlight + inFlight, queued: sum.queued + (queued ? inFlight : 0) });
      if (queued) this.#othersQueued += inFlight;
    }
  }

  #companyOf(valve: Valve): Company {
    const same = this.#others.get(valve.signature);
    let queued = this.#othersQueued - (same?.queued ?? 0);
    for (const other of this.#around.queued) if (other !== valve) queued += other.inFlight;
    return { same: same?.inFlight ?? 0, queued, nodes: this.#nodes, names: Math.max(1, this.#around.unanswered.size) };
  }
}
