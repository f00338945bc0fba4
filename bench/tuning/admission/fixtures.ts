// What a workload needs around the node: services, a database, or limits of the operating system. Each trial gets a new
// fixture.
import { statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { filesOf, workersOf } from "../../../soak/processes.ts";
import { postgresPassword, sql, startPostgres } from "../../../test/support/servers.ts";
import { memoryCage } from "../cage.ts";
import { startQuotaService, startService, type QuotaModel, type Service, type ServiceModel } from "../service.ts";

export interface Fixture {
  /** Fields to add to the workflow's input. */
  input?: Record<string, string>;
  /** The words to put before the node's command. */
  via?: string[];
  /** How many requests were refused. */
  refusals?(): number;
  /** How many processes the kernel has killed for lack of memory. */
  kills?(): number;
  /** The trial calls this many times a second while the node runs. */
  poll?(nodePid: number): void;
  close?(): unknown;
}

/** `folder` belongs to the trial, which removes it. */
export type SetUp = (folder: string) => Fixture | Promise<Fixture>;

function fixtureOf({ url, counts, close }: Service): Fixture {
  return { input: { url }, refusals: () => counts.refused, close };
}

export function service(model: ServiceModel): SetUp {
  return async () => fixtureOf(await startService(model));
}

export function quota(model: QuotaModel): SetUp {
  return async () => fixtureOf(await startQuotaService(model));
}

export function twoHosts(fastModel: ServiceModel, slowModel: ServiceModel): SetUp {
  return async () => {
    const [fast, slow] = await Promise.all([startService(fastModel), startService(slowModel)]);
    return { input: { url: fast.url, slowUrl: slow.url }, close: () => [fast, slow].forEach((host) => host.close()) };
  };
}

/** Kills the worker with the most connections, once the service has answered `calls` calls. */
export function killingWorker(model: ServiceModel, calls: number): SetUp {
  return async () => {
    const started = await startService(model);
    let hasKilled = false;
    const poll = (nodePid: number): void => {
      if (hasKilled || started.counts.served < calls) return;
      const [busiest] = workersOf(nodePid).sort((a, b) => filesOf(b) - filesOf(a));
      if (busiest) hasKilled = process.kill(busiest, "SIGKILL");
    };
    return { ...fixtureOf(started), poll };
  };
}

/** The tasks count their own refusals, with a byte for each. */
function refusalsIn(folder: string, input?: Fixture["input"]): Fixture {
  const refusalsFile = join(folder, "refusals");
  writeFileSync(refusalsFile, "");
  return { input: { ...input, refusalsFile }, refusals: () => statSync(refusalsFile).size };
}

export function database(connectionsMax: number): SetUp {
  return async (folder) => {
    const { url, remove } = await startPostgres([`max_connections=${connectionsMax}`]);
    // Checking a SCRAM password would double the CPU time of each connection.
    await sql(url, `SET password_encryption = md5; ALTER ROLE flyball PASSWORD '${postgresPassword}'`);
    return { ...refusalsIn(folder, { url }), close: remove };
  };
}

/** Lowers the hard limit too, because Node raises its soft limit to the hard one. */
export function descriptorLimit(count: number): SetUp {
  return (folder) => ({ ...refusalsIn(folder), via: ["/bin/sh", "-c", 'ulimit -n "$0" && exec "$@"', String(count)] });
}

export function cgroup(bytes: number): SetUp {
  return () => {
    const cage = memoryCage(bytes);
    if (!cage) throw new Error("this workload needs the right to make a memory cgroup");
    return { via: cage.via, kills: cage.kills, close: cage.remove };
  };
}
