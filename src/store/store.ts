import type { Batch, BatchReply } from "./batch.ts";
import { StoreClock } from "./clock.ts";
import { allowBundledRequire } from "./bundling.ts";
import { Cluster } from "./cluster.ts";
import { DeployOrder } from "./deploys.ts";
import { Details } from "./details.ts";
import type { Driver, DriverOptions } from "./driver.ts";
import { Facts } from "./facts.ts";
import { DiskWaiter, waitingDriver } from "./full-disk.ts";
import type { Hint } from "./hint.ts";
import { History } from "./history.ts";
import { isPostgres } from "./location.ts";
import type { MigrationPlan } from "./migrations/list.ts";
import { PermitRows } from "./permits.ts";
import { Pruner } from "./pruner.ts";
import { Runs } from "./runs.ts";
import { Signals } from "./signals.ts";
import { Streams } from "./streams.ts";
import { Samples } from "./samples.ts";
import type { ScheduleState } from "./schedules.ts";
import { Search } from "./search.ts";
import { Stranded } from "./stranded.ts";
import { ServedCode } from "./served-code.ts";
import { Traced } from "./traced.ts";
import { UnsettledRows } from "./unsettled.ts";

/** How to go on with a `flyball run`. */
export interface Resume {
  id: string;
  command: string;
  /** With `--inputs`: how many runs it has, once all are stored. */
  count?: number;
}

/** Every stored fact. All parts of the engine talk through it, and through nothing else. */
export class Store {
  readonly runs: Runs;
  readonly history: History;
  readonly search: Search;
  readonly unsettled: UnsettledRows;
  readonly signals: Signals;
  readonly details: Details;
  readonly samples: Samples;
  readonly traced: Traced;
  readonly cluster: Cluster;
  readonly pruner: Pruner;
  readonly streams: Streams;
  readonly permits: PermitRows;
  readonly servedCode: ServedCode;
  readonly stranded: Stranded;
  readonly clock: StoreClock;
  readonly deployOrder: DeployOrder;
  /** By name: the hash of the graph that new runs get while no node serves the workflow. */
  readonly workflows: Facts<string>;
  /** By the workflow's name. */
  readonly schedules: Facts<ScheduleState>;
  /** By pool. */
  readonly resumes: Facts<Resume>;
  readonly location: string;
  readonly #driver: Driver;

  constructor(driver: Driver) {
    this.#driver = driver;
    this.runs = new Runs(driver);
    this.history = new History(driver);
    this.search = new Search(driver);
    this.unsettled = new UnsettledRows(driver);
    this.signals = new Signals(driver);
    this.details = new Details(driver);
    this.samples = new Samples(driver);
    this.traced = new Traced(driver);
    this.cluster = new Cluster(driver.control);
    this.pruner = new Pruner(driver);
    this.streams = new Streams(driver);
    this.servedCode = new ServedCode(driver);
    this.permits = new PermitRows(driver);
    this.stranded = new Stranded(driver);
    this.clock = new StoreClock(driver);
    this.deployOrder = new DeployOrder(driver);
    this.workflows = this.facts("workflow");
    this.schedules = this.facts("schedule");
    this.resumes = this.facts("resume");
    this.location = driver.location;
  }

  facts<T>(kind: string): Facts<T> {
    return new Facts(this.#driver, kind);
  }

  /** The same store for a node, which must not lose its results to a full disk. Its writes wait for up to `patienceMs`. */
  waitingForRoom(notice: DriverOptions["notice"], patienceMs: () => number): Store {
    if (isPostgres(this.location)) return this;
    return new Store(waitingDriver(this.#driver, new DiskWaiter(this.location, notice, patienceMs)));
  }

  commit(batch: Batch): Promise<BatchReply | null> {
    return this.#driver.commit(batch);
  }

  watch(listener: (hint?: Hint) => void): () => void {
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
