import { coverageOf } from "../controller/attention.ts";
import { describeGap } from "../controller/coverage.ts";
import { hasLabels } from "../runs/dispatcher/lanes.ts";
import { mentionsNewerVersion } from "../runs/navigator/newer-version.ts";
import type { Member, PoolView } from "../store/cluster.ts";
import type { QueueRow, Tally, TaskRow } from "../store/history.ts";
import { isFinished, WHOLE, type RunRecord } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { groupBy } from "../values/group-by.ts";
import { formatDuration, plural } from "../values/units.ts";
import { signature, taskLabel, undoSignature, type Graph, type Step } from "../workflow/graph.ts";
import { decodeJobBody } from "../workflow/attempt.ts";
import { forward } from "./actions.ts";
import { describeUnsettled, type Unsettled } from "./errors.ts";
import { liveMembers, remedy } from "./members.ts";
import { shellWord } from "./shell-word.ts";
import { readDetail, type RunDetail } from "./status.ts";
import { choicesFor, listUnsettled, unsettledAtEnd } from "./unsettled.ts";

export interface Reason {
  kind:
    | "no-node"
    | "unserved"
    | "stranded"
    | "in-doubt"
    | "owed"
    | "running"
    | "lost"
    | "queued"
    | "limit"
    | "retry"
    | "sleep"
    | "signal"
    | "child"
    | "fault"
    | "navigator";
  task?: string;
  /** The child run that it is about. */
  run?: string;
  text: string;
}

const unsettledShown = 10;

/** A task as a node's code has it. */
interface Offer {
  member: Member;
  graph: Graph;
  step: Step;
}

/** What is looked up for each task is indexed, since a run may have thousands of them queued. */
interface Scene extends RunDetail {
  view: PoolView;
  nodes: Member[];
  /** By the task's name. */
  offers: Map<string, Offer[]>;
  talliesByStep: Map<number, Tally[]>;
}

async function sceneOf(store: Store, detail: RunDetail): Promise<Scene> {
  const { pool, workflow } = detail.record;
  const view = await store.cluster.view(pool);
  const nodes = liveMembers(view, pool);
  const offers: Offer[] = [];
  for (const member of nodes) {
    for (const graph of await Promise.all(member.info.graphs.map((hash) => store.runs.graph(hash))))
      if (graph.name === workflow) for (const step of graph.steps) offers.push({ member, graph, step });
  }
  return {
    ...detail,
    view,
    nodes,
    offers: groupBy(offers, ({ step }) => step.name),
    talliesByStep: groupBy(detail.tallies, ({ step }) => step),
  };
}

/** All that a run is waiting for. A run that has ended waits only for a person, and only if it has left something open. */
export async function whyWaiting(store: Store, record: RunRecord, known?: RunDetail): Promise<Reason[]> {
  const forPerson = ofUnsettled(record, await listUnsettled(store, record));
  const others = await whyUnfinished(store, record, known);
  if (isFinished(record.state) || forPerson.length + others.length > 0)
    return [...others.filter(lacksNode), ...forPerson, ...others.filter((reason) => !lacksNode(reason))];
  return [{ kind: "navigator", text: "its navigator has yet to take its next step" }];
}

/** The decisions that a run which has just ended has left for a person. */
export async function whyEnded(store: Store, id: string): Promise<Reason[]> {
  return ofUnsettled({ id }, await unsettledAtEnd(store, { id }));
}

function lacksNode({ kind }: Reason): boolean {
  return kind === "no-node";
}

function ofUnsettled({ id }: { id: string }, unsettled: readonly Unsettled[]): Reason[] {
  const reasons = unsettled.slice(0, unsettledShown).map((one): Reason => {
    const text = `${describeUnsettled(one)}. ${choicesFor(one)}`;
    const reason: Reason = { kind: one.kind === "doubt" ? "in-doubt" : "owed", task: one.task, text };
    return one.run === id ? reason : inChild(one.run, reason);
  });
  const rest = unsettled.slice(unsettledShown);
  if (rest.length === 0) return reasons;
  const text = `a person must also settle ${plural(rest.length, "more task")}, which \`flyball show ${shellWord(id)} --json\` lists. Without a task's name, --repeat and --dismiss apply to all of a run's`;
  return [...reasons, { kind: reasons.at(-1)!.kind, text }];
}

function inChild(id: string, reason: Reason): Reason {
  return { run: id, ...reason, text: `in the child run ${id}: ${reason.text}` };
}

/** The reasons why an unfinished run waits, apart from people's decisions, down through the first of its children. */
async function whyUnfinished(store: Store, record: RunRecord, known?: RunDetail): Promise<Reason[]> {
  if (isFinished(record.state)) return [];
  const fault = await store.history.fault(record.key);
  if (fault) {
    const advice = mentionsNewerVersion(fault)
      ? "It goes on when a newer node takes it over, so upgrade the older nodes"
      : `It is tried again within a minute. To end it, if need be without its undos: flyball cancel ${shellWord(record.id)}`;
    return [{ kind: "fault", text: `${fault}. ${advice}` }];
  }
  const scene = await sceneOf(store, known ?? (await readDetail(store, record)));
  const reasons = [
    ...scene.rows.flatMap((row) => ofRow(scene, row)),
    ...scene.jobs.map((job) => ofJob(scene, job)),
    ...ofRetries(scene),
  ];
  if (scene.nodes.length > 0 && !reasons.some(({ kind }) => kind === "unserved"))
    reasons.push(...(await ofGaps(store, scene)));

  const children = await store.history.runs({ idPrefix: `${record.id}~`, parent: record.id, unfinished: true }, 3);
  for (const child of children) {
    for (const reason of await whyUnfinished(store, child))
      if (!lacksNode(reason)) reasons.push(inChild(child.id, reason));
  }
  if (scene.nodes.length === 0)
    return [{ kind: "no-node", text: `no node is serving it; ${await remedy(store, record.pool)}` }, ...reasons];
  return reasons;
}

