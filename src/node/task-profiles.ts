import { setTimeout as sleep } from "node:timers/promises";
import { Admission, type TaskProfile } from "../admission/admission.ts";
import type { JobClaimer } from "../runs/dispatcher/job-claimer.ts";
import type { TaskQueue } from "../runs/dispatcher/task-queues.ts";
import type { DecisionRecord, TaskQueueReport, PoolView } from "../store/cluster.ts";
import type { KeyValueEntry, KeyValueStore } from "../store/key-value.ts";
import { SHARED_POOL } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { plural } from "../values/units.ts";

/** After this long a lesson says little of a service. */
const ttlMs = 30 * 86_400_000;
/** A lesson that still holds is stored again after this long, so that it does not expire. */
const renewMs = 86_400_000;
const checkMs = 1000;
const checksPerSave = 2;

/** Whether the change is worth a write. */
function differs(a: number | undefined, b: number | undefined, factor: number): boolean {
  return a !== b && !(a! < factor * b! && b! < factor * a!);
}

/** Keeps what a node's admission has learned in the store, and records for `flyball why` what holds each task back. */
export class TaskProfiles {
  readonly admission: Admission;
  readonly #store: Store;
  readonly #facts: KeyValueStore<TaskProfile>;
  readonly #stored: Map<string, KeyValueEntry<TaskProfile>>;
  readonly #reported = new Map<string, { limit: number; causes: string[] }>();

  static async load(store: Store, queues: readonly TaskQueue[]): Promise<TaskProfiles> {
    const facts = store.keyValues<TaskProfile>("admission");
    const found = queues.length > 0 ? await facts.list(queues.map(({ signature }) => signature)) : [];
    const fresh = found.filter(({ at }) => Date.now() - at < ttlMs);
    return new TaskProfiles(store, facts, fresh);
  }

  private constructor(store: Store, facts: KeyValueStore<TaskProfile>, stored: KeyValueEntry<TaskProfile>[]) {
    this.#store = store;
    this.#facts = facts;
    this.#stored = new Map(stored.map((fact) => [fact.key, fact]));
    this.admission = new Admission(new Map(stored.map(({ key, value }) => [key, value])));
  }

  /** Nodes of other pools claim none of its work, but may call the same services. */
  updatePeers({ members, desired }: PoolView, pool: number, lease: number): void {
    const others = members.filter(({ id }) => id !== lease);
    const graphs = new Set(members.find(({ id }) => id === lease)?.info.graphs);
    const peers = others.filter(({ id, pool: otherPool, info }) =>
      otherPool === pool
        ? desired.nodes[id]?.dispatchers !== 0
        : otherPool !== SHARED_POOL && info.graphs.some((hash) => graphs.has(hash)),
    );
    this.admission.setPeers(
      1 + peers.length,
      others.flatMap(({ report }) => report?.dispatcher.lanes ?? []),
    );
  }

  /** Runs until the signal. */
  async run(claimer: JobClaimer, pool: number, node: string, signal: AbortSignal): Promise<void> {
    for (let checks = 1; await sleep(checkMs, true, { signal, ref: false }).catch(() => false); checks++) {
      if (claimer.pinned) continue;
      const decisions = claimer.queueReports.flatMap((report) => this.#explain(report, node));
      if (decisions.length > 0) await this.#store.cluster.saveDecisions(pool, decisions);
      if (checks % checksPerSave === 0 && !signal.aborted) await this.save();
    }
  }

  async save(): Promise<void> {
    const changed: [string, TaskProfile][] = [];
    for (const { signature, profile } of this.admission.limiters) {
      const old = this.#stored.get(signature);
      if (!profile || (old && Date.now() - old.at < renewMs && isSimilar(profile, old.value))) continue;
      this.#stored.set(signature, { key: signature, value: profile, at: Date.now() });
      changed.push([signature, profile]);
    }
    await this.#facts.put(changed);
  }

  #explain(
    { signature, workflow, task, limit, inFlight, held, reason }: TaskQueueReport,
    node: string,
  ): DecisionRecord[] {
    const before = this.#reported.get(signature);
    const cause = reason?.replace(/[\d.]+/g, "") ?? "";
    const hasMoved = !before || differs(before.limit + 2, limit + 2, 1.6);
    if (!held || limit === 0 || (!hasMoved && (!reason || before.causes.includes(cause)))) return [];
    this.#reported.set(
      signature,
      hasMoved ? { limit, causes: [cause] } : { ...before, causes: [...before.causes, cause] },
    );
    const count = `${plural(limit, "task")} "${task}" of "${workflow}" at once${before && hasMoved ? ` (before: ${before.limit})` : ""}`;
    const why = reason
      ? `and no more, because ${reason}`
      : "because they mostly wait, and neither refusals nor latency speak against it";
    return [{ kind: "admit", text: `${node} admits ${count}, ${why}`, figures: { limit, inFlight } }];
  }
}

function isSimilar(a: TaskProfile, b: TaskProfile): boolean {
  const floors = { limit: 0, baseMs: 1, cores: 0.05, thread: 0.02, bytes: 2 ** 23 };
  const hasChanged = (key: keyof typeof floors): boolean =>
    differs((a[key] ?? 0) + floors[key], (b[key] ?? 0) + floors[key], 1.2);
  return (
    a.tight === b.tight && a.calls === b.calls && !(Object.keys(floors) as (keyof typeof floors)[]).some(hasChanged)
  );
}
