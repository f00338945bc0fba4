// Finds out whether a run began under other code than its pool serves now. Whatever resumes or retries a run calls this.
import { writeStderr } from "../worker/stderr.ts";
import type { RunRecord } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { describeCodeChange } from "../workflow/code-change.ts";

/** `isFinal` says that the run will not go on, so its stored results are all that the user gets. */
export async function codeChangeOf(store: Store, record: RunRecord, isFinal = false): Promise<string | undefined> {
  return describeCodeChange(`the run ${record.id}`, record, await store.servedCode.get(record), isFinal);
}

/** `startMany` may find thousands of runs with the same code, so one check serves for this long. */
const quietMs = 1000;

/** The library's notices of changed code, which go to stderr. */
export class CodeNotices {
  #last = { key: "", at: 0 };

  async tell(store: Store, record: RunRecord, isFinal = false): Promise<void> {
    const key = `${record.pool} ${record.graph} ${record.code} ${isFinal}`;
    if (key === this.#last.key && performance.now() - this.#last.at < quietMs) return;
    this.#last = { key, at: performance.now() };
    const change = await codeChangeOf(store, record, isFinal);
    if (change) writeStderr(`flyball: ${change}\n`);
  }
}
