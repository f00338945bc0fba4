// Sends a signal to a run, for the library, the command line and the API. A signal is acknowledged only if the
// run will get its value.
import { setTimeout as sleep } from "node:timers/promises";
import { decodeMessage, encodeMessage } from "../runs/navigator/messages.ts";
import type { CallerTransaction } from "../store/driver.ts";
import type { RunRecord } from "../store/records.ts";
import { encodeAddress } from "../store/row-codec.ts";
import type { SignalPlace, SignalRow } from "../store/signals.ts";
import type { Store } from "../store/store.ts";
import { encode, hasFiles, isSameValue, type Encoded } from "../values/codec.ts";
import { ConflictError, InputError, NotFoundError } from "../values/errors.ts";
import { limits } from "../values/limits.ts";
import { suggestName } from "../values/names.ts";
import { validate } from "../values/schema.ts";
import { formatBytes } from "../values/units.ts";
import { taskAddress } from "../workflow/address.ts";
import { schemaOfStep, type WorkflowDefinition } from "../workflow/definition.ts";
import type { Step } from "../workflow/graph.ts";
import { decodeOutcomeBody, decodeJobBody } from "../workflow/attempt.ts";
import { findRun } from "./find-runs.ts";
import { prevalidateWithTimeout } from "./prevalidate.ts";
import { checkActive, stripIfDeployed } from "./sending.ts";
import { encodeWithFiles, storeCallerFiles } from "./files.ts";

/**
 * How long a sender waits for the navigator to choose between its signal and a timeout that came at the same moment.
 */
const raceWaitMs = 5000;

/** Returns the index of the run's signal step with that name. */
export async function findSignal(store: Store, record: RunRecord, name: string): Promise<number> {
  const graph = await store.runs.graph(record.graph);
  // `verb` is the kind of a step.
  const step = graph.steps.findIndex((other) => other.verb === "signal" && other.name === name);
  if (step >= 0) return step;
  if (graph.steps.some(({ message }) => message === name))
    throw new NotFoundError(
      `"${record.workflow}" has no signal "${name}", but receives a message of that name; use send instead of signal`,
    );
  const known = graph.steps.filter(({ verb }) => verb === "signal").map((other) => other.name);
  throw new NotFoundError(`"${record.workflow}" has no signal "${name}"; ${suggestName(String(name), known)}`);
}

/**
 * With the workflow's `definition`, the signal's schema checks the value here. Without it, the schema's description (a
 * JSON Schema in the stored graph) checks the value here, and a node checks it again with the schema.
 */
export async function sendSignal(
  store: Store,
  record: RunRecord,
  name: string,
  value: unknown,
  definition?: WorkflowDefinition,
  tx?: CallerTransaction,
): Promise<void> {
  const step = await findSignal(store, record, name);
  await checkActive(store, record, "signal");

  const what = `the signal "${name}"`;
  const graph = await store.runs.graph(record.graph);
  const { schema, timeoutMs } = graph.steps[step]!;
  const validator = schemaOfStep(definition, graph.steps[step]!);
  const given = encode(value, what);
  if (hasFiles(given)) ({ value } = await storeCallerFiles(store, given, tx));
  if (schema && !validator) prevalidateWithTimeout(schema, value, what);
  const unchecked = schema && !validator ? await stripIfDeployed(store, record, schema, value) : value;
  const encoded = await encodeWithFiles(
    store,
    validator ? await validate(validator, value, what) : unchecked,
    what,
    tx,
  );
  if (encoded.length > limits.signalBytes)
    throw new InputError(`${what} is larger than ${formatBytes(limits.signalBytes)}`);

  const body = encodeMessage("signal", { checked: !schema || !!validator }, encoded);
  const refusal = (reason: string): InputError => new ConflictError(`${what} of the run ${record.id} ${reason}`);
  const locate = (): Promise<SignalPlace> => store.signals.locate(record.key, graph.steps, step);
  const send = (place: SignalPlace): Promise<boolean> =>
    tx ? store.signals.sendIn(tx, record, place, body) : store.signals.send(record.key, place, body);
  for (;;) {
    const place = await locate();
    // The store refuses the signal if one was sent before, if its wait has timed out, or if the run has ended.
    if (!place.leftOutBy && (await send(place))) break;
    // `sent` has the rows of an earlier signal, and `ended` has the rows that show that the wait has timed out.
    const { sent, ended } = await store.signals.find(record.key, place, tx);
    const earlier = await Promise.all(sent.map((row) => readSentValue(store, record.key, step, row)));
    if (earlier.some((other) => isSameValue(other, encoded))) return;
    if (sent.length > 0)
      throw refusal(`has ${sent[0]!.location === "task" ? "been received" : "been sent"} already, with another value`);
    if (ended.length > 0) throw refusal("has timed out");
    if (place.leftOutBy) throw refusal(`is not waited for: ${describeLeftOut(place.leftOutBy)}`);
    // Otherwise the run has ended, or an earlier signal has just failed its schema and the next try succeeds.
    await checkActive(store, await findRun(store, record.id, tx), "signal");
  }
  // A signal in a caller's transaction arrives with the commit, so only that can race with the timeout.
  if (timeoutMs && !tx && (await lostToTimeout(store, record.key, await locate()))) throw refusal("has timed out");
}

function describeLeftOut({ verb, name }: Step): string {
  return verb === "race" ? `another body has won the race "${name}"` : `the branch "${name}" has taken another case`;
}

/**
 * Reads the value of an earlier signal. `location` says where the value is now. It starts in a "signal" event, may pass
 * through a job that checks it and through that job's "outcome" event, and ends in the row of the "task".
 */
async function readSentValue(store: Store, run: number, step: number, { location, body }: SignalRow): Promise<Encoded> {
  if (location === "task") return store.runs.value(encodeAddress(taskAddress(run, step, undefined, "given")));
  if (location === "signal") return decodeMessage("signal", body!).value;
  return decodeJobBody(location === "outcome" ? decodeOutcomeBody(body!).jobBody : body!).args[0]!;
}

/**
 * Whether the step timed out although the signal was stored. On PostgreSQL the step's timer can come due while the
 * signal is being committed, and the navigator may then see only the timer. If no navigator handles the timer soon, a
 * later navigator reads both events, and the signal wins.
 */
async function lostToTimeout(store: Store, run: number, place: SignalPlace): Promise<boolean> {
  for (const deadline = performance.now() + raceWaitMs; performance.now() < deadline; await sleep(20)) {
    const { sent, ended } = await store.signals.find(run, place);
    // The signal wins if no timer is due, or if the navigator has taken the signal's event.
    if (ended.length === 0 || sent.some(({ location }) => location !== "signal")) return false;
    // The timeout wins if the navigator has taken the timer's event first.
    if (ended.some(({ location }) => location !== "timer")) return true;
  }
  return false;
}
