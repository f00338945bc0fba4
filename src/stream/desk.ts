import { randomInt } from "node:crypto";
import { totalmem } from "node:os";
import type { Admission, Pass, Valve } from "../dispatcher/admission.ts";
import type { Usage } from "../execute/slot/wire.ts";
import { gateOf } from "../navigator/jobs.ts";
import { signature, type Graph, type Step } from "../workflow/graph.ts";
import type { Ending, Ticket } from "../workflow/ticket.ts";
import type { Seat } from "./crew.ts";
import type { Booth, Permit, Permits } from "./permits.ts";

interface Counter extends Booth {
  step: Step;
  valve: Valve;
  /** Those that wait, in the order of their coming. */
  line: Set<Ask>;
  granted: number;
}

interface Ask {
  seat: Seat;
  number: number;
  item: number;
  counter: Counter;
  permit?: Permit;
  pass?: Pass;
}

/** A valve's limit may rise with time alone, and runs share it. */
const lookAgainMs = 20;
const memoryBytes = Math.min(totalmem(), process.constrainedMemory?.() || Infinity);

/** Gives a stream's processors leave to start tasks that wait, by the node's admission and the tasks' limits. */
export class Desk {
  readonly #counters: Counter[];
  /** By signature. */
  readonly #valves = new Map<string, Valve>();
  readonly #permits: Permits;
  readonly #asks = new WeakMap<Seat, Map<number, Ask>>();
  /** By item: how many of its asks are granted, and how many are not. */
  readonly #served = new Map<number, number>();
  readonly #queued = new Map<number, number>();
  #timer: NodeJS.Timeout | undefined;

  constructor(graph: Graph, admission: Admission, permits: Permits, processors: () => number) {
    this.#permits = permits;
    this.#counters = graph.steps.map((step) => {
      const own = signature(graph, step);
      const valve = admission.valve({ signature: own, workflow: graph.name, step });
      this.#valves.set(own, valve);
      const { cpus = 0, memoryBytes: reserved = 0 } = step.resources ?? {};
      // A task that reserves more than there is still runs, alone.
      const fitting = (): number =>
        Math.max(1, Math.floor(Math.min(cpus ? processors() / cpus : Infinity, memoryBytes / reserved)));
      const room = (): number => Math.min(valve.profile.limit - valve.inFlight, fitting() - counter.granted);
      const counter: Counter = {
        step,
        valve,
        line: new Set(),
        granted: 0,
        lane: randomInt(2 ** 47),
        room,
      };
      return counter;
    });
  }

  /** The items with a task that has its leave. */
  get served(): number {
    return this.#served.size;
  }

  /** The items with a task that waits for it. */
  get queued(): number {
    return this.#queued.size;
  }

  /** Why tasks are waiting for leave, if any are. */
  get holdup(): string | undefined {
    const [counter] = this.#counters.filter(({ line }) => line.size > 0).sort((a, b) => b.line.size - a.line.size);
    if (!counter) return undefined;
    const { step, granted } = counter;
    if (step.limit && counter.room() > 0) return `"${step.name}" waits for the limit "${step.limit.name}"`;
    return `"${step.name}" is held to ${granted} at a time, as ${step.resources ? "its resources allow" : "its service takes no more"}`;
  }

  ask(seat: Seat, number: number, item: number, step: number, given: Ticket["gate"]): void {
    const counter = this.#counters[step]!;
    const ask: Ask = { seat, number, item, counter };
    if (!this.#asks.has(seat)) this.#asks.set(seat, new Map());
    this.#asks.get(seat)!.set(number, ask);
    counter.line.add(ask);
    count(this.#queued, item, 1);
    const gate = gateOf(counter.step, { gate: given });
    if (gate)
      this.#permits.request((ask.permit = { booth: counter, gate, rank: item, granted: () => this.#grant(ask) }));
    this.#serve(counter);
    if (!ask.pass) seat.bag.add(["queued", number]);
  }

  release(seat: Seat, number: number, ending: Ending, ms: number): void {
    const ask = this.#asks.get(seat)!.get(number)!;
    this.#asks.get(seat)!.delete(number);
    this.#end(ask, ending, ms);
    this.#serve(ask.counter);
  }

  used(usage: Usage): void {
    this.#valves.get(usage.signature)!.used(usage);
  }

  /** The processor is gone. */
  clear(seat: Seat): void {
    for (const ask of this.#asks.get(seat)?.values() ?? []) this.#end(ask, { kind: "lost", reason: "" }, 0);
    this.#asks.delete(seat);
  }

  #end(ask: Ask, ending: Ending, ms: number): void {
    const { counter, item, permit, pass } = ask;
    counter.line.delete(ask);
    if (permit) this.#permits.release(permit);
    count(pass ? this.#served : this.#queued, item, -1);
    if (!pass) return;
    counter.granted--;
    counter.valve.end(pass, { ending, ms });
  }

  #serve(counter: Counter): void {
    if (!counter.step.limit) {
      for (const ask of counter.line) {
        if (counter.room() < 1) break;
        this.#grant(ask);
      }
    } else if (counter.room() >= 1) {
      this.#permits.nudge();
    }
    if (counter.line.size === 0 || this.#timer) return;
    this.#timer = setTimeout(() => {
      this.#timer = undefined;
      for (const one of this.#counters) if (one.line.size > 0) this.#serve(one);
    }, lookAgainMs);
  }

  #grant(ask: Ask): void {
    const { seat, number, item, counter } = ask;
    counter.line.delete(ask);
    counter.granted++;
    ask.pass = counter.valve.begin();
    count(this.#queued, item, -1);
    count(this.#served, item, 1);
    seat.bag.add(["grant", number]);
  }
}

function count(counts: Map<number, number>, key: number, change: number): void {
  const total = (counts.get(key) ?? 0) + change;
  if (total > 0) counts.set(key, total);
  else counts.delete(key);
}
