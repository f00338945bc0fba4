// Finds the runs that need a person: those that are stranded without the code for a step, those in doubt, and those
// that owe an undo. The controller and the client call it. No query reads the finished runs that need nothing.
//
// A run's `key` is its number, which rises as runs are created. In the table `tasks`, `taskSql.isWhole` matches the row
// of a step itself, `isPart` the rows of a map's parts, and `pairedStep` leads from a task to its undo and back.
import { setImmediate as yieldToIo } from "node:timers/promises";
import { groupBy } from "../values/group-by.ts";
import { Queries } from "./queries.ts";
import { unfinishedStates } from "./records.ts";
import { taskSql } from "./row-codec.ts";
import { createBinder } from "./run-query.ts";

/** A step of a graph that no node can serve, because none has its code and labels. */
export interface CoverageGap {
  /** The thing that cannot be served: the step itself, a child run that it would start, or its undo. */
  kind: "task" | "child" | "undo";
  step: number;
  /** Whether the step has a part for each element of a list. */
  hasParts: boolean;
  /** The gap in words, for the user. */
  text: string;
  /** Present if the step is inside a block. */
  inBlock?: BlockNeed;
  /** Narrower forms of this gap, whose texts also say what keeps an iteration from the new code. */
  variants?: () => CoverageGap[];
  /** Set in such a variant. */
  isExplained?: true;
}

/** When a run needs a step inside a block. It does if any of these applies. */
export interface BlockNeed {
  /** While this block of the root scope has no result. */
  outermost?: number;
  /**
   * While an open iteration with this body has no result for `step`. With `blockers`, only if one of them also keeps the
   * iteration from a transfer to new code. See workflow/new-code.ts.
   */
  iteration?: { body: number; step: number; blockers?: { done: number[]; underWay: number[] } };
  /** For an undo: while the step has a result in any scope that is not undone. */
  undoInAnyScope?: true;
  /** For an undo: while `step` has begun in an open iteration whose `pause` has not. */
  undoInIteration?: { step: number; pause?: number };
}

/** The runs in one unfinished state, or the "unsettled" runs: finished, but in doubt or owing an undo. */
type RunScope = (typeof unfinishedStates)[number] | "unsettled";

/** Runs of one graph in one pool, within a range of keys. */
export interface RunGroup {
  scope: RunScope;
  pool: number;
  graph: string;
  count: number;
  firstKey: number;
  lastKey: number;
}

export interface RunRef {
  key: number;
  id: string;
  workflow: string;
}

/** The partial index of these runs is used only by a query that repeats its condition. */
const unsettled = "(in_doubt = 1 OR owes_undo = 1)";
/** SQLite blocks the event loop during a query, so no query reads more runs than this. */
const runsPerPage = 5000;

function inScope(scope: RunScope): string {
  return scope === "unsettled" ? `${unsettled} AND ended_at IS NOT NULL` : `state = '${scope}'`;
}

const hasValue = "t.state IN ('done', 'skipped', 'fallback')";
/**
 * The run may still start tasks, because it is not failing or being cancelled. `trouble` says why a run is stopping.
 */
const isGoingForward = `(state IN ('running', 'retrying') OR (state = 'in-doubt' AND (trouble IS NULL OR trouble LIKE '{"onFailureError"%')))`;
/** SQL for how many of these steps meet the condition in the run `r`. */
const countStepRows = (steps: string, condition: string): string =>
  `(SELECT count(*) FROM flyball.tasks t WHERE t.run = r.key AND t.step = ANY(${steps}) AND ${taskSql.isWhole("t.")} AND ${condition})`;
/** SQL for whether the call `t` has started all its children. Each child is then checked as a run of its own. */
const allChildrenStarted = `t.state IN ('waiting', 'doubt') AND coalesce(t.count, 0) <=
  (SELECT count(*) FROM flyball.tasks p WHERE p.run = t.run AND p.step = t.step AND ${taskSql.isPart("p.")} AND p.state <> 'stopped')`;
const hasUndoDone = `EXISTS (
  SELECT 1 FROM flyball.tasks u WHERE u.run = t.run AND u.step = ${taskSql.pairedStep("t.")} AND u.part = t.part AND u.state = 'done')`;
/** SQL for whether a task of these steps may still need its undo: it has not been undone, or its undo is owed. */
const notUndone = (steps: string, condition: string): string =>
  `EXISTS (SELECT 1 FROM flyball.tasks t WHERE t.run = r.key AND t.step = ANY(${steps}) AND ${condition}
     AND t.state IN ('done', 'doubt') AND NOT ${hasUndoDone})
   OR EXISTS (SELECT 1 FROM flyball.tasks t WHERE t.run = r.key AND ${taskSql.isUndo("t.")} AND ${taskSql.pairedStep("t.")} = ANY(${steps}) AND t.state = 'owed')`;

