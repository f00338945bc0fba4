// Makes a workload from a seed, for the simulator that compares self-tuning with the best fixed `--in-flight`. A
// workload is plain data: a machine, groups of tasks, and the services that they call. trial.ts runs it.
//
// Service times and capacities are log-uniform. A job is sized to last 50 to 500 service times at the best setting, and
// at least 10 s. Nothing here depends on how admission works.
import { partsInFlightMax } from "../../src/policy/map.ts";
import type { Effect } from "../../src/workflow/graph.ts";
import { SeededRandom } from "../random.ts";
import { costs, Durations } from "./costs.ts";

export interface Quota {
  kind: "fixed window" | "sliding window" | "token bucket";
  calls: number;
  windowMs: number;
  sendsRetryAfter: boolean;
}

/** A service, or any other finite thing that a task holds while it runs. */
export interface ServiceSpec {
  /** How many calls it works on at once, and for how long on average. */
  capacity: number;
  workMs: number;
  /** How many more calls it queues, as a multiple of its capacity. It refuses the rest. */
  queueShare: number;
  roundTripMs: number;
  refusal: "429" | "503" | "reset" | "too many clients" | "EMFILE" | "EADDRNOTAVAIL" | "own error";
  retryAfterMs?: number;
  /** For a while, the service has a lower capacity. */
  dip?: { fromMs: number; toMs: number; capacity: number };
  quota?: Quota;
  /** Whether it skips a queued call whose caller has given up. */
  skipsAbandoned?: boolean;
}

/** The tasks of one name. */
export interface TaskGroup {
  name: string;
  count: number;
  /** How many tasks are under way at a time, because each of the others needs an earlier result. See `widthOf`. */
  width?: number;
  /** "thread", "pool" and "process" compute: on a worker's thread, in Node's thread pool, or in a command. */
  work: "noop" | "wait" | "call" | "thread" | "pool" | "process";
  /** The mean time that a task waits or computes. A call takes its service's time. Infinity means that it hangs. */
  ms: number;
  /** The tasks from this index on compute on the thread, whatever `work` says. */
  computesFrom?: number;
  /** A call goes to the first service. If there are two, only `firstShare` of the calls do. */
  services?: ServiceSpec[];
  firstShare?: number;
  via?: "http" | "command";
  /** The method of the task's HTTP request, if it sends one. */
  method?: "GET" | "POST";
  opensConnections?: boolean;
  effect?: Effect;
  timeoutMs?: number;
  hasFallback?: boolean;
  /** The share of tasks for which the service always answers with the error "out of memory". */
  errorShare?: number;
  /** The memory that a task holds, once `growsAt` (from 0 to 1) of its time has passed. */
  bytes?: number;
  growsAt?: number;
}

export interface Workload {
  seed: number;
  kind: Kind | UnsafeKind;
  serviceMs: number;
  /** The calls that a service works on at once, the cores, the tasks that fit in memory or the tasks that are ready. */
  capacity: number;
  /** The standard deviation of the logarithm of the service times. */
  spread: number;
  /** About how long the job takes at the best setting. */
  durationMs: number;
  cores: number;
  /** The machine's memory that is free for tasks, and the option `--memory`. */
  freeBytes: number;
  memoryOptionBytes?: number;
  /** When the worker that holds the running tasks is killed from outside. */
  killAtMs?: number;
  groups: TaskGroup[];
  /** The fixed settings from which the search for the best one starts, apart from the capacity. */
  candidates: number[];
  /** A fixed setting that keeps the service busy, so that a higher one can only add refusals. */
  saturatingSetting?: number;
}

export const ranges = {
  serviceMs: [1, 300_000],
  capacity: [1, 5000],
  /** The capacity of the kinds that compute. No machine has 5,000 cores. */
  cores: [1, 64],
  unsafeCapacity: [16, 5000],
  serviceTimes: [50, 500],
  windowMs: [1000, 60_000],
} as const;
const durationMsMin = 10_000;
const [MB, GB] = [1e6, 1e9];

