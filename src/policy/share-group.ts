// Numbers the share groups. A share group is the runs of one tenant at one priority. Jobs, permits and events carry their
// run's group, and the groups take turns in every queue.
//
// The number is stored, so these rules must never change. Its high bits are the negated priority, so that an index lists
// the higher priorities first, and its low bits are a hash of the tenant.
import { hash32 } from "../values/names.ts";

/** The group of the runs that have neither a tenant nor a priority, and of streams. Records leave it out. */
export const DEFAULT_GROUP = 0;

/** The low bits have room for every 32-bit hash, and for "no tenant". */
export const tenantBits = 33;
const groupsPerPriority = 2 ** tenantBits;

/** Every group's number lies strictly between these two. */
export const groupBounds = { low: -Number.MAX_SAFE_INTEGER, high: Number.MAX_SAFE_INTEGER };

/** Two tenants whose hashes are equal count as one. */
export function shareGroupOf({ priority = 0, tenant }: { priority?: number; tenant?: string }): number {
  return (tenant === undefined ? 0 : 1 + hash32(tenant)) - priority * groupsPerPriority;
}

export function priorityOf(group: number): number {
  // Subtracting from 0 avoids a result of -0.
  return 0 - Math.floor(group / groupsPerPriority);
}

/** The lowest and the highest number that a group of this priority can have. */
export function groupsOfPriority(priority: number): [first: number, last: number] {
  const first = shareGroupOf({ priority });
  return [first, first + groupsPerPriority - 1];
}
