import { whyEnded } from "../client/why.ts";
import { readOutput, type ClientEngine } from "../client/engine.ts";
import { describeFailure, RunError } from "../client/errors.ts";
import { itemId } from "../client/run-starter.ts";
import { readRunDetail, buildStatus } from "../client/status.ts";
import type { FinishedRun } from "../client/run-waiter.ts";
import { shellQuote } from "../client/shell-quote.ts";
import { describeStore, storeLocation } from "../store/location.ts";
import { newRun, type NewRun, type RunRecord } from "../store/records.ts";
import { validTraceparent } from "../telemetry/traceparent.ts";
import { InputError } from "../values/errors.ts";
import { parseJson, toJson } from "../values/json.ts";
import type { JsonSchema } from "../values/description/json-schema.ts";
import { plural } from "../values/units.ts";
import type { WorkflowGraph } from "../workflow/graph.ts";
import { readRecords } from "./inputs/records.ts";
import type { Warn } from "./inputs/skipped.ts";
import { spool, type InputChecker, type Spool } from "./inputs/spool.ts";
import type { InputRecord } from "./inputs/text.ts";
import type { CommonOptions, InputOptions } from "./options.ts";
import type { ProgressCounts } from "./progress.ts";
import { print, printJson, notice, printInfo } from "./terminal.ts";

/** Reads and checks the inputs. Skipped lines are reported afterwards, so that a refusal is the only message. */
export async function spoolInputs(
  options: InputOptions,
  schema: JsonSchema | undefined,
  check: InputChecker,
): Promise<Spool> {
  const warnings: string[] = [];
  const inputs = await spool(
    recordsOf(options, schema, (message) => warnings.push(message)),
    check,
  );
  for (const message of warnings) notice(message);
  return inputs;
}

function recordsOf(
  { input, inputs, header }: InputOptions,
  schema: JsonSchema | undefined,
  warn: Warn,
): AsyncIterable<InputRecord> | InputRecord[] {
  if (input !== undefined && inputs !== undefined) throw new InputError("give --input or --inputs, not both");
  if (inputs !== undefined) return readRecords(inputs, schema, { header, warn });
  if (header !== undefined) throw new InputError("--header describes the file of --inputs, and none was given");
  if (input === undefined) return [{ value: undefined, where: "the input (none was given; see --input)" }];
  if (/\.(jsonl?|ndjson|[ct]sv)$/i.test(input))
    throw new InputError(`--input takes JSON itself; for the records of a file, give --inputs ${shellQuote(input)}`);
  return [{ value: parseJson(input, "--input"), where: "the input" }];
}

const runsPerPage = 1000;
const failuresShownMax = 10;

/** The runs that one command starts: one under its id, or one for each record under `id/0`, `id/1` and so on. */
export class Submission {
  readonly id: string;
  /** Undefined for a single run. */
  readonly count: number | undefined;
  readonly #client: ClientEngine;
  #failed = 0;

  constructor(client: ClientEngine, id: string, count: number | undefined) {
    this.#client = client;
    this.id = id;
    this.count = count;
  }

  idOf(index: number): string {
    return this.count === undefined ? this.id : itemId(this.id, index);
  }

  /** Stores the runs. `check` sees each that was there before. */
  async storeRuns(
    pool: number,
    workflow: { hash: string; graph: WorkflowGraph },
    spool: Spool,
    check: (existing: RunRecord) => void,
  ): Promise<void> {
    const { starter, store: storeRuns } = this.#client;
    const hasSingle = (await storeRuns.runs.get([this.id])).length > 0;
    const hasGroup = (await storeRuns.history.runs({ group: this.id }, 1)).length > 0;
    // `show`, `cancel` and the rest would take the id for the single run, and never reach the others.
    if (this.count === undefined ? hasGroup && !hasSingle : hasSingle && !hasGroup)
      throw new InputError(
        `the id ${this.id} stands for ${hasSingle ? "a single run" : "the runs of --inputs"}; choose another`,
      );
    await storeRuns.runs.saveGraphs([workflow]);
    const trace = validTraceparent(process.env.TRACEPARENT);
    const inChunks = async (action: (runs: NewRun[]) => Promise<(RunRecord | undefined)[]>): Promise<void> => {
      let index = 0;
      for (const chunk of spool.chunks()) {
        const runs = chunk.map(({ given, checked }) => newRun(this.idOf(index++), pool, workflow, given, checked));
        for (const run of runs) run.trace = trace;
        for (const existing of await action(runs)) if (existing) check(existing);
      }
    };
    // A record that differs from last time refuses the whole file, before any of it is stored.
    if (hasGroup) await inChunks((runs) => starter.checkExisting(runs));
    await inChunks((runs) => Promise.all(runs.map((run) => starter.start(run))));
  }

