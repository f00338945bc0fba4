// The library's engine, which `connect` returns and to which `open` adds a node. It starts runs and gives handles to
// them. Everything goes through the store, so the runs may be served by any node.
import { filesPlace } from "../files/file-store.ts";
import { untilAborted } from "../runtime/abort.ts";
import { printNotice } from "../runtime/stderr.ts";
import type { CallerTransaction } from "../store/driver.ts";
import { isFinished, type RunRecord } from "../store/records.ts";
import { storeLocation } from "../store/location.ts";
import { openStore, type Store } from "../store/store.ts";
import { closedError, ConflictError, InputError } from "../values/errors.ts";
import { badValue } from "../values/units.ts";
import { checkWorkflow, type WorkflowDefinition } from "../workflow/definition.ts";
import type { EmittedEvent } from "../workflow/events.ts";
import { checkInteger, checkKeys } from "../workflow/options.ts";
import { pruneMatching } from "./prune-matching.ts";
import { checkPruneOptions, type PruneResult } from "./prune-options.ts";
import { cancelAll, checkBulkOptions, retryAll, waitForCancels, type CancelCounts, type RetryCounts } from "./bulk.ts";
import { cancelRun, waitForCancel } from "./cancel.ts";
import { EngineStarts, type StartedRun } from "./engine-starts.ts";
import { EventFeed } from "./event-feed.ts";
import { filesOf, useFiles } from "./files.ts";
import { findRun } from "./find-runs.ts";
import { CodeChangeNotices, oneForEachCode } from "./code-change.ts";
import { sendMessage } from "./message.ts";
import { newMessage } from "./message-checks.ts";
import { listStatuses } from "./list-statuses.ts";
import { checkRunFilter } from "./run-filter.ts";
import type { RunStarter } from "./run-starter.ts";
import { ResultFeed } from "./result-feed.ts";
import { retryRun } from "./retry.ts";
import { ScheduleClient } from "./schedules.ts";
import { SendQueue } from "./send-queue.ts";
import { serviceClient } from "./services.ts";
import { sendSignal } from "./signal.ts";
import { checkSignal, checkTransaction } from "./start-options.ts";
import { readPathStatus, type PathOptions } from "./path-status.ts";
import { readStatus, type RunStatus } from "./status.ts";
import type { Stream, StreamOptions } from "./stream.ts";
import { readResults, type StreamResult } from "./stream-results.ts";
import type {
  ConnectOptions,
  Engine,
  EventOptions,
  Run,
  SendOptions,
  SendResult,
  StartOptions,
  TransactionOption,
} from "./types.ts";
import { readOutput, RunWaiter } from "./run-waiter.ts";

/** No run finishes this soon after it was stored, so a caller who waits at once needs no first query. */
const runMsMin = 0.3;

/** The nodes that `open` runs in this process. An engine from `connect` has none. */
export interface LocalNodes {
  /** Starts a node for the run's pool if it has none, because a caller in this process waits for the run. */
  ensureServed(record: RunRecord): Promise<void>;
  stream<O>(workflow: { name: string; hash?: string; version?: string }, inputs: unknown, options: unknown): Stream<O>;
  stop(): Promise<void>;
}

export async function connect(options: ConnectOptions = {}): Promise<ClientEngine> {
  checkKeys(options, ["store", "files"], "connect");
  const store = await openStore(storeLocation(options.store), { notice: printNotice });
  useFiles(store, filesPlace(options));
  return new ClientEngine(store);
}

