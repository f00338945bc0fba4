// A processor's side of keyed scans and windows. It asks the owner for each task's turn, and runs the turns of one key
// one after another. task-tracker.ts calls it. ../transport/turn-messages.ts describes the messages.
import type { Lateness, WindowItem } from "../../policy/window.ts";
import { decode, elementsOf, encode, peekAt, UNDEFINED, type Encoded } from "../../values/codec.ts";
import { pack, unpack } from "../../values/pack.ts";
import type { WorkflowDefinition } from "../../workflow/definition.ts";
import { closingRolesOf, type ClosingRole } from "../../workflow/closing-steps.ts";
import { INPUT } from "../../workflow/graph.ts";
import { badKeyError, fromKey, optionRef, SINGLE_KEY, toKey } from "../../workflow/keyed.ts";
import { standInOf } from "../core/closing-values.ts";
import type { RestartHistory, ToOwner } from "../transport/protocol.ts";
import type { ClosingInfo, TurnPlace, TurnToProcessor } from "../transport/turn-messages.ts";
import { guestProgram } from "./program.ts";
import { createGroup, createItem, createScope, createTask, decodeRef, readRef, valueOf } from "./scope.ts";
import type { ClusterProgram, KeyQueue, ProcessorItem, ProcessorTask, Scope, TaskGroup } from "./state.ts";
import type { StepTable } from "./step-table.ts";

/** The parts of the task tracker that this file uses. */
interface Tracker {
  items: Map<number, Scope>;
  programs: Map<number, ClusterProgram>;
  send(message: ToOwner, blob?: Buffer): void;
  onReady(task: ProcessorTask): void;
  finish(group: TaskGroup, value: Encoded | null): void;
  /** How long the step's tasks have recently taken. Infinity until that is known. */
  durationMs(step: number): number;
}

/** Added to a task's `dueAt`, this puts it behind all tasks that have not had it added. */
const lastInLineMs = 2 ** 40;
/** Below this, a task takes less time than moving it to another processor does. */
const briefMs = 0.2;
/** Arguments are sent along with a request unless that would take longer than the task, at this rate. */
const bytesPerMs = 256 * 1024;

export class KeyedSteps {
  readonly #definition: WorkflowDefinition;
  readonly #table: StepTable;
  readonly #tracker: Tracker;
  /** By keyed step: the steps outside blocks that it depends on, directly or not. */
  readonly #ancestors = new Map<number, number[]>();
  /** By window: what each step does for its closing items. */
  readonly #roles = new Map<number, ClosingRole[]>();
  /** By item: the closing items that have been announced and not yet admitted. */
  readonly #closings = new Map<number, ClosingInfo>();
  /** For each program, by step. */
  readonly #guestPrograms = new WeakMap<ClusterProgram, ClusterProgram[]>();

  constructor(definition: WorkflowDefinition, table: StepTable, tracker: Tracker) {
    this.#definition = definition;
    this.#table = table;
    this.#tracker = tracker;
    table.steps.forEach(({ keyed }, index) => {
      if (!keyed) return;
      const found = new Set(table.edges.predecessors[index]);
      for (const step of found) for (const source of table.edges.predecessors[step]!) found.add(source);
      this.#ancestors.set(index, [...found]);
    });
  }

