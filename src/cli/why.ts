import { describeFailure } from "../client/errors.ts";
import { summarize } from "../client/status.ts";
import { whyWaiting } from "../client/why.ts";
import { existingStore, isStream, lookUp } from "./lookup.ts";
import type { CommonOptions } from "./options.ts";
import { whyStream } from "./stream-inspect.ts";
import { emit, emitJson, plain } from "./terminal.ts";

/** `flyball why`. */
export async function why(id: string | undefined, options: CommonOptions): Promise<number> {
  const store = await existingStore(options);
  if (id === undefined) {
    const decisions = (await store.history.decisions(50)).map(({ pool: _, at, ...decision }) => ({
      at: new Date(at),
      ...decision,
    }));
    const lines = decisions.map(({ at, text }) => `${at.toISOString()} ${text}`);
    await (options.json
      ? emitJson({ decisions })
      : emit(plain(lines.join("\n") || "The controller has decided nothing yet.")));
    return 0;
  }
  if (await isStream(store, id)) return whyStream(store, id, options);
  const found = await lookUp(store, id);
  const records =
    "record" in found ? [found.record] : await store.history.runs({ ...found.group, unfinished: true }, 5);
  if (records.length === 0 && !options.json) await emit(plain(`All runs ${id}/… have finished.`));
  for (const record of records) {
    const { state, error, undoError } = summarize(record);
    const reasons = await whyWaiting(store, record);
    const ending = [
      error && describeFailure(error),
      undoError && describeFailure(undoError, "then the undo of"),
    ].filter((line) => typeof line === "string");
    const lines = [...ending, ...reasons.map(({ text }) => `- ${text}`)];
    if (lines.length === 0) lines.push("It waits for nothing.");
    await (options.json
      ? emitJson({ id: record.id, state, reasons })
      : emit(plain([`Run ${record.id}: ${state}`, ...lines].join("\n"))));
  }
  return 0;
}
