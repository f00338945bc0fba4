// Deletes the old iterations of loops with the option `keep`, which is called trimming. The node that is the controller
// does it in the background, and so does the last node of a pool before it leaves.
//
// A navigator stores a request now and then (see runs/navigator/loops.ts). A request is deleted only after all that it
// asks for, and every step may be repeated, so a crash or a second trimmer does no harm. The navigator never reads
// what is deleted here, so trimming needs no lease.
import { join } from "node:path";
import { setImmediate as yieldToIo, setTimeout as sleep } from "node:timers/promises";
import { removeTree } from "../runtime/remove-tree.ts";
import { deleteRuns } from "../client/prune.ts";
import { trimRequestMs } from "../runs/navigator/loops.ts";
import { planTrim, type TrimPlan } from "../runs/trim-plan.ts";
import { listFolder, runFolder, scopeOfFolder } from "../store/folders.ts";
import { withSizeThatFits } from "../store/full-disk.ts";
import { stepsIn, type RunInterval, type StoredTrimRequest } from "../store/loop-trims.ts";
import { childRunId, type ScopeRange } from "../store/records.ts";
import { scopeOfRow, stepOfRow } from "../store/row-codec.ts";
import type { Store } from "../store/store.ts";
import { messageOf } from "../values/errors.ts";
import { groupBy } from "../values/group-by.ts";
import { blocksPath } from "../workflow/address.ts";
import type { WorkflowGraph } from "../workflow/graph.ts";
import { hasFinalIterations, nestingOf, type Nesting } from "../workflow/nesting.ts";

/**
 * A request waits this long, so that the readers of a run's events get them before they are deleted. A longer time
 * serves slower readers, but keeps more iterations of a fast loop.
 */
const delayMs = 2 * trimRequestMs;
/** The same for a node that is leaving. It is a little longer than the readers' slowest poll. */
const lastDelayMs = 600;
/** A node that is leaving works for at most this long, and leaves the rest to the next node. */
const flushMsMax = 2500;
/** Larger numbers save statements, but block other writers for longer. */
const requestsPerPass = 2000;
const rowsPerTransaction = 5000;
const rangesPerPage = 5000;
const childrenPerPage = 200;

/** A loop with its newest request. */
interface Loop extends StoredTrimRequest {
  id: string;
  definition: WorkflowGraph;
  /** Whether the results of old iterations go too. They stay if an undo, and a retry after it, may need them. */
  isFinal: boolean;
  /** The scopes of the run that have folders, each with its path. */
  folders: [scope: number, path: string][];
  plan: TrimPlan;
}

export class LoopTrimmer {
  readonly #store: Store;
  readonly #pool: number;
  readonly #filesDir: string;
  readonly #notice: (message: string) => void;
  readonly #nestings = new WeakMap<WorkflowGraph, Nesting>();
  #work: Promise<void> | undefined;
  #nextAt = 0;
  #lastError = "";
  readonly #closed = new AbortController();

  constructor(store: Store, pool: number, filesDir: string, notice: (message: string) => void) {
    this.#store = store;
    this.#pool = pool;
    this.#filesDir = filesDir;
    this.#notice = notice;
  }

  /** Starts to work through the requests that are due, without waiting for that. */
  tick(): Promise<void> {
    if (!this.#work && performance.now() >= this.#nextAt) {
      this.#nextAt = performance.now() + trimRequestMs;
      this.#work = this.#trimAll(delayMs).finally(() => (this.#work = undefined));
    }
    return Promise.resolve();
  }

  /** Carries out all requests, however new. Call it when no node is left that would. */
  async flush(): Promise<void> {
    setTimeout(() => this.close(), flushMsMax).unref();
    await this.#work;
    const requests = await this.#store.loopTrims.requests(this.#pool, 0, requestsPerPass);
    if (requests.length === 0) return;
    const totals = await this.#store.emitted.totals(requests.map(({ run }) => run));
    if (totals.some(({ lastId }) => lastId > 0)) await sleep(lastDelayMs);
    // The first round may add requests, for the iterations that finished after a loop's last request.
    for (let round = 0; round < 2; round++) await this.#trimAll(0);
  }

