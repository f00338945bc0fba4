// What the start options promise, written down without the store's logic. callers.ts tells it of each start and retry,
// and it checks the answers and the order of the work.
import assert from "node:assert/strict";
import { isFinished, type NewRun, type RunRecord, type RunState } from "../../src/store/records.ts";
import type { StartRules } from "../../src/store/start-rules.ts";
import { decode } from "../../src/values/codec.ts";

interface ModelRun {
  id: string;
  tenant: string | undefined;
  rules: StartRules;
  input: unknown;
  startedAt: number;
  /** When the last start with its debounce key came. */
  lastStartAt: number;
  wasRetried: boolean;
}

function debounceEnd({ rules: { debounce }, startedAt, lastStartAt }: ModelRun): number {
  return debounce ? Math.min(lastStartAt + debounce.waitMs, startedAt + (debounce.maxWaitMs ?? Infinity)) : 0;
}

export class KeyModel {
  /** In the order in which they were started. */
  readonly #runs = new Map<string, ModelRun>();
  /** By the id of a start: the run that it got, if the start changed the store. A repeat must get the same. */
  readonly #answers = new Map<string, string>();

  /** `answer` is the id of the run that the start got, and `states` has the runs that existed just before. */
  checkStart(
    start: NewRun,
    { id: answer, isRefused }: { id: string; isRefused: boolean },
    states: ReadonlyMap<string, RunState>,
    now: number,
  ): void {
    const { id, tenant, rules = {} } = start;
    if (this.#answers.has(id))
      return assert.equal(answer, this.#answers.get(id), `the repeat of ${id} got another run`);
    const holder = this.#holderFor(rules, states, now);
    assert.equal(answer, holder?.id ?? id, `the start ${id} got the wrong run`);
    assert.equal(
      isRefused,
      !!holder && holder.tenant !== tenant,
      `the start ${id} must be refused only for another tenant`,
    );
    if (isRefused || (holder && !rules.debounce)) return;
    this.#answers.set(id, answer);
    const latest = { input: decode(start.original!), lastStartAt: now };
    if (holder) Object.assign(holder, latest);
    else this.#runs.set(id, { id, tenant, rules, startedAt: now, wasRetried: false, ...latest });
  }

  #holderFor(
    { unique, debounce }: StartRules,
    states: ReadonlyMap<string, RunState>,
    now: number,
  ): ModelRun | undefined {
    const unfinished = [...this.#runs.values()].filter(({ id }) => !isFinished(states.get(id) ?? "completed"));
    if (unique !== undefined) return unfinished.find(({ rules }) => rules.unique === unique);
    const last = debounce && unfinished.findLast(({ rules }) => rules.debounce?.key === debounce.key);
    return last && states.get(last.id) === "running" && now < debounceEnd(last) ? last : undefined;
  }

  noteRetry(id: string): void {
    this.#runs.get(id)!.wasRetried = true;
  }

  /** Called after every step. `working` has the keys of the runs that have a job. */
  checkWork(records: readonly RunRecord[], working: ReadonlySet<number>, now: number): void {
    const unfinished = records.filter(({ state }) => !isFinished(state));
    const uniqueKeys = unfinished.flatMap(({ rules }) => rules!.unique ?? []);
    assert.equal(new Set(uniqueKeys).size, uniqueKeys.length, "two unfinished runs hold one unique key");
    for (const { key, id } of records.filter(({ key }) => working.has(key))) {
      const run = this.#runs.get(id)!;
      const { at = 0, delayMs = 0, serial } = run.rules;
      assert(now >= Math.max(at, run.startedAt + delayMs, debounceEnd(run)), `${id} began early`);
      if (serial === undefined) continue;
      for (const other of unfinished.filter((other) => other.key !== key && other.rules!.serial === serial)) {
        assert(!working.has(other.key), `${id} and ${other.id} work at once`);
        const { rules, wasRetried } = this.#runs.get(other.id)!;
        const queuedAtOnce = !wasRetried && (rules.at ?? rules.delayMs ?? rules.debounce) === undefined;
        assert(!queuedAtOnce || other.key > key || other.state !== "running", `${id} has overtaken ${other.id}`);
      }
    }
  }

  checkOutput(id: string, output: unknown): void {
    assert.equal(output, this.#runs.get(id)!.input, `${id} did not get the last input`);
  }
}
