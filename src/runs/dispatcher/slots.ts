import { getHeapStatistics } from "node:v8";
import { readPrivateBytes } from "../../worker/process-stats.ts";
import type { WorkerProcess } from "../../worker/parent/worker-process.ts";
import { WorkerHandle, type WorkerListener } from "../../worker/parent/worker-handle.ts";
import type { Admission } from "../../admission/admission.ts";
import { isRepeatable, type Lane, type Task } from "./lanes.ts";
import { needOf, place, type Kind, type Need, type Place } from "./place.ts";
import type { WorkerHealth } from "./worker-health.ts";

interface Seat {
  slot: WorkerHandle<Task>;
  ready: boolean;
  /** The tasks that it holds, by lane. */
  lanes: Map<Lane, number>;
  special?: Kind;
  /** When it was last seen to have a task. */
  usedAt: number;
  /** Its memory before it was given the first tasks of a kind, for as long as it has such. */
  restingBytes?: number;
}

/** Slots that wait for the neighbours of a stuck task, beyond which the oldest is killed. */
const retiringMax = 16;
/** An idle slot is kept for longer the longer it would take to start again. */
const idleMs = { least: 10_000, perStartMs: 10 };
const heapBytes = getHeapStatistics().heap_size_limit;

/** A node's child processes: started when first needed, and given tasks by kind and load. */
export class Slots {
  /** How many of each kind may be at work. */
  #count = 0;
  #seats: Seat[] = [];
  #startMs = 0;
  #releaser: NodeJS.Timeout | undefined;
  readonly #health: WorkerHealth;
  readonly #admission: Admission;
  readonly #listener: WorkerListener<Task>;

  constructor(first: WorkerProcess, admission: Admission, listener: WorkerListener<Task>, health: WorkerHealth) {
    this.#health = health;
    this.#admission = admission;
    this.#listener = listener;
    this.#adopt(first).ready = true;
    this.#startMs = first.startMs;
  }

  get count(): number {
    return this.#count;
  }

  /** How many workers have loaded the files and take tasks. */
  get ready(): number {
    return this.#open.length;
  }

  /** How many of the ready workers have no task. */
  get idle(): number {
    return this.#open.filter(({ slot }) => slot.size === 0).length;
  }

