// Sets up one copy of a resource, and gives it to the attempts that use it. Holders and `testRun` both use this.
import type { ResourceCopy, ResourceDefinition } from "../../workflow/definition.ts";
import type { Context } from "../../workflow/flow.ts";
import { invoke } from "../child/invoke.ts";
import type { CallResult, TaskCall, TaskFunction } from "../child/task-call.ts";
import type { ResourceUser } from "./copy-clock.ts";

export interface OpenCopy extends ResourceCopy {
  /** The process that the copy has started, if it lives in one of its own. */
  readonly pid?: number;
  close(): Promise<void>;
}

/** `device` is the value of CUDA_VISIBLE_DEVICES for a copy that has a process of its own. */
export async function openCopy({ setUp, close, python }: ResourceDefinition, device?: string): Promise<OpenCopy> {
  if (python) return (await import("../python/copy.ts")).PythonCopy.open(python, device);
  const value = await setUp!();
  return { valueFor: () => value, close: async () => void (await close?.(value)) };
}

/** Whether the attempt calls the task's function or its undo, which are the only functions that receive resources. */
export function receivesResources({ spec }: Pick<TaskCall, "spec">): boolean {
  return !spec.unjudged && (!spec.mode || spec.mode === "undo");
}

/** Like `invoke`, but the task's function and its undo find the resources among their values. */
export function callWithResources(
  call: TaskCall,
  ctx: Context,
  fn: TaskFunction,
  attempt: ResourceUser,
): CallResult | Promise<CallResult> {
  const { step, spec, code } = call;
  // An undo's result, a map's element and a scan's state come before the values.
  const position = step.verb === "task" && !spec.mode ? 0 : 1;
  const given =
    (work: TaskFunction): TaskFunction =>
    (...args) => {
      const run = (copies: ResourceCopy[]): unknown => {
        const values = code.resources!.map(([key], index) => [key, copies[index]!.valueFor(attempt)] as const);
        return work(...args.with(position, { ...(args[position] as object), ...Object.fromEntries(values) }));
      };
      // Only a test sets up a resource this late.
      const copies = code.resources!.map(([, resource]) => code.copyOf!(resource));
      if (!copies.some((copy) => copy instanceof Promise)) return run(copies as ResourceCopy[]);
      return Promise.all(copies.map(async (copy) => copy))
        .finally(attempt.pauseClock())
        .then(run);
    };
  const ready = spec.mode && code.undo ? { ...call, code: { ...code, undo: given(code.undo) } } : call;
  return invoke(ready, ctx, given(fn), attempt);
}