/** The values that every kind starts from, and the source of its further choices. */
class Draft {
  readonly random: SeededRandom;
  readonly serviceMs: number;
  readonly capacity: number;
  readonly spread: number;
  readonly durationMs: number;
  readonly cores: number;
  readonly roundTripMs: number;

  constructor(random: SeededRandom, capacities: readonly [number, number]) {
    this.random = random;
    this.serviceMs = this.logUniform(...ranges.serviceMs);
    this.capacity = this.wholeNumber(...capacities);
    this.spread = this.logUniform(0.02, 1);
    this.durationMs = Math.max(durationMsMin, this.serviceMs * this.logUniform(...ranges.serviceTimes));
    this.cores = random.pick([2, 4, 8, 16]);
    this.roundTripMs = this.logUniform(0.2, Math.min(100, this.serviceMs / 2));
  }

  uniform(min: number, max: number): number {
    return min + (max - min) * this.random.next();
  }

  logUniform(min: number, max: number): number {
    return min * (max / min) ** this.random.next();
  }

  wholeNumber(min: number, max: number): number {
    return Math.floor(this.logUniform(min, max + 1));
  }

  /** A timeout that even the slowest task meets if it does not have to queue. */
  timeoutMs(): number {
    const slowestMs = this.serviceMs * new Durations(0, this.spread).factorMax + this.roundTripMs;
    return Math.ceil(slowestMs * this.logUniform(2, 25));
  }

  /** `Retry-After` is in whole seconds, and a slower service asks for a longer pause. */
  retryAfterMs(chance: number): number | undefined {
    const seconds = this.wholeNumber(1, Math.min(30, Math.ceil(this.serviceMs / 1000)));
    return this.random.chance(chance) ? 1000 * seconds : undefined;
  }

  service(refusal: ServiceSpec["refusal"], queueShare: number): ServiceSpec {
    return { capacity: this.capacity, workMs: this.serviceMs, queueShare, roundTripMs: this.roundTripMs, refusal };
  }

  /** An `http` task, or a plain function that uses `fetch`. */
  caller(method: "GET" | "POST" = "GET"): Caller {
    return { via: this.random.chance(0.7) ? "http" : undefined, method, opensConnections: true };
  }
}

type Caller = Pick<TaskGroup, "via" | "method" | "opensConnections">;
type Recipe = (draft: Draft) => Partial<Workload> & Pick<Workload, "groups">;

/** The time from the end of one task to the start of the next that takes its place. */
const turnaroundMs = costs.commitMs + 2 * costs.messageMs;

/** How many tasks end in `durationMs`, if `atOnce` of them each take `eachMs` and the node spends `nodeMs` on each. */
function countFor(durationMs: number, atOnce: number, eachMs: number, nodeMs = costs.taskMs): number {
  return Math.ceil(durationMs * Math.min(atOnce / eachMs, 1 / nodeMs));
}

/**
 * A map has a bounded number of parts under way, including those that wait for a retry. A job is split into enough maps
 * for twice its capacity, so that this bound never hides the capacity.
 */
export function widthOf({ width }: TaskGroup, { capacity }: Workload): number {
  return width ?? partsInFlightMax * Math.ceil((2 * capacity) / partsInFlightMax);
}

/** How many calls the service holds before it refuses one. */
export function roomOf(capacity: number, queueShare: number): number {
  return capacity + Math.round(capacity * queueShare);
}

/** For how long a call takes up a place at the service. Without a queue to hide it, the time between calls is lost. */
function cycleMsOf({ capacity, workMs, queueShare, roundTripMs }: ServiceSpec): number {
  return Math.max(workMs, ((workMs + roundTripMs + turnaroundMs) * capacity) / roomOf(capacity, queueShare));
}

function calls(service: ServiceSpec, caller: Caller, durationMs: number): TaskGroup {
  const nodeMs = caller.opensConnections ? costs.callMs : costs.taskMs;
  const count = countFor(durationMs, service.capacity, cycleMsOf(service), nodeMs);
  return { name: "call", work: "call", ms: service.workMs, count, services: [service], ...caller };
}

/** A wait has no capacity of its own, so the width of the workflow is what bounds the best setting. */
function waits(width: number, ms: number, durationMs: number): TaskGroup {
  return { name: "wait", work: "wait", ms, width, count: countFor(durationMs, width, ms + turnaroundMs) };
}

