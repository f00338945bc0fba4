// `flyball stream`: sends the records of a file, or the inputs of the workflow's source,
// through one pipeline, with a node in this process as the stream's
// owner, and prints the results in order.
import { statusOfSession } from "../client/stream.ts";
import type { WorkerProcess } from "../worker/parent/worker-process.ts";
import { openLauncher } from "../node/launcher.ts";
import { defaultDrainMs } from "../node/options.ts";
import type { StreamSession } from "../streams/session.ts";
import { digestNumber } from "../values/names.ts";
import { formatCount, plural } from "../values/units.ts";
import { checkStreamable } from "../workflow/modes.ts";
import { describeFailure } from "../workflow/failure-text.ts";
import { chooseWorkflow } from "./choose-workflow.ts";
import { drainOnSignal } from "./interrupts.ts";
import { readNodeFlags } from "./options.ts";
import { showLine } from "./progress.ts";
import { printResults } from "./results.ts";
import { checkHasInputs, checkStreamFlags, planStream, type StreamFlags } from "./stream-request.ts";
import { progressLine } from "./stream-text.ts";
import { notice, printInfo } from "./terminal.ts";
import { withFileLocations } from "../client/stream-results.ts";
import { openFiles, type FileStore } from "../files/file-store.ts";

/** Later failures appear only in the results on stdout, so that stderr stays readable. */
const failuresShownMax = 10;

/** The worker is already loading the file. */
export async function stream(worker: WorkerProcess, flags: StreamFlags, file: string): Promise<number> {
  const { drainMs = defaultDrainMs, ...settings } = await readNodeFlags(flags, worker);
  checkStreamFlags(flags);
  const catalog = await worker.ready;
  const { hash, graph } = chooseWorkflow(catalog, flags.workflow, file);
  checkHasInputs(flags, graph);
  checkStreamable(graph);

  // The launcher holds the open store, which the code in cli/ may not use directly.
  const launcher = await openLauncher(flags, notice);
  const { request, note } = await planStream(launcher, flags, file, { hash, graph }, catalog);
  const { id } = request;
  // The node gets a pool of its own, from a hash of the id. With `streams: "only"` it runs nothing but this stream.
  const node = await launcher.startNode({ ...settings, pool: digestNumber("stream", id), streams: "only" });
  // On Ctrl-C or SIGTERM the node drains: it finishes the work that it has begun, and stops.
  const interrupts = drainOnSignal(node, drainMs);
  const finished = new AbortController();
  try {
    const workflow = node.streaming!.findWorkflow(graph.name, { hash });
    const session = await node.streaming!.open({ ...request, workflow, drainMs });
    printInfo(request.service ? `Service ${id}` : `Stream ${id} of "${graph.name}"`);
    if (note) notice(note);
    void showLine(() => Promise.resolve(progressLine(statusOfSession(session))), finished.signal);
    await Promise.race([
      printSession(session, openFiles(worker.setup)),
      // If the drain has ended with the stream released (it has no owner), `printSession` prints the last results and
      // ends by itself. Otherwise the command stops waiting for results.
      interrupts.drained.then(() => (session.record?.owner ? undefined : forever)),
      node.done.then(() => forever),
    ]);
    finished.abort();
    if (interrupts.wasSignalled()) {
      printInfo(`Interrupted. All that finished is stored. To resume: ${request.command}`);
      return 130;
    }
    return printSummary(session);
  } finally {
    finished.abort();
    if (interrupts.wasSignalled()) await interrupts.drained;
    else await node.stop(0).then(launcher.close, launcher.close);
  }
}

/** A promise that never settles, for a branch of `Promise.race` that must not win. */
const forever = new Promise<never>(() => {});

async function printSession(session: StreamSession, files: FileStore): Promise<void> {
  let failures = 0;
  for await (const results of session.results()) {
    for (const result of results) {
      if ("failure" in result && ++failures <= failuresShownMax) {
        const { item, failure } = result;
        notice([`item ${item}: ${describeFailure(failure)}`, failure.stack].filter(Boolean).join("\n"));
      }
    }
    await printResults(results.map((result) => withFileLocations(files, result)));
  }
}

/** Returns the exit code. */
function printSummary(session: StreamSession): number {
  const status = statusOfSession(session)!;
  const { committed, failed } = status.items;
  printInfo(progressLine(status).line);
  // `stopCause` is set only if the stream was told to stop, as by a cancel.
  const isIncomplete = status.state !== "completed" && !status.live && !session.stopCause;
  if (isIncomplete) notice("its inputs had not all been read; give --inputs again to go on");
  if (session.stopCause === "cancelled")
    notice(status.kind === "service" ? "the service was paused" : "the stream was cancelled; the same --id resumes it");
  for (const problem of status.problems ?? []) notice(`the stream needs a person: ${problem}`);
  if (failed > 0) notice(`${formatCount(failed)} of ${plural(committed, "item")} failed`);
  if (session.unmetReason) notice(`the objective was not met: the stream ${session.unmetReason}`);
  return failed > 0 || isIncomplete || status.problems || session.unmetReason || session.stopCause === "cancelled"
    ? 1
    : 0;
}
