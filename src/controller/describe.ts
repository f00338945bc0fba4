import type { NodeAssignment, DecisionRecord, Member } from "../store/cluster.ts";
import { plural } from "../values/units.ts";
import type { Load, Target } from "./strategies.ts";

function because(reason: string | undefined): string {
  return reason ? `, because ${reason}` : "";
}

function loadFigures({ events, tasks }: Load): Record<string, number> {
  const [eventsPerSecond, tasksPerSecond] = [Math.round(events.perSecond), Math.round(tasks.perSecond)];
  return { eventsWaiting: events.waiting, eventsPerSecond, tasksWaiting: tasks.waiting, tasksPerSecond };
}

/** A decision for each way in which a node's assignment changes. */
export function describeChanges(
  { info, report }: Member,
  from: NodeAssignment,
  to: NodeAssignment,
  target: Target,
  load: Load,
): DecisionRecord[] {
  const decisions: DecisionRecord[] = [];
  const addDecision = (kind: string, text: string, figures: Record<string, number>): void =>
    void decisions.push({ kind, text: `${info.name} ${text}`, figures: { ...figures, ...loadFigures(load) } });

  if (from.shards.join() !== to.shards.join()) {
    const [shardsBefore, shards, cachedRuns] = [
      from.shards.length,
      to.shards.length,
      report?.navigator.cachedRuns ?? 0,
    ];
    const kind = shards === 0 ? "stop-navigator" : shardsBefore === 0 ? "start-navigator" : "move-shards";
    const change =
      shards === 0
        ? `stops navigating and hands on ${plural(shardsBefore, "shard")} with ${plural(cachedRuns, "cached run")}`
        : `navigates ${plural(shards, "shard")} (before: ${shardsBefore})`;
    addDecision(kind, change + because(report?.draining ? "it is leaving" : target.reasons?.navigators), {
      shardsBefore,
      shards,
      cachedRuns,
    });
  }
  const processorChange = (to.processors ?? 0) - (from.processors ?? 0);
  if (from.dispatchers !== to.dispatchers) {
    const { running = 0, unrepeatable = 0 } = report?.dispatcher ?? {};
    const isStopping = to.dispatchers < from.dispatchers;
    const stopNote =
      !isStopping || running === 0
        ? ""
        : to.drain
          ? `, draining ${plural(running, "task")}`
          : unrepeatable > 0
            ? `, draining ${plural(unrepeatable, "task")} that must not be killed`
            : `, killing tasks that may be repeated`;
    const loadReason = processorChange === 0 ? target.reasons?.dispatchers : "it shares its slots with streams";
    const reason = isStopping && report?.unhealthy ? `it cannot start workers: ${report.unhealthy.cause}` : loadReason;
    addDecision(
      isStopping ? "stop-dispatcher" : "start-dispatcher",
      `dispatches on ${plural(to.dispatchers, "slot")} (before: ${from.dispatchers})${stopNote}${because(reason)}`,
      { slotsBefore: from.dispatchers, slots: to.dispatchers, running, unrepeatable },
    );
  }
  if (processorChange !== 0) {
    const [slotsBefore, slots, wanted] = [from.processors ?? 0, to.processors ?? 0, report?.streams?.wanted ?? 0];
    const reason = `they could use ${wanted} and its runs keep ${(report?.dispatcher.busy ?? 0).toFixed(1)} of its ${info.slots} busy`;
    addDecision(
      processorChange < 0 ? "stop-processor" : "start-processor",
      `gives streams ${plural(slots, "slot")} (before: ${slotsBefore})${because(reason)}`,
      { slotsBefore, slots, wanted },
    );
  }
  if (from.inFlight !== to.inFlight) {
    const text = to.inFlight
      ? `is pinned to ${plural(to.inFlight, "task")} in flight`
      : "decides for itself how many tasks are in flight";
    addDecision("pin", text, { inFlight: to.inFlight ?? 0 });
  }
  return decisions;
}

/** The autoscaler's figure is a decision of its own only where the pool falls short of it, or just did. */
export function describeWanted(before: number, wanted: number, target: Target, load: Load): DecisionRecord[] {
  if (before === wanted || target.pinned || Math.max(before, wanted) <= load.slots) return [];
  const text = `the pool could use ${plural(wanted, "slot")} and has ${load.slots}${because(target.reasons?.wanted)}`;
  return [{ kind: "want", text, figures: { wanted, slots: load.slots, ...loadFigures(load) } }];
}
