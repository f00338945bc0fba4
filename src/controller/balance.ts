// `balance` is one of the rules for choosing the counts of the roles (optimization strategies). It comes from the paper
// by Heinis, Pautasso and Alonso. It divides the slots between navigators and dispatchers by comparing their two
// queues: the waiting events and the waiting tasks. `decideRoles` calls it if the user has chosen it. Events are the
// navigators' work, and `dispatchers` is a number of slots that run tasks.
import { describeWaiting } from "./describe.ts";
import type { OptimizationStrategy } from "./strategies.ts";

interface BalanceMemory {
  events: number;
  tasks: number;
  /** The number of decisions in a row at which nothing was waiting. */
  idleCount: number;
}

/**
 * The two queues count as balanced while they differ by less than this number times the pool's slots. A lower value
 * reacts sooner, and changes roles more often.
 */
const tolerance = 4;
/** Roles shrink after this many idle decisions in a row. A lower value frees slots sooner, but also in short pauses. */
const idleDecisionsMin = 5;

/**
 * Each slot has one role, and slots move to the role whose queue is longer or growing. Free slots move first, all at
 * once. Slots of the other role follow one at a time.
 */
export const balanceStrategy: OptimizationStrategy<BalanceMemory> = {
  optimize({ events, tasks, slots, nodes }, current, memory) {
    const before = memory ?? { events: events.waiting, tasks: tasks.waiting, idleCount: 0 };
    // Each queue's length is predicted for the next decision, as its length now plus its last change. A positive
    // imbalance means that more events than tasks will wait.
    const imbalance = 2 * events.waiting - before.events - (2 * tasks.waiting - before.tasks);
    const isBalanced = Math.abs(imbalance) < tolerance * slots;
    const idleCount = events.waiting + tasks.waiting === 0 ? before.idleCount + 1 : 0;
    const split = { navigators: Math.max(1, current.navigators), dispatchers: Math.max(1, current.dispatchers) };
    const free = Math.max(0, slots - split.navigators - split.dispatchers);

    const to = imbalance > 0 ? "navigators" : "dispatchers";
    const from = imbalance > 0 ? "dispatchers" : "navigators";
    // A node has at most one navigator.
    const room = to === "navigators" ? nodes - split.navigators : Infinity;
    if (idleCount >= idleDecisionsMin) {
      // `busy` is how many slots the work keeps busy. A role gives up a slot if the rest would be less than half busy.
      if (events.busy < (split.navigators - 1) / 2) split.navigators--;
      if (tasks.busy < (split.dispatchers - 1) / 2) split.dispatchers--;
    } else if (free > 0 && (imbalance > 0 ? !isBalanced : tasks.waiting > 0)) {
      // The role gains one free slot for every `tolerance` events or tasks of imbalance.
      split[to] += Math.min(room, free, Math.ceil(Math.abs(imbalance) / tolerance));
    } else if (!isBalanced && split[from] > 1 && room > 0) {
      split[to]++;
      split[from]--;
    }
    const reason = `${describeWaiting(events.waiting, "event")} and ${describeWaiting(tasks.waiting, "task")}`;
    return {
      // `exclusive`: a navigator has a slot to itself. `kill`: a slot is freed by killing its tasks, if they are safe
      // to kill.
      target: { ...split, exclusive: true, kill: true, reasons: { navigators: reason, dispatchers: reason } },
      memory: { events: events.waiting, tasks: tasks.waiting, idleCount },
    };
  },
};
