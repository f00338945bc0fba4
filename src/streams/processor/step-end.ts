// Sends the result of a step outside blocks to the clusters that need it, and its outputs to the owner. task-tracker.ts
// calls this when such a step ends.
import { UNDEFINED, type Encoded } from "../../values/codec.ts";
import { valueAt, type Ref, type Step } from "../../workflow/graph.ts";
import type { ToOwner } from "../transport/protocol.ts";
import { sendElements } from "./list-sharing.ts";
import type { TaskGroup } from "./state.ts";

interface EndListener {
  send: (message: ToOwner, blob?: Buffer) => void;
  onResult(group: TaskGroup, bytes: number): void;
}

/** `outputRefs` are the references from which the workflow's output is built. */
export function reportEnd(
  group: TaskGroup,
  value: Encoded | null,
  steps: readonly Step[],
  outputRefs: readonly Ref[],
  listener: EndListener,
): void {
  const { item, planned } = group;
  // `sends` is set if other clusters need the step's value, or only the news that it has ended. `UNDEFINED` is an
  // empty value.
  const { step, sends, recipients, outputs } = planned;
  if (value === null) {
    if (recipients)
      listener.send(group.isSkipped ? ["no-value", item.number, step, true] : ["no-value", item.number, step]);
    // A skipped step counts towards the mean cost, which the planner needs for each item.
    if (group.isSkipped) listener.onResult(group, 0);
    return;
  }
  if (sends) listener.send(["value", item.number, step], sends === "value" ? value : UNDEFINED);
  if (recipients?.some(({ listOf }) => listOf)) sendElements(group, steps, value, listener.send);
  for (const index of outputs) {
    const output = valueAt(value, outputRefs[index]!.path);
    group.ownerBytes += output.length;
    listener.send(["output", item.number, index], output);
  }
  if (!group.turn?.isElsewhere) listener.onResult(group, value.length);
}
