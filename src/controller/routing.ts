// Decides which navigator gets which shards. A shard is a fixed set of runs, chosen by the hash of their ids. It is
// pure, and `decideRoles` calls it.

/**
 * Shares the shards evenly among the navigators. It moves as few as it can, because the runs of a moved shard must be
 * read again.
 */
export function assignShards(
  shardCount: number,
  navigators: readonly number[],
  oldShards: (navigator: number) => readonly number[],
): Map<number, number[]> {
  // Where the shards don't divide evenly, the navigators that have the most keep the extra ones.
  const sorted = navigators.toSorted((a, b) => oldShards(b).length - oldShards(a).length);
  const quotas = sorted.map((_, at) => Math.ceil((shardCount - at) / sorted.length));
  const kept = sorted.map((navigator, at) => oldShards(navigator).slice(0, quotas[at]));
  const taken = new Set(kept.flat());
  const free = [...Array(shardCount).keys()].filter((shard) => !taken.has(shard));
  const filled = kept.map((shards, at) => [...shards, ...free.splice(0, quotas[at]! - shards.length)]);
  return new Map(sorted.map((navigator, at) => [navigator, filled[at]!.sort((a, b) => a - b)]));
}