  /** Call this while the step waits for its values. It tells the owner the key as soon as that is known. */
  announceKey(scope: Scope, index: number): void {
    const { item } = scope;
    const ref = optionRef(this.#table.steps[index]!, "key");
    // The owner reads a key in the input by itself, unless a schema may change it.
    if (!ref || (ref.step === INPUT && !this.#table.steps[INPUT]!.schema) || item.closing) return;
    const value = valueOf(scope, ref.step);
    if (!value || item.announcedKeys?.has(index)) return;
    (item.announcedKeys ??= new Set()).add(index);
    const key = toKey(peekAt(value, ref.path));
    if (key !== undefined) this.#tracker.send(["key", item.number, index, key]);
  }

  /** Whether the step is a window that has its key and its time, which a filtered item still advances. */
  advancesTime(scope: Scope, index: number): boolean {
    const step = this.#table.steps[index]!;
    const refs = [optionRef(step, "key"), optionRef(step, "time")];
    return step.verb === "window" && refs.every((ref) => !ref || valueOf(scope, ref.step));
  }

  /** Asks for the turn of a step that is ready. Throws if the key is not valid. */
  request(group: TaskGroup, isFiltered: boolean): void {
    const { item, scope, planned } = group;
    const step = this.#table.steps[planned.step]!;
    const isClosing = item.closing?.step === planned.step;
    const key = isClosing ? item.closing!.key : this.#keyOf(scope, planned.step);
    const args = step.needs.map(([, ref]) => (isFiltered || isClosing ? UNDEFINED : readRef(scope, ref)));
    if (step.verb === "window") {
      const time = isClosing ? undefined : decodeRef(scope, optionRef(step, "time")!);
      const kind = isClosing ? "closing" : isFiltered ? "filtered" : "value";
      // Without undefined fields, this is plain JSON, which is quicker.
      const known = key === SINGLE_KEY ? {} : { key: fromKey(key) };
      args.push(encode({ ...known, time, kind } satisfies Partial<WindowItem>));
    }
    group.args = args;
    group.turn = { queue: undefined, hasEnded: false };
    const place = item.program.isReplicated ? this.#placeOf(planned.step, args) : "home";
    this.#tracker.send(
      ["turn-request", item.number, planned.step, key, place],
      place === "home" ? undefined : pack(args),
    );
  }

  #keyOf(scope: Scope, index: number): string {
    const step = this.#table.steps[index]!;
    const ref = optionRef(step, "key");
    if (!ref) return SINGLE_KEY;
    const key = toKey(peekAt(valueOf(scope, ref.step)!, ref.path));
    if (key === undefined) throw badKeyError(step, decodeRef(scope, ref));
    return key;
  }

  #placeOf(step: number, args: Encoded[]): TurnPlace {
    const ms = this.#tracker.durationMs(step);
    const bytes = args.reduce((sum, { length }) => sum + length, 0);
    return bytes > Math.max(ms, briefMs) * bytesPerMs ? "home" : ms < briefMs ? "brief" : "any";
  }

  receive(message: TurnToProcessor<RestartHistory>, blob: Encoded): void {
    if (message[0] === "closing") return void this.#closings.set(message[1], message[2]);
    if (message[0] === "guest") return this.#admitGuest(message, blob);
    if (message[0] === "forget") {
      const queues = this.#tracker.programs.get(message[1])?.keyQueues;
      for (const id of message[2]) queues?.delete(id);
      return;
    }
    const group = this.#tracker.items.get(message[1])!.groups[message[2]]!;
    if (message[0] === "turn") return this.#queueTurn(group, message[3], message[4], blob);
    group.turn = { queue: undefined, hasEnded: true, isElsewhere: true };
    if (message[3] === "skipped") group.isSkipped = true;
    this.#tracker.finish(group, message[3] === "value" ? blob : null);
  }