function computations(work: "thread" | "pool" | "process", cores: number, ms: number, durationMs: number): TaskGroup {
  const count = countFor(durationMs, cores, work === "process" ? ms + costs.spawnMs : ms);
  return { name: work, work, ms, count, ...(work === "process" && { via: "command", bytes: 5 * MB }) };
}

function computing(work: "thread" | "pool" | "process"): Recipe {
  return (draft) => {
    const cores = draft.wholeNumber(...ranges.cores);
    const groups = [computations(work, cores, draft.serviceMs, draft.durationMs)];
    return { capacity: cores, cores, groups, candidates: [2 * cores] };
  };
}

function queueingService(draft: Draft): ServiceSpec {
  const queueShare = draft.random.chance(0.15) ? 0 : draft.logUniform(0.1, 10);
  return { ...draft.service("429", queueShare), retryAfterMs: draft.retryAfterMs(0.3) };
}

function oneService(draft: Draft, service: ServiceSpec, caller: Caller): ReturnType<Recipe> {
  const room = roomOf(service.capacity, service.queueShare);
  const saturatingSetting = cycleMsOf(service) < 1.002 * service.workMs ? room : undefined;
  return { groups: [calls(service, caller, draft.durationMs)], candidates: [room], saturatingSetting };
}

function sheddingService(draft: Draft, refusal: "503" | "reset"): ServiceSpec {
  const service = draft.service(refusal, draft.random.chance(0.7) ? 0 : draft.logUniform(0.1, 2));
  return refusal === "503" ? { ...service, retryAfterMs: draft.retryAfterMs(0.5) } : service;
}

/** A service that queues without bound, so that only a timeout ends a call early. */
function patientService(draft: Draft): ServiceSpec {
  return { ...draft.service("503", Infinity), skipsAbandoned: draft.random.chance(0.5) };
}

/**
 * Tasks of which `capacity` fit in `fitBytes`, which is from 0.5 to 256 GB. `atOnce` of them fit in `tolerance` times
 * as much.
 */
function largeTasks(draft: Draft, tolerance: number): { group: TaskGroup; fitBytes: number; atOnce: number } {
  const { capacity, serviceMs, durationMs } = draft;
  const bytes = Math.round(
    draft.logUniform(Math.max(16 * MB, GB / 2 / capacity), Math.min(4 * GB, (256 * GB) / capacity)),
  );
  const fitBytes = Math.round(bytes * (capacity + draft.uniform(0.1, 0.9)));
  const atOnce = Math.floor((tolerance * fitBytes) / bytes);
  return {
    group: { ...waits(atOnce, serviceMs, durationMs), name: "large", width: undefined, bytes },
    fitBytes,
    atOnce,
  };
}

