// Finds the stored files that no step can read once a scope inside a block has ended, so that a long `each` does not
// keep the files of all its elements until the item is committed. The owner deletes them, unless something else holds them.
import type { Encoded } from "../../values/codec.ts";
import { setsMentionedIn } from "../../values/file-table.ts";
import type { ToOwner } from "../transport/protocol.ts";
import type { Scope } from "./state.ts";

/** A task of the scope has stored these sets, or has got them from the cache. A set is listed once for each such task. */
export function addSets(scope: Scope, sets: readonly string[]): void {
  if (scope.block) for (const set of sets) (scope.sets ??= []).push(set);
}

/** Only the scope's output leaves it, so the sets in the output now belong to the scope around it. */
export function releaseSets(scope: Scope, output: Encoded | null, send: (message: ToOwner) => void): void {
  if (!scope.sets) return;
  const kept = output ? setsMentionedIn(output) : new Set();
  const unused = scope.sets.filter((set) => !kept.has(set));
  addSets(
    scope.block!.scope,
    scope.sets.filter((set) => kept.has(set)),
  );
  if (unused.length > 0) send(["files-unused", scope.item.number, unused]);
}
