import { setTimeout as sleep } from "node:timers/promises";
import { SeededRandom } from "../sim/random.ts";

type Between = [leastMs: number, mostMs: number];

/** Keeps a node on each host, and strikes nodes and servers for as long as `raging` holds. */
export class Havoc {
  readonly counts: Record<string, number> = {};
  /** What each node that ended by itself had said. */
  readonly exits: string[] = [];
  /** A run that a navigator could not step may well go on at the next try, which must not hide the fault. */
  readonly setAside: string[] = [];
  readonly nodes;
  readonly #random = new SeededRandom(1);
  readonly #hosts;
  readonly #launch;
  readonly #raging;

  constructor(hosts, launch: (host, index: number) => unknown, raging: () => boolean) {
    this.#hosts = hosts;
    this.#launch = (index: number) => {
      const node = launch(hosts[index], index);
      node.child.stderr.on("data", (text) => text.includes("is set aside") && this.setAside.push(text));
      return node;
    };
    this.#raging = raging;
    this.nodes = hosts.map((_, index) => this.#launch(index));
  }

  /** One of the `faults` after each pause. */
  async harass(index: number, faults: ("SIGKILL" | "SIGSTOP" | "partition")[], pause: Between) {
    // Both sides of the lease period.
    const spell = () => sleep(this.#random.pick([300, 1500, 3000, 7000]));
    while (await this.#wait(pause)) {
      if (await this.#revive(index)) continue;
      const node = this.nodes[index];
      const fault = this.#count(this.#random.pick(faults));
      if (fault === "partition") await this.#hosts[index].cutOff(spell());
      else if (fault === "SIGKILL") this.nodes[index] = await node.kill().then(() => this.#launch(index));
      else await (node.child.kill("SIGSTOP"), spell()).then(() => node.child.kill("SIGCONT"));
    }
  }

  async repeat(name: string, pause: Between, strike: (random: SeededRandom) => unknown) {
    while (await this.#wait(pause)) {
      this.#count(name);
      await strike(this.#random);
    }
  }

  restart(postgres, pause: Between) {
    return this.repeat("restart", pause, (random) => postgres.down(random.pick(["fast", "crash"])).then(postgres.up));
  }

  async reviveAll() {
    for (const index of this.nodes.keys()) await this.#revive(index);
  }

  /** One that starts while a server is down says so and exits, as it should. A service manager starts it again. */
  async #revive(index: number) {
    const { child, ended } = this.nodes[index];
    if (child.exitCode === null && child.signalCode === null) return false;
    this.exits.push((await ended).stderr);
    this.nodes[index] = this.#launch(index);
    return true;
  }

  /** Says whether it still rages, and ends early if not. */
  async #wait(pause: Between) {
    const end = performance.now() + this.#random.between(...pause);
    while (this.#raging() && performance.now() < end) await sleep(Math.min(500, end - performance.now()));
    return this.#raging();
  }

  #count<T extends string>(fault: T) {
    this.counts[fault] = (this.counts[fault] ?? 0) + 1;
    return fault;
  }
}
