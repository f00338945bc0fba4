// The signals and messages of a test. This file checks them, and says which of them each run gets and when, and
// which of them is missing if a run cannot go on. test-runner.ts sends them.
import { checkMessage, newMessage } from "../client/message-checks.ts";
import type { CachedRun } from "../runs/navigator/cached-run.ts";
import type { NewMessage } from "../store/mailbox-writer.ts";
import { isFinished } from "../store/records.ts";
import { decode, type Encoded } from "../values/codec.ts";
import { suggestName } from "../values/names.ts";
import { validate } from "../values/schema.ts";
import { badValue, parseDuration } from "../values/units.ts";
import { addressLabel } from "../workflow/address.ts";
import type { WorkflowDefinition } from "../workflow/definition.ts";
import type { WorkflowGraph } from "../workflow/graph.ts";
import { checkKeys } from "../workflow/options.ts";
import type { TestOptions, TimedMessage } from "./options.ts";
import { checkNames, spellingsOf } from "./step-names.ts";
import { storeInputFiles, withLocalFiles } from "../files/values.ts";
import { storeGiven, testFiles } from "./files.ts";

/** A signal or a message as the test gave it. `atMs` counts from the start. */
type Entry = TimedMessage & { atMs: number };

/** What one run gets. The messages are in the order in which they are sent. */
export interface RunDeliveries {
  signals: { step: number; value: Encoded; atMs: number }[];
  messages: (NewMessage & { atMs: number })[];
}

export class Deliveries {
  readonly #signals: Entry[];
  readonly #messages: Entry[];

  /** `definitions` are the workflow under test and all that it calls. */
  constructor(definitions: WorkflowDefinition[], { signals = {}, messages = {} }: TestOptions) {
    this.#signals = readEntries(signals, "signal");
    this.#messages = readEntries(messages, "message");
    const graphs = definitions.map(({ graph }) => graph);
    const namesOf = (entries: Entry[]): string[] => entries.map(({ name }) => name);
    checkNames(namesOf(this.#signals), graphs, ({ verb, name }) => verb === "signal" && name, "signal");
    checkNames(namesOf(this.#messages), graphs, ({ message }) => message, "message");
  }

  /** Returns what a run of the workflow gets. Throws if a value does not fit, as sending it to a real run would. */
  async forRun(definition: WorkflowDefinition, runId?: string): Promise<RunDeliveries> {
    const { graph, code } = definition;
    const isForRun = (entry: Entry): boolean => entry.runId === undefined || entry.runId === runId;
    const signals: RunDeliveries["signals"] = [];
    for (const [step, { verb, name }] of graph.steps.entries()) {
      const signal = verb === "signal" && chooseSignal(this.#signals.filter(isForRun), graph, name);
      if (!signal) continue;
      const [{ schema }, what] = [code[step]!, `the signal "${name}"`];
      const { encoded, value } = await storeGiven(signal.value, what);
      if (schema) await validate(schema, value, what);
      signals.push({ step, value: encoded, atMs: signal.atMs });
    }

    const messages: RunDeliveries["messages"] = [];
    const ids = new Set<string | undefined>();
    for (const entry of this.#messages.filter(isForRun)) {
      const name = messageNameIn(graph, entry);
      if (name === undefined) continue;
      const message = newMessage(name, entry.value, { key: entry.key, id: entry.id });
      message.value = await storeInputFiles(testFiles, message.value);
      await checkMessage(graph, { ...message, value: await withLocalFiles(testFiles, message.value) }, definition);
      if (message.id === undefined || !ids.has(message.id)) messages.push({ ...message, atMs: entry.atMs });
      ids.add(message.id);
    }
    return { signals, messages };
  }

  /** Describes a signal or a message that names a run which never began, or one that has no step for it. */
  describeMisaddressed(runs: ReadonlyMap<string, CachedRun>): string | undefined {
    for (const entry of [...this.#signals, ...this.#messages]) {
      if (entry.runId === undefined) continue;
      const graph = runs.get(entry.runId)?.compiled.graph;
      const kind = this.#signals.includes(entry) ? "signal" : "message";
      const subject = `the ${kind} "${entry.name}" is for the run ${entry.runId}`;
      if (!graph) return `${subject}, which never began; ${suggestName(entry.runId, [...runs.keys()])}`;
      const isTaken =
        kind === "signal"
          ? graph.steps.some(({ verb, name }) => verb === "signal" && chooseSignal([entry], graph, name))
          : messageNameIn(graph, entry) !== undefined;
      if (!isTaken) return `${subject}, which has no step for it`;
    }
    return undefined;
  }
}

/** Names the first signal or receive that waits. The caller knows that nothing more will come. */
export function describeEndlessWait(runs: ReadonlyMap<string, CachedRun>): string {
  for (const run of runs.values()) {
    for (const address of run.root.allTasksOf("work")) {
      const { verb, name, message } = run.stepOf(address.step);
      const { state, value } = run.taskOf(address)!;
      if (state !== "waiting" || address.kind !== "work" || isFinished(run.state)) continue;
      const subject = `the run ${run.header.parent ? `${run.id} ` : ""}would wait for ever`;
      if (verb === "signal") return `${subject} for the signal "${name}"; give it in \`signals\``;
      if (verb !== "receive") continue;
      // While a receive waits, its value is its key.
      const key = decode(value!) as string | null;
      const awaited = `the message "${message}"${key === null ? "" : ` with the key "${key}"`}`;
      const label = addressLabel(run.compiled.graph, address);
      return `${subject} at "${label}" for ${awaited}; give it in \`messages\`, or end the run with \`cancelAt\``;
    }
  }
  return "the run would wait for ever";
}

/** Reads the option `signals` or `messages`, and sorts its entries by their times. */
function readEntries(option: object, kind: "signal" | "message"): Entry[] {
  if (typeof option !== "object" || option === null) throw badValue(`testRun: ${kind}s`, "an object or a list", option);
  const list = Array.isArray(option)
    ? (option as TimedMessage[])
    : Object.entries(option).flatMap(([name, given]: [string, unknown]): TimedMessage[] => {
        if (kind === "signal") return [{ name, value: given }];
        if (!Array.isArray(given)) throw badValue(`testRun: the messages "${name}"`, "a list of values", given);
        return given.map((value: unknown) => ({ name, value }));
      });
  const entries = list.map((entry): Entry => {
    checkKeys(
      entry,
      ["name", "value", "at", "runId", ...(kind === "message" ? ["key", "id"] : [])],
      `testRun: a ${kind}`,
    );
    for (const field of entry.runId === undefined ? (["name"] as const) : (["name", "runId"] as const))
      if (typeof entry[field] !== "string") throw badValue(`testRun: the ${field} of a ${kind}`, "text", entry[field]);
    return { ...entry, atMs: parseDuration(entry.at ?? 0, `testRun: the time of the ${kind} "${entry.name}"`) };
  });
  return entries.sort((a, b) => a.atMs - b.atMs);
}

/**
 * As in a real run, only the first signal counts. One that names the run goes before one for all runs, and one that
 * names the workflow before one that does not.
 */
function chooseSignal(signals: Entry[], graph: WorkflowGraph, name: string): Entry | undefined {
  const named = spellingsOf(graph.name, name).flatMap((spelling) => signals.filter((entry) => entry.name === spelling));
  return named.find(({ runId }) => runId !== undefined) ?? named[0];
}

/** The name under which the workflow receives the message, if it does. */
function messageNameIn({ name: workflow, steps }: WorkflowGraph, { name }: Entry): string | undefined {
  return steps.find(({ message }) => message !== undefined && spellingsOf(workflow, message).includes(name))?.message;
}
