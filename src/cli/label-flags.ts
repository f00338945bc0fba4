// Reads the flags that give runs a priority, a tenant and tags. The client checks their values.
import { parseTagList } from "../client/run-filter.ts";
import type { StartOptions } from "../client/types.ts";
import { badValue } from "../values/units.ts";

export interface LabelFlags {
  priority?: string;
  tenant?: string;
  /** Each is `NAME=VALUE`. */
  tag?: string[];
}

export function readLabelFlags({
  priority,
  tenant,
  tag,
}: LabelFlags): Pick<StartOptions, "priority" | "tenant" | "tags"> {
  if (priority !== undefined && !/^[+-]?\d+$/.test(priority)) throw badValue("--priority", "a whole number", priority);
  return {
    priority: priority === undefined ? undefined : Number(priority),
    tenant,
    tags: tag && parseTagList(tag, "--tag"),
  };
}
