import { timeoutOutcome } from "../../workflow/attempt.ts";
import type { Failure } from "../../values/failure.ts";
import { limits } from "../../values/limits.ts";
import type { Step } from "../../workflow/graph.ts";
import type { ItemEntry, ItemHistory } from "./entry.ts";
import { fromTaskId } from "../transport/protocol.ts";
import type { ProcessorLoss } from "../transport/host.ts";

export function historyOf(entry: ItemEntry): ItemHistory {
  return (entry.history ??= { restarts: 0, crashes: [], suspicions: 0, crashCounts: new Map(), isIsolated: false });
}

/**
 * Notes against the items that a lost processor held what they may have had to do with it. As in a run, a suspect goes
 * again alone, and only a crash that it has to itself counts towards its failure.
 */
export function attributeCrash(held: readonly ItemEntry[], loss: ProcessorLoss, steps: readonly Step[]): void {
  const { kind, cause, activeId, lastStartedId } = loss;
  for (const id of loss.timedOut ?? [])
    attributeCrash(held, { kind: "timeout", cause, activeId: id, lastStartedId }, steps);
  if (kind === "external") return;
  const id = activeId || (held.length === 1 ? lastStartedId : 0);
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
    for (const history of (suspect ? [suspect] : held).map(historyOf))
      history.isIsolated ||= !!suspect || ++history.suspicions > 1;
    return;
  }
  const history = historyOf(held[0]!);
  const culprit = suspect ? id : 0;
  const crashes = (history.crashCounts.get(culprit) ?? 0) + 1;
  history.crashCounts.set(culprit, crashes);
  history.isIsolated = true;
  if (crashes < limits.crashes) return;
  const error = { name: "Crash", message: `it crashed its process ${limits.crashes} times: the process ${cause}` };
  if (suspect) recordCrash(history, { step, part, error, final: true }, 1);
  else history.finalFailure = { task: "(input)", attempt: crashes, ...error };
}

/** After `allowed` mishaps the task has only its fallback left, so one more is the fallback's. */
function recordCrash(
  history: ItemHistory,
  crash: { step: number; part: number; error: Failure; final: boolean },
  allowed: number,
): void {
  const earlier = history.crashes.find(({ step, part }) => step === crash.step && part === crash.part);
  const count = (earlier?.count ?? 0) + 1;
  history.crashes = [
    ...history.crashes.filter((other) => other !== earlier),
    { ...crash, count, fallbackCrashed: count > allowed },
  ];
}
