import { existsSync, mkdirSync, readFileSync, rmdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { until } from "../../test/support/until.ts";

export interface Cage {
  /** The words to put before a command to run it inside the cgroup. */
  via: string[];
  /** How many processes the kernel has killed for lack of memory. */
  kills(): number;
  remove(): Promise<void>;
}

/** A cgroup below this process's own, with a limit on memory. Undefined where one cannot be made. */
export function memoryCage(bytes: number): Cage | undefined {
  const groups = existsSync("/proc/self/cgroup") ? readFileSync("/proc/self/cgroup", "utf8") : "";
  const old = /^\d+:memory:(.*)$/m.exec(groups)?.[1];
  const own = old === undefined ? /^0::(.*)$/m.exec(groups)?.[1] : `/memory${old}`;
  if (own === undefined) return undefined;
  const [limit, events] = old ? ["memory.limit_in_bytes", "memory.oom_control"] : ["memory.max", "memory.events"];
  const folder = join("/sys/fs/cgroup", own, `flyball-${process.pid}-${process.hrtime.bigint()}`);
  try {
    mkdirSync(folder);
    writeFileSync(join(folder, limit), String(bytes));
  } catch {
    if (existsSync(folder)) rmdirSync(folder);
    return undefined;
  }
  const members = join(folder, "cgroup.procs");
  return {
    via: ["/bin/sh", "-c", 'echo $$ > "$0" && exec "$@"', members],
    kills: () => Number(/^oom_kill (\d+)/m.exec(readFileSync(join(folder, events), "utf8"))?.[1] ?? 0),
    async remove() {
      await until("the cgroup to empty", () => readFileSync(members, "utf8") === "");
      rmdirSync(folder);
    },
  };
}
