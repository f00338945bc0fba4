import { checkList } from "../../runs/navigator/arguments.ts";
import { WHOLE, type TaskFailure } from "../../store/records.ts";
import { tooLarge } from "../../values/check.ts";
import { decode, elementsOf, encode, encodeList, UNDEFINED, type Encoded } from "../../values/codec.ts";
import { toFailure } from "../../values/failure.ts";
import { limits } from "../../values/limits.ts";
import { pick } from "../../values/path.ts";
import type { Definition } from "../../workflow/definition.ts";
import { INPUT, refsOf, type Ref, type Step } from "../../workflow/graph.ts";
import { isReady, link, sourcesOf, type Links } from "../../workflow/readiness.ts";
import type { Brief, Duty, History, Word } from "../letters.ts";
import type { Item, Job, Routine, Task } from "./work.ts";

export interface BoardHost {
  send(word: Word, blob?: Buffer): void;
  onReady(task: Task): void;
  /** The task is no longer wanted. It must still be settled, now or when it ends. */
  onDrop(task: Task): void;
  onResult(job: Job, bytes: number): void;
}

/** The most parts of one map that are under way at a time. */
const partsInFlightMax = 1024;

/** Which tasks of a processor's items are ready, and what follows when one ends. It runs nothing and keeps no time. */
export class Board {
  readonly items = new Map<number, Item>();
  /** Of the values that it holds. */
  bytes = 0;
  readonly #definition: Definition;
  readonly #steps: Step[];
  readonly #links: Links;
  readonly #sources: number[][];
  readonly #outputs: Ref[];
  /** By step: it is a scan or comes before one. These run for a failed item too, or a state would depend on timing. */
  readonly #neededByScan: boolean[];
  readonly #listener: BoardHost;
  readonly #programs = new Map<number, Routine>();
  /** Steps to look at. A list, since a long chain would overflow the stack. */
  readonly #toCheck: [Item, number][] = [];

