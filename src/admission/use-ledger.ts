// Measures how much of one resource each of its users has had, such as the tenants' time on a node's cores. It is pure,
// and `GroupShares` keeps one ledger for each resource.
//
// This is the virtual time of fair queueing. Each priority has a floor, which follows the least use among those who wait.
// A user counts as having used at least that much, so nobody saves up credit while idle, and a user at the floor can be
// forgotten.

/** The amount of the resource that one user has used, above the floor. */
export interface Use {
  /** This includes what running tasks have used so far. */
  usedMs: number;
  /** The time that the user's tasks in flight are still expected to use. */
  pendingMs: number;
  /** The time that the user's next task is expected to use. */
  taskMs: number;
  /** When one of its tasks last began. */
  servedAt: number;
}

/** A task in flight. The caller hands it back when the task ends. */
export interface Charge {
  readonly user: User;
  readonly beganAt: number;
  readonly rate: number;
  readonly pendingMs: number;
}

type UserKey = number | string;

/** The users of one priority. `highestMs` is the most use that any of them had when one of its tasks ended. */
interface Level {
  floorMs: number;
  highestMs: number;
}

interface User {
  readonly level: Level;
  /** The use at the time `at`. It grows by `rate` in each millisecond. */
  usedMs: number;
  at: number;
  rate: number;
  pendingMs: number;
  tasks: number;
  /** A moving average of what its tasks have used. */
  taskMs: number | undefined;
  servedAt: number;
}

/**
 * The most idle users that a ledger keeps when it is tidied. Beyond that, those who are least ahead are forgiven. More
 * would be fairer among that many tenants, but each takes about 200 bytes.
 */
export const idleUsersMax = 16_384;
/** A ledger with fewer users is never tidied, so it also remembers how long their tasks take. */
const tidyFrom = 1024;
/** The newest task has this weight in the average. */
const smoothing = 0.25;

export class UseLedger {
  #users = new Map<UserKey, User>();
  #levels = new Map<number, Level>();
  #tidyAt = tidyFrom;
  /** The average over all users, for those who have no task measured yet. */
  #taskMs: number | undefined;

  get size(): number {
    return this.#users.size;
  }

  useOf(key: UserKey, now: number): Use {
    const user = this.#users.get(key);
    const taskMs = user?.taskMs ?? this.#taskMs ?? 1;
    if (!user) return { usedMs: 0, pendingMs: 0, taskMs, servedAt: -Infinity };
    return { usedMs: update(user, now), pendingMs: user.pendingMs, taskMs, servedAt: user.servedAt };
  }

  tasksOf(key: UserKey): number {
    return this.#users.get(key)?.tasks ?? 0;
  }

  /**
   * Records that a task is claimed. It uses `rate` of the resource while it runs. A task that `isPrefetched` spends most
   * of its time in a worker's queue, so it is not charged as time passes, unless its user's tasks are of unknown length.
   */
  begin(key: UserKey, priority: number, now: number, rate: number, isPrefetched = false): Charge {
    const user = this.#users.get(key) ?? this.#addUser(key, priority, now);
    update(user, now);
    if (isPrefetched && user.taskMs !== undefined) rate = 0;
    // On average, a task that is charged as it runs still has half of its use to come.
    const pendingMs = (user.taskMs ?? this.#taskMs ?? 1) / (rate > 0 ? 2 : 1);
    user.rate += rate;
    user.pendingMs += pendingMs;
    user.tasks++;
    user.servedAt = now;
    return { user, beganAt: now, rate, pendingMs };
  }

  /** Replaces the estimates with what the task has really used. That is undefined if the task never began. */
  end({ user, beganAt, rate, pendingMs }: Charge, now: number, usedMs: number | undefined): void {
    update(user, now);
    user.usedMs += (usedMs ?? 0) - rate * (now - beganAt);
    user.level.highestMs = Math.max(user.level.highestMs, user.usedMs);
    // Exact zeros keep rounding errors from adding up.
    const isLast = --user.tasks === 0;
    user.rate = isLast ? 0 : user.rate - rate;
    user.pendingMs = isLast ? 0 : user.pendingMs - pendingMs;
    if (usedMs === undefined) return;
    user.taskMs = average(user.taskMs, usedMs);
    this.#taskMs = average(this.#taskMs, usedMs);
  }

  /**
   * `usedMs` is the least use among the users of this priority who still wait. It is Infinity if none waits. Nobody has
   * then lost anything to the others' use, so that use is forgiven.
   */
  raiseFloor(priority: number, usedMs: number): void {
    const level = this.#levels.get(priority);
    if (level) level.floorMs = usedMs < Infinity ? level.floorMs + usedMs : Math.max(level.floorMs, level.highestMs);
  }

  #addUser(key: UserKey, priority: number, now: number): User {
    if (this.#users.size >= this.#tidyAt) this.#tidy(now);
    let level = this.#levels.get(priority);
    if (!level) this.#levels.set(priority, (level = { floorMs: 0, highestMs: 0 }));
    const user = { level, usedMs: 0, at: now, rate: 0, pendingMs: 0, tasks: 0, taskMs: undefined, servedAt: now };
    this.#users.set(key, user);
    return user;
  }

  /** Forgets idle users who are at the floor. The next time comes when the ledger has doubled, so the cost is constant. */
  #tidy(now: number): void {
    const all = [...this.#users];
    const ahead = all.filter(([, user]) => user.tasks === 0 && update(user, now) > 0);
    if (ahead.length > idleUsersMax)
      ahead.sort(([, a], [, b]) => update(b, now) - update(a, now)).length = idleUsersMax;
    this.#users = new Map([...all.filter(([, user]) => user.tasks > 0), ...ahead]);
    const levels = new Set(Array.from(this.#users.values(), (user) => user.level));
    this.#levels = new Map([...this.#levels].filter(([, level]) => levels.has(level)));
    this.#tidyAt = Math.max(tidyFrom, 2 * this.#users.size);
  }
}

/** Brings the user's use up to date, and returns how far it is above the floor. */
function update(user: User, now: number): number {
  user.usedMs = Math.max(user.level.floorMs, user.usedMs + user.rate * (now - user.at));
  user.at = now;
  return user.usedMs - user.level.floorMs;
}

function average(before: number | undefined, value: number): number {
  return before === undefined ? value : before + smoothing * (value - before);
}