export class ClientEngine implements Engine {
  readonly store: Store;
  readonly waiter: RunWaiter;
  readonly starter: RunStarter;
  readonly eventFeed: EventFeed;
  readonly resultFeed: ResultFeed;
  readonly schedules: ScheduleClient;
  readonly services = serviceClient(() => this.#openStore());
  localNodes: LocalNodes | undefined;
  #closing: Promise<void> | undefined;
  readonly #starts: EngineStarts;
  readonly #sends = new SendQueue();
  readonly #codeNotices = new CodeChangeNotices();

  constructor(store: Store) {
    this.store = store;
    this.waiter = new RunWaiter(store);
    this.eventFeed = new EventFeed(store);
    this.resultFeed = new ResultFeed(store);
    this.schedules = new ScheduleClient(store);
    this.#starts = new EngineStarts(store);
    this.starter = this.#starts.starter;
  }

  async start<O>(workflow: unknown, input?: unknown, options: StartOptions = {}): Promise<Run<O>> {
    return this.#handleOf(workflow, await this.#starts.start(this.#target(workflow), input, options));
  }

  async startMany<O>(workflow: unknown, inputs: Iterable<unknown>, options: StartOptions = {}): Promise<Run<O>[]> {
    const runs = await this.#starts.startMany(this.#target(workflow), inputs, options);
    return Promise.all(runs.map((run) => this.#handleOf<O>(workflow, run)));
  }

  stream<O>(workflow: unknown, inputs: unknown, options: StreamOptions = {}): Stream<O> {
    if (this.#closing) throw closedError();
    if (!this.localNodes)
      throw new InputError("a stream runs in the process that feeds it, so it needs open() and not connect()");
    const { graph, hash } = checkWorkflow(workflow) ?? {};
    const target = { name: graph?.name ?? (workflow as string), hash, version: graph?.version };
    return this.localNodes.stream(target, inputs, options);
  }

  results<O>(stream: unknown, options: unknown = {}): AsyncGenerator<StreamResult<O>, void> {
    if (this.#closing) throw closedError();
    return readResults(this.resultFeed, filesOf(this.store), stream, options);
  }

  run<O>(workflow: unknown, id: string): Run<O> {
    if (typeof id !== "string" || id.includes("\0")) throw badValue("the id", "text with no NUL", id);
    return this.#makeHandle(workflow, id);
  }

  runs(filter: unknown = {}): AsyncGenerator<RunStatus, void> {
    if (this.#closing) throw closedError();
    return listStatuses(this.store, checkRunFilter(filter, "list", "runs"));
  }

  async retryAll(filter: unknown, options: unknown = {}): Promise<RetryCounts> {
    if (this.#closing) throw closedError();
    return retryAll(this.store, checkRunFilter(filter, "bulk", "retryAll"), {
      ...checkBulkOptions(options, "retryAll"),
      onStored: async (records) => {
        for (const record of oneForEachCode(records)) await this.#afterRetry(record);
      },
    });
  }

  async cancelAll(filter: unknown, options: unknown = {}): Promise<CancelCounts> {
    if (this.#closing) throw closedError();
    const checked = checkBulkOptions(options, "cancelAll");
    const { counts, keys } = await cancelAll(this.store, checkRunFilter(filter, "bulk", "cancelAll"), checked);
    await waitForCancels(this.store, keys, checked.signal);
    return counts;
  }

  async prune(options: unknown): Promise<PruneResult> {
    if (this.#closing) throw closedError();
    return pruneMatching(
      this.store,
      checkPruneOptions(options, (key) => key),
    );
  }

  close(): Promise<void> {
    return (this.#closing ??= this.#close());
  }

  async #close(): Promise<void> {
    try {
      await this.schedules.close();
      await this.starter.waitForPending();
      await this.#sends.waitForPending();
      await this.localNodes?.stop();
    } finally {
      const message = "the engine was closed; unfinished runs are stored and go on where a node serves them";
      this.waiter.failAll(closedError(message));
      this.eventFeed.close();
      this.resultFeed.close();
      await this.store.close();
    }
  }

  #openStore(): Store {
    if (this.#closing) throw closedError();
    return this.store;
  }

  #target(workflow: unknown): WorkflowDefinition | string {
    if (this.#closing) throw closedError();
    return checkWorkflow(workflow) ?? (workflow as string);
  }

  async #handleOf<O>(workflow: unknown, { id, existing, transaction }: StartedRun): Promise<Run<O>> {
    if (existing) {
      await this.localNodes?.ensureServed(existing);
      await this.#codeNotices.warnIfChanged(this.store, existing, isFinished(existing.state));
    }
    return this.#makeHandle(workflow, id, existing ? undefined : performance.now(), transaction);
  }

  async #afterRetry(record: RunRecord): Promise<void> {
    await this.localNodes?.ensureServed({ ...record, state: "retrying" });
    await this.#codeNotices.warnIfChanged(this.store, record);
  }

  async *#readEvents(find: () => Promise<RunRecord>, options: EventOptions): AsyncGenerator<EmittedEvent, void> {
    const { after: given = 0 } = checkKeys(options, ["after", "signal"], "events");
    const after = checkInteger(given, 0, "events: after");
    const signal = checkSignal(options.signal, "events");
    let record: RunRecord;
    try {
      record = await find();
      await this.localNodes?.ensureServed(record);
    } catch (error) {
      // Closing the engine ends its readers without an error, also those that have only just begun.
      if (this.#closing) return;
      throw error;
    }
    for await (const page of this.eventFeed.pages(record.key, after, signal, true)) {
      for (const event of page) {
        if (signal?.aborted) return;
        yield event;
      }
    }
  }

  /** `storedAt` is the time at which this engine stored the run, if it did, and `transaction` the id of the `tx` of its start. */
  #makeHandle<O>(workflow: unknown, id: string, storedAt = -Infinity, transaction?: string): Run<O> {
    // The first `result()` of a run that this engine has just stored need not look the run up.
    let isJustStarted = storedAt > -Infinity;
    const { store } = this;
    const definition = checkWorkflow(workflow);
    const find = async (tx?: CallerTransaction): Promise<RunRecord> => {
      const record = await findRun(store, id, tx);
      const name = definition?.graph.name ?? workflow;
      if (record.workflow !== name)
        throw new ConflictError(`the run ${id} is of the workflow "${record.workflow}", not "${name}"`);
      return record;
    };
    return {
      id,
      result: async (options = {}) => {
        const signal = checkSignal(checkKeys(options, ["signal"], "result").signal, "result");
        return untilAborted(signal, async () => {
          if (!isJustStarted && !transaction) await find().then((record) => this.localNodes?.ensureServed(record));
          const isNew = isJustStarted && performance.now() - storedAt < runMsMin;
          isJustStarted = false;
          const finished = isNew
            ? this.waiter.waitForNew(id, signal, transaction)
            : this.waiter.wait(id, signal, transaction);
          return (await readOutput(store, await finished)) as O;
        });
      },
      events: (options = {}) => this.#readEvents(find, options),
      status: (async (label?: string, options?: PathOptions) =>
        label === undefined
          ? readStatus(store, await find())
          : readPathStatus(store, await find(), label, options)) as Run["status"],
      send: async (name: string, value?: unknown, options?: SendOptions) => {
        if (this.#closing) throw closedError();
        const message = newMessage(name, value, options);
        const client = checkTransaction(options?.tx, "send");
        const send = async (tx?: CallerTransaction): Promise<SendResult> =>
          sendMessage(store, await find(tx), message, definition, tx);
        return client ? store.inTransactionOf(client, send) : this.#sends.add(id, send);
      },
      signal: async (name: string, value?: unknown, options: TransactionOption = {}) => {
        const client = checkTransaction(checkKeys(options, ["tx"], "signal").tx, "signal");
        const send = async (tx?: CallerTransaction): Promise<void> =>
          sendSignal(store, await find(tx), name, value, definition, tx);
        return client ? store.inTransactionOf(client, send) : send();
      },
      retry: async (options) => {
        isJustStarted = false;
        const { record } = await retryRun(store, await find(), options);
        await this.#afterRetry(record);
      },
      cancel: async () => {
        const record = await find();
        await cancelRun(store, record);
        await waitForCancel(store, [record]);
      },
    };
  }
}
