/**
 * How many of a node's slots go to streams, when its runs could use `runs` of them. Each side gets what it asks for up
 * to half, and what the other leaves. Neither gets none, so a node with one slot has it do both.
 */
export function processorsOf(slots: number, runs: number, streams: number): number {
  return Math.min(streams, Math.max(Math.ceil(slots / 2), slots - runs));
}
