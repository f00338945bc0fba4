import type { Usage } from "../execute/slot/wire.ts";
import type { Outcome } from "../workflow/ticket.ts";
import type { Lane } from "./lanes.ts";

/** What one more task of a lane is expected to take. */
export interface Profile {
  /** The most that may be in flight. */
  limit: number;
  /** Its share of the node's budget of cores. */
  cores: number;
  /** Its share of a slot's thread. */
  thread: number;
  /** It holds the thread for long enough to delay tasks that wait. */
  heavy: boolean;
  /** It takes microseconds. */
  brief: boolean;
}

/** Decides how many tasks of each lane are in flight. It is pure: it sees only what it is told. */
export interface Admission {
  used(lane: Lane, usage: Usage): void;
  ended(lane: Lane, outcome: Outcome): void;
  profile(lane: Lane): Profile;
}

/** A core is kept supplied with this much work, which hides the time that a commit takes. */
const horizonMs = 20;
const limit = { first: 16, most: 1024 };

interface Tally {
  activeMs: number;
  threadMs: number;
  ended: number;
  limit: number;
}

/** Fills the cores with tasks that compute. Of tasks that wait it admits more with each success, and half as many after an overload. */
export class SimpleAdmission implements Admission {
  readonly #tallies = new Map<Lane, Tally>();

  used(lane: Lane, usage: Usage): void {
    const tally = this.#tallyOf(lane);
    const kept = 0.8;
    tally.activeMs = tally.activeMs * kept + usage.activeMs;
    tally.threadMs = tally.threadMs * kept + usage.threadMs;
    tally.ended = tally.ended * kept + usage.ended;
  }

  ended(lane: Lane, { ending }: Outcome): void {
    const tally = this.#tallyOf(lane);
    if (ending.kind === "overloaded") tally.limit = Math.max(1, Math.min(tally.limit, lane.inFlight / 2));
    else if (ending.kind === "done" && lane.inFlight >= tally.limit / 2)
      tally.limit = Math.min(limit.most, tally.limit + 1);
  }

  profile(lane: Lane): Profile {
    const { activeMs, threadMs, ended, limit } = this.#tallyOf(lane);
    const { via, resources, verb } = lane.step;
    // Until it is measured, a task is taken to compute.
    const thread =
      activeMs > 0 ? threadMs / (activeMs + ended * horizonMs) : verb === "task" || verb === "map" ? 1 : 0.01;
    const brief = ended > 0 && activeMs / ended < 0.2;
    const cores = resources?.cpus ?? (via === "command" ? 1 : thread);
    return { limit: brief ? Infinity : Math.floor(limit), cores, thread, heavy: thread > 0.2 && !via, brief };
  }

  #tallyOf(lane: Lane): Tally {
    let tally = this.#tallies.get(lane);
    if (!tally) this.#tallies.set(lane, (tally = { activeMs: 0, threadMs: 0, ended: 0, limit: limit.first }));
    return tally;
  }
}
