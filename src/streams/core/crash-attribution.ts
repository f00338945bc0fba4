// Decides which item or task caused the loss of a processor, and records that in the items' histories. The rules are
// those of runs (policy/): a suspected item restarts alone, and a crash counts towards its failure only if it ran
// alone. pipeline.ts calls it.
import { countCrash, crashOutcome } from "../../policy/crash.ts";
import { firstMode } from "../../policy/limit.ts";
import { nextAttempt } from "../../policy/retry.ts";
import { killedOutcome, type AttemptSpec, type OutcomeOf } from "../../workflow/attempt.ts";
import type { Step } from "../../workflow/graph.ts";
import type { ProcessorLoss } from "../transport/host.ts";
import { fromTaskId, type TaskIds } from "../transport/protocol.ts";
import type { ItemEntry, ItemHistory } from "./entry.ts";

export function historyOf(entry: ItemEntry): ItemHistory {
  return (entry.history ??= { restarts: 0, crashes: [], counts: {}, isIsolated: false });
}

/** `held` are the items that the lost processor had not finished. */
export function attributeCrash(held: readonly ItemEntry[], loss: ProcessorLoss, steps: readonly Step[]): void {
  // Each id packs a task's item, step and part, and 0 means no task. `activeId` was executing at the loss, and
  // `timedOut` were waiting past their timeouts.
  const { kind, cause, activeId, lastStartedId, scopeId = 0, timedOut = [] } = loss;
  const entryOf = (id: number): ItemEntry | undefined => held.find(({ item }) => id && fromTaskId(id).isOfItem(item));
  const suspectId = activeId || (held.length === 1 ? lastStartedId : 0);
  const suspectIds = { id: suspectId, scopeId };
  // A loss has either the kind "timeout" or tasks in `timedOut`, but never both.
  for (const ids of kind === "timeout" ? [suspectIds] : timedOut) {
    const entry = entryOf(ids.id);
    if (entry) recordOutcome(entry, ids, steps, killedOutcome(steps[fromTaskId(ids.id).step]!.timeoutMs!));
  }
  if (kind !== "crash") return;

  const suspect = entryOf(suspectId);
  for (const entry of held) {
    const history = historyOf(entry);
    const outcome = crashOutcome(cause, held.length, entry === suspect);
    // "alone" means that the processor held no other item. An isolated item restarts with no other item in flight.
    if (outcome.blame === "alone" && suspect) {
      history.isIsolated = true;
      recordOutcome(entry, suspectIds, steps, outcome);
      continue;
    }
    // No single task can be charged with this crash, so the whole item is. `countCrash` gives the new counts, or a
    // failure (with a `message`) after too many crashes. The counts have `alone` if the item must now run by itself.
    const counts = countCrash(history.counts, outcome);
    if ("message" in counts) history.finalFailure = { task: "(input)", attempt: history.restarts + 1, ...counts };
    else Object.assign(history.counts, counts);
    history.isIsolated ||= !!history.counts.alone;
  }
}

/**
 * Decides what follows for a task that crashed or blocked its processor: a retry, a fallback or a failure. The
 * processor that restarts the item carries out the decision.
 */
function recordOutcome(
  entry: ItemEntry,
  { id, scopeId }: TaskIds,
  steps: readonly Step[],
  outcome: OutcomeOf<"crashed" | "failed">,
): void {
  const history = historyOf(entry);
  const { step, part } = fromTaskId(id);
  const earlier = history.crashes.find(
    (crash) => crash.step === step && crash.part === part && crash.scopeId === scopeId,
  );
  // A "discarding" item is already waiting to restart, so that restart has been counted.
  const restarts = history.restarts - Number(entry.state === "discarding");
  // If the processor first had to judge an earlier timeout, the task has run again since, in the next attempt.
  const { unjudged, ...earlierSpec }: Partial<AttemptSpec> = earlier?.next.spec ?? {};
  // Each restart of the item since the task's last crash was one more attempt.
  const attempt = earlier ? earlierSpec.attempt! + Number(!!unjudged) + restarts - earlier.restarts : restarts + 1;
  // `mode` says whether the attempt is a check that comes before the task's own function. The run id only seeds the
  // jitter of the retry delay. The time is given as 0, because no rule for a crash or a timeout reads it.
  const spec = { mode: firstMode(steps[step]!), ...earlierSpec, runId: String(entry.item), attempt };
  const next = nextAttempt(steps[step]!, { step, part }, spec, outcome, 0);
  const others = history.crashes.filter((crash) => crash !== earlier);
  history.crashes = [...others, { step, part, scopeId, attempt, next, restarts: restarts + 1 }];
}
