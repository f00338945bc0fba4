// Reads the flags that give runs a priority, a tenant and tags. The client checks their values.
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
  const tags = tag?.map((text): [string, string] => {
    const at = text.indexOf("=");
    if (at < 0) throw badValue("--tag", "NAME=VALUE", text);
    return [text.slice(0, at), text.slice(at + 1)];
  });
  return {
    priority: priority === undefined ? undefined : Number(priority),
    tenant,
    tags: tags && Object.fromEntries(tags),
  };
}
