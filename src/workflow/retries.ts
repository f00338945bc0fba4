import { spread } from "../values/names.ts";
import type { Retries } from "./graph.ts";

/** The back-off of a plain count, and of an overloaded service that names no time. */
export const defaultBackOff = { delayMs: 200, factor: 2, delayMsMax: 30_000 };

/**
 * The pause after the nth failure. It is lengthened by up to a quarter, by `salt`, so that tasks which failed
 * together do not return together.
 */
export function backOffMs(policy: Omit<Retries, "count">, failures: number, salt: string): number {
  const jitter = 1 + spread(`${salt}:${failures}`) / 2 ** 34;
  const grown = policy.delayMs * Math.min(policy.factor ** (failures - 1), 2 ** 50);
  return Math.round(Math.min(policy.delayMsMax, grown * jitter));
}
