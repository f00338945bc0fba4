// Says what a run waits for that has not begun: its time, the end of its debounce, or its turn. why.ts calls it.
import type { RunRecord } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { formatDuration, formatTime } from "../values/units.ts";

export interface HoldReason {
  kind: "start-time" | "debounce" | "serial";
  /** The run that has the turn. */
  run?: string;
  text: string;
}

/** Returns nothing if the wait is over, and only the navigator's next decision is missing. */
export async function holdReasons(store: Store, { id, key, hold, rules = {} }: RunRecord): Promise<HoldReason[]> {
  if (!hold) return [];
  if (hold === "turn") {
    const run = await store.holds.firstInQueue(rules.serial!);
    if (run === undefined || run === id) return [];
    return [
      { kind: "serial", run, text: `it waits behind the run ${run}, which has the same serial key "${rules.serial}"` },
    ];
  }
  const [dueAt = 0, now] = await Promise.all([store.holds.dueAt(key), store.clock.now()]);
  if (dueAt <= now) return [];
  const time = `${formatTime(dueAt)} (in ${formatDuration(dueAt - now)})`;
  if (hold === "time") return [{ kind: "start-time", text: `it waits for its time, which is ${time}` }];
  const text = `it waits for its debounce to end, at ${time} unless another start with the key "${rules.debounce!.key}" comes`;
  return [{ kind: "debounce", text }];
}
