// Finds the runs and streams that a deploy would strand. A deploy replaces the code of all nodes with new workflow
// files. `flyball check` calls this. A label is a tag of a node, and a step's `on` lists the labels that a node needs
// to run the step.
import { findStranded, type RunList } from "../controller/attention.ts";
import { Coverage } from "../controller/coverage.ts";
import { SHARED_POOL } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import type { RunGroup } from "../store/stranded.ts";
import type { StreamRecord } from "../store/streams.ts";
import { describeMismatch, resetAdvice } from "../store/stream-compatibility.ts";
import { messageOf } from "../values/errors.ts";
import { hasLabels, type WorkflowGraph, type Step } from "../workflow/graph.ts";
import { checkStreamable } from "../workflow/modes.ts";
import { nameWithVersion } from "../workflow/versions.ts";
import { liveMembers } from "./members.ts";
import { streamPages } from "./prune-streams.ts";

/** `unmoved` has the runs with a loop that could not move to the new code, whether or not they would be stranded. */
type Stranded = { runs: RunList; streams: RunList; unmoved: RunList };

export interface Deploy {
  graphs: readonly WorkflowGraph[];
  /** The labels that the nodes will have. Without them, the nodes keep the labels that they have. */
  labels?: readonly string[];
  /** Only the runs and streams of these workflows are checked. */
  workflows?: readonly string[];
}

/** Whether the nodes will have the labels that a new step asks for. `stored` is the same step in the stored graph. */
type LabelCheck = (step: Step, stored: Step | undefined) => boolean;

/** Each list in the result counts all its runs or streams, but names at most `listedMax` of them. */
export async function checkDeploy(store: Store, deploy: Deploy, listedMax: number): Promise<Stranded> {
  const { graphs, labels } = deploy;
  const nodes = liveMembers(await store.cluster.view(SHARED_POOL), SHARED_POOL);
  // A label that the stored step needed already does not count against the deploy, even if no live node has it now.
  const checkLabels: LabelCheck = (step, stored) =>
    labels
      ? hasLabels(step, labels)
      : [stored?.on ?? [], ...nodes.map(({ info }) => info.labels)].some((available) => hasLabels(step, available));
  // `Coverage` finds the steps of a stored graph that the new graphs cannot serve.
  const coverage = new Coverage(
    graphs.map((graph) => ({ graph, labels: checkLabels })),
    (hash) => store.runs.graph(hash),
  );
  const groups = await affectedGroups(store, deploy);
  return {
    runs: await findStranded(store, groups, () => coverage, listedMax),
    unmoved: await findStranded(store, groups, () => ({ gaps: (hash) => coverage.refusedMoves(hash) }), listedMax),
    streams: await strandedStreams(store, deploy, checkLabels, listedMax),
  };
}

/** A `RunGroup` is the runs that have the same graph, pool and state. */
async function affectedGroups(store: Store, { graphs, workflows }: Deploy): Promise<RunGroup[]> {
  const groups: RunGroup[] = [];
  // `true` includes the finished runs that are in doubt or owe an undo.
  for (const group of await store.stranded.groups(true)) {
    const { name } = await store.runs.graph(group.graph);
    // A run of `flyball run` is resumed with its own file, so a deploy affects that run only if the deploy has its
    // workflow.
    const isAffected = group.pool === SHARED_POOL || graphs.some((graph) => graph.name === name);
    if (workflows?.includes(name) ?? isAffected) groups.push(group);
  }
  return groups;
}

async function strandedStreams(
  store: Store,
  { graphs, workflows }: Deploy,
  checkLabels: LabelCheck,
  listedMax: number,
): Promise<RunList> {
  const list: RunList = { count: 0, runs: [] };
  for await (const page of streamPages(store)) {
    for (const record of page) {
      const { id, workflow, state } = record;
      // Pausing a service is the way to retire it, so its workflow may then leave the files.
      const isRetired = record.isPaused && !graphs.some(({ name, service }) => service && name === workflow);
      if (state !== "running" || isRetired || workflows?.includes(workflow) === false) continue;
      const reason = whyNotResumable(record, await store.runs.graph(record.graph), graphs, checkLabels);
      if (reason && list.count++ < listedMax) list.runs.push({ id, workflow, reason });
    }
  }
  return list;
}

function whyNotResumable(
  record: StreamRecord,
  stored: WorkflowGraph,
  graphs: readonly WorkflowGraph[],
  checkLabels: LabelCheck,
): string | undefined {
  const isService = record.kind === "service";
  const named = graphs.filter(({ name }) => name === stored.name);
  const graph = named.find(({ version }) => version === stored.version) ?? (isService ? named[0] : undefined);
  if (!graph) return `the files have no workflow ${nameWithVersion(stored)}`;
  if (isService && !graph.service) return "it is a service, and the workflow no longer has the option stream";
  // Only the graph changes, so the record is passed as both the stored stream and the requested stream.
  const difference = describeMismatch(record, stored, record, graph);
  if (difference) return `it ${difference}${isService ? `; ${resetAdvice(record.id)}` : ""}`;
  try {
    checkStreamable(graph);
  } catch (error) {
    return messageOf(error);
  }
  const storedSteps = new Map(stored.steps.map((step) => [step.name, step]));
  const unserved = graph.steps.find((step) => !checkLabels(step, storedSteps.get(step.name)));
  return unserved && `no node has the labels ${unserved.on!.join(", ")} for "${unserved.name}"`;
}
