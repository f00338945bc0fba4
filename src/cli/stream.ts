// `flyball stream`: sends the records of a file through one pipeline, with a node in this process as the stream's
// owner, and prints the results in order.
import { newId } from "../client/run-starter.ts";
import { statusOfSession } from "../client/stream.ts";
import { toPlainResults } from "../client/stream-results.ts";
import { formatCommand } from "../client/shell-quote.ts";
import type { WorkerProcess } from "../worker/parent/worker-process.ts";
import { openLauncher } from "../node/launcher.ts";
import { defaultDrainMs } from "../node/options.ts";
import type { StreamSession } from "../streams/session.ts";
import { InputError } from "../values/errors.ts";
import { toJson } from "../values/json.ts";
import { checkId, digestNumber } from "../values/names.ts";
import { formatCount, plural } from "../values/units.ts";
import { INPUT } from "../workflow/graph.ts";
import { checkStreamable } from "../workflow/modes.ts";
import { readObjective } from "../workflow/source.ts";
import { describeFailure } from "../workflow/failure-text.ts";
import { chooseWorkflow } from "./choose-workflow.ts";
import { readRecords } from "./inputs/records.ts";
import { checkFile, type InputRecord } from "./inputs/text.ts";
import { drainOnSignal } from "./interrupts.ts";
import { readNodeFlags, type InputOptions, type NodeFlags } from "./options.ts";
import { showLine } from "./progress.ts";
import { progressLine } from "./stream-text.ts";
import { print, notice, printInfo } from "./terminal.ts";

interface StreamFlags extends NodeFlags, Omit<InputOptions, "input"> {
  workflow?: string;
  throughput?: string;
  latency?: string;
  live?: boolean;
}

/** Later failures appear only in the results on stdout, so that stderr stays readable. */
const failuresShownMax = 10;
/** Results are joined into writes of about this size, because one write for each line would limit the rate. */
const charsPerWrite = 2 ** 16;

/** The worker is already loading the file. */
export async function stream(worker: WorkerProcess, flags: StreamFlags, file: string): Promise<number> {
  const { drainMs = defaultDrainMs, ...settings } = await readNodeFlags(flags, worker);
  const objective = readObjective(flags, (key) => `--${key}`);
  const id = flags.id === undefined ? newId() : checkId(flags.id);
  if (flags.inputs === undefined && flags.id === undefined)
    throw new InputError("give the items with --inputs FILE; - is stdin");
  if (flags.inputs !== undefined) checkFile(flags.inputs);
  const { hash, graph } = chooseWorkflow(await worker.ready, flags.workflow, file);
  checkStreamable(graph);

  // The launcher holds the open store, which the code in cli/ may not use directly.
  const launcher = await openLauncher(flags.store, notice);
  const existing = flags.id === undefined ? undefined : await launcher.findStream(id);
  if (flags.inputs === undefined && !existing)
    throw new InputError(`there is no stream ${id} in ${launcher.location}; give its items with --inputs FILE`);
  // The node gets a pool of its own, from a hash of the id. With `streams: "only"` it runs nothing but this stream.
  const node = await launcher.startNode({ ...settings, pool: digestNumber("stream", id), streams: "only" });
  // On Ctrl-C or SIGTERM the node drains: it finishes the work that it has begun, and stops.
  const interrupts = drainOnSignal(node, drainMs);
  const finished = new AbortController();
  try {
    const session = await node.streaming!.open({
      id,
      workflow: node.streaming!.findWorkflow(graph.name, { hash }),
      objective,
      live: flags.inputs === undefined ? existing!.live : !!flags.live,
      inputs:
        flags.inputs === undefined
          ? undefined
          : valuesOf(readRecords(flags.inputs, graph.steps[INPUT]!.schema, { header: flags.header, warn: notice })),
      drainMs,
    });
    printInfo(`Stream ${id} of "${graph.name}"`);
    // `committed` is the number of items whose results are stored.
    if (existing?.committed && !existing.live)
      notice(`the stream has ${plural(existing.committed, "stored result")}, and those items do not run again`);
    void showLine(() => Promise.resolve(progressLine(statusOfSession(session))), finished.signal);
    await Promise.race([
      printResults(session),
      // If the drain has ended with the stream released (it has no owner), `printResults` prints the last results and
      // ends by itself. Otherwise the command stops waiting for results.
      interrupts.drained.then(() => (session.record?.owner ? undefined : forever)),
      node.done.then(() => forever),
    ]);
    finished.abort();
    if (interrupts.wasSignalled()) {
      printInfo(`Interrupted. All that finished is stored. To resume: ${resumeCommand(file, id, flags)}`);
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

async function* valuesOf(records: AsyncIterable<InputRecord>): AsyncGenerator<unknown> {
  for await (const { value } of records) yield value;
}

async function printResults(session: StreamSession): Promise<void> {
  let failures = 0;
  for await (const results of session.results()) {
    let text = "";
    for (const result of results) {
      if ("failure" in result && ++failures <= failuresShownMax) {
        const { item, failure } = result;
        notice([`item ${item}: ${describeFailure(failure)}`, failure.stack].filter(Boolean).join("\n"));
      }
      for (const plain of toPlainResults(result)) {
        const line = toJson(plain);
        text += text ? `\n${line}` : line;
        if (text.length < charsPerWrite) continue;
        await print(text);
        text = "";
      }
    }
    if (text) await print(text);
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
  if (session.stopCause === "cancelled") notice("the stream was cancelled; the same --id resumes it");
  if (failed > 0) notice(`${formatCount(failed)} of ${plural(committed, "item")} failed`);
  if (session.unmetReason) notice(`the objective was not met: the stream ${session.unmetReason}`);
  return failed > 0 || isIncomplete || session.unmetReason || session.stopCause === "cancelled" ? 1 : 0;
}

/** The --nats flag is left out, since its URL may hold a password. */
function resumeCommand(file: string, id: string, flags: StreamFlags): string {
  const words = ["stream", file, "--id", id];
  for (const key of ["inputs", "header", "workflow", "throughput", "latency"] as const)
    if (flags[key] !== undefined) words.push(`--${key}`, flags[key]);
  return formatCommand(flags.live ? [...words, "--live"] : words, flags);
}
