// The filters for a search of runs, and their translation into SQL for search.ts. client/run-filter.ts makes a query
// from what a user gives.
//
// A run has a text `id` and a numeric `key`. Keys rise as runs are created.
import { groupBy } from "../values/group-by.ts";
import { printedLines, printedWords } from "../workflow/failure-text.ts";
import type { StoredGraph } from "../workflow/graph.ts";
import { activeStates, type RunRecord, type RunState } from "./records.ts";
import { STEPS_PER_SCOPE, taskSql } from "./row-codec.ts";

export interface RunQuery {
  states?: readonly RunState[];
  workflow?: string;
  tenant?: string;
  /** The run must have all of these. */
  tags?: Record<string, string>;
  /** The name of a signal or a message for which a step of the run is waiting. */
  waitingFor?: string;
  idPrefix?: string;
  /** Text in the error's task, name or message, or in a line that a view prints for it. ASCII letters match in either case. */
  error?: string;
  /** Like `error`, but the text may also be anywhere in the id. */
  text?: string;
  /** Only runs that no other run called. */
  roots?: boolean;
  /** The time of creation is at least `since` and less than `until`. */
  since?: number;
  until?: number;
  /** The same for the time at which the run ended. */
  endedSince?: number;
  endedUntil?: number;
  /** The key of a run to leave out. */
  except?: number;
  /** Only keys below this one. For paging, pass the previous page's `next`. */
  before?: number;
}

type Bind = (value: unknown) => string;
/** A piece of SQL, which binds its values when the statement is put together. */
export type SqlPart = (bind: Bind) => string;

/** Returns a function that adds a value to `params` and returns its placeholder, such as `$3`. */
export function createBinder(params: unknown[]): Bind {
  return (value) => `$${params.push(value)}`;
}

function lowerAscii(text: string): string {
  return text.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());
}

/** A search may read every run, so each database gets the form that is quickest there. */
export function contains(column: string, text: string, onPostgres: boolean): SqlPart {
  return (bind) => {
    const pattern = bind(`%${lowerAscii(text).replace(/[\\%_]/g, "\\$&")}%`);
    return onPostgres
      ? `lower(${column} COLLATE "C") LIKE ${pattern}`
      : `${column} LIKE ${pattern}${/[\\%_]/.test(text) ? " ESCAPE '\\'" : ""}`;
  };
}

/**
 * Only text with the punctuation of a printed line is looked for in those lines. A word such as "failed" would otherwise
 * match every error.
 */
