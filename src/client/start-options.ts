// Checks the options with which a run is started. The library, the API and the command line all use these rules.
import type { RunLabels } from "../store/records.ts";
import { limits } from "../values/limits.ts";
import { checkId, checkKey, checkName } from "../values/names.ts";
import { badValue } from "../values/units.ts";
import { checkKeys } from "../workflow/options.ts";
import { newId } from "./run-starter.ts";
import type { StartOptions } from "./types.ts";

export interface CheckedStartOptions extends RunLabels {
  id: string;
}

/** `where` names the call in errors. */
export function checkStartOptions(options: StartOptions, where: string): CheckedStartOptions {
  const { id, ...labels } = checkKeys(options, ["id", "priority", "tenant", "tags"], where);
  return { id: id === undefined ? newId() : checkId(id), ...checkRunLabels(labels, where) };
}

export function checkRunLabels(labels: { [K in keyof RunLabels]?: unknown }, where: string): RunLabels {
  const { priority, tenant, tags } = labels;
  return {
    priority: priority === undefined ? undefined : checkPriority(priority, `${where}: priority`) || undefined,
    tenant: tenant === undefined ? undefined : checkKey(tenant, `${where}: tenant`),
    tags: tags === undefined ? undefined : checkTags(tags, `${where}: tags`),
  };
}

function checkPriority(priority: unknown, what: string): number {
  if (Number.isInteger(priority) && Math.abs(priority as number) <= limits.priority) return priority as number;
  throw badValue(what, `a whole number from ${-limits.priority} to ${limits.priority}`, priority);
}

/** Returns undefined if there are no tags. */
export function checkTags(tags: unknown, what: string): Record<string, string> | undefined {
  const isPlainObject = typeof tags === "object" && tags !== null && !(Symbol.iterator in tags);
  if (!isPlainObject || Object.keys(tags).length > limits.runTags)
    throw badValue(what, `an object with at most ${limits.runTags} texts by name`, tags);
  const checked = Object.entries(tags).map(([name, value]): [string, string] => [
    checkName(name, `${what}: a name`),
    checkKey(value, `${what}.${name}`),
  ]);
  return checked.length > 0 ? Object.fromEntries(checked) : undefined;
}
