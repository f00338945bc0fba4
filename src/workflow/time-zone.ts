// The offsets of a time zone from UTC, and the moments at which they change. Schedules use them to turn the local
// times of a cron line into real times.

/** No zone changes its offset and changes it back within this time. */
const searchStepMs = 7 * 86_400_000;

/** Making a format takes about a hundred times as long as using it. Names ignore case, so there are only so many. */
const formats = new Map<string, Intl.DateTimeFormat>();

export class TimeZone {
  readonly #format: Intl.DateTimeFormat;

  /** Throws a RangeError if the name is not known. */
  constructor(name: string) {
    const key = name.toLowerCase();
    this.#format = formats.get(key) ?? new Intl.DateTimeFormat("en", { timeZone: name, timeZoneName: "longOffset" });
    formats.set(key, this.#format);
  }

  /** How far the local clock is ahead of UTC at the time. */
  offsetMs(time: number): number {
    const [, sign, hours = 0, minutes = 0, seconds = 0] =
      /GMT(?:([+-])(\d+):(\d+)(?::(\d+))?)?$/.exec(this.#format.format(time)) ?? [];
    return (sign === "-" ? -1000 : 1000) * (3600 * Number(hours) + 60 * Number(minutes) + Number(seconds));
  }

  /**
   * The first moment after `after`, and no later than `upTo`, that has a different offset. The search moves a week at a
   * time, and then bisects the week that holds the change.
   */
  nextChange(after: number, upTo: number): number | undefined {
    const offsetMs = this.offsetMs(after);
    for (let low = after; low < upTo; low += searchStepMs) {
      let high = Math.min(upTo, low + searchStepMs);
      if (this.offsetMs(high) === offsetMs) continue;
      while (high - low > 1) {
        const middle = Math.floor((low + high) / 2);
        if (this.offsetMs(middle) === offsetMs) low = middle;
        else high = middle;
      }
      return high;
    }
    return undefined;
  }
}