  async readCounts(running: number | undefined): Promise<ProgressCounts> {
    const { store: storeRuns } = this.#client;
    if (this.count !== undefined) {
      const { completed = 0, failed = 0, cancelled = 0 } = await storeRuns.history.runCounts({ group: this.id });
      const [first] = running === undefined ? await storeRuns.runs.get([this.idOf(0)]) : [];
      running ??= first ? (await storeRuns.history.poolCounts(first.pool)).running : 0;
      return { unit: "runs", total: this.count, done: completed, running, failed: failed + cancelled };
    }
    const readCounts: ProgressCounts = { unit: "tasks", total: 0, done: 0, running: 0, failed: 0 };
    const [record] = await storeRuns.runs.get([this.id]);
    for (const task of record ? buildStatus(await readRunDetail(storeRuns, record)).tasks : []) {
      const {
        total,
        done = 0,
        skipped = 0,
        fallback = 0,
        running = 0,
        failed = 0,
      } = task.parts ?? { total: 1, [task.state]: 1 };
      readCounts.total += total;
      readCounts.done += done + skipped + fallback;
      readCounts.running += running;
      readCounts.failed += failed;
    }
    return readCounts;
  }

  /** Prints the results in order as they come, and gives the exit code. `wait` may give up on a run with its reason. */
  async printResults(wait: (id: string) => Promise<FinishedRun | string>, options: CommonOptions): Promise<number> {
    if (this.count === undefined) return this.#printOne(await wait(this.id), options);
    for (let from = 0; from < this.count; from += runsPerPage) {
      const ids = Array.from({ length: Math.min(runsPerPage, this.count - from) }, (_, index) =>
        this.idOf(from + index),
      );
      const pruned = new Set(await this.#client.store.runs.findMissingIds(ids));
      const page = ids.map((id) => (pruned.has(id) ? Promise.resolve(`the run ${id} has been pruned`) : wait(id)));
      // Each is awaited in its turn below.
      for (const waiting of page) waiting.catch(() => {});
      for (const [index, waiting] of page.entries())
        await print(toJson({ item: from + index, ...(await this.#resultOf(await waiting, from + index)) }));
    }
    if (this.#failed > 0)
      notice(
        `${this.#failed} of ${plural(this.count, "run")} did not complete; to try again: ${this.#retryCommand(options)}`,
      );
    return this.#failed > 0 ? 1 : 0;
  }

  async #printOne(finished: FinishedRun | string, options: CommonOptions): Promise<number> {
    const result = await this.#resultOf(finished, undefined);
    if ("output" in result) {
      await printJson(result.output);
      return 0;
    }
    if (options.json) await printJson(result);
    if (typeof finished === "string") return 1;
    if (finished.stopReason.error?.task === "(input)") return 2;
    printInfo(`To try again, keeping what is finished: ${this.#retryCommand(options)}`);
    return 1;
  }

  #retryCommand({ store: storeRuns }: CommonOptions): string {
    const flags = storeRuns === undefined ? [] : ["--store", describeStore(storeLocation(storeRuns))];
    return ["flyball", "retry", this.id, ...flags].map(shellQuote).join(" ");
  }

  async #resultOf(
    finished: FinishedRun | string,
    item: number | undefined,
  ): Promise<{ output: unknown } | { error: object }> {
    if (typeof finished !== "string" && finished.state === "completed")
      return { output: (await readOutput(this.#client.store, finished)) ?? null };
    const prefix = item === undefined ? "" : `item ${item}: `;
    const isShown = ++this.#failed <= failuresShownMax;
    if (typeof finished === "string") {
      if (isShown) notice(prefix + finished);
      return { error: { name: "Unfinished", message: finished } };
    }
    const { error, undoError } = finished.stopReason;
    const { message } = new RunError({ ...finished, stopReason: { error } });
    if (isShown)
      notice(
        [prefix + message, error?.stack, undoError && describeFailure(undoError, "then the undo of"), undoError?.stack]
          .filter(Boolean)
          .join("\n"),
      );
    for (const { text } of isShown ? await whyEnded(this.#client.store, finished.id) : []) notice(prefix + text);
    if (!error || finished.state === "cancelled") return { error: { name: "Cancelled", message } };
    return { error: { task: error.task, attempt: error.attempt, name: error.name, message: error.message } };
  }
}
