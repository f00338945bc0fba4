import type { Profile, Shape, Valve } from "./admission.ts";
import type { Lane } from "../runs/dispatcher/lanes.ts";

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

/** What keeps a node from taking more of a lane. */
export type Bound = "window" | "cores" | "memory" | "tasks" | "doubt";

export interface Allotment {
  count: number;
  /** Absent if all were taken. */
  bound?: Bound;
}

/** A task this light may have one of its lane in flight even when the budget is spent. */
const negligible = { cores: 0.1, bytes: 16 * 2 ** 20 };

export function coresKind({ step }: Offer["lane"], { cores, stockedMs }: Shape): "busyCores" | "lightCores" {
  const computes = step.via !== "http" && (cores >= negligible.cores || stockedMs);
  return computes || step.resources?.cpus ? "busyCores" : "lightCores";
}

/**
 * How many to take from each offer. The workflow that has least goes first, and within it the oldest work. Each gets an
 * even share of the room, and what is left goes round again in the same order. A task that does not fit keeps later
 * ones from taking what it waits for, and one that is larger than the whole budget runs alone. `atMostOnce` is how
 * many more at-most-once tasks the node may hold.
 */
export function allot(
  offers: readonly Offer[],
  room: Amounts,
  taken: Taken,
  atMostOnce = Infinity,
): Map<Offer, Allotment> {
  const has = (offer: Offer): number => taken.coresByWorkflow.get(offer.lane.workflow) ?? 0;
  // A task that was never seen may need no core at all, and one of it tells.
  const untried = ({ profile, valve }: Offer): number => Number(!!profile.unseen && valve.inFlight === 0);
  const ordered = offers.toSorted((a, b) => has(a) - has(b) || untried(b) - untried(a) || a.rank - b.rank);
  const allotments = new Map(ordered.map((offer): [Offer, Allotment] => [offer, { count: 0 }]));
  const added = new Map<Offer["valve"], number>();
  const left = { ...room, atMostOnce };
  // Else a lane of brief tasks, by taking back whatever it frees, would keep the lanes behind it at one task each.
  const lightDue = (room.lightCores + taken.lightCores) / ordered.length / 2;

  for (const sharers of [ordered.length, 1]) {
    const share = { ...left };
    for (const [offer, allotment] of allotments) {
      const { lane, valve, profile } = offer;
      const inFlight = valve.inFlight + (added.get(valve) ?? 0);
      let count = offer.supply - allotment.count;
      allotment.bound = undefined;
      const keepTo = (most: number, bound: Bound): boolean => {
        if (most < count) [count, allotment.bound] = [most, bound];
        return count > 0;
      };
      const once = lane.step.effect === "at-most-once";
      if (once && !keepTo(Math.min(left.atMostOnce, Math.ceil(share.atMostOnce / sharers)), "doubt")) continue;
      if (!keepTo(profile.limit - inFlight, "window")) continue;
      if (!keepTo(Math.min(left.tasks, Math.ceil(share.tasks / sharers)), "tasks")) continue;

      const each = Math.max(profile.cores, 1e-6);
      const kind = coresKind(lane, profile);
      const fitting = lane.step.resources?.cpus
        ? Math.floor((left[kind] + negligible.cores) / each)
        : Math.ceil((left[kind] - negligible.cores) / each);
      const fair = Math.max(1, Math.floor(share[kind] / sharers / each));
      const due =
        kind === "lightCores"
          ? Math.max(1, Math.floor(lightDue / each)) - inFlight
          : Number(taken.busyCores === 0 && left[kind] === room[kind]);
      if (!keepTo(Math.max(Math.min(fitting, fair), due), "cores")) {
        left[kind] = 0;
        continue;
      }
      const alone = inFlight === 0 && taken.bytes + room.bytes - left.bytes < 4 * negligible.bytes;
      if (!keepTo(Math.max(fitInMemory(offer, inFlight, count, left.bytes), Number(alone)), "memory")) {
        if (inFlight === 0) left.bytes = Math.min(left.bytes, 0);
        continue;
      }
      allotment.count += count;
      added.set(valve, (added.get(valve) ?? 0) + count);
      left[kind] -= count * each;
      left.bytes -= valve.reserve(inFlight + count) - valve.reserve(inFlight);
      left.tasks -= count;
      if (once) left.atMostOnce -= count;
    }
  }
  return allotments;
}

/** The most, up to `count`, that fit in `bytes` beside those in flight. */
function fitInMemory({ valve }: Offer, inFlight: number, count: number, bytes: number): number {
  const held = valve.reserve(inFlight);
  if (valve.reserve(inFlight + count) - held <= Math.max(0, bytes)) return count;
  const many = Math.floor((held + bytes) / (valve.reserve(2) / 2)) - inFlight;
  const one = inFlight === 0 && valve.reserve(1) <= Math.max(bytes, negligible.bytes) ? 1 : 0;
  return Math.min(count, Math.max(many || 0, one));
}
