import type { Profile } from "./admission.ts";
import type { Lane } from "./lanes.ts";

/** Work that could be taken from one lane. */
export interface Offer {
  lane: Lane;
  profile: Profile;
  /** The rank of its first job. */
  rank: number;
  /** Infinity where the jobs are in the store, which does not count them. */
  supply: number;
}

export interface Budget {
  cores: number;
  tasks: number;
  /** The cores that each workflow's tasks take now. */
  byWorkflow: ReadonlyMap<string, number>;
}

/** A task this light may have one of its lane in flight even when the budget is spent. */
const negligibleCores = 0.1;

/**
 * How many to take from each offer. The workflow that has least goes first, and within it the oldest work. Each gets an
 * even share of the budget, and what is left goes round again in the same order.
 */
export function allot(offers: readonly Offer[], budget: Budget): Map<Offer, number> {
  const has = (offer: Offer): number => budget.byWorkflow.get(offer.lane.workflow) ?? 0;
  const ordered = offers.toSorted((a, b) => has(a) - has(b) || a.rank - b.rank);
  const counts = new Map<Offer, number>();
  const added = new Map<Lane, number>();
  let { cores, tasks } = budget;

  for (const sharers of [ordered.length, 1]) {
    const share = { cores: cores / sharers, tasks: Math.ceil(tasks / sharers) };
    for (const offer of ordered) {
      const { lane, profile, supply } = offer;
      const inFlight = lane.inFlight + (added.get(lane) ?? 0);
      const each = Math.max(profile.cores, 1e-6);
      const fitting = Math.min(Math.round(cores / each), Math.max(1, Math.floor(share.cores / each)));
      const least = inFlight === 0 && each < negligibleCores ? 1 : 0;
      const count = Math.min(
        Math.max(fitting, least),
        profile.limit - inFlight,
        supply - (counts.get(offer) ?? 0),
        share.tasks,
        tasks,
      );
      if (count <= 0) continue;
      counts.set(offer, (counts.get(offer) ?? 0) + count);
      added.set(lane, (added.get(lane) ?? 0) + count);
      cores -= count * each;
      tasks -= count;
    }
  }
  return counts;
}
