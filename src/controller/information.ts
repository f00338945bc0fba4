// The default way to measure a pool's load (the information strategy `measured`). It adds up the reports that the nodes
// send with their heartbeats. `decideRoles` calls it, and chooses the counts of the roles from the load. Events are the
// work of navigators, and tasks are the work of dispatchers. `busy` is how many slots that work keeps busy.
import type { NodeReport } from "../store/cluster.ts";
import type { InformationStrategy } from "./strategies.ts";

export const measuredStrategy: InformationStrategy = {
  measure({ now, nodes, events, tasks }) {
    const reports = nodes.flatMap(({ report }) => report ?? []);
    const sum = (valueOf: (report: NodeReport) => number): number =>
      reports.reduce((total, one) => total + valueOf(one), 0);
    const running = sum(({ dispatcher }) => dispatcher.running);
    // `slotsEach` is the share of a slot that one running task takes.
    const slotsUsed = sum(({ dispatcher }) => dispatcher.running * (dispatcher.slotsEach ?? 1));
    const rate = (report: NodeReport): number => report.navigator.eventsPerSecond + report.dispatcher.tasksPerSecond;
    return {
      now,
      nodes: nodes.length,
      slots: nodes.reduce((total, { info }) => total + info.slots, 0),
      events: {
        waiting: events,
        perSecond: sum(({ navigator }) => navigator.eventsPerSecond),
        // Only a node that has shards (sets of runs) is a navigator.
        busy: sum(({ navigator }) => (navigator.shards > 0 ? navigator.busy : 0)),
        cachedRuns: sum(({ navigator }) => navigator.cachedRuns),
      },
      tasks: {
        waiting: tasks,
        perSecond: sum(({ dispatcher }) => dispatcher.tasksPerSecond),
        busy: sum(({ dispatcher }) => dispatcher.busy),
        running,
        // While no task is running, a task is assumed to need a whole slot.
        slotsEach: running > 0 ? slotsUsed / running : 1,
      },
      // The share of the time spent waiting for the store. Each node counts in proportion to the work that it does.
      storeBusy: sum((report) => report.storeBusy * rate(report)) / sum(rate) || 0,
      // The longest time that any node takes to start a worker.
      startMs: reports.reduce((max, { dispatcher }) => Math.max(max, dispatcher.startMs ?? 0), 0),
    };
  },
};
