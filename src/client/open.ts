import type { OutputLine } from "../runs/dispatcher/dispatcher.ts";
import { WorkerProcess } from "../worker/parent/worker-process.ts";
import { writeStderr } from "../worker/stderr.ts";
import { loadFiles } from "../node/load-files.ts";
import { Node } from "../node/node.ts";
import { defaultDrainMs } from "../node/options.ts";
import { readTuning, tuningKeys } from "../node/tuning.ts";
import { filesLocation, storeLocation } from "../store/location.ts";
import { isFinished, SHARED_POOL } from "../store/records.ts";
import { openStore } from "../store/store.ts";
import { readTelemetry } from "../telemetry/settings.ts";
import { messageOf } from "../values/errors.ts";
import { checkName } from "../values/names.ts";
import { badValue, parseDuration } from "../values/units.ts";
import { checkKeys, optional, checkInteger } from "../workflow/options.ts";
import { Client } from "./client.ts";
import { PoolNodes } from "./pool-nodes.ts";
import { openStream } from "./stream.ts";
import type { ConnectOptions, OpenOptions } from "./types.ts";

function notice(message: string): void {
  writeStderr(`flyball: ${message}\n`);
}

/** `ctx.log` is only stored. */
function printTaskOutput({ source, text }: OutputLine): void {
  if (source === "stdout" || source === "stderr") writeStderr(text);
}

export async function connect(options: ConnectOptions = {}): Promise<Client> {
  checkKeys(options, ["store"], "connect");
  return new Client(await openStore(storeLocation(options.store), { notice }));
}

export async function open(options: OpenOptions): Promise<Client> {
  const { workflows, labels = [] } = checkKeys(
    options,
    ["workflows", "store", "slots", "labels", "files", "drain", "retain", "nats", ...tuningKeys, "telemetry"],
    "open",
  );
  if (!Array.isArray(workflows) || workflows.length === 0)
    throw badValue("open: workflows", "a list of one or more files", workflows);
  const drainMs = optional(options.drain, (value) => parseDuration(value, "open: drain"));
  const settings = {
    drainMs,
    slots: optional(options.slots, (value) => checkInteger(value, 1, "open: slots")),
    labels: [labels].flat().map((label) => checkName(label, "open: a label")),
    tuning: readTuning(options, (key) => `open: ${key}`),
    retainMs: optional(options.retain, (value) => parseDuration(value, "open: retain")),
  };
  const telemetry = readTelemetry(options.telemetry ?? {}, "open: telemetry.");
  const nats = optional(options.nats, (url) => {
    if (typeof url !== "string") throw badValue("open: nats", "the URL of a NATS server", typeof url);
    return url;
  });
  const store = storeLocation(options.store);
  const firstWorker = loadFiles(options.workflows, filesLocation(store, options.files));
  const client = await connect({ store }).catch((error: unknown) => {
    firstWorker.kill();
    throw error;
  });
  const pools = new PoolNodes(client, async (pool) => {
    const worker = pool === SHARED_POOL ? firstWorker : new WorkerProcess(firstWorker.setup);
    const node = await Node.start({
      store: client.store,
      pool,
      firstWorker: worker,
      ...settings,
      ...(pool === SHARED_POOL && { streams: "also", nats }),
      // Only one of its nodes can have the port.
      telemetry: telemetry && pool !== SHARED_POOL ? { ...telemetry, metrics: undefined } : telemetry,
      print: printTaskOutput,
      notice,
      onCommit: ({ runs }) => client.waiter.onCommit(runs),
    }).catch((error: unknown) => {
      worker.kill();
      throw error;
    });
    node.done.catch((error: unknown) => {
      notice(`this node has stopped: ${messageOf(error)}`);
      client.waiter.failAll(error);
    });
    return node;
  });
  const sharedNode = await pools.serve(SHARED_POOL).catch(async (error: unknown) => {
    await client.close();
    throw error;
  });
  const streaming = sharedNode.streaming!;
  client.localNodes = {
    ensureServed: async ({ pool, state }) => {
      if (!isFinished(state)) await pools.serve(pool);
    },
    stream: ({ name, ...which }, inputs, given) =>
      openStream(streaming, streaming.findWorkflow(name, which), inputs, given, drainMs ?? defaultDrainMs),
    stop: () => pools.stop(drainMs),
  };
  return client;
}
