// Finds out whether a run began under code that differs from what its pool serves now. The library, the command line
// and the API call this when they resume or retry a run.
import { printNotice } from "../runtime/stderr.ts";
import type { RunRecord } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { describeCodeChange } from "../workflow/code-change.ts";

/**
 * Returns a warning if the code differs. `isFinal` says that the run will not continue, so its stored results are all
 * that the user gets.
 */
export async function findCodeChange(store: Store, record: RunRecord, isFinal = false): Promise<string | undefined> {
  return describeCodeChange(`the run ${record.id}`, record, await store.servedCode.get(record), isFinal);
}

/** `graph` and `code` are the hashes of the graph and the code with which the run began. */
function codeKey({ pool, graph, code }: RunRecord): string {
  return `${pool} ${graph} ${code}`;
}

/** Keeps one of the runs that share a pool and began under the same code. */
export function oneForEachCode(records: readonly RunRecord[]): RunRecord[] {
  return [...new Map(records.map((record) => [codeKey(record), record])).values()];
}

/** `startMany` may find thousands of runs with the same code, so the same check is not repeated within this time. */
const recheckMs = 1000;

/** Prints the library's warnings about changed code on stderr. */
export class CodeChangeNotices {
  #last = { key: "", at: 0 };

  async warnIfChanged(store: Store, record: RunRecord, isFinal = false): Promise<void> {
    const key = `${codeKey(record)} ${isFinal}`;
    if (key === this.#last.key && performance.now() - this.#last.at < recheckMs) return;
    this.#last = { key, at: performance.now() };
    const change = await findCodeChange(store, record, isFinal);
    if (change) printNotice(change);
  }
}
