// Lets a run begin that was started with `at`, `serial` or `debounce`. While a run has a hold, it takes its signals and
// can be cancelled, but it starts no step. step.ts and run-state.ts call this, and store/holds.ts has the SQL.
import { isFinished, type RunState } from "../../store/records.ts";
import type { Hold, HoldChange } from "../../store/start-rules.ts";
import type { RunContext } from "./cached-run.ts";

function changeHold({ run, changes }: RunContext, action: HoldChange["action"], hold: Hold | undefined): void {
  const usesQueue = action !== "begin" && action !== "end-debounce";
  changes.holds.push({ run: run.key, action, serial: usesQueue ? run.header.rules?.serial : undefined });
  run.hold = hold;
}

/** A run that is cancelled keeps its timer, so that a retry cannot start it early. */
export function onStartDue(ctx: RunContext): void {
  const { hold, state, header } = ctx.run;
  // Only the store knows whether another start has come. It sends the next "start-due" event in either case.
  if (hold === "debounce") changeHold(ctx, "end-debounce", hold);
  else if (hold === "turn") changeHold(ctx, "check", hold);
  else if (hold && header.rules?.serial !== undefined && !isFinished(state)) changeHold(ctx, "queue", "turn");
  else if (hold) changeHold(ctx, "begin", undefined);
}

/** Called when the run gets its turn. A run that is cancelled no longer waits for its turn either. */
export function endWaitForTurn(ctx: RunContext): void {
  if (ctx.run.hold === "turn") changeHold(ctx, "begin", undefined);
}

/** Called before a run changes its state. It frees its serial key when it ends, and queues again when it is retried. */
export function updateSerialQueue(ctx: RunContext, next: RunState): void {
  const { hold, state, header } = ctx.run;
  if (header.rules?.serial === undefined || (hold && hold !== "turn")) return;
  if (isFinished(next)) changeHold(ctx, "leave", undefined);
  else if (isFinished(state)) changeHold(ctx, "queue-last", "turn");
}
