// Keeps temporary files for as long as a run needs them. A step holds the files in its value until all steps that read
// the value have theirs, and a block's output takes the hold along. A node deletes the files that nothing holds any more
// (cache/file-sweeper.ts).
import type { Changes } from "../../store/batch.ts";
import { encodeAddress, stepBounds } from "../../store/row-codec.ts";
import type { Encoded } from "../../values/codec.ts";
import type { TaskAddress } from "../../workflow/address.ts";
import { temporarySetsIn } from "../../workflow/temporary.ts";
import type { CompiledGraph } from "./compiled-graph.ts";
import type { Scope } from "./scope.ts";
import { hasValue } from "./task-state.ts";

/** Call this when a task has got its value. */
export function moveHolds(
  changes: Changes,
  compiled: CompiledGraph,
  scope: Scope,
  address: TaskAddress,
  value: Encoded | undefined,
): void {
  const flow = compiled.temporary!;
  const { step, part } = address;
  // The parts of a list hold their own files.
  if (value && (part !== undefined || !compiled.graph.steps[step]!.list))
    hold(changes, address, temporarySetsIn(value), flow.isKept[step]!);
  if (part !== undefined) return;
  for (const source of [step, ...flow.sources[step]!]) {
    const task = scope.wholeOf(source);
    if (!hasValue(task) || scope.body.outputSources.includes(source)) continue;
    if (!flow.readers[source]!.every((reader) => hasValue(scope.wholeOf(reader)))) continue;
    // A large value is not in memory, and a list that is too large to store is empty.
    if (task!.size > 0 && task!.value && temporarySetsIn(task!.value).length === 0) continue;
    const { run, step: column } = encodeAddress(scope.address(source));
    changes.fileReleases.push({ run, low: column, high: column });
  }
}

/** `producer` is given if the task can make the files again. A kept file is never deleted as a temporary one. */
export function hold(
  changes: Changes,
  address: TaskAddress,
  sets: readonly string[],
  isKept: boolean,
  producer?: string,
): void {
  for (const set of sets) changes.fileHolds.push({ ...encodeAddress(address), set, isKept, producer });
}

/** Releases all that the steps of a scope hold, once its output has been taken or is not wanted. */
export function releaseScope(changes: Changes, run: number, scope: number): void {
  const [low, high] = stepBounds(scope);
  changes.fileReleases.push({ run, low, high });
}
