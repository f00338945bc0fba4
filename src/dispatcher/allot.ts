import type { Profile, Valve } from "./admission.ts";
import type { Lane } from "./lanes.ts";

/** Work that could be taken from one lane. */
export interface Offer {
  lane: Pick<Lane, "workflow" | "step">;
  valve: Pick<Valve, "inFlight" | "reserve">;
  profile: Profile;
  /** The rank of its first job. */
  rank: number;
  /** Infinity where the jobs are in the store, which does not count them. */
  supply: number;
}

/** What is left for more tasks, or what those in flight take. */
export interface Amounts {
  /** Cores for tasks that compute, and for tasks that mostly wait. Apart, neither kind can shut the other out. */
  busyCores: number;
  lightCores: number;
  bytes: number;
  tasks: number;
}

export interface Taken extends Amounts {
  coresByWorkflow: Map<string, number>;
}

/** A task this light may have one of its lane in flight even when the budget is spent. */
const negligible = { cores: 0.1, bytes: 16 * 2 ** 20 };

export function coresKind({ step }: Offer["lane"], cores: number): "busyCores" | "lightCores" {
  return cores >= negligible.cores || step.resources?.cpus ? "busyCores" : "lightCores";
}

/** The most, up to `count`, that fit in `bytes` beside those in flight. */
function fitInMemory({ valve }: Offer, inFlight: number, count: number, bytes: number): number {
  const held = valve.reserve(inFlight);
  if (valve.reserve(inFlight + count) - held <= Math.max(0, bytes)) return count;
  const many = Math.floor((held + bytes) / (valve.reserve(2) / 2)) - inFlight;
  const one = inFlight === 0 && valve.reserve(1) <= Math.max(bytes, negligible.bytes) ? 1 : 0;
  return Math.min(count, Math.max(many || 0, one));
}

/**
 * How many to take from each offer. The workflow that has least goes first, and within it the oldest work. Each gets an
 * even share of the room, and what is left goes round again in the same order. A task that does not fit keeps later
 * ones from taking what it waits for, and one that is larger than the whole budget runs alone.
 */
export function allot(offers: readonly Offer[], room: Amounts, taken: Taken): Map<Offer, number> {
  const has = (offer: Offer): number => taken.coresByWorkflow.get(offer.lane.workflow) ?? 0;
  const ordered = offers.toSorted((a, b) => has(a) - has(b) || a.rank - b.rank);
  const counts = new Map<Offer, number>();
  const added = new Map<Offer["valve"], number>();
  const left = { ...room };

  for (const sharers of [ordered.length, 1]) {
    const share = { ...left };
    for (const offer of ordered) {
      const { lane, valve, profile, supply } = offer;
      const inFlight = valve.inFlight + (added.get(valve) ?? 0);
      const tasks = Math.min(left.tasks, Math.ceil(share.tasks / sharers));
      const wanted = Math.min(profile.limit - inFlight, supply - (counts.get(offer) ?? 0), tasks);
      if (wanted <= 0) continue;

      const each = Math.max(profile.cores, 1e-6);
      const kind = coresKind(lane, each);
      const fitting = lane.step.resources?.cpus
        ? Math.floor((left[kind] + negligible.cores) / each)
        : Math.ceil((left[kind] - negligible.cores) / each);
      const first = kind === "lightCores" ? inFlight === 0 : taken.busyCores === 0 && left[kind] === room[kind];
      const fair = Math.max(1, Math.floor(share[kind] / sharers / each));
      const forCores = Math.min(wanted, Math.max(Math.min(fitting, fair), Number(first)));
      if (forCores <= 0) {
        left[kind] = 0;
        continue;
      }
      const alone = inFlight === 0 && taken.bytes + room.bytes - left.bytes < 4 * negligible.bytes;
      const count = Math.max(fitInMemory(offer, inFlight, forCores, left.bytes), Number(alone));
      if (count <= 0) {
        if (inFlight === 0) left.bytes = Math.min(left.bytes, 0);
        continue;
      }
      counts.set(offer, (counts.get(offer) ?? 0) + count);
      added.set(valve, (added.get(valve) ?? 0) + count);
      left[kind] -= count * each;
      left.bytes -= valve.reserve(inFlight + count) - valve.reserve(inFlight);
      left.tasks -= count;
    }
  }
  return counts;
}
