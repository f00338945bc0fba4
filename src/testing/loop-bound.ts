// Counts the iterations of all loops in one `testRun`, so that a loop with no end becomes an error and not a test that
// hangs. test-runner.ts calls it.
import { FlyballError } from "../values/errors.ts";
import { formatCount } from "../values/units.ts";
import { checkInteger } from "../workflow/options.ts";

/** A higher default would allow longer loops, but an endless loop would outlast a test runner's usual timeout. */
const defaultIterationsMax = 10_000;

export class LoopBound {
  #max: number;
  #count = 0;
  /** The loop that has begun the latest iteration, and the virtual time of that. */
  #latest = { loop: "", at: NaN };
  /** How many iterations in a row have begun at that same time. */
  #countAtOnce = 0;

  constructor(maxIterations: unknown = defaultIterationsMax) {
    this.#max = checkInteger(maxIterations, 1, "testRun: maxIterations");
  }

  onIteration(loop: string, at: number): void {
    this.#count++;
    this.#countAtOnce = at === this.#latest.at ? this.#countAtOnce + 1 : 1;
    this.#latest = { loop, at };
  }

  /** Lets the loops go on, because a cancel is about to end them. */
  lift(): void {
    this.#max = Infinity;
  }

  get isPassed(): boolean {
    return this.#count > this.#max;
  }

  /** Whether most iterations took no virtual time. Tasks take none, so a loop that never waits stops the clock. */
  get isClockStopped(): boolean {
    return this.#countAtOnce > this.#max / 2;
  }

  error(): FlyballError {
    return new FlyballError(
      `testRun: the loop "${this.#latest.loop}" has not ended, and the run's loops have begun more than ${formatCount(this.#max)} iterations. Let its \`until\` hold, give an earlier \`cancelAt\`, or raise \`maxIterations\``,
      { code: "STUCK" },
    );
  }
}