/** SQL for whether the run `r` may still need a step that no node can serve, with its parameters. */
function needsGap(allGaps: readonly CoverageGap[]): [string, unknown[]] {
  const gaps = allGaps.flatMap((gap): CoverageGap[] => {
    if (!gap.inBlock) return [gap];
    return gap.inBlock.outermost === undefined ? [] : [{ ...gap, kind: "task", step: gap.inBlock.outermost }];
  });
  const stepsOf = (isChosen: (gap: CoverageGap) => boolean): number[] => [
    ...new Set(gaps.filter(isChosen).map(({ step }) => step)),
  ];
  // An undo may become owed for as long as its task may still run.
  const tasks = stepsOf(({ kind }) => kind !== "child");
  const calls = stepsOf(({ kind }) => kind === "child");
  const undos = (ofParts: boolean): number[] =>
    stepsOf(({ kind, hasParts }) => kind === "undo" && hasParts === ofParts);
  // The run needs a gap if one of these tasks has no value yet, one of these calls has children left to start, one of
  // these undos may still be needed, or one of these tasks has a job.
  const params = [tasks, tasks.length, calls, calls.length, undos(false), undos(true)];
  const inBlocks = needsInBlocks(allGaps, createBinder(params));
  return [
    `(${inBlocks.map((condition) => `(${condition}) OR `).join("")}(${isGoingForward} AND (${countStepRows("$1", hasValue)} < $2 OR ${countStepRows("$3", `(${hasValue} OR ${allChildrenStarted})`)} < $4))
      OR ${notUndone("$5", taskSql.isWhole("t."))} OR ${notUndone("$6", taskSql.isPart("t."))}
      OR EXISTS (SELECT 1 FROM flyball.queue q WHERE q.run = r.key AND q.step = ANY($1)))`,
    params,
  ];
}

/** The conditions of `BlockNeed`, apart from `outermost`, for the run `r`. */
function needsInBlocks(gaps: readonly CoverageGap[], bind: (value: unknown) => string): string[] {
  const isOneOf = (row: string, steps: readonly number[]): string =>
    `${taskSql.stepIndex(row)} = ANY(${bind([...new Set(steps)])})`;
  // This gives the rows of whole steps in the open scope `o`, under the alias `t` or `u`.
  const rowsInScope = (alias: string, steps: readonly number[]): string =>
    `FROM flyball.tasks ${alias} WHERE ${alias}.run = o.run AND ${taskSql.isInScope("o.scope", `${alias}.`)}
     AND ${taskSql.isWhole(`${alias}.`)} AND ${isOneOf(`${alias}.`, steps)}`;
  const inOpenScope = (steps: readonly number[], condition: string): string =>
    `EXISTS (SELECT 1 FROM flyball.open_scopes o WHERE o.run = r.key AND EXISTS (SELECT 1 ${rowsInScope("t", steps)} AND ${condition}))`;

  const conditions: string[] = [];
  const needs = gaps.flatMap(({ inBlock }) => inBlock?.iteration ?? []);
  for (const [hasBlockers, group] of groupBy(needs, ({ blockers }) => !!blockers)) {
    const byBody = [...groupBy(group, ({ body }) => body)];
    const counts = byBody.map(([body, ofBody]) => `WHEN ${body} THEN ${new Set(ofBody.map(({ step }) => step)).size}`);
    const results = `(SELECT count(*) ${rowsInScope(
      "u",
      group.map(({ step }) => step),
    )} AND ${hasValue.replace("t.", "u.")})`;
    const lacksResult = inOpenScope(
      byBody.map(([body]) => body),
      `${results} < CASE ${taskSql.stepIndex("t.")} ${counts.join(" ")} END`,
    );
    const blockersOf = (when: "done" | "underWay"): number[] => byBody.flatMap(([, [first]]) => first!.blockers![when]);
    const isBlocked = hasBlockers
      ? `(${inOpenScope(blockersOf("done"), hasValue)} OR ${inOpenScope(blockersOf("underWay"), `NOT ${hasValue}`)})`
      : "true";
    conditions.push(`${isGoingForward} AND ${lacksResult} AND ${isBlocked}`);
  }
  const current = gaps.flatMap(({ inBlock }) => inBlock?.undoInIteration ?? []);
  if (current.length > 0) {
    const hasPaused = `EXISTS (SELECT 1 ${rowsInScope(
      "u",
      current.flatMap(({ pause }) => pause ?? []),
    )})`;
    const hasBegun = `t.state IN ('done', 'doubt', 'waiting') AND NOT ${hasPaused}`;
    conditions.push(
      inOpenScope(
        current.map(({ step }) => step),
        hasBegun,
      ),
    );
  }
  const everywhere = gaps.flatMap(({ inBlock, step }) => (inBlock?.undoInAnyScope ? step : []));
  if (everywhere.length > 0) {
    conditions.push(`EXISTS (SELECT 1 FROM flyball.tasks t WHERE t.run = r.key AND ${isOneOf("t.", everywhere)}
      AND (t.state = 'owed' OR (${taskSql.isNotUndo("t.")} AND t.state IN ('done', 'doubt')
        AND (t.count IS NULL OR ${taskSql.isPart("t.")}) AND NOT ${hasUndoDone})))`);
  }
  return conditions;
}

