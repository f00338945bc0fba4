import { describeFailure } from "../client/errors.ts";
import { summarizeRun } from "../client/status.ts";
import { whyWaiting } from "../client/why.ts";
import { openExistingStore, isStream, resolveId } from "./lookup.ts";
import type { CommonOptions } from "./options.ts";
import { whyStream } from "./stream-inspect.ts";
import { print, printJson, sanitize } from "./terminal.ts";

/** `flyball why`. */
export async function why(id: string | undefined, options: CommonOptions): Promise<number> {
  const store = await openExistingStore(options);
  if (id === undefined) {
    const decisions = (await store.history.decisions(50)).map(({ pool: _, at, ...decision }) => ({
      at: new Date(at),
      ...decision,
    }));
    const lines = decisions.map(({ at, text }) => `${at.toISOString()} ${text}`);
    await (options.json
      ? printJson({ decisions })
      : print(sanitize(lines.join("\n") || "The controller has decided nothing yet.")));
    return 0;
  }
  if (await isStream(store, id)) return whyStream(store, id, options);
  const found = await resolveId(store, id);
  const records =
    "record" in found ? [found.record] : await store.history.runs({ ...found.group, unfinished: true }, 5);
  if (records.length === 0 && !options.json) await print(sanitize(`All runs ${id}/… have finished.`));
  for (const record of records) {
    const { state, error, undoError } = summarizeRun(record);
    const reasons = await whyWaiting(store, record);
    const failures = [
      error && describeFailure(error),
      undoError && describeFailure(undoError, "then the undo of"),
    ].filter((line) => typeof line === "string");
    const lines = [...failures, ...reasons.map(({ text }) => `- ${text}`)];
    if (lines.length === 0) lines.push("It waits for nothing.");
    await (options.json
      ? printJson({ id: record.id, state, reasons })
      : print(sanitize([`Run ${record.id}: ${state}`, ...lines].join("\n"))));
  }
  return 0;
}
