import { readStream, readStreamLog } from "../client/stored-streams.ts";
import type { Store } from "../store/store.ts";
import { toJson } from "../values/json.ts";
import { plural } from "../values/units.ts";
import { taskFilter } from "./lookup.ts";
import type { CommonOptions } from "./options.ts";
import { streamReasons, streamText } from "./stream-text.ts";
import { print, printJson, sanitize } from "./terminal.ts";

/** `flyball show`. */
export async function showStream(store: Store, id: string, { json }: CommonOptions): Promise<number> {
  const { graph: _, ...stream } = await readStream(store, id);
  await (json ? printJson(stream) : print(streamText(stream)));
  return 0;
}

/** `flyball why`. */
export async function whyStream(store: Store, id: string, { json }: CommonOptions): Promise<number> {
  const stream = await readStream(store, id);
  const { state, items } = stream;
  const reasons = streamReasons(stream);
  const lines = [`Stream ${id}: ${state}`, ...reasons.map((text) => `- ${text}`)];
  if (state === "running" && reasons.length === 0)
    lines.push(items.inFlight > 0 ? `It is at work on ${plural(items.inFlight, "item")}.` : "It waits for its source.");
  await (json
    ? printJson({ id, state, reasons: reasons.map((text) => ({ kind: "stream", text })) })
    : print(sanitize(lines.join("\n"))));
  return 0;
}

/** `flyball logs`. */
export async function streamLogs(
  store: Store,
  id: string,
  options: CommonOptions & { task?: string; follow?: boolean },
): Promise<number> {
  const matchesTask = taskFilter((await readStream(store, id)).graph, options.task);
  for await (const lines of readStreamLog(store, id, !!options.follow)) {
    const shown = lines
      .filter(({ task }) => matchesTask(task))
      .map(({ item, at: ms, task, attempt, source, text }) => {
        const [runId, at] = [`${id}/${item}`, new Date(ms)];
        return options.json
          ? toJson({ runId, item, at, task, attempt, source, text })
          : sanitize(`${at.toISOString()} ${runId} [${task}${attempt > 1 ? ` #${attempt}` : ""}] ${text}`);
      });
    if (shown.length > 0) await print(shown.join("\n"));
  }
  return 0;
}