function isFromLine(text: string): boolean {
  return /[:"(]/.test(text);
}

/** Texts that the stored errors must hold if the text matches. For a printed line they are its three longest stored words. */
function storedParts(text: string): string[] {
  if (!isFromLine(text)) return [text];
  const added = lowerAscii(printedWords());
  const words = lowerAscii(text).match(/[\p{L}\p{N}]+/gu) ?? [];
  return words
    .filter((word) => !added.includes(word))
    .sort((a, b) => b.length - a.length)
    .slice(0, 3);
}

/**
 * The column `trouble` holds the run's errors as JSON. The condition also matches stack traces and the JSON's own
 * syntax, so `matchesTexts` must check each row afterwards.
 */
function errorContains(text: string, onPostgres: boolean): SqlPart {
  const inJson = storedParts(text).map((part) => contains("trouble", JSON.stringify(part).slice(1, -1), onPostgres));
  return (bind) => `(${["trouble IS NOT NULL", ...inJson.map((condition) => condition(bind))].join(" AND ")})`;
}

export function matchesTexts({ id, state, stopReason }: RunRecord, { text, error }: RunQuery): boolean {
  if (!text && !error) return true;
  // The errors of a run that is being retried are still stored, but are no longer shown.
  const shown = state === "retrying" ? {} : stopReason;
  const failures = [shown.error, shown.undoError, shown.onFailureError];
  const errorTexts = failures.flatMap((failure) => (failure ? [failure.task, failure.name, failure.message] : []));
  const isIn = (texts: string[], part: string | undefined): boolean =>
    !part ||
    [...texts, ...(isFromLine(part) ? printedLines(shown) : [])].some((candidate) =>
      lowerAscii(candidate).includes(lowerAscii(part)),
    );
  return isIn([id, ...errorTexts], text) && isIn(errorTexts, error);
}

/**
 * Whether a signal or a receive for this name is waiting. Rows of tasks hold the step's index and not its name, so the
 * condition has a part for each index that such a step has in any graph.
 */
function waitsFor(name: string, graphs: readonly StoredGraph[]): SqlPart {
  const steps = graphs.flatMap(({ hash, graph }) =>
    graph.steps.flatMap(({ verb, name: stepName, message, body }, index) => {
      const awaited = verb === "signal" ? stepName : verb === "receive" ? message : undefined;
      return awaited === name ? { hash, index, isNested: body !== undefined } : [];
    }),
  );
  const stateAt = (step: string): string =>
    `(SELECT t.state FROM flyball.tasks t WHERE t.run = runs.key AND t.step = ${step} AND ${taskSql.isWhole("t.")})`;
  return (bind) => {
    const alternatives = [...groupBy(steps, ({ index, isNested }) => `${index} ${isNested}`).values()].map((same) => {
      const { index, isNested } = same[0]!;
      const isWaiting = isNested
        ? `(SELECT 1 FROM flyball.open_scopes s WHERE s.run = runs.key
            AND ${stateAt(`s.scope * ${STEPS_PER_SCOPE} + ${index}`)} = 'waiting' LIMIT 1) = 1`
        : `${stateAt(String(index))} = 'waiting'`;
      return `(graph = ANY(${bind(same.map(({ hash }) => hash))}) AND ${isWaiting})`;
    });
    return `(${alternatives.join(" OR ") || "false"})`;
  };
}

/** The states that a match can have, or undefined for all. Only a run that goes on with its work waits for anything. */
export function statesOf({ states, waitingFor }: RunQuery): RunState[] | undefined {
  if (waitingFor !== undefined) return activeStates.filter((state) => states?.includes(state) ?? true);
  return states && [...new Set(states)];
}

export function hasIdPrefix(prefix: string, column = "id"): SqlPart {
  return (bind) => `${column} >= ${bind(prefix)} AND ${column} < ${bind(`${prefix}\u{10ffff}`)}`;
}

/**
 * The conditions that a row of `runs` must meet. `graphs` must include those that have a step for `waitingFor`. The
 * search chooses its indexes itself, so an empty text is appended to each column that has an index, which hides that
 * index from the database.
 */
export function conditionsOf(query: RunQuery, graphs: readonly StoredGraph[], onPostgres: boolean): SqlPart[] {
  const { workflow, tenant, tags = {}, waitingFor, idPrefix, error, text, roots } = query;
  const when = <T>(given: T | undefined, condition: (value: T) => SqlPart): SqlPart[] =>
    given === undefined ? [] : [condition(given)];
  const compare = (left: string, given: unknown): SqlPart[] => when(given, () => (bind) => `${left} ${bind(given)}`);
  return [
    ...when(statesOf(query), (states) => (bind) => `state || '' = ANY(${bind(states)})`),
    ...compare("workflow || '' =", workflow),
    ...compare("tenant || '' =", tenant),
    ...when(idPrefix || undefined, (prefix) => hasIdPrefix(prefix, "id || ''")),
    ...when(roots || undefined, () => () => "parent IS NULL"),
    ...compare("created_at >=", query.since),
    ...compare("created_at <", query.until),
    ...compare("ended_at >=", query.endedSince),
    ...compare("ended_at <", query.endedUntil),
    ...compare("key <>", query.except),
    ...when(error, (part) => errorContains(part, onPostgres)),
    ...when(
      text || undefined,
      (part) => (bind) => `(${contains("id", part, onPostgres)(bind)} OR ${errorContains(part, onPostgres)(bind)})`,
    ),
    ...Object.entries(tags).map(
      ([name, value]): SqlPart =>
        (bind) =>
          `(SELECT value FROM flyball.run_tags WHERE run = runs.key AND name = ${bind(name)}) = ${bind(value)}`,
    ),
    ...when(waitingFor, (name) => waitsFor(name, graphs)),
  ];
}

/** A filter whose matches an index lists in the order of their keys, separately for each of `values`. */
export interface IndexedFilter {
  table: "runs" | "run_tags";
  /** The table's column for the run's key. */
  key: string;
  /** The index's first column, which must have one of the values. */
  column: string;
  values: readonly string[];
  /** The condition on the index's second column, if that is not the key. */
  also?: SqlPart;
}

export function indexedFiltersOf(query: RunQuery): IndexedFilter[] {
  const { workflow, tenant, tags = {} } = query;
  const ofRuns = (column: string, given: string | string[] | undefined): IndexedFilter[] =>
    given === undefined ? [] : [{ table: "runs", key: "key", column, values: [given].flat() }];
  return [
    ...ofRuns("state", statesOf(query)),
    ...ofRuns("workflow", workflow),
    ...ofRuns("tenant", tenant),
    ...Object.entries(tags).map(([name, value]): IndexedFilter => {
      const also: SqlPart = (bind) => `value = ${bind(value)}`;
      return { table: "run_tags", key: "run", column: "name", values: [name], also };
    }),
  ];
}
