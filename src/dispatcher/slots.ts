import { SlotProcess } from "../execute/slot/process.ts";
import { Slot, type SlotListener } from "../execute/slot/slot.ts";
import type { Setup } from "../execute/slot/wire.ts";
import { messageOf } from "../values/errors.ts";
import type { Admission } from "./admission.ts";
import { isRepeatable, type Lane, type Task } from "./lanes.ts";

/**
 * Tasks share a slot only with their own kind. A heavy one would delay those that wait, a crash among others would put
 * an at-most-once task in doubt, and a suspect runs alone so that its next crash is plainly its own.
 */
type Kind = "light" | "heavy" | "once" | "alone";

interface Seat {
  slot: Slot<Task>;
  ready: boolean;
  /** The tasks that it holds, by lane. */
  lanes: Map<Lane, number>;
  special?: "once" | "alone";
}

/** A seat during one round of placing. */
interface Place {
  seat: Seat;
  kind: Kind | undefined;
  load: number;
  given: [Task, boolean][];
}

const restartPauseMs = 1000;
/** Slots that wait for the neighbours of a stuck task, beyond which the oldest is killed. */
const retiringMax = 16;

/** A node's child processes: started when first needed, and given tasks by kind and load. */
export class Slots {
  /** How many of each kind may be at work. */
  #count = 0;
  #seats: Seat[] = [];
  #blockedUntil = 0;
  #lastComplaint = "";
  readonly #setup: Setup;
  readonly #admission: Admission;
  readonly #listener: SlotListener<Task>;
  readonly #notice: (message: string) => void;

  constructor(
    first: SlotProcess,
    admission: Admission,
    listener: SlotListener<Task>,
    notice: (message: string) => void,
  ) {
    this.#setup = first.setup;
    this.#admission = admission;
    this.#listener = listener;
    this.#notice = notice;
    this.#adopt(first).ready = true;
  }

  get count(): number {
    return this.#count;
  }

  get all(): Slot<Task>[] {
    return this.#seats.map(({ slot }) => slot);
  }

  /** A slot that is no longer wanted is killed if its tasks may be repeated, and drains if not. */
  resize(count: number): void {
    const shrinking = count < this.#count;
    this.#count = count;
    if (!shrinking) return;
    const cost = (slot: Slot<Task>): number =>
      slot.size + 1000 * slot.works.filter((task) => !isRepeatable(task)).length;
    const active = this.all.filter((slot) => !slot.retiring).sort((a, b) => cost(b) - cost(a));
    for (const slot of active.slice(count)) {
      if (slot.works.every(isRepeatable)) slot.kill("its slot was given another role");
      else slot.retire();
    }
  }

  /** Starts what fits, in order, and gives back the rest. */
  place(tasks: readonly Task[]): Task[] {
    this.#seats = this.#seats.filter(({ slot }) => !slot.gone);
    const places = this.#seats.filter(({ slot, ready }) => ready && !slot.retiring).map((seat) => this.#placeOf(seat));
    const unplaced: Task[] = [];
    let unmet = 0;
    for (const task of tasks) {
      const { thread, heavy, brief } = this.#admission.valve(task.lane).profile;
      const kind: Kind = task.ticket.alone ? "alone" : task.ticket.once ? "once" : heavy ? "heavy" : "light";
      const own = places.filter((place) => place.kind === kind);
      const mayGrow = own.length < (kind === "alone" ? Math.max(4, this.#count) : this.#count);
      const least =
        kind === "alone"
          ? undefined
          : own.reduce<Place | undefined>((a, b) => (a && a.load <= b.load ? a : b), undefined);
      const idle = mayGrow ? places.find((place) => !place.kind) : undefined;
      // Light tasks stay together while they can, since one large message costs less than two small ones.
      const fits = least && least.load + thread <= (kind === "light" && !mayGrow ? Infinity : 1);
      const place = fits && (kind === "light" || !idle) ? least : idle;
      if (!place) {
        unplaced.push(task);
        if (mayGrow) unmet += kind === "alone" ? 1 : Math.max(thread, 0.01);
        continue;
      }
      place.kind = kind;
      place.load += thread;
      place.given.push([task, brief && kind === "light"]);
    }
    for (const place of places) this.#start(place);
    this.#grow(Math.ceil(unmet));
    return unplaced;
  }

  async close(reason: string): Promise<void> {
    this.#count = 0;
    for (const slot of this.all) slot.kill(reason);
    await Promise.all(this.all.map((slot) => slot.process.dead));
  }

  #placeOf(seat: Seat): Place {
    let load = 0;
    let kind: Kind | undefined;
    for (const [lane, count] of seat.lanes) {
      const { thread, heavy } = this.#admission.valve(lane).profile;
      load += count * thread;
      kind = seat.special ?? (heavy || kind === "heavy" ? "heavy" : "light");
    }
    return { seat, kind, load, given: [] };
  }

  #start({ seat, kind, given }: Place): void {
    if (given.length === 0) return;
    seat.special = kind === "once" || kind === "alone" ? kind : undefined;
    for (const [{ lane }] of given) seat.lanes.set(lane, (seat.lanes.get(lane) ?? 0) + 1);
    seat.slot.start(given);
  }

  #grow(wanted: number): void {
    const starting = this.#seats.filter(({ ready }) => !ready).length;
    if (performance.now() < this.#blockedUntil) return;
    for (let more = Math.min(wanted, this.#count) - starting; more > 0; more--) {
      const seat = this.#adopt(new SlotProcess(this.#setup));
      seat.slot.process.ready.then(
        () => {
          seat.ready = true;
          this.#listener.changed();
        },
        (error: unknown) => seat.slot.retiring || this.#failedToLoad(messageOf(error)),
      );
    }
    const retiring = this.all.filter((slot) => slot.retiring);
    if (retiring.length > retiringMax)
      retiring.find((slot) => slot.works.every(isRepeatable))?.kill("a neighbour did not stop");
  }

  /** The files loaded once, so they are likely being edited or deployed. */
  #failedToLoad(message: string): void {
    if (message !== this.#lastComplaint) this.#notice(`a new slot could not start, and is tried again: ${message}`);
    this.#lastComplaint = message;
    this.#blockedUntil = performance.now() + restartPauseMs;
    setTimeout(() => this.#listener.changed(), restartPauseMs + 1).unref();
  }

  #adopt(process: SlotProcess): Seat {
    const lanes = new Map<Lane, number>();
    const ended: SlotListener<Task>["ended"] = (task, outcome) => {
      const left = lanes.get(task.lane)! - 1;
      if (left > 0) lanes.set(task.lane, left);
      else lanes.delete(task.lane);
      this.#listener.ended(task, outcome);
    };
    const seat = { slot: new Slot(process, { ...this.#listener, ended }), ready: false, lanes };
    this.#seats.push(seat);
    return seat;
  }
}
