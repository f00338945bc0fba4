// Lets the starts of other tenants and priorities pass a long list of starts that the same process is still storing.
// `RunStarter` asks it between two commits of that list.
import { shareGroupOf } from "../policy/share-group.ts";
import type { NewRun } from "../store/records.ts";

export class StartOvertaking<Request extends { run: NewRun }> {
  /** The later starts that must wait for the list, in order. */
  readonly behind: Request[] = [];
  readonly #groups = new Set<number>();
  readonly #keys = new Set<string>();
  readonly #orderKeysOf: (run: NewRun) => string[];

  /** Starts that share one of their `orderKeysOf` keep their order, and so do the starts of one share group. */
  constructor(list: readonly Request[], orderKeysOf: (run: NewRun) => string[]) {
    this.#orderKeysOf = orderKeysOf;
    for (const { run } of list) this.#holdBehind(run);
  }

  /** Returns up to `count` of the later starts that may go first, and adds the others to `behind`. */
  take(later: readonly Request[], count: number): Request[] {
    const passing: Request[] = [];
    for (const request of later) {
      const { run } = request;
      const isHeld = this.#groups.has(shareGroupOf(run)) || this.#orderKeysOf(run).some((key) => this.#keys.has(key));
      if (!isHeld && passing.length < count) passing.push(request);
      else {
        this.behind.push(request);
        this.#holdBehind(run);
      }
    }
    return passing;
  }

  #holdBehind(run: NewRun): void {
    this.#groups.add(shareGroupOf(run));
    for (const key of this.#orderKeysOf(run)) this.#keys.add(key);
  }
}
