// Tracks which tasks of a processor's items are ready, and what follows when a task ends. It runs nothing and reads no
// clock, so the fault simulator drives it just as processor.ts does. A `Scope` is one execution of a body, such as the
// workflow's own graph for one item. A `TaskGroup` is one step in one scope: a single task, one task for each part of a
// map, or a block with its scopes. A layout is the id of a plan on particular processors, and a program is this
// processor's share of that plan.
import { chooseCase } from "../../policy/branch.ts";
import type { TaskFailure } from "../../store/records.ts";
import { decode, elementsOf, UNDEFINED, type Encoded } from "../../values/codec.ts";
import { toFailure, type Failure } from "../../values/failure.ts";
import type { WorkflowDefinition } from "../../workflow/definition.ts";
import { INPUT, refsOf, resolveRefs, type Ref } from "../../workflow/graph.ts";
import { isReady } from "../../workflow/readiness.ts";
import type { ClusterAssignment, RestartHistory, ToOwner } from "../transport/protocol.ts";
import { largeValueBytes, type PartResults } from "../transport/value-messages.ts";
import { addCostToBlock, countBytes, countPart, countWaiting, isIdle, mayBeginPart } from "./accounting.ts";
import { exchangeResults, isHelper, sendLastResults } from "./list-sharing.ts";
import { createProgram } from "./program.ts";
import {
  createGroup,
  createItem,
  createScope,
  createTask,
  decodeRef,
  labelOf,
  readList,
  readOutput,
  readRef,
  scopesTowards,
  valueOf,
} from "./scope.ts";
import { releaseSets } from "./scope-files.ts";
import type { ClusterProgram, ProcessorTask, Scope, TaskGroup } from "./state.ts";
import { LEFT_OUT, StepList, type ListElements } from "./step-list.ts";
import { reportEnd } from "./step-end.ts";
import { stepTableOf, type StepTable } from "./step-table.ts";
import type { TurnToProcessor } from "../transport/turn-messages.ts";
import { KeyedSteps } from "./keyed-steps.ts";
import { lacksValue, markSkipped } from "./skips.ts";

export interface TaskTrackerListener {
  send: (message: ToOwner, blob?: Buffer) => void;
  onReady(task: ProcessorTask): void;
  /** The task is no longer wanted. `finishTask` must still be called for it, now or when it ends. */
  onDrop(task: ProcessorTask): void;
  /** A step outside blocks has produced a value of this size for an item. */
  onResult(group: TaskGroup, bytes: number): void;
  /** How long the step's tasks have recently taken, if that is known. */
  durationMs?(step: number): number;
}

export class TaskTracker {
  /** By item: the scope of the workflow's own graph. */
  readonly items = new Map<number, Scope>();
  /** The size of the values that the tracker holds. */
  bytes = 0;
  readonly #definition: WorkflowDefinition;
  readonly #table: StepTable;
  /** The references to steps' values from which the workflow's output is built. */
  readonly #outputs: Ref[];
  readonly #listener: TaskTrackerListener;
  readonly #keyed: KeyedSteps;
  readonly #programs = new Map<number, ClusterProgram>();
  /** The steps that may be able to go on. Recursion would overflow the stack on a long chain. */
  readonly #toCheck: [Scope, number][] = [];
  readonly #toDrop: ProcessorTask[] = [];
  #isAdvancing = false;

