// Tracks which tasks of a processor's items are ready, and what follows when a task ends. It runs nothing and reads no
// clock, so the fault simulator drives it just as processor.ts does. A `TaskGroup` is one step for one item: a single
// task, or one task for each part of a map. A layout is the id of a plan on particular processors, and a program is
// this processor's share of that plan.
import * as maps from "../../policy/map.ts";
import type { TaskFailure } from "../../store/records.ts";
import { decode, elementsOf, UNDEFINED, type Encoded } from "../../values/codec.ts";
import { toFailure } from "../../values/failure.ts";
import { getAtPath } from "../../values/path.ts";
import type { WorkflowDefinition } from "../../workflow/definition.ts";
import { INPUT, refsOf, valueAt, type Ref, type Step } from "../../workflow/graph.ts";
import { isReady, edgesOf, sourcesOf, type StepEdges } from "../../workflow/readiness.ts";
import type { ClusterAssignment, PlannedStep, RestartHistory, ToOwner } from "../transport/protocol.ts";
import type { ProcessorItem, TaskGroup, ClusterProgram, ProcessorTask } from "./state.ts";

export interface TaskTrackerListener {
  send(message: ToOwner, blob?: Buffer): void;
  onReady(task: ProcessorTask): void;
  /** The task is no longer wanted. `finishTask` must still be called for it, now or when it ends. */
  onDrop(task: ProcessorTask): void;
  /** A step has produced a value of this size for an item. */
  onResult(group: TaskGroup, bytes: number): void;
}

export class TaskTracker {
  readonly items = new Map<number, ProcessorItem>();
  /** The size of the values that the tracker holds. */
  bytes = 0;
  readonly #definition: WorkflowDefinition;
  readonly #steps: Step[];
  readonly #edges: StepEdges;
  /** By step: the steps whose values it reads. */
  readonly #sources: number[][];
  /** The references to steps' values from which the workflow's output is built. */
  readonly #outputs: Ref[];
  /**
   * By step: whether it is a scan or comes before one. Such steps also run for a failed item, or a scan's state would
   * depend on timing.
   */
  readonly #neededByScan: boolean[];
  readonly #listener: TaskTrackerListener;
  readonly #programs = new Map<number, ClusterProgram>();
  /** The steps that may have become ready. Recursion would overflow the stack on a long chain. */
  readonly #toCheck: [ProcessorItem, number][] = [];

