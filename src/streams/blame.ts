import { timeoutOutcome } from "../worker/child/attempt.ts";
import type { Failure } from "../values/failure.ts";
import { limits } from "../values/limits.ts";
import type { Step } from "../workflow/graph.ts";
import type { Entry, Past } from "./entry.ts";
import { fromTaskId } from "./letters.ts";
import type { Loss } from "./site.ts";

export function historyOf(entry: Entry): Past {
  return (entry.past ??= { restarts: 0, crashes: [], suspicions: 0, crashCounts: new Map(), isIsolated: false });
}

/**
 * Notes against the items that a lost processor held what they may have had to do with it. As in a run, a suspect goes
 * again alone, and only a crash that it has to itself counts towards its failure.
 */
export function attributeCrash(held: readonly Entry[], loss: Loss, steps: readonly Step[]): void {
  const { kind, cause, holder, begun } = loss;
  for (const id of loss.timedOut ?? []) attributeCrash(held, { kind: "timeout", cause, holder: id, begun }, steps);
  if (kind === "cut") return;
  const id = holder || (held.length === 1 ? begun : 0);
  const { isOfItem, step, part } = fromTaskId(id);
  const suspect = id === 0 ? undefined : held.find(({ item }) => isOfItem(item));

  if (kind === "timeout") {
    if (!suspect) return;
    const { timeoutMs, retries } = steps[step]!;
    const { error } = timeoutOutcome(timeoutMs!) as { error: Failure };
    return recordCrash(historyOf(suspect), { step, part, error, final: false }, (retries?.count ?? 0) + 1);
  }
  if (held.length !== 1) {
    // One bystander in a thousand need not go alone; one that stands by twice, with no other suspect, must.
    for (const past of (suspect ? [suspect] : held).map(historyOf)) past.isIsolated ||= !!suspect || ++past.suspicions > 1;
    return;
  }
  const past = historyOf(held[0]!);
  const culprit = suspect ? id : 0;
  const crashes = (past.crashCounts.get(culprit) ?? 0) + 1;
  past.crashCounts.set(culprit, crashes);
  past.isIsolated = true;
  if (crashes < limits.crashes) return;
  const error = { name: "Crash", message: `it crashed its process ${limits.crashes} times: the process ${cause}` };
  if (suspect) recordCrash(past, { step, part, error, final: true }, 1);
  else past.finalFailure = { task: "(input)", attempt: crashes, ...error };
}

/** After `allowed` mishaps the task has only its fallback left, so one more is the fallback's. */
function recordCrash(past: Past, crash: { step: number; part: number; error: Failure; final: boolean }, allowed: number): void {
  const earlier = past.crashes.find(({ step, part }) => step === crash.step && part === crash.part);
  const count = (earlier?.count ?? 0) + 1;
  past.crashes = [...past.crashes.filter((other) => other !== earlier), { ...crash, count, fallbackCrashed: count > allowed }];
}
