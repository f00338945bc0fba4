// Hands the scans' states from one layout (a plan on particular processors) to the next. Each scan is handed over as
// soon as the earlier items have passed it, so the new layout fills while the old one empties. layouts.ts calls this
// for a layout's first item, and step.ts after messages and commits.
//
// A state may be handed over before it is committed. That is safe, because an item that restarts takes all later items
// with it, to another new layout (see pipeline.ts).
import type { Encoded } from "../../values/codec.ts";
import { send, type Layout, type OwnerState, type ProcessorState } from "./state.ts";
import { isOrdered } from "../../workflow/keyed.ts";

/** `item` is the layout's first item. */
export function awaitScanStates(owner: OwnerState, layout: Layout, item: number): void {
  const scans = new Map<number, ProcessorState[]>();
  for (const { plannedSteps, replicas } of layout.clusters)
    for (const { step } of plannedSteps) if (isOrdered(owner.graph.steps[step]!)) scans.set(step, replicas);
  if (scans.size === 0) return;
  layout.awaitingState = { item, scans };
  handOverScans(owner);
}

/** Sends every scan that waits for its state that state, if it is known by now. */
export function handOverScans(owner: OwnerState): void {
  for (const layout of owner.layouts.all) {
    if (!layout.awaitingState) continue;
    const { item, scans } = layout.awaitingState;
    for (const [step, replicas] of scans) {
      const found = stateBefore(owner, step, item);
      if (!found) continue;
      scans.delete(step);
      // A scan has only one replica.
      send(owner, replicas[0]!, ["state", layout.id, step, !!found.state], found.state);
    }
    if (scans.size === 0) layout.awaitingState = undefined;
  }
}

/**
 * The scan's state after all items before `item`, or undefined while one of them may still change it. `state` is
 * undefined if no item has set it.
 */
function stateBefore({ buffer, graph }: OwnerState, step: number, item: number): { state?: Encoded } | undefined {
  for (const entries of [buffer.uncommitted, buffer.pending?.entries ?? []]) {
    for (let index = entries.length - 1; index >= 0; index--) {
      const entry = entries[index]!;
      if (entry.item >= item) continue;
      // A scan takes items in order, so the latest state includes all earlier items.
      const state = entry.scanStates?.find(([scan]) => scan === step)?.[1];
      if (state) return { state };
      if (!entry.result) return undefined;
    }
  }
  return { state: buffer.scanStates.get(graph.steps[step]!.name) };
}