const recipes = {
  noop: (draft) => {
    const count = Math.ceil((durationMsMin * draft.uniform(1, 1.5)) / costs.taskMs);
    const groups: TaskGroup[] = [{ name: "noop", work: "noop", ms: 0, count, width: partsInFlightMax }];
    // These tasks take no time, so only the node limits them.
    return { serviceMs: 1, capacity: partsInFlightMax, durationMs: count * costs.taskMs, groups };
  },
  compute: computing("thread"),
  command: computing("process"),
  zlib: computing("pool"),
  wait: ({ capacity, serviceMs, durationMs }) => ({ groups: [waits(capacity, serviceMs, durationMs)] }),
  service: (draft) => oneService(draft, queueingService(draft), draft.caller()),

  dip: (draft) => {
    const { capacity, durationMs } = draft;
    const [fromMs, lengthMs] = [durationMs * draft.uniform(0.15, 0.45), durationMs * draft.uniform(0.15, 0.35)];
    const dip = { fromMs, toMs: fromMs + lengthMs, capacity: Math.ceil(capacity * draft.uniform(0.1, 0.5)) };
    const [service, caller] = [{ ...queueingService(draft), dip }, draft.caller()];
    const group = calls(service, caller, durationMs - lengthMs);
    group.count += calls({ ...service, capacity: dip.capacity }, caller, lengthMs).count;
    return { groups: [group], candidates: [dip.capacity, capacity].map((each) => roomOf(each, service.queueShare)) };
  },

  memory: (draft) => {
    const { group, fitBytes } = largeTasks(draft, 1);
    return { groups: [group], freeBytes: fitBytes };
  },

  mix: (draft) => {
    const { capacity, cores, serviceMs, durationMs } = draft;
    // The calls take the whole duration, and the other groups could run beside them.
    const partMs = (): number => durationMs * draft.uniform(0.2, 0.8);
    const ms = (): number => Math.max(1, serviceMs * draft.logUniform(0.25, 1));
    const service = queueingService(draft);
    const groups: TaskGroup[] = [
      { name: "noop", work: "noop", ms: 0, count: 5000 },
      computations("thread", cores, ms(), partMs() / 2),
      computations("process", cores, ms(), partMs() / 2),
      waits(draft.wholeNumber(...ranges.capacity), ms(), partMs()),
      calls(service, draft.caller(), durationMs),
    ];
    const room = roomOf(capacity, service.queueShare);
    return { groups, candidates: [room, room + groups[3]!.width! + 2 * cores, 16_384] };
  },

  shed: (draft) =>
    oneService(draft, sheddingService(draft, draft.random.pick(["503", "503", "reset"])), draft.caller()),
  connections: (draft) => oneService(draft, draft.service("too many clients", 0), { opensConnections: true }),

  finite: (draft) => {
    const refusal = draft.random.pick(["EMFILE", "EADDRNOTAVAIL", "own error", "own error"] as const);
    // The thing is on the same machine, so a refusal comes at once.
    const service = { ...draft.service(refusal, 0), roundTripMs: 0.05 };
    return oneService(draft, service, refusal === "EADDRNOTAVAIL" ? draft.caller() : {});
  },

  "two-hosts": (draft) => {
    const slow = patientService(draft);
    const fast = { ...slow, capacity: Infinity, workMs: slow.workMs * draft.logUniform(0.01, 0.25) };
    const group = calls(slow, draft.caller(), draft.durationMs);
    // A small share of a large capacity would make tens of millions of tasks, so the largest jobs get a higher share.
    const firstShare = Math.max(draft.logUniform(0.03, 0.5), Math.min(0.9, group.count / 500_000));
    const count = Math.ceil(Math.min(group.count / firstShare, draft.durationMs / costs.callMs));
    return { groups: [{ ...group, count, services: [slow, fast], firstShare, timeoutMs: draft.timeoutMs() }] };
  },

  "starts-computing": (draft) => {
    const { capacity, cores, serviceMs, durationMs } = draft;
    const waitingMs = durationMs * draft.uniform(0.2, 0.8);
    const group = waits(capacity, serviceMs, waitingMs);
    const { count } = computations("thread", Math.min(cores, capacity), serviceMs, durationMs - waitingMs);
    const changes = { count: group.count + count, computesFrom: group.count, timeoutMs: draft.timeoutMs() };
    return { groups: [{ ...group, ...changes }] };
  },

  quota: (draft) => {
    const { capacity, serviceMs, roundTripMs, random } = draft;
    const windowMs = 1000 * draft.wholeNumber(ranges.windowMs[0] / 1000, ranges.windowMs[1] / 1000);
    // The capacity is the calls that are allowed in a window, or in a service time if that is longer.
    const allowed = Math.max(1, Math.round((capacity * windowMs) / Math.max(windowMs, serviceMs)));
    const kind = random.pick(["fixed window", "sliding window", "token bucket"] as const);
    const quota = { kind, calls: allowed, windowMs, sendsRetryAfter: random.chance(0.5) };
    const durationMs = Math.max(draft.durationMs, 10 * windowMs);
    const group = calls({ ...draft.service("429", 0), capacity: Infinity, quota }, draft.caller(), durationMs);
    // The first window's calls are allowed at once.
    group.count = countFor(durationMs + windowMs, allowed, windowMs, costs.callMs);
    const sustained = (allowed / windowMs) * (serviceMs + roundTripMs + turnaroundMs);
    return { durationMs, groups: [group], candidates: [0.95 * sustained, Math.ceil(sustained)] };
  },

  "false-alarm": (draft) => {
    const { capacity, serviceMs, durationMs, random } = draft;
    const bytes = Math.round(draft.logUniform(0.02 * MB, MB));
    if (random.chance(0.5)) {
      const groups = [{ ...waits(capacity, serviceMs, durationMs), bytes }];
      return { groups, killAtMs: durationMs * draft.uniform(0.05, 0.6) };
    }
    // These errors happen at any concurrency, so the tasks have a fallback.
    const service = draft.service("503", 0);
    const group = { ...calls(service, draft.caller(), durationMs), services: [{ ...service, capacity: Infinity }] };
    const errorShare = Math.max(draft.logUniform(0.001, 0.05), 3 / group.count);
    return { groups: [{ ...group, width: capacity, bytes, errorShare, hasFallback: true }] };
  },

  "timeouts-beside": (draft) => {
    const { capacity, serviceMs, durationMs } = draft;
    const [width, timeoutMs] = [draft.wholeNumber(1, 8), Math.max(10, serviceMs * draft.logUniform(0.05, 0.5))];
    const hangs = { ...waits(width, timeoutMs, durationMs / 2), name: "hangs", ms: Infinity, hasFallback: true };
    const groups = [waits(capacity, serviceMs, durationMs), { ...hangs, timeoutMs }];
    return { cores: 2, memoryOptionBytes: 500 * MB, groups, candidates: [capacity + width] };
  },

  "late-memory": (draft) => {
    const { group, fitBytes, atOnce } = largeTasks(draft, costs.memoryTolerance);
    const groups = [{ ...group, growsAt: draft.uniform(0.3, 0.9) }];
    return { groups, memoryOptionBytes: fitBytes, freeBytes: Math.max(16 * GB, 4 * fitBytes), candidates: [atOnce] };
  },
} satisfies Record<string, Recipe>;