  constructor(definition: Definition, listener: BoardHost) {
    const { graph } = definition;
    this.#definition = definition;
    this.#listener = listener;
    this.#steps = graph.steps;
    this.#links = link(graph);
    this.#sources = graph.steps.map(sourcesOf);
    this.#outputs = refsOf(graph.output);
    this.#neededByScan = graph.steps.map(({ verb }) => verb === "scan");
    for (let step = graph.steps.length - 1; step > INPUT; step--)
      if (this.#neededByScan[step]) for (const source of this.#links.before[step]!) this.#neededByScan[source] = true;
  }

  assign(layout: number, { duties: given, paced }: Brief): void {
    const duties = this.#steps.map((): Duty | undefined => undefined);
    for (const duty of given) duties[duty.step] = duty;
    const followers = this.#links.after.map((steps) => steps.filter((step) => duties[step]));
    const readerCounts = followers.map(
      (steps, source) => steps.filter((step) => this.#sources[step]!.includes(source)).length,
    );
    const scans = given.filter(({ step }) => this.#steps[step]!.verb === "scan");
    const scanQueues = new Map(scans.map(({ step }) => [step, { queue: new Set<Item>() }]));
    const sendsValues = given.some((duty) => duty.sends);
    this.#programs.set(layout, { duties, stepCount: given.length, paced, sendsValues, followers, readerCounts, scans: scanQueues });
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

  admit(number: number, layout: number, admittedAt: number, history: History | undefined, input: Encoded): void {
    const program = this.#programs.get(layout)!;
    const item: Item = {
      number,
      runId: undefined,
      admittedAt,
      program,
      history,
      values: new Array<undefined>(this.#steps.length),
      readersLeft: program.readerCounts.slice(),
      jobs: new Array<undefined>(this.#steps.length),
      stepsLeft: program.stepCount,
      isHalted: false,
      isDiscarded: false,
    };
    this.items.set(number, item);
    for (const scan of program.scans.values()) scan.queue.add(item);
    const duty = program.duties[INPUT];
    if (!duty) return;
    const job = this.#newGroup(item, duty);
    if (this.#steps[INPUT]!.schema) this.#addTask(job, WHOLE, [input]);
    else this.#finish(job, input);
    this.#advance();
  }

  /** Another cluster's result. The item is gone if all that needed it has come to nothing already. */
  receive(number: number, step: number, value: Encoded | null): void {
    const item = this.items.get(number);
    if (!item) return;
    this.#keepValue(item, step, value);
    this.#advance();
  }

  halt(number: number, flag: "isHalted" | "isDiscarded"): void {
    const item = this.items.get(number);
    if (item) this.#halt(item, flag);
    this.#advance();
  }

  isWanted({ item, duty, hasFailed }: Job): boolean {
    return !hasFailed && !item.isDiscarded && (!item.isHalted || this.#neededByScan[duty.step]!);
  }

  /** The task has ended for good: with a value, or with none because it was dropped or has failed. */
  finishTask(task: Task, value: Encoded | null, failure?: TaskFailure): void {
    const { job, part } = task;
    task.state = "ended";
    const { tasks } = job;
    tasks[tasks.indexOf(task)] = tasks.at(-1)!;
    tasks.pop();
    if (value === null) this.#fail(job, failure);
    else if (!job.map) this.#finish(job, value);
    else {
      job.map.results[part] = value;
      job.map.bytes += value.length + 4;
      this.bytes += value.length + 4;
      this.#failOnError(job, () => this.#expandMap(job));
    }
    this.#advance();
  }

  /** Takes the new state out of a scan's result, and gives the output. */
  takeScanState({ item, duty }: Job, result: Encoded): Encoded {
    const [state, output] = elementsOf(result) as [Encoded, Encoded];
    item.program.scans.get(duty.step)!.state = state;
    this.#listener.send(["state", item.number, duty.step], state);
    return output;
  }

  #advance(): void {
    for (let next; (next = this.#toCheck.pop());) this.#checkStep(next[0], next[1]);
  }

  #checkStep(item: Item, step: number): void {
    const { values, program, jobs } = item;
    if (jobs[step] || item.stepsLeft === 0) return;
    const duty = program.duties[step]!;
    const lacksInput = this.#links.before[step]!.some((source) => values[source] === null);
    if (lacksInput || item.isDiscarded || (item.isHalted && !this.#neededByScan[step]))
      return this.#finish(this.#newGroup(item, duty), null);
    if (!isReady(this.#links, step, (source) => values[source] !== undefined)) return;
    const scan = program.scans.get(step);
    if (scan && (!scan.state || scan.queue.values().next().value !== item)) return;

    const { name, needs, list, batch = 1 } = this.#steps[step]!;
    const job = this.#newGroup(item, duty);
    job.args = needs.map(([, { step, path }]) => valueAt(values[step]!, path));
    if (!list) return this.#addTask(job, WHOLE, scan ? [...job.args, scan.state!] : job.args);
    this.#failOnError(job, () => {
      const elements = checkList(name, pick(decode(values[list.step]!), list.path));
      job.map = { list: elements, count: Math.ceil(elements.length / batch), next: 0, results: [], bytes: 0 };
      this.#expandMap(job);
    });
  }

  /** Starts more parts of a map, or gathers their results. */
  #expandMap(job: Job): void {
    const map = job.map!;
    const { name, batch } = this.#steps[job.duty.step]!;
    if (!this.isWanted(job)) return this.#fail(job);
    if (map.bytes >= limits.valueBytes) throw tooLarge(`the list of results of "${name}"`);
    for (; map.next < map.count && job.tasks.length < partsInFlightMax; map.next++) {
      const element = batch ? map.list.slice(map.next * batch, (map.next + 1) * batch) : map.list[map.next];
      this.#addTask(job, map.next, [...job.args, encode(element)]);
    }
    if (job.tasks.length === 0) this.#finish(job, encodeList(batch ? map.results.flatMap(elementsOf) : map.results));
  }

  #failOnError(job: Job, action: () => void): void {
    try {
      action();
    } catch (error) {
      this.#fail(job, { task: this.#steps[job.duty.step]!.name, attempt: 0, ...toFailure(error) });
    }
  }

  #fail(job: Job, failure?: TaskFailure): void {
    const { item, duty } = job;
    job.hasFailed = true;
    if (failure) {
      this.#listener.send(["failed", item.number, duty.step, failure]);
      this.#halt(item, "isHalted");
    }
    if (job.tasks.length === 0 && item.values[duty.step] === undefined) this.#finish(job, null);
  }

  #halt(item: Item, flag: "isHalted" | "isDiscarded"): void {
    item[flag] = true;
    const unwanted = item.jobs.flatMap((job) => (job && !this.isWanted(job) ? job.tasks : []));
    for (const task of unwanted) if (task.state !== "ended") this.#listener.onDrop(task);
    for (const duty of item.program.duties) if (duty) this.#toCheck.push([item, duty.step]);
  }

  #newGroup(item: Item, duty: Duty): Job {
    return (item.jobs[duty.step] = {
      item,
      duty,
      args: [],
      tasks: [],
      hasFailed: false,
      map: undefined,
      timeMs: 0,
      waitMs: 0,
      wasDelayed: false,
    });
  }

  #addTask(job: Job, part: number, args: Encoded[]): void {
    const { item, duty } = job;
    const due = item.admittedAt + (item.program.paced ? duty.start : 0);
    const task: Task = {
      job,
      part,
      args,
      dueAt: due,
      state: "ready",
      spec: undefined,
      grant: undefined,
      isTracked: false,
      cores: 0,
    };
    job.tasks.push(task);
    this.#listener.onReady(task);
  }

  #finish(job: Job, value: Encoded | null): void {
    const { item, duty } = job;
    const { step, sends, outputs } = duty;
    this.bytes -= job.map?.bytes ?? 0;
    job.map = undefined;
    job.args = [];
    if (value === null) {
      if (sends) this.#listener.send(["void", item.number, step]);
    } else {
      if (sends) this.#listener.send(["value", item.number, step], sends === "value" ? value : UNDEFINED);
      for (const index of outputs)
        this.#listener.send(["output", item.number, index], valueAt(value, this.#outputs[index]!.path));
      this.#listener.onResult(job, value.length);
    }
    for (const source of this.#sources[step]!) if (--item.readersLeft[source]! === 0) this.#freeValue(item, source);
    this.#keepValue(item, step, value);

    const queue = item.program.scans.get(step)?.queue;
    if (queue?.delete(item) && queue.size > 0) this.#toCheck.push([queue.values().next().value!, step]);
    if (--item.stepsLeft > 0) return;
    this.items.delete(item.number);
    // An item that has waited is old to the garbage collector, and would keep its young jobs alive.
    item.jobs.length = 0;
    this.#listener.send(["done", item.number]);
  }

  #keepValue(item: Item, step: number, value: Encoded | null): void {
    const kept = value && (item.readersLeft[step]! > 0 ? value : UNDEFINED);
    item.values[step] = kept;
    this.bytes += kept?.length ?? 0;
    for (const follower of item.program.followers[step]!) this.#toCheck.push([item, follower]);
  }

  #freeValue({ values }: Item, step: number): void {
    if (!values[step]) return;
    this.bytes -= values[step].length;
    values[step] = UNDEFINED;
  }
}

function valueAt(value: Encoded, path: Ref["path"]): Encoded {
  return path.length === 0 ? value : encode(pick(decode(value), path));
}
