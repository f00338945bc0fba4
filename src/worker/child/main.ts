// The program of a slot: a child process in which users' code runs.
import { writeSync } from "node:fs";
import { setDefaultAutoSelectFamilyAttemptTimeout, Socket } from "node:net";
import { StringDecoder } from "node:string_decoder";
import { inspect } from "node:util";
import { decode, encode } from "../../values/codec.ts";
import { messageOf } from "../../values/errors.ts";
import { validate } from "../../values/schema.ts";
import { guardEnvironment } from "../../values/secrets.ts";
import type { Definition } from "../../workflow/definition.ts";
import { INPUT } from "../../workflow/graph.ts";
import { preloadActionModules } from "../actions/lazy-modules.ts";
import { loadWorkflows } from "./load-workflows.ts";
import { writeRawStderr } from "../stderr.ts";
import { forbidChdir } from "./chdir.ts";
import { exitNormally } from "./exit.ts";
import type { WorkerPlugin, PluginModule } from "./plugin.ts";
import { setAncestorFiles } from "./ancestor-files.ts";
import { JobRunner } from "./job-runner.ts";
import { writeStatus } from "../thread-status.ts";
import { fds, encodeFrame, frameReader, type ToNode, type ToWorker, type WorkerSetup } from "../protocol.ts";

let definitions: Definition[] = [];
let runner: JobRunner | undefined;
let guest: WorkerPlugin | undefined;

/** With the engine gone, nothing that tasks started may stay. */
function perish(): void {
  process.kill(0, "SIGKILL");
}

/** It blocks, so what is sent has left before a task can stop the thread, and a slow engine slows the tasks. */
function send(news: ToNode, blobs: Buffer[] = []): void {
  const framed = encodeFrame(news, blobs);
  try {
    for (let sent = 0; sent < framed.length;) sent += writeSync(fds.news, framed, sent);
  } catch {
    perish();
  }
}

async function setUp({ files, filesDir, ancestors, snapshot }: WorkerSetup): Promise<void> {
  setAncestorFiles([...ancestors, ...files]);
  const loaded = await loadWorkflows(files, snapshot);
  forbidChdir();
  const { exports, codeDigests } = loaded;
  definitions = loaded.definitions;
  await preloadActionModules(definitions);
  runner = new JobRunner(definitions, filesDir, send, fds.trace);
  send({
    type: "ready",
    catalog: { graphs: definitions.map(({ hash, graph }) => ({ hash, graph })), exports, codeDigests },
    snapshot: snapshot ? undefined : loaded.snapshot,
  });
}

async function check(graph: string, names: string[], inputs: Buffer[]): Promise<void> {
  const schema = definitions.find(({ hash }) => hash === graph)!.code[INPUT]!.schema!;
  const outputs: Buffer[] = [];
  for (const [index, name] of names.entries())
    outputs.push(encode(await validate(schema, decode(inputs[index]!), name), name));
  send({ type: "accepted" }, outputs);
}

async function host(module: string, setup: unknown): Promise<void> {
  const { moveIn } = (await import(module)) as PluginModule;
  (guest ?? runner)?.leave();
  guest = moveIn(setup, {
    definitions,
    post: (letters, blobs) => send({ type: "mail", letters }, blobs),
    trace: (trace) => writeStatus(fds.trace, trace),
  });
  send({ type: "accepted" });
}

function exit(): void {
  (guest ?? runner)?.leave();
  orders.unref();
  void exitNormally(ignoreSignal);
}

function ignoreSignal(): void {}

function refuse(error: unknown): void {
  send({ type: "refused", message: messageOf(error) });
}

function obey(order: ToWorker, blobs: Buffer[]): void {
  if (order.type === "setup") setUp(order.setup).catch(refuse);
  else if (order.type === "check") check(order.graph, order.names, blobs).catch(refuse);
  else if (order.type === "host") host(order.module, order.setup).catch(refuse);
  else if (order.type === "mail") guest!.hear(order.letters, blobs);
  else if (order.type === "work") runner!.accept(order.work, blobs);
  else if (order.type === "exit") exit();
  else runner!.recall(order.ids, order.reason, order.undoWaitMs);
}

/** What a task prints becomes its log. All else goes out as it is. */
function capture(source: "stdout" | "stderr"): void {
  const stream = process[source];
  const write = stream.write.bind(stream) as (...args: unknown[]) => boolean;
  const decoder = new StringDecoder();
  stream.write = (chunk: string | Uint8Array, ...rest: unknown[]): boolean => {
    if (!(guest ?? runner)?.print(source, typeof chunk === "string" ? chunk : decoder.write(chunk)))
      return write(chunk, ...rest);
    const written = rest.at(-1);
    if (typeof written === "function") process.nextTick(written);
    return true;
  };
}

guardEnvironment(process);
capture("stdout");
capture("stderr");
// Node gives up on each address but a host's last after 250 ms, which a distant host or a busy slot outlasts.
setDefaultAutoSelectFamilyAttemptTimeout(1500);
// A service manager may signal every process at once. It is for the engine to say when a slot ends.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, ignoreSignal);
process.on("uncaughtException", (error, origin) => {
  if ((guest ?? runner)?.blame(error)) return;
  // A promise that a finished task left behind harms nobody. An exception from nowhere may have broken anything.
  const harmless = runner && origin === "unhandledRejection";
  writeRawStderr(`${harmless ? "unhandled rejection" : "uncaught"} ${inspect(error)}\n`);
  if (!harmless) process.exit(1);
});
const read = frameReader(obey);
const receive = (chunk: Buffer): void => {
  const halfRead = read(chunk);
  guest?.receiving(halfRead);
};
const orders = new Socket({ fd: fds.orders, writable: false });
orders.on("data", receive).on("error", perish).on("end", perish);
