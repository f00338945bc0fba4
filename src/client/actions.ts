import { setTimeout as sleep } from "node:timers/promises";
import { decodeMessage, encodeMessage } from "../navigator/messages.ts";
import { Node } from "../node/node.ts";
import { GIVEN, isFinished, WHOLE, type RunRecord, type RunState } from "../space/records.ts";
import type { Space } from "../space/space.ts";
import { decode, encode, encodeList, sameValue } from "../values/codec.ts";
import { InputError } from "../values/errors.ts";
import { limits } from "../values/limits.ts";
import { suggest } from "../values/names.ts";
import { pick } from "../values/path.ts";
import { validate } from "../values/schema.ts";
import { expected, formatBytes } from "../values/units.ts";
import type { Definition } from "../workflow/definition.ts";
import { taskLabel } from "../workflow/graph.ts";
import { decodeWork } from "../workflow/ticket.ts";
import { precheckInTime } from "./precheck.ts";
import { liveMembers } from "./members.ts";

// What people do to runs. Each is an event for the run's navigator, which alone changes a run.

const forward: RunState[] = ["running", "in-doubt", "retrying"];

export async function findRun(space: Space, id: string): Promise<RunRecord> {
  const [record] = await space.runs.get([id]);
  if (!record) throw new InputError(`there is no run ${id} in ${space.location}`);
  return record;
}

function already({ id, state }: RunRecord): string {
  if (isFinished(state)) return `the run ${id} ${state === "cancelled" ? "was" : "has"} ${state}`;
  return `the run ${id} is ${state === "retrying" ? "running" : state}`;
}

/** Passes over those that cannot be cancelled, and says how many could. */
export function cancelAll(space: Space, records: readonly RunRecord[]): Promise<number> {
  return space.runs.post(
    records.map(({ id }) => id),
    { type: "cancel" },
    [...forward, "failing", "cancelling"],
  );
}

export function retryAll(space: Space, records: readonly RunRecord[]): Promise<number> {
  return space.runs.post(
    records.map(({ id }) => id),
    { type: "retry" },
    ["failed", "cancelled"],
  );
}

/** Cancelling twice does no harm. */
export async function cancel(space: Space, record: RunRecord): Promise<void> {
  if (await cancelAll(space, [record])) return;
  const now = await findRun(space, record.id);
  if (now.state !== "cancelled") throw new InputError(`${already(now)}, so there is nothing to cancel`);
}

/**
 * Waits until the runs have heard of their cancel. If no node serves their pool, this process stands in as one that
 * runs no task, for as long as it takes to end all that can end without one.
 */
export async function seeCancelled(space: Space, records: readonly RunRecord[]): Promise<void> {
  const { pool } = records[0]!;
  let standIn: Node | undefined;
  try {
    // `calm` counts the looks in a row at which the stand-in had nothing left to do.
    for (let ids = records.map(({ id }) => id), calm = 0; ids.length > 0 && calm < 3; await sleep(10)) {
      const unheard = (await space.runs.get(ids)).filter(
        ({ state }) => !isFinished(state) && (standIn || state !== "cancelling"),
      );
      ids = unheard.map(({ id }) => id);
      // One that someone has retried since may look as if it had not heard.
      if (!standIn && ids[0] && !(await space.history.events(unheard[0]!.key)).some(({ type }) => type === "cancel"))
        ids.shift();
      if (ids.length === 0) return;
      const view = await space.cluster.view(pool);
      const live = liveMembers(view, pool).length;
      if (live === 0) standIn ??= await Node.start({ space, pool, notice: () => {} });
      if (!standIn) continue;
      await Promise.race([standIn.done, sleep(10)]);
      // What is left then is undos, which wait for a node with the code.
      const healed = view.members.filter((member) => member.pool === pool).length === live;
      const heard = unheard.every(({ state }) => state === "cancelling");
      calm = healed && heard && (await space.history.sizes(pool)).events === 0 ? calm + 1 : 0;
    }
  } finally {
    await standIn?.stop();
  }
}

export interface RetryOptions {
  /** For an at-most-once task in doubt that did have its effect: its name (`charge`, `send[3]`) and its result. */
  assume?: { task: string; value?: unknown };
}

