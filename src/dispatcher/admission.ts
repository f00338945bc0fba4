import type { LaneReport } from "../space/cluster.ts";
import type { Step } from "../workflow/graph.ts";
import { Valve, type Lesson, type Surroundings } from "./valve.ts";
import type { Company } from "./window.ts";

export type { Lesson, Profile, Valve } from "./valve.ts";
export type { Pass } from "./window.ts";

export interface Subject {
  signature: string;
  workflow: string;
  step: Step;
}

/** Decides how many tasks of each kind are in flight. It does no I/O, so a dispatcher or a processor can have one. */
export class Admission {
  /** The machine has no idle core. */
  saturated = false;
  /** How many nodes take work from the same queues, and what all other nodes of the store have in flight. */
  peers: { nodes: number; lanes: readonly LaneReport[] } = { nodes: 1, lanes: [] };
  readonly #valves = new Map<string, Valve>();
  readonly #lessons: ReadonlyMap<string, Lesson>;
  readonly #around: Surroundings;

  /** `lessons` are by signature. */
  constructor(lessons: ReadonlyMap<string, Lesson> = new Map(), now = (): number => performance.now()) {
    this.#lessons = lessons;
    this.#around = {
      now,
      saturated: () => this.saturated,
      nodes: () => this.peers.nodes,
      company: (valve) => this.#companyOf(valve),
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

  #companyOf(valve: Valve): Company {
    const company = { same: 0, queued: 0 };
    for (const other of [...this.#valves.values(), ...this.peers.lanes]) {
      if (other === valve) continue;
      if (other.signature === valve.signature) company.same += other.inFlight;
      else if (other.queued) company.queued += other.inFlight;
    }
    return company;
  }
}
