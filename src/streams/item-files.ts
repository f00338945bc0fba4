// Decides which stored files a stream no longer needs. A set that an item's task has stored is freed when the item is
// committed, unless the item's output, a scan's state or the cache holds it. The owner feeds this and does the deleting.
// Only sets of the present session are known here, and `prune` frees what a crash leaves.
import { isInputSet } from "../files/file-store.ts";
import { elementsOf, hasFiles, type Encoded } from "../values/codec.ts";
import { setsMentionedIn } from "../values/file-table.ts";
import type { TaskCall } from "../worker/child/task-call.ts";
import type { ItemEntry } from "./core/entry.ts";
import type { FileNews } from "./transport/protocol.ts";

/** For a processor: what the owner must know of an attempt that has succeeded, if anything. */
export function fileNewsOf(
  { step, spec, args }: Pick<TaskCall, "step" | "spec" | "args">,
  result: Encoded,
  madeSets: ReadonlySet<string> | undefined,
): FileNews | undefined {
  const oldState = (step.verb === "scan" || step.verb === "window") && !spec.mode ? args[step.needs.length] : undefined;
  if (!hasFiles(result) && !(oldState && hasFiles(oldState))) return undefined;
  const [before, after] = oldState ? [oldState, elementsOf(result)[0]!].map(setsMentionedIn) : [];
  return {
    made: [...(madeSets ?? [])],
    cached: step.cache ? [...setsMentionedIn(result)] : [],
    inputs: [...setsMentionedIn(result)].filter(isInputSet),
    entered: [...(after ?? [])].filter((set) => !before!.has(set)),
    left: [...(before ?? [])].filter((set) => !after!.has(set)),
  };
}

export class ItemFiles {
  readonly #newsByItem = new Map<number, FileNews[]>();
  /** The sets that may be freed some time, each with the number of committed scan states that hold it. */
  readonly #holders = new Map<string, number>();

  /** How many uncommitted items have files. */
  get itemCount(): number {
    return this.#newsByItem.size;
  }

  record(item: number, news: FileNews): void {
    if (!this.#newsByItem.get(item)?.push(news)) this.#newsByItem.set(item, [news]);
    for (const set of news.made) this.#holders.set(set, 0);
    for (const set of news.cached) this.#holders.delete(set);
  }

  /** The item starts again, so its scans will report again. Its sets stay until the commit, since later items may be reading them. */
  restart(item: number): void {
    for (const news of this.#newsByItem.get(item) ?? []) news.entered = news.left = [];
  }

  /** Returns those of the sets that may be deleted, now that the block in which they were stored has no more use for them. */
  release(sets: readonly string[]): string[] {
    return sets.filter((set) => this.#holders.get(set) === 0 && this.#holders.delete(set));
  }

  /** Returns the sets to delete now that these items are committed. */
  commit(entries: readonly Pick<ItemEntry, "item" | "result" | "scanStates" | "turns">[]): string[] {
    if (this.#holders.size === 0 && this.#newsByItem.size === 0) return [];
    const freed: string[] = [];
    for (const { item, result, scanStates = [], turns = [] } of entries) {
      const news = this.#newsByItem.get(item) ?? [];
      this.#newsByItem.delete(item);
      if (result && "value" in result) for (const set of setsMentionedIn(result.value)) this.#holders.delete(set);
      for (const set of news.flatMap(({ entered }) => entered)) this.#count(set, 1);
      for (const set of news.flatMap(({ left }) => left)) this.#count(set, -1);
      const states = [...scanStates.map(([, state]) => state), ...turns.flatMap((turn) => turn.result?.state ?? [])];
      const inStates = new Set(states.flatMap((state) => [...setsMentionedIn(state)]));
      for (const set of news.flatMap(({ made, left }) => [...made, ...left]))
        if (this.#holders.get(set) === 0 && this.#holders.delete(set) && !inStates.has(set)) freed.push(set);
    }
    return freed;
  }

  #count(set: string, change: number): void {
    const count = this.#holders.get(set);
    if (count !== undefined) this.#holders.set(set, count + change);
  }
}
