// Remembers the results of a costly function. The module loader, controller/coverage.ts and description/text.ts use it.

/**
 * Returns a function that calls `compute` only once for each key. No result is ever dropped, so the keys must be few.
 */
export function memoize<Key, Result>(compute: (key: Key) => Result): (key: Key) => Result {
  const results = new Map<Key, Result>();
  return (key) => (results.has(key) ? results : results.set(key, compute(key))).get(key)!;
}
