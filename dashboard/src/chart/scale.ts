// Chooses the scales and ticks of the dashboard's charts and timelines, with D3.
import { scaleLinear, scaleSymlog, scaleUtc } from "d3-scale";

export const dayMs = 86_400_000;

export interface ValueScale {
  /** Gives the position of a value, in pixels. */
  at: (value: number) => number;
  ticks: number[];
}

/** A scale from 0 to a round number that covers `max`, with about `count` steps. */
export function linearScale(max: number, range: [number, number], count: number): ValueScale {
  const at = scaleLinear([0, max || 1], range).nice(count);
  return { at, ticks: at.ticks(count) };
}

/** A scale whose ticks are whole numbers. If `isLogarithmic`, they are powers of ten once `max` is above 100. */
export function countScale(max: number, range: [number, number], isLogarithmic = false): ValueScale {
  if (!isLogarithmic || max <= 100) return linearScale(Math.max(1, max), range, Math.max(1, Math.min(4, max)));
  const powers = Array.from({ length: Math.ceil(Math.log10(max)) }, (_, power) => 10 ** (power + 1));
  // Unlike a plain logarithmic scale, a symlog scale has a place for 0.
  return { at: scaleSymlog([0, powers.at(-1)!], range), ticks: [0, ...powers] };
}

/** About `count` round durations from 0 to `totalMs`, such as multiples of 15 s or of 3 h. */
export function durationTicks(totalMs: number, count: number): number[] {
  const stepMs = totalMs / count;
  if (stepMs >= 1000 && stepMs < dayMs) return scaleUtc([0, totalMs], []).ticks(count).map(Number);
  // D3's times have no step below 1 ms, and their longer steps follow the calendar, so those steps are decimal.
  const unitMs = stepMs < 1000 ? 1 : dayMs;
  const ticks = scaleLinear([0, totalMs / unitMs], []).ticks(count);
  return ticks.map((tick) => tick * unitMs);
}
