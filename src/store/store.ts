import type { Batch, BatchReply } from "./batch.ts";
import { StoreClock } from "./clock.ts";
import { allowBundledRequire } from "./bundling.ts";
import { ClusterStore } from "./cluster.ts";
import { DeployOrder } from "./deploy-order.ts";
import { DetailQueries } from "./details.ts";
import type { Driver, DriverOptions } from "./driver.ts";
import { KeyValueStore } from "./key-value.ts";
import { DiskWaiter, waitingDriver } from "./full-disk.ts";
import type { ChangeHint } from "./change-hint.ts";
import { HistoryQueries } from "./history.ts";
import { isPostgres } from "./location.ts";
import type { MigrationPlan } from "./migrations/list.ts";
import { PermitStore } from "./permits.ts";
import { Pruner } from "./pruner.ts";
import { RunStore } from "./runs.ts";
import { SignalStore } from "./signals.ts";
import { StreamStore } from "./streams.ts";
import { SampleStore } from "./samples.ts";
import type { ScheduleState } from "./schedules.ts";
import { RunSearch } from "./search.ts";
import { StrandedQueries } from "./stranded.ts";
import { ServedCode } from "./served-code.ts";
import { TraceMarkStore } from "./trace-marks.ts";
import { UnsettledQueries } from "./unsettled.ts";

/** How to go on with a `flyball run`. */
export interface ResumeRecord {
  id: string;
  command: string;
  /** With `--inputs`: how many runs it has, once all are stored. */
  count?: number;
}

/** Every stored fact. All parts of the engine talk through it, and through nothing else. */
export class Store {
  readonly runs: RunStore;
  readonly history: HistoryQueries;
  readonly search: RunSearch;
  readonly unsettled: UnsettledQueries;
  readonly signals: SignalStore;
  readonly details: DetailQueries;
  readonly samples: SampleStore;
  readonly traceMarks: TraceMarkStore;
  readonly cluster: ClusterStore;
  readonly pruner: Pruner;
  readonly streams: StreamStore;
  readonly permits: PermitStore;
  readonly servedCode: ServedCode;
  readonly stranded: StrandedQueries;
  readonly clock: StoreClock;
  readonly deployOrder: DeployOrder;
  /** By name: the hash of the graph that new runs get while no node serves the workflow. */
  readonly workflows: KeyValueStore<string>;
  /** By the workflow's name. */
  readonly schedules: KeyValueStore<ScheduleState>;
  /** By pool. */
  readonly resumes: KeyValueStore<ResumeRecord>;
  readonly location: string;
  readonly #driver: Driver;

  constructor(driver: Driver) {
    this.#driver = driver;
    this.runs = new RunStore(driver);
    this.history = new HistoryQueries(driver);
    this.search = new RunSearch(driver);
    this.unsettled = new UnsettledQueries(driver);
    this.signals = new SignalStore(driver);
    this.details = new DetailQueries(driver);
    this.samples = new SampleStore(driver);
    this.traceMarks = new TraceMarkStore(driver);
    this.cluster = new ClusterStore(driver.control);
    this.pruner = new Pruner(driver);
    this.streams = new StreamStore(driver);
    this.servedCode = new ServedCode(driver);
    this.permits = new PermitStore(driver);
    this.stranded = new StrandedQueries(driver);
    this.clock = new StoreClock(driver);
    this.deployOrder = new DeployOrder(driver);
    this.workflows = this.keyValues("workflow");
    this.schedules = this.keyValues("schedule");
    this.resumes = this.keyValues("resume");
    this.location = driver.location;
  }

  keyValues<T>(kind: string): KeyValueStore<T> {
    return new KeyValueStore(this.#driver, kind);
  }

  /** The same store for a node, which must not lose its results to a full disk. Its writes wait for up to `patienceMs`. */
  withFullDiskRetry(notice: DriverOptions["notice"], maxWaitMs: () => number): Store {
    if (isPostgres(this.location)) return this;
    return new Store(waitingDriver(this.#driver, new DiskWaiter(this.location, notice, maxWaitMs)));
  }

  commit(batch: Batch): Promise<BatchReply | null> {
    return this.#driver.commit(batch);
  }

  watch(listener: (hint?: ChangeHint) => void): () => void {
    return this.#driver.watch(listener);
  }

  close(): Promise<void> {
    return this.#driver.close();
  }
}

/** `store` is the path of a SQLite file or a PostgreSQL URL. Only the driver that it names is loaded. */
export async function openStore(store: string, options: Partial<DriverOptions> = {}): Promise<Store> {
  const { create = true, notice = () => {}, usesReserve } = options;
  if (isPostgres(store)) allowBundledRequire();
  const open = isPostgres(store)
    ? (await import("./postgres/driver.ts")).openPostgres
    : (await import("./sqlite/driver.ts")).openSqlite;
  return new Store(await open(store, { create, notice, usesReserve }));
}

/** Reads which migrations a store lacks, without applying them as `openSpace` does. */
export async function planMigration(store: string): Promise<MigrationPlan> {
  return isPostgres(store)
    ? (await import("./postgres/driver.ts")).planPostgres(store)
    : (await import("./sqlite/migrate.ts")).planSqlite(store);
}
