import * as actions from "../client/cancel.ts";
import { findRun } from "../client/find-runs.ts";
import { retryRun, retryAll, type RetryResult, type RetryOptions } from "../client/retry.ts";
import { sendSignal } from "../client/signal.ts";
import { shellQuote } from "../client/shell-quote.ts";
import { summarizeRun } from "../client/status.ts";
import { cancelStream } from "../client/stored-streams.ts";
import { liveMembers, startNodeHint } from "../client/members.ts";
import type { RunRecord } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { InputError } from "../values/errors.ts";
import { parseJson } from "../values/json.ts";
import { plural } from "../values/units.ts";
import { warnOfCodeChange } from "./existing-runs.ts";
import { openExistingStore, isStream, resolveId, runPages } from "./lookup.ts";
import type { CommonOptions } from "./options.ts";
import { print, printJson, notice, sanitize } from "./terminal.ts";

const cancelNoticeMs = 3000;

/** Says what was done, and what to do next if no node is there to carry it on. */
async function printOutcome(
  store: Store,
  { json }: CommonOptions,
  fields: object,
  message: string,
  pending?: RunRecord,
): Promise<number> {
  const isUnserved = pending && liveMembers(await store.cluster.view(pending.pool), pending.pool).length === 0;
  const next = isUnserved ? `No node is serving it; ${await startNodeHint(store, pending.pool)}` : undefined;
  await (json ? printJson({ ...fields, next }) : print(sanitize(next ? `${message} ${next}` : message)));
  return 0;
}

/** `flyball cancel`. */
export async function cancel(id: string, options: CommonOptions): Promise<number> {
  // A run that has filled the disk must be cancelled before it can be pruned.
  const store = await openExistingStore(options, { usesReserve: true });
  if (await isStream(store, id)) {
    const { state } = await cancelStream(store, id);
    return printOutcome(store, options, { id, state }, `Stream ${id} is ${state}.`);
  }
  const found = await resolveId(store, id);
  if ("group" in found) {
    let count = 0;
    for await (const page of runPages(store, { ...found.group, unfinished: true })) {
      await actions.cancelAll(store, page);
      await actions.waitForCancel(store, page);
      count += page.length;
    }
    return printOutcome(store, options, { id, cancelled: count }, `Cancelled ${plural(count, "run")}.`);
  }
  await actions.cancelRun(store, found.record);
  const noticeTimer = setTimeout(
    () => notice("the cancel is stored; waiting until a node can act on it"),
    cancelNoticeMs,
  );
  await actions.waitForCancel(store, [found.record]).finally(() => clearTimeout(noticeTimer));
  const record = await findRun(store, id);
  const { state } = summarizeRun(record);
  const settleHint =
    record.inDoubt || record.owesUndo ? ` A person must settle some of it; see: flyball why ${shellQuote(id)}` : "";
  return printOutcome(
    store,
    options,
    { id, state },
    `Run ${id} is ${state}.${settleHint}`,
    state === "cancelling" ? record : undefined,
  );
}

interface RetryFlags extends CommonOptions, Omit<RetryOptions, "assume"> {
  assume?: string;
  value?: string;
}

const retryMessages: Record<RetryResult["action"], string> = {
  decide: "has your decision, and goes on.",
  "go forward": "goes on from where it stopped.",
  "finish undos": "finishes its undoing and ends. To run it again after that, retry it once more.",
};

/** `flyball retry`. */
export async function retry(id: string, options: RetryFlags): Promise<number> {
  const { assume: task, repeat, dismiss } = options;
  if (options.value !== undefined && task === undefined) throw new InputError("--value goes with --assume TASK");
  const value = options.value === undefined ? undefined : parseJson(options.value, "--value");
  const assume = task === undefined ? undefined : { task, value };
  const store = await openExistingStore(options);
  const found = await resolveId(store, id);
  if ("record" in found) {
    const { record, action } = await retryRun(store, found.record, { assume, repeat, dismiss });
    await warnOfCodeChange(store, record);
    const text = `Run ${record.id} ${record.parent && action === "finish undos" ? "finishes its undoing and ends." : retryMessages[action]}`;
    return printOutcome(store, options, { id: record.id, state: "running" }, text, record);
  }
  if (assume ?? repeat ?? dismiss) throw new InputError(`a decision is for one run, such as ${id}/0`);
  let [count, seen] = [0, 0];
  let last: RunRecord | undefined;
  for await (const page of runPages(store, { ...found.group, states: ["failed", "cancelled"] })) {
    count += await retryAll(store, page);
    seen += page.length;
    last = page[0];
  }
  if (seen === 0) throw new InputError(`no run of ${id} failed or was cancelled`);
  await warnOfCodeChange(store, last!);
  const skippedNote =
    seen > count
      ? ` Left ${plural(seen - count, "run")} that a person must settle first; \`flyball status\` lists those.`
      : "";
  return printOutcome(store, options, { id, retried: count }, `Retrying ${plural(count, "run")}.${skippedNote}`, last);
}

/** `flyball signal`. */
export async function signal(
  id: string,
  name: string,
  argument: string | undefined,
  options: CommonOptions & { value?: string },
): Promise<number> {
  if (argument !== undefined && options.value !== undefined)
    throw new InputError("give the signal's value as the last argument or with --value, not both");
  const text = argument ?? options.value;
  const value = text === undefined ? undefined : parseJson(text, "the signal's value");
  const store = await openExistingStore(options);
  const record = await findRun(store, id);
  await sendSignal(store, record, name, value);
  return printOutcome(store, options, { id, signal: name }, `Sent "${name}" to ${id}.`, record);
}