export async function retry(space: Space, record: RunRecord, { assume }: RetryOptions = {}): Promise<void> {
  const graph = await space.runs.graph(record.graph);
  const doubts = await space.history.doubts(record.key);
  const states: RunState[] = doubts.length > 0 ? ["failed", "cancelled", ...forward] : ["failed", "cancelled"];
  if (!states.includes(record.state))
    throw new InputError(`${already(record)}; only a run that failed, was cancelled or is in doubt can be retried`);

  // Only one who was told of the doubt has decided on it. A failed run that is retried comes to rest on its doubts again.
  let target: object = isFinished(record.state) ? {} : { body: encodeMessage("retry", { rerun: true }) };
  if (assume) {
    const names = doubts.map(({ step, part }) => taskLabel(graph.steps[step]!, part));
    const doubt = doubts[names.indexOf(assume.task)];
    if (!doubt) throw new InputError(`no task "${assume.task}" is in doubt; ${suggest(assume.task, names)}`);
    const what = `the result of "${assume.task}"`;
    const { batch: batched, list } = graph.steps[doubt.step]!;
    if (batched) {
      const items = pick(
        decode(await space.runs.value({ run: record.key, step: list!.step, part: WHOLE })),
        list!.path,
      ) as unknown[];
      const length = Math.min(batched, items.length - doubt.part * batched);
      if (!Array.isArray(assume.value) || assume.value.length !== length) {
        throw expected(what, `a list of ${length}, one result for each element of the batch`, assume.value);
      }
    }
    const value = batched
      ? encodeList((assume.value as unknown[]).map((one) => encode(one, what)))
      : encode(assume.value, what);
    target = { ...doubt, body: encodeMessage("retry", { assume: true }, value) };
  }
  // If the state has moved on, someone else has retried it, or this very call has and its reply was lost.
  await space.runs.post([record.id], { type: "retry", ...target }, states);
}

/** A call that was undone and retried has a new child, with another id. */
async function successorOf(space: Space, { id, parent }: RunRecord): Promise<RunRecord | undefined> {
  if (!parent) return undefined;
  const idPrefix = `${id.replace(/~again\d+$/, "")}~again`;
  return (await space.history.runs({ idPrefix, parent: parent.id, states: forward }, 1))[0];
}

/** With the workflow's definition its schema decides here; without, its description does, and a node later. */
export async function signal(
  space: Space,
  record: RunRecord,
  name: string,
  value: unknown,
  definition?: Definition,
): Promise<void> {
  const { steps } = await space.runs.graph(record.graph);
  const step = steps.findIndex((one) => one.verb === "signal" && one.name === name);
  if (step < 0) {
    const known = steps.filter(({ verb }) => verb === "signal").map((one) => one.name);
    throw new InputError(`"${record.workflow}" has no signal "${name}"; ${suggest(String(name), known)}`);
  }
  const tooLate = (now: RunRecord): InputError => new InputError(`${already(now)}, so it takes no signal`);
  if (!forward.includes(record.state)) {
    const next = await successorOf(space, record);
    throw next ? new InputError(`${already(record)}; its call now runs as ${next.id}`) : tooLate(record);
  }

  const what = `the signal "${name}"`;
  const { schema } = steps[step]!;
  const code =
    definition?.code[definition.graph.steps.findIndex((one) => one.verb === "signal" && one.name === name)]?.schema;
  if (schema && !code) precheckInTime(schema, value, what);
  const encoded = encode(code ? await validate(code, value, what) : value, what);
  if (encoded.length > limits.signalBytes)
    throw new InputError(`${what} is larger than ${formatBytes(limits.signalBytes)}`);

  // In the order in which a signal moves, so that one is not missed in passing.
  const { sent, checking } = await space.runs.pendingSignals(record.key, step);
  const pending = [
    ...sent.map((body) => decodeMessage("signal", body).value),
    ...checking.map((body) => decodeWork(body).args[0]!),
  ];
  if (pending.some((other) => sameValue(other, encoded))) return;
  if (pending.length > 0)
    throw new InputError(`${what} of the run ${record.id} has been sent already, with another value`);
  const earlier = await space.runs.values(record.key, step, [GIVEN, WHOLE]);
  if (earlier.has(GIVEN) && sameValue(earlier.get(GIVEN)!, encoded)) return;
  if (earlier.size > 0)
    throw new InputError(
      `${what} of the run ${record.id} ${earlier.has(GIVEN) ? "has come already, with another value" : "has timed out"}`,
    );
  const body = encodeMessage("signal", { checked: !schema || !!code }, encoded);
  if (!(await space.runs.post([record.id], { type: "signal", step, part: GIVEN, body }, forward))) {
    throw tooLate(await findRun(space, record.id));
  }
}
