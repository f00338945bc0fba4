// Decides which scopes of a loop with `keep` are to be deleted. It is pure, and node/loop-trimmer.ts carries it out.
import type { RunInterval, TrimmedRange } from "../store/loop-trims.ts";
import type { OpenScope } from "../store/records.ts";

export interface LoopToTrim {
  /** The loop's ranges, and those of its iterations that are open. */
  ranges: readonly TrimmedRange[];
  open: readonly Omit<OpenScope, "error">[];
  keep: number;
  /** How many iterations had finished when the request was made. */
  finishedCount: number;
}

export interface TrimPlan {
  scopes: RunInterval[];
  /** The ranges whose `trimmedCount` changes, with the new count. */
  changedRanges: TrimmedRange[];
  /** The ranges of which no scope is left or can still be used. */
  spentRanges: TrimmedRange[];
  /** The index of the iteration that is under way, if there is one. */
  currentIndex: number | undefined;
}

export function planTrim({ ranges, open, keep, finishedCount }: LoopToTrim): TrimPlan {
  const openIn = ({ firstScope, count }: TrimmedRange): LoopToTrim["open"] =>
    open.filter(({ scope }) => scope >= firstScope && scope < firstScope + count).sort((a, b) => a.scope - b.scope);
  const [currentIndex] = ranges.flatMap((range) =>
    openIn(range).flatMap(({ scope, state }) => (state === "ended" ? [] : range.firstIndex + scope - range.firstScope)),
  );
  // A retry may have taken the loop back since the request.
  const firstKept = Math.min(finishedCount, currentIndex ?? Infinity) - keep;
  const plan: TrimPlan = { scopes: [], changedRanges: [], spentRanges: [], currentIndex };
  for (const range of ranges) {
    const { run, firstScope, firstIndex, count } = range;
    const trimmedCount = Math.max(0, Math.min(count, firstKept - firstIndex));
    const [inUse, end] = [openIn(range), firstScope + trimmedCount];
    let low = firstScope + range.trimmedCount;
    for (const stop of [...inUse.map(({ scope }) => scope).filter((scope) => scope >= low && scope < end), end]) {
      if (stop > low) plan.scopes.push([run, low, stop - 1]);
      low = stop + 1;
    }
    if (trimmedCount !== range.trimmedCount) plan.changedRanges.push({ ...range, trimmedCount });
    // A move to a new graph begins a new range, which takes over the rest of the old range's indexes.
    const isReplaced = ranges.some(
      (later) =>
        later.firstScope > firstScope &&
        later.firstIndex < firstKept &&
        later.firstIndex + later.count >= firstIndex + count,
    );
    if ((trimmedCount === count || isReplaced) && inUse.length === 0) plan.spentRanges.push(range);
  }
  return plan;
}
