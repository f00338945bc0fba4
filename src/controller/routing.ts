/** Shares the shards evenly among the navigators, and moves as few as it can: each move empties a cache. */
export function assignShards(
  shardCount: number,
  navigators: readonly number[],
  before: ReadonlyMap<number, readonly number[]>,
): Map<number, number[]> {
  const oldShards = (navigator: number): readonly number[] => before.get(navigator) ?? [];
  const quotas = navigators
    .toSorted((a, b) => oldShards(b).length - oldShards(a).length)
    .map((navigator, index) => ({
      navigator,
      quota: Math.floor((shardCount + navigators.length - 1 - index) / navigators.length),
    }));
  const routing = new Map(quotas.map(({ navigator, quota }) => [navigator, oldShards(navigator).slice(0, quota)]));
  const kept = new Set([...routing.values()].flat());
  const free = Array.from({ length: shardCount }, (_, shard) => shard).filter((shard) => !kept.has(shard));
  for (const { navigator, quota } of quotas) {
    const shards = routing.get(navigator)!;
    shards.push(...free.splice(0, quota - shards.length));
    shards.sort((a, b) => a - b);
  }
  return routing;
}