/** A step that the run may yet need and that no node can serve, even if the run has not come to it. */
async function ofGaps(store: Store, { record, graph, nodes }: Scene): Promise<Reason[]> {
  const gaps = await (await coverageOf(store, nodes)).gaps(record.graph);
  if (gaps.length === 0) return [];
  const gap = (await store.stranded.firstGaps([record.key], gaps)).get(record.key);
  return gap ? [{ kind: "stranded", task: graph.steps[gap.step]!.name, text: `it is stranded: ${gap.text}` }] : [];
}

function named({ graph }: Scene, index: number, part: number): { step: Step; task: string; subject: string } {
  const step = graph.steps[Math.abs(index)]!;
  const task = taskLabel(step, part);
  return { step, task, subject: `${index < 0 ? "the undo of " : ""}"${task}"` };
}

/** How many of a step's tasks are in the state, given that one is. */
function countIn({ talliesByStep }: Scene, step: number, state: Tally["state"]): number {
  return talliesByStep.get(step)?.find((tally) => tally.state === state)?.count ?? 1;
}

function ofRow(scene: Scene, { step: index, part, state, at, ms }: TaskRow): Reason[] {
  const { step, task, subject } = named(scene, index, part);
  const id = shellWord(scene.record.id);
  if (state !== "waiting" || part !== WHOLE) return [];
  const end =
    ms === null
      ? ""
      : `${new Date(at + ms).toISOString()} (in ${formatDuration(Math.max(0, at + ms - scene.view.now))})`;
  if (step.verb === "sleep") return [{ kind: "sleep", task, text: `${subject} sleeps until ${end}` }];
  if (step.verb === "signal") {
    return [
      {
        kind: "signal",
        task,
        text: `${subject} waits for its signal${end && ` until ${end}`}: flyball signal ${id} ${shellWord(task)} --value JSON`,
      },
    ];
  }
  if (!step.child) return [];
  const waiting = countIn(scene, index, "waiting");
  return [
    { kind: "child", task, text: `${subject} waits for ${plural(waiting, "child run")} of "${step.child.name}"` },
  ];
}

function ofJob(scene: Scene, { step: index, part, holder, limitId, body }: QueueRow): Reason {
  const { step, task, subject } = named(scene, index, part);
  const { spec } = decodeJobBody(body);
  const others = countIn(scene, index, holder === null ? "queued" : "running") - 1;
  const subjects = others > 0 ? `${subject} (with ${plural(others, "other")})` : subject;
  if (holder !== null) {
    const name = scene.view.members.find(({ id }) => id === holder)?.info.name ?? "a node";
    const alive = scene.nodes.some(({ id }) => id === holder);
    const where = alive ? `is running on ${name}` : `was running on ${name}, which is gone or silent`;
    const ending = index > 0 && step.undo && !spec.mode && !forward.includes(scene.record.state);
    const purpose = ending && alive ? "; its result will be undone" : "";
    return {
      kind: alive ? "running" : "lost",
      task,
      text: `${subjects} ${where}, attempt ${spec.attempt}${purpose}`,
    };
  }

  const wanted = signature(scene.graph, step);
  const offers = (scene.offers.get(step.name) ?? []).filter((offer) => signature(offer.graph, offer.step) === wanted);
  if (scene.nodes.length > 0 && !offers.some((offer) => hasLabels(offer.step, offer.member.info.labels)))
    return {
      kind: "unserved",
      task,
      text: `no node can serve ${subject}: ${describeGap(scene.graph, step, offers[0]?.step)}; start a node that can, such as one with the code that the run began with`,
    };
  if (limitId === null) {
    const [bound = ""] = boundsOf(offers, index < 0 ? undoSignature(wanted) : wanted);
    const labels = scene.nodes.length === 0 && step.on?.length ? ` with the labels ${step.on.join(", ")}` : "";
    return { kind: "queued", task, text: `${subjects} waits for room on a node${labels}${bound}` };
  }
  const { name, concurrency, perSecond, key } = step.limit!;
  const terms = [concurrency && `${concurrency} at a time`, perSecond && `${Number(perSecond.toPrecision(3))}/s`]
    .filter(Boolean)
    .join(", ");
  const ofKey = spec.gate?.key || key;
  return {
    kind: "limit",
    task,
    text: `${subjects} waits for the limit "${name}" (${terms})${ofKey ? ` for the key "${ofKey}"` : ""}`,
  };
}

/** For each node that runs as many from the lane as it will, why it takes no more. */
function boundsOf(offers: readonly Offer[], laneSignature: string): string[] {
  return offers.flatMap(({ member }) =>
    (member.report?.dispatcher.lanes ?? [])
      .filter((lane) => lane.signature === laneSignature && lane.reason && lane.inFlight >= lane.limit)
      .map(({ limit, reason }) => `; ${member.info.name} admits ${limit} at once, because ${reason}`),
  );
}

function ofRetries(scene: Scene): Reason[] {
  return scene.events
    .filter(({ type }) => type === "requeue")
    .map(({ step, part, due }) => {
      const { task, subject } = named(scene, step, part);
      return {
        kind: "retry",
        task,
        text: `${subject} is tried again in ${formatDuration(Math.max(0, due - scene.view.now))}`,
      };
    });
}
