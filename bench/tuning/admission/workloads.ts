// The workloads of the admission benchmark. Most take 5 to 12 s at their best setting. `database` and `late` take about
// 20 s, because their tasks are longer.
import type { ServiceModel } from "../service.ts";
import { cgroup, database, descriptorLimit, killingWorker, quota, service, twoHosts, type SetUp } from "./fixtures.ts";
import type { Job } from "./load-flow.ts";

export interface Workload {
  title: string;
  /** The file in this folder, and the name of the workflow if it is not the default export. */
  file: string;
  workflow?: string;
  input?: Job;
  /** How many elements the workflow's maps have in all. */
  tasks: number;
  /**
   * The values of `--in-flight` to try, which include the true capacity. The likely best comes first, so that the others
   * can be stopped early.
   */
  settings: number[];
  setUp?: SetUp;
  /** Flags for every trial, with or without a fixed setting. */
  flags?: string[];
  /** A trial fails if its workers ever hold more memory together. */
  bytesMax?: number;
  /**
   * The workflow that does one of the tasks as an item of a stream. The trials with no settings use it. Streams ignore
   * `--in-flight`, so the fixed trials make the same calls from a run.
   */
  streamWorkflow?: string;
  /** The workload mostly waits, so it may share the machine with others that do. */
  isLight?: boolean;
}

type Work = Pick<Workload, "file" | "workflow" | "input" | "tasks">;

function load(job: Omit<Job, "url">): Work {
  return { file: "load-flow.ts", input: job, tasks: Object.values(job).reduce((sum, count) => sum + count, 0) };
}

function limited(workflow: string, tasks: number): Work {
  return { file: "limit-flows.ts", workflow, tasks };
}

const steady: ServiceModel = { capacity: () => 24, workMs: 50 };
const shedding: ServiceModel = { capacity: () => 50, workMs: 200, queueMax: 0 };
const queueing: ServiceModel = { ...shedding, queueMax: Infinity };
const fiftyAtOnce = { ...limited("calls", 2500), settings: [50, 48, 40], isLight: true };
const unavailable = service({
  ...shedding,
  refuse: (response) => response.writeHead(503, { "retry-after": "1" }).end(),
});
const fiftyASecond = { ...limited("calls", 550), isLight: true };
/** `--memory` covers what tasks take. The further 100 MB are for the JavaScript runtimes of the workers. */
const memory500MB = { flags: ["--memory", "500MB"], bytesMax: 600e6, isLight: true };

export const workloads: Record<string, Workload> = {
  noop: { title: "no-op tasks", ...load({ noop: 300_000 }), settings: [8192, 2048, 512] },
  compute: { title: "CPU-bound functions", ...load({ compute: 650 }), settings: [128, 32, 8, 2] },
  command: { title: "CPU-bound commands", ...load({ command: 270 }), settings: [8, 3, 2] },
  zlib: { title: "zlib", ...load({ zlib: 330 }), settings: [32, 8, 3, 2] },
  wait: { title: "100 ms waits", ...load({ wait: 160_000 }), settings: [8192, 4096, 16_384] },
  service: { title: "HTTP service", ...load({ call: 2400 }), settings: [48, 32, 24], setUp: service(steady) },
  dip: {
    title: "HTTP service with a dip",
    ...load({ call: 2400 }),
    settings: [32, 48, 24, 12],
    setUp: service({ ...steady, capacity: (ms) => (ms > 2000 && ms < 4500 ? 6 : 24) }),
  },
  memory: { title: "500 MB tasks in 2 GB", ...load({ large: 15 }), settings: [3, 4, 2], setUp: cgroup(2e9) },
  mix: {
    title: "mix",
    ...load({ noop: 5000, compute: 100, command: 20, wait: 5000, call: 1500 }),
    settings: [8192, 2048, 512, 48],
    setUp: service(steady),
  },
  unavailable: { title: "503 above 50 calls", ...fiftyAtOnce, setUp: unavailable },
  reset: {
    title: "resets above 50 calls",
    ...fiftyAtOnce,
    setUp: service({ ...shedding, refuse: (response) => response.socket?.resetAndDestroy() }),
  },
  stream: { title: "503 above 50 calls, in a stream", ...fiftyAtOnce, setUp: unavailable, streamWorkflow: "call" },
  database: {
    title: "100 database connections",
    ...limited("database", 3000),
    settings: [100, 96, 88, 64],
    setUp: database(100),
  },
  descriptors: {
    title: "256 file descriptors",
    ...limited("descriptors", 11_500),
    // A worker needs about 22 descriptors for itself.
    settings: [232, 234, 224],
    setUp: descriptorLimit(256),
    isLight: true,
  },
  hosts: {
    title: "a fast and a slow host",
    ...limited("hosts", 2000),
    settings: [32, 64, 16],
    setUp: twoHosts({ capacity: () => Infinity, workMs: 20 }, { ...queueing, capacity: () => 8 }),
    isLight: true,
  },
  shift: { title: "waits that start to compute", ...limited("shift", 3600), settings: [64, 32, 16, 256] },
  quota: {
    title: "50 calls/s, with Retry-After",
    ...fiftyASecond,
    settings: [11, 12, 10, 50],
    setUp: quota({ perSecond: 50, workMs: 200, sendsRetryAfter: true }),
  },
  "quota-silent": {
    title: "50 calls/s, no Retry-After",
    ...fiftyASecond,
    settings: [12, 11, 10, 50],
    setUp: quota({ perSecond: 50, workMs: 200, sendsRetryAfter: false }),
  },
  killed: {
    title: "a worker is killed",
    ...fiftyAtOnce,
    settings: [64, 128, 50],
    setUp: killingWorker(queueing, 1000),
  },
  "remote-error": {
    title: 'a remote "out of memory"',
    ...limited("remoteError", 2500),
    settings: [64, 128, 50],
    setUp: service(queueing),
    isLight: true,
  },
  timeouts: {
    title: "timeouts beside long tasks",
    file: "timeouts-flow.ts",
    tasks: 35,
    settings: [32, 16, 8, 4],
    ...memory500MB,
    flags: ["--slots", "2", ...memory500MB.flags],
  },
  late: { title: "memory that grows late", ...limited("lateMemory", 20), settings: [5, 4, 3], ...memory500MB },
};
