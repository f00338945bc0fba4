import { ClientEngine } from "../client/engine.ts";
import { newId } from "../client/run-starter.ts";
import { shellQuote } from "../client/shell-quote.ts";
import type { WorkerProcess } from "../worker/parent/worker-process.ts";
import { Node } from "../node/node.ts";
import { DiskFullError } from "../store/full-disk.ts";
import { describeStore } from "../store/location.ts";
import { isFinished, SHARED_POOL, type RunRecord } from "../store/records.ts";
import { openStore, type Store } from "../store/store.ts";
import { InputError } from "../values/errors.ts";
import { checkId, digestNumber } from "../values/names.ts";
import { plural } from "../values/units.ts";
import { INPUT, type WorkflowGraph } from "../workflow/graph.ts";
import { checkRunnable } from "../workflow/modes.ts";
import { chooseWorkflow } from "./choose-workflow.ts";
import { findExistingRuns, warnOfExistingRuns } from "./existing-runs.ts";
import type { Spool } from "./inputs/spool.ts";
import { fullDiskWaitMs } from "./full-disk.ts";
import { drainOnSignal } from "./interrupts.ts";
import { readNodeFlags, type CommonOptions, type InputOptions, type NodeFlags } from "./options.ts";
import { showProgress } from "./progress.ts";
import { waitUnlessStalled, watchForStall } from "./stall.ts";
import { spoolInputs, Submission } from "./submission.ts";
import { notice, printTask, printInfo } from "./terminal.ts";

export type RunOptions = CommonOptions & InputOptions & NodeFlags & { workflow?: string };

/** `flyball run`. `code` is already loading the file. */
export async function run(file: string, location: string, worker: WorkerProcess, options: RunOptions): Promise<number> {
  const settings = await readNodeFlags(options);
  const { drainMs } = settings;
  const id = options.id === undefined ? newId() : checkId(options.id);
  const pool = digestNumber("run", id);
  const catalog = await worker.ready;
  const workflow = chooseWorkflow(catalog, options.workflow, file);
  checkRunnable(workflow.graph);
  const read = (): Promise<Spool> => readInputs(options, workflow, worker);

  // Bad input is refused before the store is touched. With an id and no input, the store may have the input.
  const hasOnlyId = options.id !== undefined && options.input === undefined && options.inputs === undefined;
  let inputs = hasOnlyId ? undefined : await read();
  const client = new ClientEngine(await openStore(location, { notice }));
  const { store } = client;
  const stored = hasOnlyId ? await storedInputs(store, id, pool, workflow.graph.name) : undefined;
  if (!stored) inputs ??= await read();
  const submission = new Submission(
    client,
    id,
    stored ? stored.count : options.inputs === undefined ? undefined : inputs!.count,
  );

  const resume = { id, command: resumeCommand(file, id, location, options) };
  await store.runs.saveGraphs(catalog.graphs);
  // The command is stored before the runs, and their count after: with no count, a resume knows that some are missing.
  const storedResume = await store.resumes.get(String(pool));
  if (inputs && !storedResume) await store.resumes.put([[String(pool), resume]]);
  await store.servedCode.put(pool, catalog.graphs, catalog.codeDigests);
  const existingRuns = options.id === undefined ? undefined : await findExistingRuns(store, id);
  if (inputs) {
    await submission.storeRuns(pool, workflow, inputs, (record) => checkPool(record, pool));
    if (storedResume || submission.count !== undefined)
      await store.resumes.put([[String(pool), { ...resume, count: submission.count }]]);
  }
  if (existingRuns) warnOfExistingRuns(existingRuns, submission.count, catalog.codeDigests[workflow.hash]);
  const node = await Node.start({
    store,
    pool,
    firstWorker: worker,
    ...settings,
    fullDiskWaitMs: () => fullDiskWaitMs(catalog.graphs, performance.now()),
    print: printTask,
    notice,
    onCommit: ({ runs }) => client.waiter.onCommit(runs),
  });
  const interrupts = drainOnSignal(node, drainMs);
  printInfo(
    `Run ${id} of "${workflow.graph.name}"${submission.count === undefined ? "" : `, for ${plural(submission.count, "input")}`}`,
  );

  const finished = new AbortController();
  const stalled = watchForStall(store, node, pool, finished.signal);
  try {
    const exitCode = await Promise.race([
      submission.printResults(waitUnlessStalled(stalled, client), options),
      interrupts.drained.then(() => 130),
      node.done.then(() => new Promise<never>(() => {})),
      showProgress(() => submission.readCounts(node.running), finished.signal).then(() => 0),
    ]);
    finished.abort();
    if (exitCode === 130) printInfo(`Interrupted. All that finished is stored. To resume: ${resume.command}`);
    else await node.stop(drainMs).then(() => client.close());
    return exitCode;
  } catch (error) {
    if (error instanceof DiskFullError) printInfo(`Gave up waiting for room on the disk. To resume: ${resume.command}`);
    throw error;
  } finally {
    finished.abort();
  }
}

/** Reads the records, and has the worker check each against the workflow's schema. */
function readInputs(
  options: RunOptions,
  { hash, graph }: { hash: string; graph: WorkflowGraph },
  worker: WorkerProcess,
): Promise<Spool> {
  const { schema } = graph.steps[INPUT]!;
  return spoolInputs(options, schema, async (records, given) => {
    const names = records.map(({ where }) => where);
    return schema && worker.validateInputs(hash, names, given);
  });
}

/** Whether the store has all that the id stands for, and if that is many runs, how many. */
async function storedInputs(
  store: Store,
  id: string,
  pool: number,
  workflow: string,
): Promise<{ count?: number } | undefined> {
  const [record] = [...(await store.runs.get([id])), ...(await store.history.runs({ group: id }, 1))];
  if (!record) return undefined;
  checkPool(record, pool);
  if (record.workflow !== workflow)
    throw new InputError(`the run ${record.id} exists and is of the workflow "${record.workflow}"`);
  if (record.id === id) return {};
  const { count } = (await store.resumes.get(String(pool))) ?? {};
  if (count === undefined)
    throw new InputError(`${id} was stopped before all its inputs were stored; give --inputs again`);
  return { count };
}

function checkPool(record: RunRecord, pool: number): void {
  if (record.pool === pool || isFinished(record.state)) return;
  const owner =
    record.pool === SHARED_POOL
      ? "was handed to the nodes; serve it with `flyball node FILE`"
      : "is part of a larger `flyball run`; see `flyball why`";
  throw new InputError(`the run ${record.id} ${owner}, or choose another id`);
}

function resumeCommand(
  file: string,
  id: string,
  location: string,
  { workflow, label = [], store: given }: RunOptions,
): string {
  const words = ["flyball", "run", file, "--id", id];
  if (workflow !== undefined) words.push("--workflow", workflow);
  if (given !== undefined) words.push("--store", describeStore(location));
  return [...words, ...label.flatMap((name) => ["--label", name])].map(shellQuote).join(" ");
}
