import { plural } from "../values/units.ts";
import type { OptimizationStrategy, Split } from "./strategies.ts";

interface BalanceMemory {
  events: number;
  tasks: number;
  /** For how many decisions both spaces have been empty. */
  idleCount: number;
}

/** The spaces count as level while they differ by less than this for each slot. */
const tolerance = 4;
const idleDecisionsMin = 5;

/**
 * The rule of Heinis, Pautasso and Alonso: each slot has one role, and slots move towards the space that is larger or
 * growing. Free slots go first, all at once; those of the other role follow one at a time.
 */
export const balanceStrategy: OptimizationStrategy<BalanceMemory> = {
  optimize({ events, tasks, slots, nodes }, current, memory) {
    const before = memory ?? { events: events.waiting, tasks: tasks.waiting, idleCount: 0 };
    // Where each space will be at the next decision.
    const imbalance = 2 * events.waiting - before.events - (2 * tasks.waiting - before.tasks);
    const isBalanced = Math.abs(imbalance) < tolerance * slots;
    const idleCount = events.waiting + tasks.waiting === 0 ? before.idleCount + 1 : 0;
    const split = { navigators: Math.max(1, current.navigators), dispatchers: Math.max(1, current.dispatchers) };
    const free = Math.max(0, slots - split.navigators - split.dispatchers);

    const [to, from]: [keyof Split, keyof Split] =
      imbalance > 0 ? ["navigators", "dispatchers"] : ["dispatchers", "navigators"];
    const room = to === "navigators" ? nodes - split.navigators : Infinity;
    if (idleCount >= idleDecisionsMin) {
      if (events.busy < (split.navigators - 1) / 2) split.navigators--;
      if (tasks.busy < (split.dispatchers - 1) / 2) split.dispatchers--;
    } else if (free > 0 && (imbalance > 0 ? !isBalanced : tasks.waiting > 0)) {
      split[to] += Math.min(room, free, Math.ceil(Math.abs(imbalance) / tolerance));
    } else if (!isBalanced && split[from] > 1 && room > 0) {
      split[to]++;
      split[from]--;
    }
    const reason = `${plural(events.waiting, "event")} (before: ${before.events}) and ${plural(tasks.waiting, "task")} (before: ${before.tasks}) wait`;
    return {
      target: { ...split, exclusive: true, kill: true, reasons: { navigators: reason, dispatchers: reason } },
      memory: { events: events.waiting, tasks: tasks.waiting, idleCount },
    };
  },
};
