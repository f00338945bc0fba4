import { formatCount, plural } from "../values/units.ts";
import { resize, sizingOf, type Sizing } from "./sizing.ts";
import type { Demand, Load, OptimizationStrategy } from "./strategies.ts";
import { highestWant, noteWant, type Wants } from "./wants.ts";

interface Memory {
  navigators: Sizing;
  dispatchers: Sizing;
  wants: Wants;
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

function explain({ waiting, perSecond, busy }: Demand, noun: string, needed: number, { ceiling }: Sizing): string {
  if (ceiling)
    return `the store is the limit: more than ${ceiling.count} did not raise the rate of ${Math.round(perSecond)}/s`;
  const load = `${plural(Math.round(perSecond), noun)} a second keep ${busy.toFixed(1)} slots busy`;
  return `${load} and ${formatCount(waiting)} more wait, which calls for ${formatCount(Math.max(1, needed))}`;
}

/** Sizes each role from its rate, busy time and backlog, and holds still where growing did not help. */
export const model: OptimizationStrategy<Memory> = {
  optimize(load, current, memory) {
    const { now, events, tasks, slots } = load;
    const before = memory ?? {
      navigators: sizingOf(Math.max(1, current.navigators)),
      dispatchers: sizingOf(slots),
      wants: { held: [] },
      slots,
      delaySeconds: 0,
    };
    // Whoever adds a node expects work for it.
    const joined = Math.max(0, slots - before.slots);
    const hired = joined > 0 && { count: before.dispatchers.count + joined, slack: undefined };
    const trial = joined > 0 && { trial: { from: before.dispatchers.count, perSecond: tasks.perSecond, at: now } };

    const delaySeconds = delayOf(events);
    const needed = {
      navigators: navigatorsFor(load, Math.max(1, current.navigators), Math.min(delaySeconds, before.delaySeconds)),
      dispatchers: dispatchersFor(load),
    };
    const storeBound = (demand: Demand): boolean => load.storeBusy > 0.6 && delayOf(demand) > handoverSeconds.fixed;
    const common = { now, lagMs, holdMs: Math.max(holdMs, 10 * load.startMs) };
    const ofTasks = { ...common, perSecond: tasks.perSecond, storeBound: storeBound(tasks) };
    const dispatchers = resize(
      { ...before.dispatchers, ...hired, ...trial },
      {
        ...ofTasks,
        count: needed.dispatchers,
        most: slots,
        lagMs: lagMs + load.startMs + (3000 * tasks.running) / Math.max(1, tasks.perSecond),
      },
    );
    const standby = Math.floor((dispatchers.count * load.nodes) / Math.max(1, slots) / nodesPerNavigator);
    const navigators = resize(before.navigators, {
      ...common,
      count: needed.navigators,
      most: load.nodes,
      perSecond: events.perSecond,
      storeBound: storeBound(events),
    });
    const count = Math.min(needed.dispatchers, dispatchers.ceiling?.count ?? Infinity);
    const reason = explain(tasks, "task", needed.dispatchers, dispatchers);
    const wants = noteWant(before.wants, { count, at: now, reason }, slots, common.holdMs);
    const want = highestWant(wants, now);

    const reasons = {
      navigators:
        standby >= navigators.count && standby > 1
          ? `one navigator stands by for every ${nodesPerNavigator} nodes that dispatch`
          : explain(events, "event", needed.navigators, navigators),
      dispatchers:
        !memory || (joined > 0 && needed.dispatchers < dispatchers.count)
          ? `a node's slots are ready for work from when it joins (${plural(slots, "slot")} in all)`
          : reason,
      wanted: want.reason,
    };
    return {
      target: {
        navigators: Math.max(navigators.count, standby),
        dispatchers: dispatchers.count,
        wanted: Math.max(1, want.count),
        reasons,
      },
      memory: { navigators, dispatchers, wants, slots, delaySeconds },
    };
  },
};
