// Counts the calls that a service refuses in a row, for `AdaptiveLimit` and its `Pacer`. A full service refuses every
// further call, while an unreliable one refuses calls at random. So only a streak that chance does not explain is a
// reason to slow down.

/**
 * The bounds on the length of a streak that counts. A longer streak ignores more noise, but lets more calls be refused.
 */
export const significantStreak = { min: 3, max: 8 };
/** The share of refusals is measured over about this many calls, and a streak counts if it is unlikely in so many. */
export const callsRemembered = 512;

export class RefusalStreak {
  /** When the latest streak began, how many calls it has refused, and the number of the last of them. */
  since = 0;
  refusals = 0;
  lastCall = -Infinity;
  readonly #recent = { streaks: 0, successes: 0 };

  /** How many more refusals would make the streak too long for chance. */
  get missing(): number {
    const { streaks, successes } = this.#recent;
    const chance = Math.min(0.5, (streaks - 1) / (successes + significantStreak.max));
    const needed = Math.ceil(Math.log(callsRemembered) / -Math.log(Math.max(0, chance)));
    return Math.min(significantStreak.max, Math.max(significantStreak.min, needed)) - this.refusals;
  }

  /** `call` is the call's number. */
  recordRefusal(call: number, now: number): void {
    if (call > this.lastCall + 1) {
      [this.since, this.refusals] = [now, 0];
      this.#recent.streaks++;
    }
    this.refusals++;
    this.lastCall = Math.max(this.lastCall, call);
  }

  recordSuccess(): void {
    const recent = this.#recent;
    if (++recent.successes < callsRemembered) return;
    recent.streaks /= 2;
    recent.successes /= 2;
  }

  /** Makes the next refusal begin a new streak. */
  end(): void {
    this.lastCall = -Infinity;
  }
}
