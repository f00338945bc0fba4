// The information strategy `measured`, which computes the load of the pool by adding up the nodes' reports.
// `decideRoles` calls it, and passes the load to the optimization strategy.
import type { NodeReport } from "../store/cluster.ts";
import type { InformationStrategy } from "./strategies.ts";

export const measuredStrategy: InformationStrategy = {
  measure({ now, nodes, events, tasks }) {
    const reports = nodes.flatMap(({ report }) => report ?? []);
    const sum = (valueOf: (report: NodeReport) => number): number =>
      reports.reduce((total, one) => total + valueOf(one), 0);
    const running = sum(({ dispatcher }) => dispatcher.running);
    const slotsUsed = sum(({ dispatcher }) => dispatcher.running * (dispatcher.slotsEach ?? 1));
    const rate = (report: NodeReport): number => report.navigator.eventsPerSecond + report.dispatcher.tasksPerSecond;
    return {
      now,
      nodes: nodes.length,
      slots: nodes.reduce((total, { info }) => total + info.slots, 0),
      events: {
        waiting: events,
        perSecond: sum(({ navigator }) => navigator.eventsPerSecond),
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
      // Each node counts in proportion to the work that it does.
      storeBusy: sum((report) => report.storeBusy * rate(report)) / sum(rate) || 0,
      startMs: reports.reduce((max, { dispatcher }) => Math.max(max, dispatcher.startMs ?? 0), 0),
    };
  },
};
