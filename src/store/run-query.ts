import type { RunRecord, RunState } from "./records.ts";

// What can be asked of the list of runs, and the same in SQL.

export interface RunQuery {
  states?: readonly RunState[];
  workflow?: string;
  idPrefix?: string;
  /** Found anywhere in the id, or in the error's task, name or message. ASCII letters match in either case. */
  text?: string;
  roots?: boolean;
  /** Bounds on the time of creation: from `since`, and short of `until`. */
  since?: number;
  until?: number;
  /** Only keys above this one. */
  after?: number;
  /** The key of a run to leave out. */
  except?: number;
  /** The `next` of the page before. */
  before?: number;
}

type Bind = (value: unknown) => string;
export type Term = (bind: Bind) => string;

export function binder(params: unknown[]): Bind {
  return (value) => `$${params.push(value)}`;
}

function fold(text: string): string {
  return text.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());
}

/** It lets through more than it should: an error is stored as JSON, with its stack. `mentions` has the last word. */
function textTerm(text: string, postgres: boolean): Term {
  return (bind) => {
    const holds = (column: string, part: string): string => {
      const pattern = bind(`%${fold(part).replace(/[\\%_]/g, "\\$&")}%`);
      // A search may read every run, so each database gets the form that is quickest there.
      return postgres
        ? `lower(${column} COLLATE "C") LIKE ${pattern}`
        : `${column} LIKE ${pattern}${/[\\%_]/.test(part) ? " ESCAPE '\\'" : ""}`;
    };
    return `(${holds("id", text)} OR (trouble IS NOT NULL AND ${holds("trouble", JSON.stringify(text).slice(1, -1))}))`;
  };
}

export function mentions({ id, stopReason: { error, undoError } }: RunRecord, text: string | undefined): boolean {
  if (!text) return true;
  const places = [id, ...[error, undoError].flatMap((one) => (one ? [one.task, one.name, one.message] : []))];
  return places.some((place) => fold(place).includes(fold(text)));
}

/** Those that have an index of their own, and the rest. */
export function termsOf(
  { states, workflow, idPrefix, text, roots, since, until, except }: RunQuery,
  postgres: boolean,
): { indexed: Term[]; rest: Term[] } {
  const when = (given: unknown, term: Term): Term[] => (given === undefined || given === "" ? [] : [term]);
  return {
    indexed: [
      ...when(idPrefix, (bind) => `id >= ${bind(idPrefix)} AND id < ${bind(`${idPrefix}\u{10ffff}`)}`),
      ...when(states, (bind) => `state IN (${[...new Set(states)].map(bind).join(", ")})`),
      ...when(workflow, (bind) => `workflow = ${bind(workflow)}`),
    ],
    rest: [
      ...when(text, textTerm(text!, postgres)),
      ...when(roots || undefined, () => "parent IS NULL"),
      ...when(since, (bind) => `created_at >= ${bind(since)}`),
      ...when(until, (bind) => `created_at < ${bind(until)}`),
      ...when(except, (bind) => `key <> ${bind(except)}`),
    ],
  };
}

/**
 * Keeps the database off the indexes that would mislead a search by key, by joining an empty text to their columns.
 * That of ids is in another order. Of the other two, that of states is the better guide unless they take in most runs.
 */
export function unguided(term: Term, { states, workflow }: RunQuery): Term {
  const other = states && !states.includes("completed") ? "|workflow" : workflow ? "|state" : "";
  const compared = new RegExp(`\\b(id${other}) (?=[<=>]|IN)`, "g");
  return (bind) => term(bind).replace(compared, "$1 || '' ");
}
