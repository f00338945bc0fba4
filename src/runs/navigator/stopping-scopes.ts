// Finishes a scope that has stopped while its run goes on: a body that has lost its race, or an element that has failed
// and is to get its fallback. As for a failed run, its running tasks end first, and then its finished tasks are undone.
// `stopScope` (run-state.ts) begins that, and advance.ts calls this file whenever the scope has changed.
import { lostRaceError } from "../../policy/doubt.ts";
import { Arguments } from "./arguments.ts";
import { moveTask, type RunContext } from "./cached-run.ts";
import { log, startTask } from "./jobs.ts";
import { isUndoOwed } from "./owed-undos.ts";
import type { Scope } from "./scope.ts";
import { closeScope, endScope } from "./scopes.ts";
import { isStartable } from "./task-state.ts";
import { undoScope } from "./undo.ts";

/** Returns false if the scope waits for something in `ctx.missing`, or for room in a later batch. */
export function advanceStopping(ctx: RunContext, scope: Scope): boolean {
  const { run } = ctx;
  if (scope.inFlight > scope.undosInFlight) return true;
  const isUndone = undoScope(ctx, scope);
  if (!isUndone) return ctx.missing.length === 0 && ctx.bytesLeft >= 0;
  const isLoser = scope.block.verb === "race";
  if (isLoser && scope.owedUndos > 0) putOwedInDoubt(ctx, scope);
  if (scope.inFlight + scope.inDoubtCount > 0) return true;

  if (isLoser) closeScope(ctx, scope);
  else {
    const element = new Arguments().addStored(run, scope.address(scope.body.first));
    startTask(ctx, scope.partAddress, element, { mode: "fallback", error: scope.error });
    endScope(ctx, scope);
  }
  return true;
}

/**
 * A race ends only once its losers are undone. If a loser's task may have had its effect but has no result to undo, the
 * race must wait for a person, or the run would complete and hide that effect.
 */
function putOwedInDoubt(ctx: RunContext, loser: Scope): void {
  for (const address of loser.allTasksOf("work")) {
    if (!isUndoOwed(ctx.run, address) || !isStartable(ctx.run.taskOf(address))) continue;
    const error = lostRaceError(loser.block.name);
    log(ctx, address, 0, `${error.message}, and it may have had its effect`);
    moveTask(ctx, address, "doubt", { error });
  }
}