  /** Returns what the owner has said of the item, if it is a closing item. */
  takeClosing(item: number): ProcessorItem["closing"] {
    const closing = this.#closings.get(item);
    if (!closing) return undefined;
    this.#closings.delete(item);
    return { ...closing, window: this.#table.steps[closing.step]! };
  }

  /** By step: the values of the steps that do not run for a closing item. */
  standInsFor({ step: window, key }: ClosingInfo): Map<number, Encoded> {
    const { steps, bodyOf } = this.#table;
    if (!this.#roles.has(window)) this.#roles.set(window, closingRolesOf(this.#definition.graph, window));
    const roles = this.#roles.get(window)!;
    const leftOut = bodyOf[INPUT]!.steps.filter((step) => roles[step] !== "runs");
    return new Map(leftOut.map((step) => [step, standInOf(step, roles, steps[window]!, key)]));
  }

  #admitGuest(
    [, number, step, layout, admittedAt, history, salt]: Extract<TurnToProcessor<RestartHistory>, { 0: "guest" }>,
    args: Encoded,
  ): void {
    const program = this.#tracker.programs.get(layout)!;
    if (!this.#guestPrograms.has(program)) this.#guestPrograms.set(program, []);
    const own = (this.#guestPrograms.get(program)![step] ??= guestProgram(this.#table, program, step));
    const item = createItem(number, own, admittedAt, history ?? undefined, this.takeClosing(number), salt ?? undefined);
    const group = createGroup(createScope(item, this.#table.bodyOf[INPUT]!), step);
    group.args = unpack(args);
    group.turn = { queue: undefined, hasEnded: false };
    this.#tracker.items.set(number, group.scope);
  }

  #queueTurn(group: TaskGroup, keyId: number, source: "given" | "initial" | "kept", given: Encoded): void {
    const { item, planned } = group;
    if (source !== "kept") {
      const isScan = this.#table.steps[planned.step]!.verb === "scan";
      const initial = isScan ? this.#definition.code[planned.step]!.initial! : UNDEFINED;
      item.program.keyQueues.set(keyId, { state: source === "given" ? given : initial, groups: [] });
    }
    const queue = (group.turn!.queue = item.program.keyQueues.get(keyId)!);
    if (queue.groups.push(group) === 1) this.#start(queue);
  }

  #start({ state, groups }: KeyQueue): void {
    const group = groups[0]!;
    const { step } = group.planned;
    const task = createTask(
      group,
      undefined,
      group.args.toSpliced(this.#table.steps[step]!.needs.length, 0, state),
      undefined,
    );
    // If this is the slow part, the tasks before it go first, also for later items. The owner then learns of more keys,
    // and can keep every processor busy. A step that has no tasks, such as the input, has no duration.
    const ms = this.#tracker.durationMs(step);
    const isQuicker = (source: number): boolean => {
      const sourceMs = this.#tracker.durationMs(source);
      return sourceMs <= ms || sourceMs === Infinity;
    };
    if (ms >= briefMs && !group.item.program.isPaced && this.#ancestors.get(step)!.every(isQuicker))
      task.dueAt += lastInLineMs;
    this.#tracker.onReady(task);
  }

  /** Takes the new state out of a task's result, and gives the output. */
  takeState(group: TaskGroup, result: Encoded): Encoded {
    const { item, planned, turn } = group;
    const [state, output, flags] = elementsOf(result) as [Encoded, Encoded, Encoded?];
    const [isOpen, lateness] = flags ? (decode(flags) as [boolean, Lateness]) : [false, "on-time" as const];
    turn!.queue!.state = state;
    turn!.hasEnded = true;
    group.ownerBytes += state.length;
    this.#tracker.send(["turn-state", item.number, planned.step, isOpen, lateness], state);
    return output;
  }

  /** Call this when a keyed step ends, whether or not it has asked for a turn. */
  end(group: TaskGroup, value: Encoded | null): void {
    const { item, planned, turn } = group;
    if (!turn?.hasEnded) this.#tracker.send(["turn-passed", item.number, planned.step]);
    if (item.program.isGuest)
      this.#tracker.send(["turn-result", item.number, planned.step, value ? "value" : "failed"], value ?? undefined);
    const queue = turn?.queue;
    const at = queue?.groups.indexOf(group) ?? -1;
    if (at < 0) return;
    // The later turns restart with the item. They must not run meanwhile on a state that lacks it.
    if (item.isDiscarded) return void (queue!.groups.length = at);
    queue!.groups.shift();
    if (queue!.groups.length > 0) this.#start(queue!);
  }
}