  get #open(): Seat[] {
    return this.#seats.filter(({ slot, ready }) => ready && !slot.isRetiring && !slot.hasExited);
  }

  /** How long the last slot took to load the files. */
  get startMs(): number {
    return this.#startMs;
  }

  get heldBytes(): number {
    return this.#seats.reduce((sum, { slot }) => sum + slot.heldBytes, 0);
  }

  /** The cores that stuck slots take beyond what was expected of their tasks. */
  get stuckCores(): number {
    return this.#seats.reduce(
      (sum, seat) => sum + (seat.slot.isStuck ? Math.max(0, 1 - this.#placeOf(seat).load) : 0),
      0,
    );
  }

  get all(): WorkerHandle<Task>[] {
    return this.#seats.map(({ slot }) => slot);
  }

  /** A slot that is no longer wanted drains, and goes when it has been idle. With `kill` it goes at once if it can. */
  resize(count: number, kill: boolean): void {
    const shrinking = count < this.#count;
    this.#count = count;
    if (!shrinking || !kill) return;
    const cost = (slot: WorkerHandle<Task>): number =>
      slot.size + 1000 * slot.tasks.filter((task) => !isRepeatable(task)).length;
    const active = this.all.filter((slot) => !slot.isRetiring).sort((a, b) => cost(b) - cost(a));
    for (const slot of active.slice(count)) {
      if (slot.tasks.every(isRepeatable)) slot.kill("its slot was given another role");
      else slot.retire();
    }
  }

  /** Starts what fits, in order, and gives back the rest. */
  place(tasks: readonly Task[]): Task[] {
    this.#seats = this.#seats.filter(({ slot }) => !slot.hasExited);
    const seats = this.#open;
    const places = seats.map((seat) => this.#placeOf(seat));
    const { unplaced, lacking } = place(tasks, places, this.#count, (task) => this.#needOf(task.lane, task.spec));
    places.forEach((one, index) => this.#start(seats[index]!, one));
    this.#grow(lacking);
    return unplaced;
  }

  /** Takes back the lane's tasks that have not begun, from slots that have far more than they can run. */
  relieve(lane: Lane): void {
    const { thread } = this.#admission.valve(lane).shape;
    for (const { slot, lanes } of this.#seats)
      if ((lanes.get(lane) ?? 0) * thread > 3) slot.recall((task) => task.lane === lane, { once: true });
  }

  unstick(now: number): void {
    for (const slot of this.all) if (slot.size > 0) slot.checkStuck(now);
  }

  /** Starts a process ahead of need, unless one is free. */
  prepare(): void {
    if (this.#seats.length < this.#count && this.#seats.every(({ slot }) => slot.size > 0)) this.#grow(1);
  }

  /** A slot whose thread is held cannot report, so what a first task takes is read from outside. */
  watchFirsts(elapsedMs: number): void {
    const grown = new Map<Lane, number>();
    for (const seat of this.#seats) {
      if (seat.restingBytes === undefined) continue;
      const lane = seat.slot.holder?.lane;
      if (lane && this.#isFirst(lane))
        grown.set(lane, Math.max(grown.get(lane) ?? 0, readPrivateBytes(seat.slot.process.pid!) - seat.restingBytes));
      else if (![...seat.lanes.keys()].some(this.#isFirst)) seat.restingBytes = undefined;
    }
    for (const [lane, bytes] of grown) this.#admission.valve(lane).blocked(elapsedMs, bytes);
  }

  readonly #isFirst = (lane: Lane): boolean => !this.#admission.valve(lane).proven;

  /** Gives up a process that has nothing to do, for a stream to use. */
  lend(): WorkerProcess | undefined {
    const idle = this.#open.find(({ slot }) => slot.size === 0);
    this.#seats = this.#seats.filter((seat) => seat !== idle);
    return idle?.slot.process;
  }

  async close(reason: string): Promise<void> {
    this.#count = 0;
    for (const slot of this.all) slot.kill(reason);
    await Promise.all(this.all.map((slot) => slot.process.exited));
  }

  #needOf(lane: Lane, spec?: Task["spec"]): Need {
    const { via, limit, timeoutMs } = lane.step;
    const timed = !!limit?.concurrency && !!timeoutMs && !via;
    return needOf(this.#admission.valve(lane).shape, via ? Infinity : heapBytes, spec, timed);
  }

  #placeOf(seat: Seat): Place<Task> {
    let load = 0;
    let kind: Kind | undefined;
    for (const [lane, count] of seat.lanes) {
      const need = this.#needOf(lane);
      load += count * need.load;
      kind = seat.special ?? (kind && kind !== "light" ? kind : need.kind);
    }
    return { kind, load, stuck: seat.slot.isStuck, given: [] };
  }

  #start(seat: Seat, { kind, given }: Place<Task>): void {
    if (given.length === 0) return;
    seat.special = kind === "once" || kind === "alone" ? kind : undefined;
    seat.usedAt = performance.now();
    if (given.some(([{ lane }]) => this.#isFirst(lane))) seat.restingBytes = readPrivateBytes(seat.slot.process.pid!);
    for (const [{ lane }] of given) seat.lanes.set(lane, (seat.lanes.get(lane) ?? 0) + 1);
    seat.slot.start(given);
  }

  /** One stays while the node dispatches, so that the next run starts at once. */
  #release(): void {
    const now = performance.now();
    const open = this.#open;
    for (const seat of open) if (seat.slot.size > 0) seat.usedAt = now;
    const keptMs = Math.max(idleMs.least, idleMs.perStartMs * this.#startMs);
    for (const { slot, usedAt } of open.sort((a, b) => b.usedAt - a.usedAt).slice(Math.min(1, this.#count)))
      if (now - usedAt >= keptMs) slot.retire();
    if (this.#seats.every(({ slot }) => slot.isRetiring)) this.#releaser = void clearInterval(this.#releaser);
  }

  #grow(wanted: number): void {
    const starting = this.#seats.filter(({ ready }) => !ready).length;
    if (this.#health.problem !== undefined || this.#count === 0) return;
    for (let more = Math.min(wanted, Math.max(2, this.#count)) - starting; more > 0; more--) {
      let seat: Seat;
      try {
        seat = this.#adopt(this.#health.start());
      } catch (error) {
        return this.#health.failed(error);
      }
      seat.slot.process.ready.then(
        () => {
          seat.ready = true;
          seat.usedAt = performance.now();
          this.#startMs = seat.slot.process.startMs;
          this.#listener.onChange();
        },
        (error: unknown) => seat.slot.isRetiring || this.#health.failed(error),
      );
    }
    const retiring = this.all.filter((slot) => slot.isRetiring);
    if (retiring.length > retiringMax)
      retiring.find((slot) => slot.tasks.every(isRepeatable))?.kill("a neighbour did not stop");
  }

  #adopt(process: WorkerProcess): Seat {
    const lanes = new Map<Lane, number>();
    const ended: WorkerListener<Task>["onEnd"] = (task, result) => {
      const left = lanes.get(task.lane)! - 1;
      if (left > 0) lanes.set(task.lane, left);
      else lanes.delete(task.lane);
      this.#listener.onEnd(task, result);
    };
    const seat = {
      slot: new WorkerHandle(process, { ...this.#listener, onEnd: ended }),
      ready: false,
      lanes,
      usedAt: performance.now(),
    };
    this.#releaser ??= setInterval(() => this.#release(), 1000).unref();
    this.#seats.push(seat);
    return seat;
  }
}
