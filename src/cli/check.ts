// `flyball check`: says whether a run or a stream would be stranded if the nodes had only these files. It starts no
// node.
import { formatRunCount, type RunList } from "../controller/attention.ts";
import type { WorkerProcess } from "../worker/parent/worker-process.ts";
import { checkName } from "../values/names.ts";
import { openExisting } from "./open-client.ts";
import { parseCount, type CommonOptions } from "./options.ts";
import { printReport } from "./terminal.ts";

interface CheckOptions extends CommonOptions {
  label?: string[];
  workflow?: string[];
  limit: string;
}

/**
 * The worker is already loading the files. `--label` gives the labels that the nodes will have: names such as "gpu",
 * which a step can require of its node. Returns the exit code.
 */
export async function check(worker: WorkerProcess, options: CheckOptions): Promise<number> {
  const limit = parseCount(options.limit, "--limit");
  const labels = options.label?.map((label) => checkName(label, "--label"));
  const graphs = (await worker.ready).graphs.map(({ graph }) => graph);
  const client = await openExisting(options);
  const { runs, streams, unmoved } = await client.checkDeploy({ graphs, labels, workflows: options.workflow }, limit);
  const lines = [...describeStranded("run", runs), ...describeStranded("stream", streams)];
  const text = lines.join("\n") || "These files can serve every unfinished run and stream.";
  const notes = describeList(`A loop would keep its old body in ${countOf("run", unmoved)}:`, unmoved);
  const report = { runs, streams: { count: streams.count, streams: streams.runs }, unmoved };
  await printReport(options, report, [text, ...notes].join("\n"));
  return lines.length > 0 ? 1 : 0;
}

/** `list` has the number of stranded runs or streams, and in `runs` the first few of them. */
function describeStranded(noun: string, list: RunList): string[] {
  return describeList(`Deploying these files would strand ${countOf(noun, list)}:`, list);
}

function countOf(noun: string, list: RunList): string {
  return `${formatRunCount(list)} ${noun}${list.count === 1 ? "" : "s"}`;
}

function describeList(heading: string, list: RunList): string[] {
  if (list.count === 0) return [];
  return [
    heading,
    ...list.runs.map(({ id, workflow, reason }) => `- ${id} (${workflow}): ${reason ?? "it has just advanced"}`),
    ...(list.count > list.runs.length ? ["- and more; raise --limit to list them"] : []),
  ];
}
