/** Keeps a core busy. Five million rounds take about 8 ms, and longer when the core is shared. */
export function compute(rounds: number): number {
  let state = 1;
  for (let round = 0; round < rounds; round++) state = (Math.imul(state, 1103515245) + 12345) ^ (state >>> 7);
  return state;
}
