// Creates scopes with their steps and tasks, and reads values and labels from them. A scope is one execution of a body:
// the workflow's own graph for an item, the body of an `each` for one element, or the chosen case of a branch.
// task-tracker.ts decides what happens in a scope.
import { decode, elementsOf, encode, isEncodedList, type Encoded } from "../../values/codec.ts";
import type { Failure } from "../../values/failure.ts";
import { getAtPath } from "../../values/path.ts";
import { resolveRefs, taskLabel, valueAt, type Ref, type Step } from "../../workflow/graph.ts";
import type { Body } from "../../workflow/nesting.ts";
import type { ProcessorItem, ProcessorTask, Scope, TaskGroup } from "./state.ts";
import type { ListElements } from "./step-list.ts";
import type { StepTable } from "./step-table.ts";

const noIndexes: readonly number[] = [];

export function createItem(
  number: number,
  program: ProcessorItem["program"],
  admittedAt: number,
  history: ProcessorItem["history"],
  closing: ProcessorItem["closing"],
  salt: ProcessorItem["salt"],
): ProcessorItem {
  return {
    number,
    runId: undefined,
    admittedAt,
    program,
    history,
    closing,
    salt,
    partsInFlight: [],
    isHalted: false,
    isDiscarded: false,
  };
}

/** `block` is absent for the workflow's own graph, and `element` for all but the body of an `each`. */
export function createScope(item: ProcessorItem, body: Body, block?: TaskGroup, element?: number): Scope {
  const { readerCounts, stepCount } = item.program;
  const outer = block?.scope;
  const readersLeft = readerCounts.slice(body.first, body.steps.at(-1)! + 1);
  return {
    item,
    body,
    block,
    element,
    indexes: element === undefined ? outer?.indexes : [...(outer!.indexes ?? []), element],
    order: block ? [...block.scope.order, block.planned.step, element ?? 0] : noIndexes,
    key: undefined,
    values: new Array<undefined>(readersLeft.length),
    readersLeft,
    groups: new Array<undefined>(readersLeft.length),
    fields: undefined,
    // The "body" step is not counted, because its value is there from the start.
    stepsLeft: block ? body.steps.length - 1 : stepCount,
    waitingTasks: 0,
    failure: undefined,
    isStopped: false,
    hasEnded: false,
  };
}

export function createGroup(scope: Scope, step: number): TaskGroup {
  const { item, groups, body } = scope;
  return (groups[step - body.first] = {
    item,
    scope,
    planned: item.program.plannedSteps[step]!,
    args: [],
    tasks: [],
    hasFailed: false,
    hasEnded: false,
    list: undefined,
    partCount: 0,
    ownerBytes: 0,
    inside: undefined,
    timeMs: 0,
    waitMs: 0,
    wasDelayed: false,
  });
}

export function createTask(
  group: TaskGroup,
  part: number | undefined,
  args: Encoded[],
  error: Failure | undefined,
): ProcessorTask {
  const { item, planned, tasks } = group;
  const task: ProcessorTask = {
    group,
    position: tasks.length,
    part,
    args,
    error,
    isWaiting: false,
    // A paced plan admits items at a steady rate, and orders tasks by its timetable. Otherwise older items go first.
    dueAt: item.admittedAt + (item.program.isPaced ? planned.start : 0),
    state: "ready",
    spec: undefined,
    grant: undefined,
    isTracked: false,
    cores: 0,
  };
  tasks.push(task);
  return task;
}

/** The scope, or the scope around it, that holds the step. A step names only earlier steps of those scopes. */
export function scopeOf(scope: Scope, step: number): Scope {
  while (step < scope.body.first) scope = scope.block!.scope;
  return scope;
}

/** The scopes that are under way directly inside `scope`, in the block which holds the step at any depth. */
export function scopesTowards({ steps, bodyOf }: StepTable, scope: Scope, step: number): Scope[] {
  let body = bodyOf[step]!;
  let block = steps[body.first]!.block!;
  while (bodyOf[block] !== scope.body) {
    body = bodyOf[block]!;
    block = steps[body.first]!.block!;
  }
  return [...(scope.groups[block - scope.body.first]?.inside?.scopes ?? [])].filter((inner) => inner.body === body);
}

/** Undefined until the step ends, and null if it has ended without a value. */
export function valueOf(scope: Scope, step: number): Encoded | null | undefined {
  const { values, body } = scopeOf(scope, step);
  return values[step - body.first];
}

/** A field of a value from outside a block is taken out only once, or each element would decode the whole value. */
export function readRef(scope: Scope, ref: Ref): Encoded {
  const holder = scopeOf(scope, ref.step);
  const whole = valueOf(holder, ref.step)!;
  if (holder === scope || ref.path.length === 0) return valueAt(whole, ref.path);
  const fields = (holder.fields ??= new Map<Ref, Encoded>());
  if (!fields.has(ref)) fields.set(ref, valueAt(whole, ref.path));
  return fields.get(ref)!;
}

export function decodeRef(scope: Scope, ref: Ref): unknown {
  if (ref.step < scope.body.first) return decode(readRef(scope, ref));
  return getAtPath(decode(valueOf(scope, ref.step)!), ref.path);
}

export function readList(scope: Scope, ref: Ref): ListElements {
  const whole = valueOf(scope, ref.step)!;
  if (scope.item.cutLists?.has(ref.step)) return listIn(whole, []);
  return ref.path.length > 0 && ref.step < scope.body.first
    ? { values: decodeRef(scope, ref) }
    : listIn(whole, ref.path);
}

export function listIn(value: Encoded, path: Ref["path"]): ListElements {
  if (path.length === 0 && isEncodedList(value)) return { encoded: elementsOf(value) };
  return { values: getAtPath(decode(value), path) };
}

/** Throws if the output is too large. */
export function readOutput(scope: Scope, what: string): Encoded {
  const { output } = scope.body;
  if ("ref" in output) return readRef(scope, output.ref);
  const value = resolveRefs(output, (ref) => decodeRef(scope, ref));
  return encode(value, what);
}

/** The start of the labels of the scope's tasks, such as `rows[3:acme]/`. A branch adds nothing. */
export function labelPrefix(steps: readonly Step[], { block, element, key }: Scope): string {
  if (!block) return "";
  const outer = labelPrefix(steps, block.scope);
  if (element === undefined) return outer;
  return `${outer}${steps[block.planned.step]!.name}[${element}${key === undefined ? "" : `:${key}`}]/`;
}

export function labelOf(steps: readonly Step[], { scope, planned }: TaskGroup, part?: number): string {
  return labelPrefix(steps, scope) + taskLabel(steps[planned.step]!, part);
}