  close(): void {
    this.#closed.abort();
  }

  async #trimAll(ageMs: number): Promise<void> {
    try {
      for (let isBehind = true; isBehind && !this.#closed.signal.aborted;) {
        const requests = await this.#store.loopTrims.requests(this.#pool, ageMs, requestsPerPass);
        if (requests.length > 0) await this.#trim(requests);
        isBehind = requests.length === requestsPerPass;
      }
    } catch (error) {
      // The requests stay and are tried again, so this is no reason to stop the node's work.
      if (!this.#closed.signal.aborted && messageOf(error) !== this.#lastError)
        this.#notice(`cannot delete the old iterations of loops: ${(this.#lastError = messageOf(error))}`);
    }
  }

  async #trim(requests: readonly StoredTrimRequest[]): Promise<void> {
    const { loopTrims } = this.#store;
    const loops = await this.#readLoops(requests);
    for (const [isFinal, group] of groupBy(loops, (loop) => loop.isFinal)) {
      const scopes = group.flatMap(({ plan }) => plan.scopes);
      if (scopes.length > 0) await this.#deleteScopes(scopes, isFinal ? group : undefined);
      if (isFinal) await loopTrims.deleteRanges(group.flatMap(({ plan }) => plan.spentRanges));
    }
    // A loop may have finished more iterations and then gone to sleep, all before it was time for its next request.
    const next = loops.flatMap(({ run, block, finishedCount, plan: { currentIndex = 0 } }) =>
      currentIndex > finishedCount ? { run, block, finishedCount: currentIndex } : [],
    );
    const ranges = loops.flatMap(({ plan }) => plan.changedRanges);
    await loopTrims.finish(this.#pool, ranges, requests, next);
  }

