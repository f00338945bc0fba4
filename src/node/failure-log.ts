// Prints a line for each run that this node has seen fail. components.ts passes it the runs of each commit. In an outage
// thousands may fail at once, so past a limit they are only counted, and one line sums them up.
import { describeStop } from "../client/errors.ts";
import type { RunUpdate } from "../store/records.ts";
import { asOneLine, excerpt } from "../values/errors.ts";
import { formatCount, plural } from "../values/units.ts";

/** At most this many runs get a line of their own in each window of time. */
const linesMax = 100;
const windowMs = 10_000;
const errorCharsMax = 500;
/** How many workflows a summary names. */
const workflowsMax = 5;

function describeRun(run: RunUpdate): string {
  const { undoError, onFailureError } = run.stopReason;
  const notes = [undoError && "; an undo failed too", onFailureError && "; onFailure failed too"]
    .filter(Boolean)
    .join("");
  return asOneLine(`run ${run.id} of "${run.workflow}" failed: ${excerpt(describeStop(run), errorCharsMax)}${notes}`);
}

export class FailureLog {
  readonly #notice: (message: string) => void;
  #window: NodeJS.Timeout | undefined;
  #lines = 0;
  /** By workflow: how many runs have got no line in this window. */
  readonly #unlogged = new Map<string, number>();
  #lastUnlogged: RunUpdate | undefined;

  constructor(notice: (message: string) => void) {
    this.#notice = notice;
  }

  add(run: RunUpdate): void {
    this.#window ??= setTimeout(() => this.flush(), windowMs).unref();
    if (this.#lines++ < linesMax) return this.#notice(describeRun(run));
    this.#unlogged.set(run.workflow, (this.#unlogged.get(run.workflow) ?? 0) + 1);
    this.#lastUnlogged = run;
  }

  /** Prints the summary, if one is due, and begins a new window. */
  flush(): void {
    clearTimeout(this.#window);
    if (this.#lastUnlogged) {
      const largest = [...this.#unlogged].sort((a, b) => b[1] - a[1]).slice(0, workflowsMax);
      const counts = asOneLine(largest.map(([workflow, count]) => `${formatCount(count)} of "${workflow}"`).join(", "));
      const total = plural(this.#lines - linesMax, "more run");
      this.#notice(
        `${total} failed (${counts}); see: flyball status --state failed. The last: ${describeRun(this.#lastUnlogged)}`,
      );
    }
    [this.#window, this.#lines, this.#lastUnlogged] = [undefined, 0, undefined];
    this.#unlogged.clear();
  }
}
