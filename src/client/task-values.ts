import type { Store } from "../store/store.ts";
import { decode } from "../values/codec.ts";
import { formatPath, getAtPath } from "../values/path.ts";
import { taskAddress, withKind, type TaskAddress } from "../workflow/address.ts";
import { resolveRefs, refsOf, type WorkflowGraph, type Ref } from "../workflow/graph.ts";
import type { RunStep } from "./tasks.ts";

export interface TaskInput {
  name: string;
  /** The step that it comes from, and the way into that step's value. */
  from: string;
  /** Absent until that step has finished. */
  value?: { decoded: unknown };
}

/** A task's stored result, if it has one. The input step has the value that was given until its schema has run. */
export async function readResult(store: Store, address: TaskAddress): Promise<{ decoded: unknown } | undefined> {
  const row = await store.details.taskRow(address);
  if (row && ["done", "skipped", "fallback"].includes(row.state)) {
    // A retry or the pruner may have taken it away since.
    const value = (await store.runs.values(row.run, row.step, [row.part])).get(row.part);
    return value && { decoded: decode(value) };
  }
  return address.step === 0 && address.kind === "work" ? readResult(store, withKind(address, "given")) : undefined;
}

/** Inputs are not stored a second time, so they are put together again from the results that they come from. */
export async function readInputs(
  store: Store,
  graph: WorkflowGraph,
  { record, step }: RunStep,
  part: number | undefined,
): Promise<TaskInput[]> {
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
    inputs.unshift(input(step.child ? "input" : "duration", refsOf(argument), () => resolveRefs(argument, valueOf)));
  if (!list) return inputs;
  if (part === undefined) return [input("list", [list], () => valueOf(list)), ...inputs];
  const element = { step: list.step, path: [...list.path, part] };
  const slice = (size: number): unknown => [valueOf(list)].flat().slice(part * size, (part + 1) * size);
  return [
    batch ? input("batch", [list], () => slice(batch)) : input("element", [element], () => valueOf(element)),
    ...inputs,
  ];
}
