import { Refusal } from "./refusal.ts";

const patienceMs = 10_000;
const overdueMax = 32;

/**
 * Calls to the store outlast an outage, but whoever sent a request should hear of it. A call that is given up on goes
 * on by itself, so no more are taken while many are overdue.
 */
export class Patience {
  readonly #location: string;
  #overdue = 0;

  constructor(location: string) {
    this.#location = location;
  }

  async within<T>(call: () => Promise<T>, extraMs = 0): Promise<T> {
    if (this.#overdue >= overdueMax) throw this.#refusal();
    const answer = call();
    let timer: NodeJS.Timeout | undefined;
    const late = new Promise<never>((_, reject) => {
      timer = setTimeout(() => {
        this.#overdue++;
        void Promise.allSettled([answer]).then(() => this.#overdue--);
        reject(this.#refusal());
      }, patienceMs + extraMs);
    });
    return Promise.race([answer, late]).finally(() => clearTimeout(timer));
  }

  #refusal(): Refusal {
    return new Refusal(
      503,
      `the store ${this.#location} does not answer; what was asked may still happen once it does`,
    );
  }
}
