import { isFinished, newRun, SHARED_POOL, type NewRun, type RunRecord } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { activeTraceparent } from "../telemetry/traceparent.ts";
import { decode, encode } from "../values/codec.ts";
import { FlyballError, InputError } from "../values/errors.ts";
import { checkId } from "../values/names.ts";
import { validate } from "../values/schema.ts";
import { expected } from "../values/units.ts";
import { definitionOf, family, type Definition } from "../workflow/definition.ts";
import { INPUT } from "../workflow/graph.ts";
import { checkKeys } from "../workflow/options.ts";
import { cancel, findRun, seeCancelled } from "./actions.ts";
import { findWorkflow } from "./catalog.ts";
import { CodeNotices } from "./code-change.ts";
import { RunError } from "./errors.ts";
import { precheck } from "./precheck.ts";
import { itemId, newId, Starter } from "./starter.ts";
import { retry } from "./retry.ts";
import { signal } from "./signal.ts";
import { unsettledAtEnd } from "./unsettled.ts";
import { readStatus } from "./status.ts";
import type { Stream, StreamOptions } from "./stream.ts";
import type { Engine, Run, StartOptions } from "./types.ts";
import { Waiter, type Ended } from "./waiter.ts";

/** No run finishes this soon after it was stored. */
const newbornMs = 0.3;

/** What `open` adds to a client. */
export interface Host {
  /** Someone here is asking after this run, so it should not lie idle. */
  attend(record: RunRecord): Promise<void>;
  stream<O>(workflow: { name: string; hash?: string; version?: string }, inputs: unknown, options: unknown): Stream<O>;
  stop(): Promise<void>;
}

export async function outputOf(store: Store, ended: Ended): Promise<unknown> {
  if (ended.state !== "completed") throw new RunError(ended, await unsettledAtEnd(store, ended));
  return decode(ended.output ?? (await store.runs.output(ended.key)));
}

export class Client implements Engine {
  readonly store: Store;
  readonly waiter: Waiter;
  readonly starter: Starter;
  host: Host | undefined;
  #closing: Promise<void> | undefined;
  readonly #codeNotices = new CodeNotices();

  constructor(store: Store) {
    this.store = store;
    this.waiter = new Waiter(store);
    this.starter = new Starter(store.runs);
  }

  async start<O>(workflow: unknown, input?: unknown, options: StartOptions = {}): Promise<Run<O>> {
    const id = idOf(options, "start");
    const prepare = await this.#preparer(workflow);
    return this.#store(workflow, await prepare(id, input, "the input"));
  }

  async startMany<O>(workflow: unknown, inputs: Iterable<unknown>, options: StartOptions = {}): Promise<Run<O>[]> {
    const id = idOf(options, "startMany");
    if (typeof inputs === "string" || !inputs?.[Symbol.iterator]) throw expected("the inputs", "a list", inputs);
    const prepare = await this.#preparer(workflow);
    const runs: NewRun[] = [];
    for (const input of inputs) runs.push(await prepare(itemId(id, runs.length), input, `input ${runs.length}`));
    if (options.id !== undefined) await this.starter.compare(runs);
    return Promise.all(runs.map((run) => this.#store<O>(workflow, run)));
  }

  stream<O>(workflow: unknown, inputs: unknown, options: StreamOptions = {}): Stream<O> {
    if (this.#closing) throw new FlyballError("the engine is closed");
    if (!this.host)
      throw new InputError("a stream runs in the process that feeds it, so it needs open() and not connect()");
    const definition = definitionFor(workflow);
    return this.host.stream(
      {
        name: definition?.graph.name ?? (workflow as string),
        hash: definition?.hash,
        version: definition?.graph.version,
      },
      inputs,
      options,
    );
  }

  run<O>(workflow: unknown, id: string): Run<O> {
    if (typeof id !== "string" || id.includes("\0")) throw expected("the id", "text with no NUL", id);
    return this.#handle(workflow, id);
  }

  close(): Promise<void> {
    return (this.#closing ??= this.#close());
  }

  async #close(): Promise<void> {
    try {
      await this.starter.settled();
      await this.host?.stop();
    } finally {
      this.waiter.fail(
        new FlyballError("the engine was closed; unfinished runs are stored and go on where a node serves them"),
      );
      await this.store.close();
    }
  }

  async #preparer(workflow: unknown): Promise<(id: string, input: unknown, what: string) => Promise<NewRun>> {
    if (this.#closing) throw new FlyballError("the engine is closed");
    const definition = definitionFor(workflow);
    if (definition) await this.store.runs.saveGraphs(familyOf(definition));
    const target = definition ?? (await findWorkflow(this.store, workflow as string));
    const schema = definition?.code[INPUT]!.schema;
    const described = target.graph.steps[INPUT]!.schema;
    const trace = await activeTraceparent();
    return async (id, input, what) => {
      const given = encode(input, what);
      if (!schema && described) precheck(described, input, what);
      const run = newRun(id, SHARED_POOL, target, given, schema && encode(await validate(schema, input, what), what));
      run.trace = trace;
      return run;
    };
  }

  async #store<O>(workflow: unknown, run: NewRun): Promise<Run<O>> {
    const earlier = await this.starter.start(run);
    if (earlier) {
      await this.host?.attend(earlier);
      await this.#codeNotices.tell(this.store, earlier, isFinished(earlier.state));
    }
    return this.#handle(workflow, run.id, earlier ? undefined : performance.now());
  }

  #handle<O>(workflow: unknown, id: string, storedAt = -Infinity): Run<O> {
    let justStarted = storedAt > -Infinity;
    const { store } = this;
    const definition = definitionFor(workflow);
    const find = async (): Promise<RunRecord> => {
      const record = await findRun(store, id);
      const name = definition?.graph.name ?? workflow;
      if (record.workflow !== name)
        throw new InputError(`the run ${id} is of the workflow "${record.workflow}", not "${name}"`);
      return record;
    };
    return {
      id,
      result: async () => {
        if (!justStarted) {
          const record = await find();
          await this.host?.attend(record);
        }
        justStarted = false;
        const ended = performance.now() - storedAt < newbornMs ? this.waiter.expect(id) : this.waiter.wait(id);
        return (await outputOf(store, await ended)) as O;
      },
      status: async () => readStatus(store, await find()),
      signal: async (name, value) => signal(store, await find(), name, value, definition),
      retry: async (options) => {
        justStarted = false;
        const { record } = await retry(store, await find(), options);
        await this.host?.attend({ ...record, state: "retrying" });
        await this.#codeNotices.tell(store, record);
      },
      cancel: async () => {
        const record = await find();
        await cancel(store, record);
        await seeCancelled(store, [record]);
      },
    };
  }
}

function idOf(options: StartOptions, where: string): string {
  const { id } = checkKeys(options, ["id"], where);
  return id === undefined ? newId() : checkId(id);
}

function definitionFor(workflow: unknown): Definition | undefined {
  const definition = definitionOf(workflow);
  if (!definition && typeof workflow !== "string")
    throw expected("the workflow", "what workflow(…) returned, or its name", workflow);
  return definition;
}

const families = new WeakMap<Definition, Definition[]>();

function familyOf(definition: Definition): Definition[] {
  if (!families.has(definition)) families.set(definition, family([definition]));
  return families.get(definition)!;
}
