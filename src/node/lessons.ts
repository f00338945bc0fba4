import { setTimeout as sleep } from "node:timers/promises";
import { Admission, type Lesson } from "../dispatcher/admission.ts";
import type { Intake } from "../dispatcher/intake.ts";
import type { Lane } from "../dispatcher/lanes.ts";
import type { Decision, LaneReport, PoolView } from "../space/cluster.ts";
import type { Facts } from "../space/facts.ts";
import type { Space } from "../space/space.ts";
import { plural } from "../values/units.ts";

/** After this long a lesson says little of a service. */
const keptMs = 30 * 86_400_000;
const everyMs = 2000;

/** Whether the change is worth a write. */
function differs(a: number | undefined, b: number | undefined, factor: number): boolean {
  return a !== b && !(a! < factor * b! && b! < factor * a!);
}

/** Keeps what a node's admission has learned in the store, and records for `flyball why` what holds each task back. */
export class Lessons {
  readonly admission: Admission;
  readonly #space: Space;
  readonly #facts: Facts<Lesson>;
  readonly #stored: Map<string, Lesson>;
  readonly #told = new Map<string, number>();

  static async recall(space: Space, lanes: readonly Lane[]): Promise<Lessons> {
    const facts = space.facts<Lesson>("admission");
    const found = lanes.length > 0 ? await facts.list(lanes.map(({ signature }) => signature)) : [];
    const fresh = found.filter(({ at }) => Date.now() - at < keptMs);
    return new Lessons(space, facts, new Map(fresh.map(({ key, value }) => [key, value])));
  }

  private constructor(space: Space, facts: Facts<Lesson>, stored: Map<string, Lesson>) {
    this.#space = space;
    this.#facts = facts;
    this.#stored = new Map(stored);
    this.admission = new Admission(stored);
  }

  /** Nodes of other pools claim none of its work, but may call the same services. */
  see({ members, desired }: PoolView, pool: number, lease: number): void {
    const others = members.filter(({ id }) => id !== lease);
    const rivals = others.filter((other) => other.pool === pool && desired.nodes[other.id]?.dispatchers !== 0);
    this.admission.peers = {
      nodes: 1 + rivals.length,
      lanes: others.flatMap(({ report }) => report?.dispatcher.lanes ?? []),
    };
  }

  /** Runs until the signal. */
  async keep(intake: Intake, pool: number, node: string, signal: AbortSignal): Promise<void> {
    while (await sleep(everyMs, true, { signal, ref: false }).catch(() => false)) {
      if (intake.pinned) continue;
      const waiting = intake.left === "nothing" ? [] : intake.laneReports;
      const decisions = waiting.flatMap((lane) => this.#explain(lane, node));
      await this.save();
      if (decisions.length > 0 && !signal.aborted) await this.#space.cluster.record(pool, decisions);
    }
  }

  async save(): Promise<void> {
    const news: [string, Lesson][] = [];
    for (const { signature, lesson } of this.admission.valves) {
      if (!lesson) continue;
      const old = this.#stored.get(signature);
      const floors = { limit: 0, baseMs: 1, cores: 0.05, bytes: 2 ** 23 };
      const changed = (key: keyof typeof floors): boolean =>
        differs((lesson[key] ?? 0) + floors[key], (old![key] ?? 0) + floors[key], 1.2);
      if (old?.tight === lesson.tight && !(["limit", "baseMs", "cores", "bytes"] as const).some(changed)) continue;
      this.#stored.set(signature, lesson);
      news.push([signature, lesson]);
    }
    await this.#facts.put(news);
  }

  #explain({ signature, workflow, task, limit, inFlight, reason }: LaneReport, node: string): Decision[] {
    const before = this.#told.get(signature);
    if (inFlight < limit / 2 || (before !== undefined && !differs(before + 2, limit + 2, 1.6))) return [];
    this.#told.set(signature, limit);
    const count = `${plural(limit, "task")} "${task}" of "${workflow}" at once${before === undefined ? "" : ` (before: ${before})`}`;
    const text = `${node} admits ${count}, because ${reason ?? "they mostly wait, and neither refusals nor latency speak against it"}`;
    return [{ kind: "admit", text, figures: { limit, inFlight } }];
  }
}
