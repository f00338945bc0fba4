import { timeoutOutcome } from "../worker/child/attempt.ts";
import type { Failure } from "../values/failure.ts";
import { limits } from "../values/limits.ts";
import type { Step } from "../workflow/graph.ts";
import type { Entry, Past } from "./entry.ts";
import { fromTraceId } from "./letters.ts";
import type { Loss } from "./site.ts";

export function pastOf(entry: Entry): Past {
  return (entry.past ??= { replays: 0, mishaps: [], strikes: 0, crashes: new Map(), alone: false });
}

/**
 * Notes against the items that a lost processor held what they may have had to do with it. As in a run, a suspect goes
 * again alone, and only a crash that it has to itself counts towards its failure.
 */
export function blame(held: readonly Entry[], loss: Loss, steps: readonly Step[]): void {
  const { kind, cause, holder, begun } = loss;
  for (const id of loss.timedOut ?? []) blame(held, { kind: "timeout", cause, holder: id, begun }, steps);
  if (kind === "cut") return;
  const id = holder || (held.length === 1 ? begun : 0);
  const { isOf, step, part } = fromTraceId(id);
  const suspect = id === 0 ? undefined : held.find(({ item }) => isOf(item));

  if (kind === "timeout") {
    if (!suspect) return;
    const { timeoutMs, retries } = steps[step]!;
    const { error } = timeoutOutcome(timeoutMs!) as { error: Failure };
    return note(pastOf(suspect), { step, part, error, final: false }, (retries?.count ?? 0) + 1);
  }
  if (held.length !== 1) {
    // One bystander in a thousand need not go alone; one that stands by twice, with no other suspect, must.
    for (const past of (suspect ? [suspect] : held).map(pastOf)) past.alone ||= !!suspect || ++past.strikes > 1;
    return;
  }
  const past = pastOf(held[0]!);
  const culprit = suspect ? id : 0;
  const crashes = (past.crashes.get(culprit) ?? 0) + 1;
  past.crashes.set(culprit, crashes);
  past.alone = true;
  if (crashes < limits.crashes) return;
  const error = { name: "Crash", message: `it crashed its process ${limits.crashes} times: the process ${cause}` };
  if (suspect) note(past, { step, part, error, final: true }, 1);
  else past.doom = { task: "(input)", attempt: crashes, ...error };
}

/** After `allowed` mishaps the task has only its fallback left, so one more is the fallback's. */
function note(past: Past, what: { step: number; part: number; error: Failure; final: boolean }, allowed: number): void {
  const earlier = past.mishaps.find(({ step, part }) => step === what.step && part === what.part);
  const count = (earlier?.count ?? 0) + 1;
  past.mishaps = [...past.mishaps.filter((one) => one !== earlier), { ...what, count, hopeless: count > allowed }];
}
