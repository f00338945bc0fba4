// Reads the result and the inputs of one task, decoded. The API's task routes show them.
import type { Store } from "../store/store.ts";
import { decode } from "../values/codec.ts";
import { formatPath, getAtPath } from "../values/path.ts";
import { taskAddress, withKind, type TaskAddress } from "../workflow/address.ts";
import { resolveRefs, refsOf, type Ref } from "../workflow/graph.ts";
import type { RunStep } from "./tasks.ts";

export interface TaskInput {
  name: string;
  /** The step that the input comes from, and the path into that step's value. */
  from: string;
  /** Absent until that step has finished. */
  value?: { decoded: unknown };
}

/**
 * A task's stored result, if it has one. For step 0, the run's input, that is the value as the caller gave it ("given")
 * until the input has passed its schema.
 */
export async function readResult(store: Store, address: TaskAddress): Promise<{ decoded: unknown } | undefined> {
  const row = await store.details.taskRow(address);
  if (row && ["done", "skipped", "fallback"].includes(row.state)) {
    // A retry or a prune may have deleted the value since the row was read.
    const value = (await store.runs.values(row.run, row.step, [row.part])).get(row.part);
    return value && { decoded: decode(value) };
  }
  return address.step === 0 && address.kind === "work" ? readResult(store, withKind(address, "given")) : undefined;
}

/** Inputs are not stored a second time, so they are put together again from the results that they come from. */
export async function readInputs(store: Store, { record, graph, step, part }: RunStep): Promise<TaskInput[]> {
  // `needs` are the named values that the step's function receives. `list` is the list of a map, and `batch` the number
  // of elements in each part. `argument` is a call's input or a sleep's duration. They point to their values with a
  // `Ref`, which is a step and a path into that step's result.
  const { list, argument, batch, needs } = step;
  const results = new Map<number, { decoded: unknown } | undefined>();
  for (const ref of [...needs.map(([, need]) => need), ...refsOf(argument), ...(list ? [list] : [])])
    if (!results.has(ref.step)) results.set(ref.step, await readResult(store, taskAddress(record.key, ref.step)));

  const valueOf = (ref: Ref): unknown => getAtPath(results.get(ref.step)?.decoded, ref.path);
  const input = (name: string, refs: Ref[], value: () => unknown): TaskInput => ({
    name,
    from: refs.map((ref) => formatPath(ref.step === 0 ? "input" : graph.steps[ref.step]!.name, ref.path)).join(", "),
    value: refs.every((ref) => results.get(ref.step)) ? { decoded: value() } : undefined,
  });
  const inputs = needs.map(([name, ref]) => input(name, [ref], () => valueOf(ref)));
  if (argument)
    // Only a call has a `child` workflow.
    inputs.unshift(input(step.child ? "input" : "duration", refsOf(argument), () => resolveRefs(argument, valueOf)));
  if (!list) return inputs;
  if (part === undefined) return [input("list", [list], () => valueOf(list)), ...inputs];
  const element = { step: list.step, path: [...list.path, part] };
  if (!batch) return [input("element", [element], () => valueOf(element)), ...inputs];
  return [input("batch", [list], () => [valueOf(list)].flat().slice(part * batch, (part + 1) * batch)), ...inputs];
}