export class StrandedQueries extends Queries {
  /**
   * All unfinished runs, and with `withUnsettled` the finished ones that need a person. The newest groups come first.
   */
  async groups(withUnsettled: boolean): Promise<RunGroup[]> {
    const groups: RunGroup[] = [];
    for (const scope of withUnsettled ? [...unfinishedStates, "unsettled" as const] : unfinishedStates) {
      for (let after = 0; ; await yieldToIo()) {
        const page = await this.sql.query<Omit<RunGroup, "scope">>(
          `SELECT pool, graph, count(*) AS count, min(key) AS "firstKey", max(key) AS "lastKey" FROM (
             SELECT key, pool, graph FROM flyball.runs WHERE ${inScope(scope)} AND key > $1 ORDER BY key LIMIT ${runsPerPage}
           ) page GROUP BY pool, graph`,
          after,
        );
        groups.push(...page.map((group) => ({ ...group, scope })));
        if (page.reduce((sum, { count }) => sum + count, 0) < runsPerPage) break;
        after = Math.max(...page.map(({ lastKey }) => lastKey));
      }
    }
    return groups.sort((a, b) => b.lastKey - a.lastKey);
  }

  /** Up to `max` runs of the group, in no order. With `gaps`, only those that may yet need one of them. */
  async runs(
    { scope, pool, graph, firstKey, lastKey }: RunGroup,
    gaps: readonly CoverageGap[] | undefined,
    max: number,
  ): Promise<RunRef[]> {
    await yieldToIo();
    const [condition, params] = gaps ? needsGap(gaps) : ["true", []];
    const bind = createBinder(params);
    return this.sql.query(
      `SELECT key, id, workflow FROM flyball.runs r WHERE ${inScope(scope)} AND key BETWEEN ${bind(firstKey)} AND ${bind(lastKey)}
       AND pool = ${bind(pool)} AND graph = ${bind(graph)} AND ${condition} LIMIT ${bind(max)}`,
      ...params,
    );
  }

  /** For each of the runs that may yet need one of the gaps, the first such gap. */
  async firstGaps(keys: readonly number[], gaps: readonly CoverageGap[]): Promise<Map<number, CoverageGap>> {
    const found = new Map<number, CoverageGap>();
    for (const gap of gaps) {
      const remaining = keys.filter((key) => !found.has(key));
      if (remaining.length === 0) break;
      const [condition, params] = needsGap([gap]);
      const select = `SELECT key FROM flyball.runs r WHERE key = ANY($${params.length + 1}) AND ${condition}`;
      const matched = (await this.sql.query<{ key: number }>(select, ...params, remaining)).map(({ key }) => key);
      const narrower = matched.length > 0 && gap.variants ? await this.firstGaps(matched, gap.variants()) : undefined;
      for (const key of matched) found.set(key, narrower?.get(key) ?? gap);
    }
    return found;
  }

  /** The newest `max` runs that have the flag, of one pool or of all. */
  flaggedRuns(flag: "in_doubt" | "owes_undo", pool: number | undefined, max: number): Promise<RunRef[]> {
    return this.sql.query(
      `SELECT key, id, workflow FROM flyball.runs WHERE ${unsettled} AND ${flag} + 0 = 1
       AND pool ${pool === undefined ? ">=" : "="} $1 ORDER BY key DESC LIMIT $2`,
      ...[pool ?? 0, max],
    );
  }

  /** The runs whose `onFailure` has failed, and which nobody has retried, settled or cancelled since. */
  runsWithFailedHandler(pool: number | undefined, max: number): Promise<RunRef[]> {
    // The first condition is that of the index `runs_on_failure_failed`, and the others can use no index.
    return this.sql.query(
      `SELECT key, id, workflow FROM flyball.runs WHERE trouble LIKE '%"onFailureError":{%'
       AND state || '' IN ('failed', 'in-doubt') AND pool + 0 ${pool === undefined ? ">=" : "="} $1 ORDER BY key + 0 DESC LIMIT $2`,
      ...[pool ?? 0, max],
    );
  }
}