  async #readLoops(requests: readonly StoredTrimRequest[]): Promise<Loop[]> {
    const { loopTrims, runs } = this.#store;
    const keyOf = ({ run, block }: { run: number; block: number }): string => `${run}/${block}`;
    const sorted = requests.toSorted((a, b) => a.finishedCount - b.finishedCount);
    const newest = [...new Map(sorted.map((request) => [keyOf(request), request])).values()];
    const allRanges = await loopTrims.rangesOf(newest);
    const rangesByLoop = groupBy(allRanges, keyOf);
    const openByRun = groupBy(await loopTrims.openScopesIn(allRanges.map(scopesOf)), ({ run }) => run);
    const foldersByRun = new Map<number, Loop["folders"]>();
    const loops: Loop[] = [];
    for (const request of newest) {
      const { run, block, id, graph, finishedCount } = request;
      const ranges = rangesByLoop.get(keyOf(request));
      // The run has been pruned, or an outer loop has deleted this loop.
      if (id === null || graph === null || !ranges) continue;
      const definition = await runs.graph(graph);
      if (!this.#nestings.has(definition)) this.#nestings.set(definition, nestingOf(definition));
      const step = stepOfRow({ step: block });
      const isFinal = hasFinalIterations({ graph: definition, undoes: this.#nestings.get(definition)!.undoes }, step);
      if (!foldersByRun.has(run)) foldersByRun.set(run, listScopeFolders(runFolder(this.#filesDir, id, run)));
      const folders = foldersByRun.get(run)!;
      // The loop's state may name the files of the last finished iteration.
      const keep = Math.max(definition.steps[step]!.loop!.keep ?? Infinity, Math.min(1, folders.length));
      const plan = planTrim({ ranges, open: openByRun.get(run) ?? [], keep, finishedCount });
      loops.push({ ...request, id, definition, isFinal, folders, plan });
    }
    return loops;
  }

  /**
   * Deletes the rows of the scopes and of those inside them. If `finalLoops` is given, the scopes are in those loops, and
   * their results, children and folders go too. Inner scopes go first, because only the outer scopes lead to them.
   */
  async #deleteScopes(scopes: readonly RunInterval[], finalLoops?: readonly Loop[]): Promise<void> {
    const { loopTrims } = this.#store;
    for (let blocks = stepsIn(scopes); blocks.length > 0;) {
      const page = await loopTrims.rangesOfBlocksIn(blocks, rangesPerPage);
      const last = page.length === rangesPerPage ? page.at(-1)! : undefined;
      if (page.length > 0) await this.#deleteScopes(joinAdjacent(page.map(scopesOf)), finalLoops);
      if (finalLoops) await loopTrims.deleteRanges(page);
      // The last block may have more ranges, so the next page begins with it, unless it has filled this page.
      blocks = last ? intervalsFrom(blocks, last.run, last.block + Number(page[0]!.block === last.block)) : [];
    }
    const scopesByRun = groupBy(scopes, ([run]) => run);
    for (const [run, loops] of groupBy(finalLoops ?? [], (loop) => loop.run)) {
      if (!scopesByRun.has(run)) continue;
      const isDeleted = memberTest(scopesByRun.get(run)!);
      for (const [scope, path] of loops[0]!.folders) if (isDeleted(scope)) await removeTree(path);
      for (const loop of loops) await this.#deleteChildren(loop, isDeleted);
    }
    while (!(await withSizeThatFits(rowsPerTransaction, (count) => loopTrims.deleteRows(scopes, !!finalLoops, count))))
      await yieldToIo(undefined, { signal: this.#closed.signal });
  }

  /** A child stays if a prune would keep it, because it is unfinished or needs a person. */
  async #deleteChildren({ run, block, id, definition }: Loop, isDeleted: (scope: number) => boolean): Promise<void> {
    const { loopTrims, runs } = this.#store;
    if (!definition.steps.some(({ child, body }) => child && body !== undefined)) return;
    const row = { step: block, part: 0 };
    const address = (await runs.scopes.addresses(run, definition, [row]))(row);
    const name = blocksPath(definition, address.blocks) + definition.steps[address.step]!.name;
    const all = await loopTrims.children(id, `${childRunId(id, name, undefined)}~`);
    const children = all.filter((child) => isDeleted(scopeOfRow(child)));
    for (let at = 0; at < children.length; at += childrenPerPage)
      await deleteRuns(this.#store, this.#filesDir, children.slice(at, at + childrenPerPage));
  }
}

/** Returns a function that says, by a binary search, whether a number is in one of the intervals of one run. */
function memberTest(intervals: readonly RunInterval[]): (number: number) => boolean {
  const sorted = intervals.toSorted((a, b) => a[1] - b[1]);
  return (number) => {
    let [low, high] = [0, sorted.length - 1];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (sorted[middle]![2] < number) low = middle + 1;
      else high = middle;
    }
    return number >= sorted[low]![1] && number <= sorted[low]![2];
  };
}

function scopesOf({ run, firstScope, count }: ScopeRange): RunInterval {
  return [run, firstScope, firstScope + count - 1];
}

function joinAdjacent(intervals: RunInterval[]): RunInterval[] {
  const joined: RunInterval[] = [];
  for (const interval of intervals.sort((a, b) => a[0] - b[0] || a[1] - b[1])) {
    const last = joined.at(-1);
    if (last?.[0] === interval[0] && last[2] + 1 === interval[1]) last[2] = interval[2];
    else joined.push(interval);
  }
  return joined;
}

/** The part of the intervals that is in a later run, or in the same run from the number `first` on. */
function intervalsFrom(intervals: readonly RunInterval[], firstRun: number, first: number): RunInterval[] {
  return intervals
    .filter(([run, , high]) => run > firstRun || (run === firstRun && high >= first))
    .map(([run, low, high]) => [run, run === firstRun ? Math.max(low, first) : low, high]);
}

/** This is synchronous, because on a busy node each asynchronous call would wait for a whole batch. */
function listScopeFolders(runDir: string): Loop["folders"] {
  return listFolder(runDir).flatMap((name): Loop["folders"] => {
    const scope = scopeOfFolder(name);
    return scope === undefined ? [] : [[scope, join(runDir, name)]];
  });
}
