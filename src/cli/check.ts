// `flyball check`: says whether deploying some files would strand a run or a stream. It starts no node.
import { checkDeploy } from "../client/check-deploy.ts";
import { formatRunCount, type RunList } from "../controller/attention.ts";
import type { WorkerProcess } from "../worker/parent/worker-process.ts";
import { checkName } from "../values/names.ts";
import { openExistingStore } from "./lookup.ts";
import { parseCount, type CommonOptions } from "./options.ts";
import { print, printJson, sanitize } from "./terminal.ts";

export interface CheckOptions extends CommonOptions {
  label?: string[];
  workflow?: string[];
  limit: string;
}

/** `code` is already loading the files. */
export async function check(worker: WorkerProcess, options: CheckOptions): Promise<number> {
  const limit = parseCount(options.limit, "--limit");
  const labels = options.label?.map((label) => checkName(label, "--label"));
  const graphs = (await worker.ready).graphs.map(({ graph }) => graph);
  const store = await openExistingStore(options);
  const { runs, streams } = await checkDeploy(store, { graphs, labels, workflows: options.workflow }, limit);
  const lines = [...describeStranded("run", runs), ...describeStranded("stream", streams)];
  await (options.json
    ? printJson({ runs, streams: { count: streams.count, streams: streams.runs } })
    : print(sanitize(lines.join("\n") || "These files can serve every unfinished run and stream.")));
  return lines.length > 0 ? 1 : 0;
}

function describeStranded(noun: string, list: RunList): string[] {
  if (list.count === 0) return [];
  return [
    `Deploying these files would strand ${formatRunCount(list)} ${noun}${list.count === 1 ? "" : "s"}:`,
    ...list.runs.map(({ id, workflow, reason }) => `- ${id} (${workflow}): ${reason ?? "it has just moved on"}`),
    ...(list.count > list.runs.length ? ["- and more; raise --limit to list them"] : []),
  ];
}