  constructor(definition: WorkflowDefinition, listener: TaskTrackerListener) {
    this.#definition = definition;
    this.#listener = listener;
    this.#table = stepTableOf(definition.graph);
    this.#outputs = refsOf(definition.graph.output);
    this.#keyed = new KeyedSteps(definition, this.#table, {
      items: this.items,
      programs: this.#programs,
      send: listener.send,
      durationMs: (step) => listener.durationMs?.(step) ?? Infinity,
      onReady: (task) => listener.onReady(task),
      finish: (group, value) => this.#finish(group, value),
    });
  }

  assign(layout: number, assignment: ClusterAssignment): void {
    this.#programs.set(layout, createProgram(this.#table, assignment));
  }

  unassign(layout: number): void {
    this.#programs.delete(layout);
  }

  setScanState(layout: number, step: number, state: Encoded | undefined): void {
    const scan = this.#programs.get(layout)!.scans.get(step)!;
    scan.state = state ?? this.#definition.code[step]!.initial!;
    for (const scope of scan.queue) this.#toCheck.push([scope, step]);
    this.#advance();
  }

  admit(
    number: number,
    layout: number,
    admittedAt: number,
    history: RestartHistory | undefined,
    input: Encoded,
    salt?: string,
  ): void {
    const program = this.#programs.get(layout)!;
    const closing = this.#keyed.takeClosing(number);
    const scope = createScope(
      createItem(number, program, admittedAt, history, closing, salt),
      this.#table.bodyOf[INPUT]!,
    );
    this.items.set(number, scope);
    for (const scan of program.scans.values()) scan.queue.add(scope);
    if (closing) return this.#admitClosing(scope);
    if (!program.plannedSteps[INPUT]) return;
    const group = createGroup(scope, INPUT);
    if (this.#table.steps[INPUT]!.schema) this.#addTask(group, undefined, [input]);
    else this.#finish(group, input);
    this.#advance();
  }

  /** The steps that do not run for a closing item end at once, in every processor, and send nothing. */
  #admitClosing(scope: Scope): void {
    const standIns = this.#keyed.standInsFor(scope.item.closing!);
    const planned = [...standIns.keys()].filter((step) => scope.item.program.plannedSteps[step]);
    for (const step of planned) this.#releaseSources(scope, step);
    for (const [step, value] of standIns) this.#keepValue(scope, step, value);
    for (const step of planned) this.#countEnd(createGroup(scope, step));
    this.#advance();
  }

  receiveTurnMessage(message: TurnToProcessor<RestartHistory>, blob: Encoded): void {
    this.#keyed.receive(message, blob);
    this.#advance();
  }

  /**
   * Takes a value from another cluster. The item may be gone already, if all steps that needed the value have ended
   * without it. A "cut" value is only this cluster's elements of a list, and a "skipped" step has none because of a filter.
   */
  receive(number: number, step: number, value: Encoded | null, note?: "cut" | "skipped"): void {
    const scope = this.items.get(number);
    if (!scope) return;
    if (note === "skipped") markSkipped(scope, step);
    if (note === "cut") (scope.item.cutLists ??= new Set()).add(step);
    this.#keepValue(scope, step, value);
    this.#advance();
  }

  /** Takes results from another cluster that runs a share of the step's list. */
  receiveResults(number: number, step: number, results: PartResults, blob: Encoded): void {
    const scope = this.items.get(number);
    if (!scope || scope.groups[step]?.hasEnded) return;
    const arrived = (scope.item.arrivedResults ??= new Map<number, [PartResults, Encoded][]>());
    arrived.set(step, [...(arrived.get(step) ?? []), [results, blob]]);
    this.#toCheck.push([scope, step]);
    this.#advance();
  }

  /** Drops an item's unwanted tasks. A halted item has failed, and a discarded item will restart. */
  halt(number: number, flag: "isHalted" | "isDiscarded"): void {
    const scope = this.items.get(number);
    if (!scope) return;
    scope.item[flag] = true;
    this.#dropUnwanted(scope);
    this.#advance();
  }

  isWanted({ scope, planned, hasFailed }: TaskGroup): boolean {
    return !hasFailed && this.#isStepWanted(scope, planned.step);
  }

  /** Called when a task waits for a service or for its next attempt. More elements may begin meanwhile. */
  markWaiting(task: ProcessorTask): void {
    if (task.isWaiting || !task.group.scope.block) return;
    task.isWaiting = true;
    countWaiting(task.group.scope, 1);
    for (let { scope } = task.group; scope.block; scope = scope.block.scope) this.#checkLater(scope.block);
    this.#advance();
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
    if (task.isWaiting) countWaiting(group.scope, -1);
    if (group.list) countPart(group, -1);
    if (value === null) this.#fail(group, failure, part);
    else if (group.list) this.#addResult(group, part!, value);
    else if (this.#table.steps[group.planned.step]!.verb !== "filter") this.#finish(group, value);
    else if (decode(value)) this.#finish(group, group.args[0]!);
    else this.#skip(group);
    this.#advance();
  }

  /** Takes the new state out of the result of a scan or a window, and gives the output. */
  takeScanState(group: TaskGroup, result: Encoded): Encoded {
    if (group.turn) return this.#keyed.takeState(group, result);
    const { item, planned } = group;
    const [state, output] = elementsOf(result) as [Encoded, Encoded];
    item.program.scans.get(planned.step)!.state = state;
    group.ownerBytes += state.length;
    this.#listener.send(["state", item.number, planned.step], state);
    return output;
  }

  #isStepWanted({ item, isStopped }: Scope, step: number): boolean {
    return !isStopped && !item.isDiscarded && (!item.isHalted || this.#table.runsAfterFailure[step]!);
  }

  #checkLater({ scope, planned }: TaskGroup): void {
    this.#toCheck.push([scope, planned.step]);
  }

  /** The listener may call `finishTask` from `onDrop`. That call then leaves its work to the loop that is running. */
  #advance(): void {
    if (this.#isAdvancing) return;
    this.#isAdvancing = true;
    try {
      for (;;) {
        for (let task; (task = this.#toDrop.pop());) if (task.state !== "ended") this.#listener.onDrop(task);
        const next = this.#toCheck.pop();
        if (!next) break;
        this.#check(next[0], next[1]);
      }
    } finally {
      this.#isAdvancing = false;
    }
  }

  #check(scope: Scope, step: number): void {
    if (scope.hasEnded) return;
    if (this.#table.bodyOf[step] !== scope.body) {
      for (const inner of scopesTowards(this.#table, scope, step)) this.#toCheck.push([inner, step]);
      return;
    }
    if (scope.block && step === scope.body.first) return this.#checkOutput(scope, scope.block);
    const group = scope.groups[step - scope.body.first];
    if (!group) this.#checkStart(scope, step);
    else if (group.list) this.#failOnError(group, () => this.#expandList(group, group.list!));
    else if (group.turn && !group.hasEnded && !this.isWanted(group)) this.#fail(group);
  }

  #checkStart(scope: Scope, index: number): void {
    const { steps, edges, bodyOf } = this.#table;
    // A window needs no value to close, so it closes whatever becomes of the steps before it.
    const predecessors = scope.item.closing?.step === index ? [] : edges.predecessors[index]!;
    const lacksInput = predecessors.some((source) => lacksValue(scope, source));
    if (lacksInput || !this.#isStepWanted(scope, index)) return this.#finish(createGroup(scope, index), null);
    // A cluster that only gathers the results of a split list needs none of the step's values.
    if (scope.item.program.plannedSteps[index]!.share?.slices.length === 0)
      return this.#beginList(createGroup(scope, index), { encoded: [] });
    if (!isReady(edges, index, (source) => valueOf(scope, source) !== undefined))
      return steps[index]!.keyed && this.#keyed.announceKey(scope, index);
    const isFiltered = predecessors.some((source) => valueOf(scope, source) === null);
    if (isFiltered && !this.#keyed.advancesTime(scope, index)) return this.#skip(createGroup(scope, index));
    const scan = scope.item.program.scans.get(index);
    if (scan && (!scan.state || scan.queue.values().next().value !== scope)) return;

    const step = steps[index]!;
    // `needs` refers to the step's arguments, `list` to the list of a map or an `each`, and `bodies` to a block's bodies.
    const { needs, list, bodies } = step;
    const group = createGroup(scope, index);
    if (step.keyed) return this.#failOnError(group, () => this.#keyed.request(group, isFiltered));
    group.args = needs.map(([, ref]) => readRef(scope, ref));
    if (!list && !bodies) return this.#addTask(group, undefined, scan ? [...group.args, scan.state!] : group.args);
    if (bodies) group.inside = { scopes: new Set(), waitingScopes: 0, bytes: 0, lacksValue: false };
    this.#failOnError(group, () => {
      if (list) return this.#beginList(group, readList(scope, list));
      const selector = resolveRefs(step.argument!, (ref) => decodeRef(scope, ref));
      const chosen = chooseCase(this.#definition.graph, step, selector);
      if (chosen === undefined) this.#finish(group, UNDEFINED);
      else this.#openScope(createScope(scope.item, bodyOf[bodies![chosen]!]!, group), UNDEFINED);
    });
  }

  #beginList(group: TaskGroup, elements: ListElements): void {
    const { step, share } = group.planned;
    group.list = new StepList(this.#table.steps[step]!, this.#table.listUse[step]!, elements, share, group.item.number);
    group.partCount = group.list.count;
    this.#checkLater(group);
  }

  /** Begins more parts of a map or elements of an `each`, or gathers their results. */
  #expandList(group: TaskGroup, list: StepList): void {
    const { item, planned, inside } = group;
    if (!this.isWanted(group)) return this.#fail(group);
    if (planned.share) this.#countBytes(group.scope, exchangeResults(group, this.#listener.send));
    list.checkSize();
    while (list.next < list.count && mayBeginPart(group)) {
      const part = list.takePart();
      const argument = list.argument(part);
      if (!inside) {
        this.#addTask(group, part, [...group.args, argument]);
        continue;
      }
      // The element's own steps are checked before the next element begins, so the blocks inside get room first.
      this.#checkLater(group);
      countPart(group, 1);
      return this.#openScope(createScope(item, this.#table.bodyOf[planned.step + 1]!, group, part), argument);
    }
    if (isIdle(group) && list.helpersLeft === 0)
      this.#finish(group, inside?.lacksValue || list.lacksValue ? null : list.gather());
  }

  #addResult(group: TaskGroup, part: number, value: Encoded): void {
    this.#countBytes(group.scope, group.list!.addResult(part, value));
    this.#checkLater(group);
  }

  #openScope(scope: Scope, argument: Encoded): void {
    scope.block!.inside!.scopes.add(scope);
    this.#toCheck.push([scope, scope.body.first]);
    this.#keepValue(scope, scope.body.first, argument);
  }

  /** Ends a scope inside a block, once its steps have ended and the values of its output are there. */
  #checkOutput(scope: Scope, block: TaskGroup): void {
    if (scope.stepsLeft > 0) return;
    const sources = scope.body.outputSources.map((source) => valueOf(scope, source));
    if (scope.isStopped || [...scope.body.steps, ...scope.body.outputSources].some((step) => lacksValue(scope, step)))
      return this.#closeScope(scope, block, null);
    if (sources.includes(undefined)) return;
    if (sources.includes(null) && scope.element === undefined) block.isSkipped = true;
    if (sources.includes(null)) return this.#closeScope(scope, block, block.isSkipped ? null : LEFT_OUT);
    const { steps } = this.#table;
    let value: Encoded | null = null;
    try {
      value = readOutput(scope, `the output of "${steps[block.planned.step]!.name}"`);
    } catch (error) {
      this.#failScope(scope, scope.body.first, {
        task: labelOf(steps, block, scope.element),
        attempt: 0,
        ...toFailure(error),
      });
    }
    this.#closeScope(scope, block, value);
  }

  #closeScope(scope: Scope, block: TaskGroup, value: Encoded | null): void {
    const { element, failure } = scope;
    scope.hasEnded = true;
    this.#releaseSources(scope, scope.body.first);
    releaseSets(scope, value, this.#listener.send);
    block.inside!.scopes.delete(scope);
    if (element === undefined) return this.#finish(block, value);
    countPart(block, -1);
    if (value) return this.#addResult(block, element, value);
    if (failure && this.isWanted(block)) {
      const { task: _task, attempt: _attempt, ...error } = failure;
      this.#addTask(block, element, [block.list!.argument(element)], error);
    } else block.inside!.lacksValue = true;
    this.#checkLater(block);
  }

  #failOnError(group: TaskGroup, action: () => void): void {
    try {
      action();
    } catch (error) {
      this.#fail(group, { task: labelOf(this.#table.steps, group), attempt: 0, ...toFailure(error) });
    }
  }

  #fail(group: TaskGroup, failure?: TaskFailure, part?: number): void {
    group.hasFailed = true;
    if (failure) this.#failScope(group.scope, group.planned.step, failure, part);
    if (isIdle(group) && !group.hasEnded) this.#finish(group, null);
  }

  /** A failure fails the blocks around it, up to the nearest element that has a fallback, or else the whole item. */
  #failScope(scope: Scope, step: number, failure: TaskFailure, part = 0): void {
    const { item, block } = scope;
    if (block && !this.#table.steps[block.planned.step]!.fallback) {
      block.hasFailed = true;
      return this.#failScope(block.scope, block.planned.step, failure, scope.element);
    }
    if (block) {
      scope.failure ??= failure;
      scope.isStopped = true;
    } else {
      this.#listener.send(["failed", item.number, step, failure, part]);
      item.isHalted = true;
    }
    this.#dropUnwanted(scope);
  }

  #dropUnwanted(scope: Scope): void {
    for (const group of scope.groups) {
      if (!group || this.isWanted(group)) continue;
      for (const task of group.tasks) this.#toDrop.push(task);
      for (const inner of group.inside?.scopes ?? []) {
        if (inner.isStopped) continue;
        inner.isStopped = true;
        this.#dropUnwanted(inner);
      }
    }
    for (const step of scope.body.steps) if (scope.item.program.plannedSteps[step]) this.#toCheck.push([scope, step]);
  }

  #addTask(group: TaskGroup, part: number | undefined, args: Encoded[], error?: Failure): void {
    if (group.list) countPart(group, 1);
    this.#listener.onReady(createTask(group, part, args, error));
  }

  #skip(group: TaskGroup): void {
    group.isSkipped = true;
    this.#finish(group, null);
  }

  #finish(group: TaskGroup, value: Encoded | null): void {
    const { item, scope, planned } = group;
    const { step } = planned;
    if (group.list) this.#countBytes(scope, -group.list.bytes);
    if (isHelper(group)) sendLastResults(group, value !== null, this.#listener.send);
    else if (planned.share) this.#listener.send(["freed", item.number, step]);
    group.list = undefined;
    group.args = [];
    if (group.isSkipped) markSkipped(scope, step);
    if (this.#table.steps[step]!.keyed) this.#keyed.end(group, value);
    // The owner hears of the freed values before the new one, so that it never counts both.
    this.#releaseSources(scope, step);
    if (scope.block) addCostToBlock(group, this.#table.edges.predecessors[step]!);
    else if (!isHelper(group)) reportEnd(group, value, this.#table.steps, this.#outputs, this.#listener);
    if (value && step === scope.body.key) scope.key = decode(value) as string;
    if (!isHelper(group)) this.#keepValue(scope, step, value);
    this.#countEnd(group);
  }

  /** Lets the next item into a scan, and ends the scope after its last step. */
  #countEnd(group: TaskGroup): void {
    const { item, scope } = group;
    const { step } = group.planned;
    group.hasEnded = true;
    const queue = item.program.scans.get(step)?.queue;
    if (queue?.delete(scope) && queue.size > 0) this.#toCheck.push([queue.values().next().value!, step]);
    if (--scope.stepsLeft > 0) return;
    if (scope.block) return void this.#toCheck.push([scope, scope.body.first]);
    scope.hasEnded = true;
    this.items.delete(item.number);
    // This helps the garbage collector: an item in its old generation would keep newer groups alive until a full
    // collection.
    scope.groups.length = 0;
    this.#listener.send(["done", item.number]);
  }

  /** Frees each value that the step has read, and that no other step of this cluster will read. */
  #releaseSources(scope: Scope, step: number): void {
    const { item, values, readersLeft, body } = scope;
    for (const source of this.#table.sources[step]!) {
      const at = source - body.first;
      if (--readersLeft[at]! !== 0 || !values[at]) continue;
      const planned = item.program.plannedSteps[source];
      if (values[at].length >= largeValueBytes && (!planned || planned.share))
        this.#listener.send(["freed", item.number, source]);
      this.#countBytes(scope, -values[at].length);
      values[at] = UNDEFINED;
    }
  }

  #keepValue(scope: Scope, step: number, value: Encoded | null): void {
    const at = step - scope.body.first;
    const kept = value && (scope.readersLeft[at]! > 0 ? value : UNDEFINED);
    scope.values[at] = kept;
    this.#countBytes(scope, kept?.length ?? 0);
    for (const follower of scope.item.program.followers[step]!) this.#toCheck.push([scope, follower]);
  }

  #countBytes(scope: Scope, change: number): void {
    this.bytes += change;
    countBytes(scope, change);
  }
}