/** Calls that must not be sent twice: a POST with the default effect, or an at-most-once task. */
function unsafeCalls(draft: Draft, service: ServiceSpec, timeoutMs?: number): ReturnType<Recipe> {
  const effect = draft.random.chance(0.3) ? "at-most-once" : undefined;
  return { groups: [{ ...calls(service, draft.caller("POST"), draft.durationMs), effect, timeoutMs }] };
}

const unsafeRecipes = {
  "unsafe-reset": (draft) => unsafeCalls(draft, sheddingService(draft, "reset")),
  "unsafe-timeout": (draft) => unsafeCalls(draft, patientService(draft), draft.timeoutMs()),
} satisfies Record<string, Recipe>;

export type Kind = keyof typeof recipes;
export type UnsafeKind = keyof typeof unsafeRecipes;
export const kinds = Object.keys(recipes) as Kind[];
export const unsafeKinds = Object.keys(unsafeRecipes) as UnsafeKind[];

/** One seed in this many also has an unsafe workload, so each unsafe kind is as frequent as any other kind. */
const unsafeEvery = kinds.length / unsafeKinds.length;

function complete(seed: number, kind: Workload["kind"], recipe: Recipe, draft: Draft): Workload {
  const { serviceMs, capacity, spread, durationMs, cores } = draft;
  const defaults = { serviceMs, capacity, spread, durationMs, cores, freeBytes: 16 * GB, candidates: [] };
  return { seed, kind, ...defaults, ...recipe(draft) };
}

/** The kinds take turns, so that they have equal weight in any range of seeds. */
export function generateWorkload(seed: number): Workload {
  const kind = kinds[seed % kinds.length]!;
  return complete(seed, kind, recipes[kind], new Draft(new SeededRandom(seed), ranges.capacity));
}

/** A workload whose failed calls cannot be repeated. Only its failures are judged, and most seeds have none. */
export function generateUnsafeWorkload(seed: number): Workload | undefined {
  if (seed % unsafeEvery !== 0) return undefined;
  const kind = unsafeKinds[(seed / unsafeEvery) % unsafeKinds.length]!;
  return complete(seed, kind, unsafeRecipes[kind], new Draft(new SeededRandom(-2 - seed), ranges.unsafeCapacity));
}
