// The attempt with the mode "lookup". It asks the task's `when`, and computes its cache key for the node to find.
import { leftOutBy } from "../../policy/map.ts";
import { decode, UNDEFINED } from "../../values/codec.ts";
import type { ElementSelection, OutcomeOf, PrecheckResult } from "../../workflow/attempt.ts";
import { selectElements } from "../child/invoke-batch.ts";
import { decodeNeeds, precheck, type CallResult, type TaskCall } from "../child/task-call.ts";
import { DiskView } from "./path-states.ts";
import { draftKey, keyOf, sourcesOf, withPlaceholders, type CacheHost } from "./task-key.ts";
import { findDeleted } from "./temporary-files.ts";

/** The look-ups that a worker got together share one view of the disk, which is newer than all their inputs. */
let sharedView: DiskView | undefined;

export function forgetDisk(): void {
  sharedView = undefined;
}

export function recentView({ item }: TaskCall, { files }: CacheHost): DiskView {
  return item ? new DiskView(files) : (sharedView ??= new DiskView(files));
}

interface Conditions {
  isSkipped?: boolean;
  selection?: ElementSelection;
  limit?: PrecheckResult;
}

/** Calls the task's `when`, and with `asksLimit` also its limit's key and cost. */
export async function askConditions(call: TaskCall, asksLimit: boolean): Promise<Conditions> {
  const { step, code, args } = call;
  const element = (): unknown[] => (step.list ? [decode(args[step.needs.length]!)] : []);
  if (!step.batch && code.when && !(await code.when(decodeNeeds(call), ...element()))) return { isSkipped: true };
  const selection = step.batch && code.when ? await selectElements(call) : undefined;
  if (!asksLimit || !step.limit?.computed) return { selection };
  const leftOut = selection && leftOutBy(selection);
  const selected = (): unknown[] =>
    leftOut ? [(element()[0] as unknown[]).filter((_, index) => !leftOut.has(index))] : element();
  // A batch of which nothing is selected calls no function, and so takes nothing of the limit.
  if (leftOut && (selected()[0] as unknown[]).length === 0) return { selection, limit: { key: "", cost: 0 } };
  const { key, cost } = (await precheck(call, () => [decodeNeeds(call), ...selected()]))
    .outcome as OutcomeOf<"precheck">;
  return { selection, limit: { key, cost } };
}

export async function lookUp(call: TaskCall, host: CacheHost): Promise<CallResult> {
  const { step, code } = call;
  const lacks = await host.offTheClock(findDeleted(call.args, host.files));
  try {
    let conditions: Conditions = {};
    // These functions may read their files. Of a deleted temporary file they see only the name, the size and the digest.
    if (code.when ?? step.limit?.computed)
      conditions = await askConditions(lacks ? withPlaceholders(call) : await host.stage(), true);
    if (conditions.isSkipped) return { outcome: { kind: "skipped" }, value: UNDEFINED };
    const draft = await draftKey(call, host, recentView(call, host), conditions.selection);
    const found = "unknown" in draft ? draft : { key: keyOf(draft), sources: sourcesOf(draft) };
    const needsWorker = !!(code.publish ?? step.cache?.temporary) || undefined;
    return { outcome: { kind: "key", ...found, precheck: conditions.limit, lacks, needsWorker }, value: UNDEFINED };
  } catch (error) {
    if (!lacks) throw error;
    return { outcome: { kind: "needs-files", ...lacks }, value: UNDEFINED };
  }
}
