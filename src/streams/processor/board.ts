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
  post(word: Word, blob?: Buffer): void;
  ready(task: Task): void;
  /** The task is no longer wanted. It must still be settled, now or when it ends. */
  drop(task: Task): void;
  yielded(job: Job, bytes: number): void;
}

/** The most parts of one map that are under way at a time. */
const partsWindow = 1024;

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
  readonly #vital: boolean[];
  readonly #host: BoardHost;
  readonly #routines = new Map<number, Routine>();
  /** Steps to look at. A list, since a long chain would overflow the stack. */
  readonly #stirred: [Item, number][] = [];

  constructor(definition: Definition, host: BoardHost) {
    const { graph } = definition;
    this.#definition = definition;
    this.#host = host;
    this.#steps = graph.steps;
    this.#links = link(graph);
    this.#sources = graph.steps.map(sourcesOf);
    this.#outputs = refsOf(graph.output);
    this.#vital = graph.steps.map(({ verb }) => verb === "scan");
    for (let step = graph.steps.length - 1; step > INPUT; step--)
      if (this.#vital[step]) for (const source of this.#links.before[step]!) this.#vital[source] = true;
  }

  brief(layout: number, { duties: given, paced }: Brief): void {
    const duties = this.#steps.map((): Duty | undefined => undefined);
    for (const duty of given) duties[duty.step] = duty;
    const followers = this.#links.after.map((steps) => steps.filter((step) => duties[step]));
    const readers = followers.map(
      (steps, source) => steps.filter((step) => this.#sources[step]!.includes(source)).length,
    );
    const scans = given.filter(({ step }) => this.#steps[step]!.verb === "scan");
    const lines = new Map(scans.map(({ step }) => [step, { line: new Set<Item>() }]));
    const ships = given.some((duty) => duty.ships);
    this.#routines.set(layout, { duties, count: given.length, paced, ships, followers, readers, scans: lines });
  }

  forget(layout: number): void {
    this.#routines.delete(layout);
  }

  prime(layout: number, step: number, state: Encoded | undefined): void {
    const scan = this.#routines.get(layout)!.scans.get(step)!;
    scan.state = state ?? this.#definition.code[step]!.initial!;
    for (const item of scan.line) this.#stirred.push([item, step]);
    this.#advance();
  }

  admit(number: number, layout: number, turn: number, history: History | undefined, input: Encoded): void {
    const routine = this.#routines.get(layout)!;
    const item: Item = {
      number,
      runId: undefined,
      turn,
      routine,
      history,
      values: new Array<undefined>(this.#steps.length),
      readers: routine.readers.slice(),
      jobs: new Array<undefined>(this.#steps.length),
      open: routine.count,
      halted: false,
      recalled: false,
    };
    this.items.set(number, item);
    for (const scan of routine.scans.values()) scan.line.add(item);
    const duty = routine.duties[INPUT];
    if (!duty) return;
    const job = this.#newJob(item, duty);
    if (this.#steps[INPUT]!.schema) this.#addTask(job, WHOLE, [input]);
    else this.#finish(job, input);
    this.#advance();
  }

  /** Another cluster's result. The item is gone if all that needed it has come to nothing already. */
  receive(number: number, step: number, value: Encoded | null): void {
    const item = this.items.get(number);
    if (!item) return;
    this.#hold(item, step, value);
    this.#advance();
  }

  halt(number: number, how: "halted" | "recalled"): void {
    const item = this.items.get(number);
    if (item) this.#halt(item, how);
    this.#advance();
  }

  isWanted({ item, duty, failed }: Job): boolean {
    return !failed && !item.recalled && (!item.halted || this.#vital[duty.step]!);
  }

  /** The task has ended for good: with a value, or with none because it was dropped or has failed. */
  settle(task: Task, value: Encoded | null, failure?: TaskFailure): void {
    const { job, part } = task;
    task.state = "over";
    const { tasks } = job;
    tasks[tasks.indexOf(task)] = tasks.at(-1)!;
    tasks.pop();
    if (value === null) this.#fail(job, failure);
    else if (!job.map) this.#finish(job, value);
    else {
      job.map.results[part] = value;
      job.map.bytes += value.length + 4;
      this.bytes += value.length + 4;
      this.#guarded(job, () => this.#spread(job));
    }
    this.#advance();
  }

  /** Takes the new state out of a scan's result, and gives the output. */
  scanned({ item, duty }: Job, result: Encoded): Encoded {
    const [state, output] = elementsOf(result) as [Encoded, Encoded];
    item.routine.scans.get(duty.step)!.state = state;
    this.#host.post(["state", item.number, duty.step], state);
    return output;
  }

  #advance(): void {
    for (let next; (next = this.#stirred.pop());) this.#look(next[0], next[1]);
  }

  #look(item: Item, step: number): void {
    const { values, routine, jobs } = item;
    if (jobs[step] || item.open === 0) return;
    const duty = routine.duties[step]!;
    const doomed = this.#links.before[step]!.some((source) => values[source] === null);
    if (doomed || item.recalled || (item.halted && !this.#vital[step]))
      return this.#finish(this.#newJob(item, duty), null);
    if (!isReady(this.#links, step, (source) => values[source] !== undefined)) return;
    const scan = routine.scans.get(step);
    if (scan && (!scan.state || scan.line.values().next().value !== item)) return;

    const { name, needs, list, batch = 1 } = this.#steps[step]!;
    const job = this.#newJob(item, duty);
    job.args = needs.map(([, { step, path }]) => partOf(values[step]!, path));
    if (!list) return this.#addTask(job, WHOLE, scan ? [...job.args, scan.state!] : job.args);
    this.#guarded(job, () => {
      const elements = checkList(name, pick(decode(values[list.step]!), list.path));
      job.map = { list: elements, count: Math.ceil(elements.length / batch), next: 0, results: [], bytes: 0 };
      this.#spread(job);
    });
  }

  /** Starts more parts of a map, or gathers their results. */
  #spread(job: Job): void {
    const map = job.map!;
    const { name, batch } = this.#steps[job.duty.step]!;
    if (!this.isWanted(job)) return this.#fail(job);
    if (map.bytes >= limits.valueBytes) throw tooLarge(`the list of results of "${name}"`);
    for (; map.next < map.count && job.tasks.length < partsWindow; map.next++) {
      const element = batch ? map.list.slice(map.next * batch, (map.next + 1) * batch) : map.list[map.next];
      this.#addTask(job, map.next, [...job.args, encode(element)]);
    }
    if (job.tasks.length === 0) this.#finish(job, encodeList(batch ? map.results.flatMap(elementsOf) : map.results));
  }

  #guarded(job: Job, action: () => void): void {
    try {
      action();
    } catch (error) {
      this.#fail(job, { task: this.#steps[job.duty.step]!.name, attempt: 0, ...toFailure(error) });
    }
  }

  #fail(job: Job, failure?: TaskFailure): void {
    const { item, duty } = job;
    job.failed = true;
    if (failure) {
      this.#host.post(["failed", item.number, duty.step, failure]);
      this.#halt(item, "halted");
    }
    if (job.tasks.length === 0 && item.values[duty.step] === undefined) this.#finish(job, null);
  }

  #halt(item: Item, how: "halted" | "recalled"): void {
    item[how] = true;
    const unwanted = item.jobs.flatMap((job) => (job && !this.isWanted(job) ? job.tasks : []));
    for (const task of unwanted) if (task.state !== "over") this.#host.drop(task);
    for (const duty of item.routine.duties) if (duty) this.#stirred.push([item, duty.step]);
  }

  #newJob(item: Item, duty: Duty): Job {
    return (item.jobs[duty.step] = {
      item,
      duty,
      args: [],
      tasks: [],
      failed: false,
      map: undefined,
      timeMs: 0,
      waitMs: 0,
      disturbed: false,
    });
  }

  #addTask(job: Job, part: number, args: Encoded[]): void {
    const { item, duty } = job;
    const due = item.turn + (item.routine.paced ? duty.start : 0);
    const task: Task = {
      job,
      part,
      args,
      due,
      state: "ready",
      spec: undefined,
      pass: undefined,
      traced: false,
      cores: 0,
    };
    job.tasks.push(task);
    this.#host.ready(task);
  }

  #finish(job: Job, value: Encoded | null): void {
    const { item, duty } = job;
    const { step, ships, outputs } = duty;
    this.bytes -= job.map?.bytes ?? 0;
    job.map = undefined;
    job.args = [];
    if (value === null) {
      if (ships) this.#host.post(["void", item.number, step]);
    } else {
      if (ships) this.#host.post(["value", item.number, step], ships === "value" ? value : UNDEFINED);
      for (const index of outputs)
        this.#host.post(["output", item.number, index], partOf(value, this.#outputs[index]!.path));
      this.#host.yielded(job, value.length);
    }
    for (const source of this.#sources[step]!) if (--item.readers[source]! === 0) this.#empty(item, source);
    this.#hold(item, step, value);

    const line = item.routine.scans.get(step)?.line;
    if (line?.delete(item) && line.size > 0) this.#stirred.push([line.values().next().value!, step]);
    if (--item.open > 0) return;
    this.items.delete(item.number);
    // An item that has waited is old to the garbage collector, and would keep its young jobs alive.
    item.jobs.length = 0;
    this.#host.post(["done", item.number]);
  }

  #hold(item: Item, step: number, value: Encoded | null): void {
    const kept = value && (item.readers[step]! > 0 ? value : UNDEFINED);
    item.values[step] = kept;
    this.bytes += kept?.length ?? 0;
    for (const follower of item.routine.followers[step]!) this.#stirred.push([item, follower]);
  }

  #empty({ values }: Item, step: number): void {
    if (!values[step]) return;
    this.bytes -= values[step].length;
    values[step] = UNDEFINED;
  }
}

function partOf(value: Encoded, path: Ref["path"]): Encoded {
  return path.length === 0 ? value : encode(pick(decode(value), path));
}