  constructor(definition: WorkflowDefinition, listener: TaskTrackerListener) {
    const { graph } = definition;
    this.#definition = definition;
    this.#listener = listener;
    this.#steps = graph.steps;
    this.#edges = edgesOf(graph);
    this.#sources = graph.steps.map(sourcesOf);
    this.#outputs = refsOf(graph.output);
    // `verb` is the kind of a step.
    this.#neededByScan = graph.steps.map(({ verb }) => verb === "scan");
    for (let step = graph.steps.length - 1; step > INPUT; step--)
      if (this.#neededByScan[step])
        for (const source of this.#edges.predecessors[step]!) this.#neededByScan[source] = true;
  }

  assign(layout: number, { plannedSteps: assigned, isPaced }: ClusterAssignment): void {
    const plannedSteps = this.#steps.map((): PlannedStep | undefined => undefined);
    for (const planned of assigned) plannedSteps[planned.step] = planned;
    const followers = this.#edges.successors.map((steps) => steps.filter((step) => plannedSteps[step]));
    const readerCounts = followers.map(
      (steps, source) => steps.filter((step) => this.#sources[step]!.includes(source)).length,
    );
    const scans = assigned.filter(({ step }) => this.#steps[step]!.verb === "scan");
    this.#programs.set(layout, {
      plannedSteps,
      stepCount: assigned.length,
      isPaced,
      sendsValues: assigned.some((planned) => planned.sends),
      followers,
      readerCounts,
      scans: new Map(scans.map(({ step }) => [step, { queue: new Set() }])),
    });
  }

  unassign(layout: number): void {
    this.#programs.delete(layout);
  }

  setScanState(layout: number, step: number, state: Encoded | undefined): void {
    const scan = this.#programs.get(layout)!.scans.get(step)!;
    scan.state = state ?? this.#definition.code[step]!.initial!;
    for (const item of scan.queue) this.#toCheck.push([item, step]);
    this.#advance();
  }

  admit(number: number, layout: number, admittedAt: number, history: RestartHistory | undefined, input: Encoded): void {
    const program = this.#programs.get(layout)!;
    const item: ProcessorItem = {
      number,
      runId: undefined,
      admittedAt,
      program,
      history,
      values: new Array<undefined>(this.#steps.length),
      readersLeft: program.readerCounts.slice(),
      groups: new Array<undefined>(this.#steps.length),
      stepsLeft: program.stepCount,
      isHalted: false,
      isDiscarded: false,
    };
    this.items.set(number, item);
    for (const scan of program.scans.values()) scan.queue.add(item);
    const planned = program.plannedSteps[INPUT];
    if (!planned) return;
    const group = this.#newGroup(item, planned);
    if (this.#steps[INPUT]!.schema) this.#addTask(group, undefined, [input]);
    else this.#finish(group, input);
    this.#advance();
  }

  /**
   * Takes a value from another cluster. The item may be gone already, if all steps that needed the value have ended
   * without one.
   */
  receive(number: number, step: number, value: Encoded | null): void {
    const item = this.items.get(number);
    if (!item) return;
    this.#keepValue(item, step, value);
    this.#advance();
  }

  /** Drops an item's unwanted tasks. A halted item has failed, and a discarded item will restart. */
  halt(number: number, flag: "isHalted" | "isDiscarded"): void {
    const item = this.items.get(number);
    if (item) this.#halt(item, flag);
    this.#advance();
  }

  isWanted({ item, planned, hasFailed }: TaskGroup): boolean {
    return !hasFailed && !item.isDiscarded && (!item.isHalted || this.#neededByScan[planned.step]!);
  }

  /** Called when a task has no attempt left to make. The value is null if the task failed or was dropped. */
  finishTask(task: ProcessorTask, value: Encoded | null, failure?: TaskFailure): void {
    const { group, part } = task;
    task.state = "ended";
    const { tasks } = group;
    // Remove the task from its group by moving the last task into its place.
    const last = tasks.pop()!;
    last.position = task.position;
    if (last !== task) tasks[last.position] = last;
    if (value === null) this.#fail(group, failure);
    else if (!group.map) this.#finish(group, value);
    else {
      group.map.results[part!] = value;
      group.map.bytes += value.length;
      this.bytes += value.length;
      this.#failOnError(group, () => this.#expandMap(group));
    }
    this.#advance();
  }

  /** Takes the new state out of a scan's result, and gives the output. */
  takeScanState({ item, planned }: TaskGroup, result: Encoded): Encoded {
    const [state, output] = elementsOf(result) as [Encoded, Encoded];
    item.program.scans.get(planned.step)!.state = state;
    this.#listener.send(["state", item.number, planned.step], state);
    return output;
  }

  #advance(): void {
    for (let next; (next = this.#toCheck.pop());) this.#checkStep(next[0], next[1]);
  }

  #checkStep(item: ProcessorItem, step: number): void {
    const { values, program, groups } = item;
    if (groups[step] || item.stepsLeft === 0) return;
    const planned = program.plannedSteps[step]!;
    // A value is undefined until its step ends, and null if the step ended without a value.
    const lacksInput = this.#edges.predecessors[step]!.some((source) => values[source] === null);
    if (lacksInput || item.isDiscarded || (item.isHalted && !this.#neededByScan[step]))
      return this.#finish(this.#newGroup(item, planned), null);
    if (!isReady(this.#edges, step, (source) => values[source] !== undefined)) return;
    const scan = program.scans.get(step);
    if (scan && (!scan.state || scan.queue.values().next().value !== item)) return;

    const definition = this.#steps[step]!;
    // `needs` refers to the step's arguments, and `list` to the list of a map.
    const { needs, list } = definition;
    const group = this.#newGroup(item, planned);
    group.args = needs.map(([, { step, path }]) => valueAt(values[step]!, path));
    if (!list) return this.#addTask(group, undefined, scan ? [...group.args, scan.state!] : group.args);
    this.#failOnError(group, () => {
      const elements = maps.checkList(definition, getAtPath(decode(values[list.step]!), list.path));
      group.map = { list: elements, count: maps.countParts(definition, elements), next: 0, results: [], bytes: 0 };
      this.#expandMap(group);
    });
  }

  /** Starts more parts of a map, or gathers their results. */
  #expandMap(group: TaskGroup): void {
    const map = group.map!;
    const step = this.#steps[group.planned.step]!;
    if (!this.isWanted(group)) return this.#fail(group);
    maps.checkResultBytes(step, map.bytes, map.next - group.tasks.length);
    // The bound on parts in flight also applies to a step with a limit. In a run it does not, because those parts wait
    // in the store, but here they wait in memory.
    for (; map.next < map.count && group.tasks.length < maps.partsInFlightMax; map.next++)
      this.#addTask(group, map.next, [...group.args, maps.partArgument(step, map.list, map.next)]);
    if (group.tasks.length === 0) this.#finish(group, maps.gatherResults(step, map.results));
  }

  #failOnError(group: TaskGroup, action: () => void): void {
    try {
      action();
    } catch (error) {
      this.#fail(group, { task: this.#steps[group.planned.step]!.name, attempt: 0, ...toFailure(error) });
    }
  }

  #fail(group: TaskGroup, failure?: TaskFailure): void {
    const { item, planned } = group;
    group.hasFailed = true;
    if (failure) {
      this.#listener.send(["failed", item.number, planned.step, failure]);
      this.#halt(item, "isHalted");
    }
    if (group.tasks.length === 0 && item.values[planned.step] === undefined) this.#finish(group, null);
  }

  #halt(item: ProcessorItem, flag: "isHalted" | "isDiscarded"): void {
    item[flag] = true;
    const unwanted = item.groups.flatMap((group) => (group && !this.isWanted(group) ? group.tasks : []));
    for (const task of unwanted) if (task.state !== "ended") this.#listener.onDrop(task);
    for (const planned of item.program.plannedSteps) if (planned) this.#toCheck.push([item, planned.step]);
  }

  #newGroup(item: ProcessorItem, planned: PlannedStep): TaskGroup {
    return (item.groups[planned.step] = {
      item,
      planned,
      args: [],
      tasks: [],
      hasFailed: false,
      map: undefined,
      timeMs: 0,
      waitMs: 0,
      wasDelayed: false,
    });
  }

  #addTask(group: TaskGroup, part: number | undefined, args: Encoded[]): void {
    const { item, planned } = group;
    const task: ProcessorTask = {
      group,
      position: group.tasks.length,
      part,
      args,
      // A paced plan admits items at a steady rate, and orders tasks by its timetable. Otherwise older items go first.
      dueAt: item.admittedAt + (item.program.isPaced ? planned.start : 0),
      state: "ready",
      spec: undefined,
      grant: undefined,
      isTracked: false,
      cores: 0,
    };
    group.tasks.push(task);
    this.#listener.onReady(task);
  }

  #finish(group: TaskGroup, value: Encoded | null): void {
    const { item, planned } = group;
    // `sends` is set if other clusters need the step's value, or only the news that it has ended. `UNDEFINED` is an
    // empty value.
    const { step, sends, outputs } = planned;
    this.bytes -= group.map?.bytes ?? 0;
    group.map = undefined;
    group.args = [];
    if (value === null) {
      if (sends) this.#listener.send(["no-value", item.number, step]);
    } else {
      if (sends) this.#listener.send(["value", item.number, step], sends === "value" ? value : UNDEFINED);
      for (const index of outputs)
        this.#listener.send(["output", item.number, index], valueAt(value, this.#outputs[index]!.path));
      this.#listener.onResult(group, value.length);
    }
    // Free each value that no other step of this cluster will read.
    for (const source of this.#sources[step]!) {
      if (--item.readersLeft[source]! !== 0 || !item.values[source]) continue;
      this.bytes -= item.values[source].length;
      item.values[source] = UNDEFINED;
    }
    this.#keepValue(item, step, value);

    const queue = item.program.scans.get(step)?.queue;
    if (queue?.delete(item) && queue.size > 0) this.#toCheck.push([queue.values().next().value!, step]);
    if (--item.stepsLeft > 0) return;
    this.items.delete(item.number);
    // This helps the garbage collector: an item in its old generation would keep newer groups alive until a full
    // collection.
    item.groups.length = 0;
    this.#listener.send(["done", item.number]);
  }

  #keepValue(item: ProcessorItem, step: number, value: Encoded | null): void {
    const kept = value && (item.readersLeft[step]! > 0 ? value : UNDEFINED);
    item.values[step] = kept;
    this.bytes += kept?.length ?? 0;
    for (const follower of item.program.followers[step]!) this.#toCheck.push([item, follower]);
  }
}
