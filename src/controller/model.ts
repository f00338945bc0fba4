import { formatCount, plural } from "../values/units.ts";
import { resizeRole, initialSize, type RoleSize } from "./sizing.ts";
import type { Demand, Load, OptimizationStrategy } from "./strategies.ts";
import { highestWanted, recordWanted, type WantedHistory } from "./wanted-slots.ts";

interface ModelMemory {
  navigators: RoleSize;
  dispatchers: RoleSize;
  wanted: WantedHistory;
  slots: number;
  /** The events' delay at the last decision. */
  delaySeconds: number;
}

/** A backlog is to be cleared in this time. */
const horizonSeconds = 2;
/** How busy a slot is meant to be. A navigator shares its thread with its node's commits. */
const utilization = { dispatcher: 0.8, navigator: 0.5 };
/** Shards that change hands stand still for a moment, and their runs are read again. */
const handoverSeconds = { fixed: 0.25, perRun: 0.0005 };
/** A burst can be over before it is measured, and a navigator takes no slot, so this many dispatching nodes have one. */
const nodesPerNavigator = 2;
const holdMs = 10_000;
const lagMs = 3000;

function delayOf({ waiting, perSecond }: Demand): number {
  return waiting === 0 ? 0 : waiting / Math.max(perSecond, 1);
}

/** Rate times busy time is what the slots report as busy. The backlog comes on top, at most all at once. */
function dispatchersFor({ tasks }: Load): number {
  const seconds =
    tasks.perSecond > 0 ? Math.max(tasks.running, tasks.busy / tasks.slotsEach) / tasks.perSecond : Infinity;
  const backlog = tasks.waiting * tasks.slotsEach * Math.min(1, seconds / horizonSeconds);
  return Math.ceil(Math.max(tasks.busy, tasks.running * tasks.slotsEach * 0.8) / utilization.dispatcher + backlog);
}

/** More only while events, not tasks, are what runs wait for, and only if the time gained repays the handover. */
function navigatorsFor({ events, tasks }: Load, count: number, delaySeconds: number): number {
  const steady = Math.ceil(events.busy / utilization.navigator);
  if (delaySeconds <= delayOf(tasks) || events.perSecond === 0) return Math.min(steady, count);
  const more = Math.max(steady, Math.ceil(count * Math.min(4, 1 + delaySeconds / horizonSeconds)));
  const gain = delaySeconds * (1 - count / more);
  const cost = handoverSeconds.fixed + (handoverSeconds.perRun * events.cachedRuns) / more;
  return gain > cost ? more : delaySeconds > handoverSeconds.fixed ? count : Math.min(steady, count);
}

function explainSize(
  { waiting, perSecond, busy }: Demand,
  noun: string,
  needed: number,
  { ceiling }: RoleSize,
): string {
  if (ceiling)
    return `the store is the limit: more than ${ceiling.count} did not raise the rate of ${Math.round(perSecond)}/s`;
  const load = `${plural(Math.round(perSecond), noun)} a second keep ${busy.toFixed(1)} slots busy`;
  return `${load} and ${formatCount(waiting)} more wait, which calls for ${formatCount(Math.max(1, needed))}`;
}

/** Sizes each role from its rate, busy time and backlog, and holds still where growing did not help. */
export const modelStrategy: OptimizationStrategy<ModelMemory> = {
  optimize(load, current, memory) {
    const { now, events, tasks, slots } = load;
    const before = memory ?? {
      navigators: initialSize(Math.max(1, current.navigators)),
      dispatchers: initialSize(slots),
      wanted: { recent: [] },
      slots,
      delaySeconds: 0,
    };
    // Whoever adds a node expects work for it.
    const joined = Math.max(0, slots - before.slots);
    const grown = joined > 0 && { count: before.dispatchers.count + joined, surplus: undefined };
    const trial = joined > 0 && { trial: { from: before.dispatchers.count, perSecond: tasks.perSecond, at: now } };

    const delaySeconds = delayOf(events);
    const needed = {
      navigators: navigatorsFor(load, Math.max(1, current.navigators), Math.min(delaySeconds, before.delaySeconds)),
      dispatchers: dispatchersFor(load),
    };
    const isStoreBound = (demand: Demand): boolean => load.storeBusy > 0.6 && delayOf(demand) > handoverSeconds.fixed;
    const common = { now, lagMs, holdMs: Math.max(holdMs, 10 * load.startMs) };
    const taskNeed = { ...common, perSecond: tasks.perSecond, isStoreBound: isStoreBound(tasks) };
    const dispatchers = resizeRole(
      { ...before.dispatchers, ...grown, ...trial },
      {
        ...taskNeed,
        count: needed.dispatchers,
        countMax: slots,
        lagMs: lagMs + load.startMs + (3000 * tasks.running) / Math.max(1, tasks.perSecond),
      },
    );
    const standby = Math.floor((dispatchers.count * load.nodes) / Math.max(1, slots) / nodesPerNavigator);
    const navigators = resizeRole(before.navigators, {
      ...common,
      count: needed.navigators,
      countMax: load.nodes,
      perSecond: events.perSecond,
      isStoreBound: isStoreBound(events),
    });
    const count = Math.min(needed.dispatchers, dispatchers.ceiling?.count ?? Infinity);
    const reason = explainSize(tasks, "task", needed.dispatchers, dispatchers);
    const wanted = recordWanted(before.wanted, { count, at: now, reason }, slots, common.holdMs);
    const highest = highestWanted(wanted, now);

    const reasons = {
      navigators:
        standby >= navigators.count && standby > 1
          ? `one navigator stands by for every ${nodesPerNavigator} nodes that dispatch`
          : explainSize(events, "event", needed.navigators, navigators),
      dispatchers:
        !memory || (joined > 0 && needed.dispatchers < dispatchers.count)
          ? `a node's slots are ready for work from when it joins (${plural(slots, "slot")} in all)`
          : reason,
      wanted: highest.reason,
    };
    return {
      target: {
        navigators: Math.max(navigators.count, standby),
        dispatchers: dispatchers.count,
        wanted: Math.max(1, highest.count),
        reasons,
      },
      memory: { navigators, dispatchers, wanted, slots, delaySeconds },
    };
  },
};
