// The filters for a search of runs, and their translation into SQL conditions for search.ts.
//
// A run has a text `id` and a numeric `key`. Keys rise as runs are created.
import type { RunRecord, RunState } from "./records.ts";

export interface RunQuery {
  states?: readonly RunState[];
  workflow?: string;
  idPrefix?: string;
  /** Text to find anywhere in the id, or in the error's task, name or message. ASCII letters match in either case. */
  text?: string;
  /** Only runs that no other run called. */
  roots?: boolean;
  /** The time of creation is at least `since` and less than `until`. */
  since?: number;
  until?: number;
  /** Only keys above this one. */
  after?: number;
  /** The key of a run to leave out. */
  except?: number;
  /** Only keys below this one. For paging, pass the previous page's `next`. */
  before?: number;
}

type Bind = (value: unknown) => string;
export type SqlCondition = (bind: Bind) => string;

/** Returns a function that adds a value to `params` and returns its placeholder, such as `$3`. */
export function createBinder(params: unknown[]): Bind {
  return (value) => `$${params.push(value)}`;
}

function lowerAscii(text: string): string {
  return text.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());
}

/**
 * The column `trouble` holds the run's errors as JSON. The condition also matches stack traces and the JSON's own
 * syntax, so `matchesText` must check each row afterwards.
 */
function textCondition(text: string, onPostgres: boolean): SqlCondition {
  return (bind) => {
    const contains = (column: string, part: string): string => {
      const pattern = bind(`%${lowerAscii(part).replace(/[\\%_]/g, "\\$&")}%`);
      // A search may read every run, so each database gets the form that is quickest there.
      return onPostgres
        ? `lower(${column} COLLATE "C") LIKE ${pattern}`
        : `${column} LIKE ${pattern}${/[\\%_]/.test(part) ? " ESCAPE '\\'" : ""}`;
    };
    return `(${contains("id", text)} OR (trouble IS NOT NULL AND ${contains("trouble", JSON.stringify(text).slice(1, -1))}))`;
  };
}

export function matchesText({ id, stopReason: { error, undoError } }: RunRecord, text: string | undefined): boolean {
  if (!text) return true;
  const texts = [
    id,
    ...[error, undoError].flatMap((failure) => (failure ? [failure.task, failure.name, failure.message] : [])),
  ];
  return texts.some((candidate) => lowerAscii(candidate).includes(lowerAscii(text)));
}

/** Returns the conditions that have an index of their own, and the rest. */
export function conditionsOf(
  { states, workflow, idPrefix, text, roots, since, until, except }: RunQuery,
  onPostgres: boolean,
): { indexed: SqlCondition[]; rest: SqlCondition[] } {
  const when = (given: unknown, condition: SqlCondition): SqlCondition[] =>
    given === undefined || given === "" ? [] : [condition];
  return {
    indexed: [
      ...when(idPrefix, (bind) => `id >= ${bind(idPrefix)} AND id < ${bind(`${idPrefix}\u{10ffff}`)}`),
      ...when(states, (bind) => `state IN (${[...new Set(states)].map(bind).join(", ")})`),
      ...when(workflow, (bind) => `workflow = ${bind(workflow)}`),
    ],
    rest: [
      ...when(text, textCondition(text!, onPostgres)),
      ...when(roots || undefined, () => "parent IS NULL"),
      ...when(since, (bind) => `created_at >= ${bind(since)}`),
      ...when(until, (bind) => `created_at < ${bind(until)}`),
      ...when(except, (bind) => `key <> ${bind(except)}`),
    ],
  };
}

/**
 * Keeps the database from using an index that would slow a search in key order, by appending an empty text to its
 * column. The index of ids is always avoided, because it is not in key order. Of the indexes of states and of
 * workflows, only one is kept: that of states, unless the query includes "completed", which covers most runs.
 */
export function avoidIndexes(condition: SqlCondition, { states, workflow }: RunQuery): SqlCondition {
  const other = states && !states.includes("completed") ? "|workflow" : workflow ? "|state" : "";
  const compared = new RegExp(`\\b(id${other}) (?=[<=>]|IN)`, "g");
  return (bind) => condition(bind).replace(compared, "$1 || '' ");
}
