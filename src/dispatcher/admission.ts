import type { Usage } from "../execute/slot/wire.ts";
import type { Step } from "../workflow/graph.ts";
import type { Outcome } from "../workflow/ticket.ts";

/** What one more task of a kind is expected to take. */
export interface Profile {
  /** The most that may be in flight. */
  limit: number;
  /** Its share of the node's budget of cores. */
  cores: number;
  /** Its share of a slot. */
  thread: number;
  /** It holds the thread for long enough to delay tasks that wait. */
  heavy: boolean;
  /** It takes microseconds. */
  brief: boolean;
}

export interface Subject {
  signature: string;
  workflow: string;
  step: Step;
}

/** Stands for one attempt from `begin` to `end`. */
export type Pass = object;

/** Admission for the tasks of one signature. Start one while `inFlight < profile.limit`. */
export interface Valve {
  readonly inFlight: number;
  /** The limit may also rise with time alone, so look again after a while even if nothing has ended. */
  readonly profile: Profile;
  begin(): Pass;
  end(pass: Pass, outcome: Pick<Outcome, "ending" | "ms">): void;
  /** Optional: without it, only latency and refusals count. */
  used(usage: Usage): void;
}

const horizonMs = 20;
const limit = { first: 16, most: 1024 };

/** Decides how many tasks of each kind are in flight. It does no I/O, so a dispatcher or a processor can have one. */
export class Admission {
  readonly #valves = new Map<string, Valve>();

  valve({ signature, step }: Subject): Valve {
    let valve = this.#valves.get(signature);
    if (!valve) this.#valves.set(signature, (valve = new SimpleValve(step)));
    return valve;
  }
}

class SimpleValve implements Valve {
  inFlight = 0;
  readonly #step: Step;
  #activeMs = 0;
  #threadMs = 0;
  #ended = 0;
  #limit = limit.first;

  constructor(step: Step) {
    this.#step = step;
  }

  used(usage: Usage): void {
    const kept = 0.8;
    this.#activeMs = this.#activeMs * kept + usage.activeMs;
    this.#threadMs = this.#threadMs * kept + usage.threadMs;
    this.#ended = this.#ended * kept + usage.ended;
  }

  begin(): Pass {
    this.inFlight++;
    return this;
  }

  end(_: Pass, { ending }: Pick<Outcome, "ending">): void {
    if (ending.kind === "overloaded") this.#limit = Math.max(1, Math.min(this.#limit, this.inFlight / 2));
    else if (ending.kind === "done" && this.inFlight >= this.#limit / 2)
      this.#limit = Math.min(limit.most, this.#limit + 1);
    this.inFlight--;
  }

  get profile(): Profile {
    const { via, resources, verb } = this.#step;
    const unmeasured = verb === "task" || verb === "map" ? 1 : 0.01;
    const thread = this.#activeMs > 0 ? this.#threadMs / (this.#activeMs + this.#ended * horizonMs) : unmeasured;
    const brief = this.#ended > 0 && this.#activeMs / this.#ended < 0.2;
    const cores = resources?.cpus ?? (via === "command" ? 1 : thread);
    return { limit: brief ? Infinity : Math.floor(this.#limit), cores, thread, heavy: thread > 0.2 && !via, brief };
  }
}
