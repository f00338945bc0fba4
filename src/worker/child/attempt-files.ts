// The file values of one attempt. Before the task's function runs, this puts the files of its arguments into a folder of
// the attempt's own. Afterwards it stores and publishes the files of the result. `Attempt` makes one only if it is needed.
import { createHash } from "node:crypto";
import { cpSync, lstatSync, realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { fileError } from "../../files/errors.ts";
import type { FileStore } from "../../files/file-store.ts";
import { randomId, type SetMember } from "../../files/local-sets.ts";
import { StagedInputs } from "../../files/staged-inputs.ts";
import { filesAtOnce, hasNewFiles, storeInputFiles, withStoredFiles } from "../../files/values.ts";
import { forEachLimited } from "../../runtime/for-each-limited.ts";
import { makeAttemptFolder } from "../../store/folders.ts";
import { hasFiles, mapFiles, type Encoded } from "../../values/codec.ts";
import { isStored, type StoredFile } from "../../values/file.ts";
import { removeFolder } from "../failed-folders.ts";
import type { AttemptFolder } from "./attempt-folder.ts";
import type { TaskCall } from "./task-call.ts";

export class AttemptFiles {
  /** The sets that this attempt has stored for its result. */
  readonly madeSets = new Set<string>();
  readonly #files: FileStore;
  readonly #folder: AttemptFolder;
  readonly #startedAt: number;
  #isTemporary = false;
  #inputs: StagedInputs | undefined;
  /** Resolves when the events so far have been passed on. It is undefined while no event has had a file. */
  #events: Promise<void> | undefined;

  /** `startedAt` is in milliseconds since 1970. */
  constructor(files: FileStore, folder: AttemptFolder, startedAt: number) {
    this.#files = files;
    this.#folder = folder;
    this.#startedAt = startedAt;
  }

  /** Returns the call with arguments whose files can be read. */
  async prepare(call: TaskCall, signal: AbortSignal): Promise<TaskCall> {
    const args = [...call.args];
    // A constant of the graph, such as a loop's first state, may hold a file that nothing has stored yet.
    for (const [index, arg] of args.entries())
      if (hasNewFiles(arg)) args[index] = await storeInputFiles(this.#files, arg);
    this.#inputs = new StagedInputs(this.#files, this.#folder.newSidePath());
    return {
      ...call,
      args: await this.#inputs.stage(args, signal, call.step.cache && stableKeyOf(call.step.name, args)),
    };
  }

  /**
   * Passes an event on, once its files and those of earlier events are stored. The files are copied before this returns,
   * because the task may go on to change them.
   */
  emit(value: Encoded, send: (value: Encoded) => void): void {
    if (!this.#events && !hasFiles(value)) return send(value);
    const folder = this.#folder.newSidePath();
    const copied = mapFiles(value, (ref) => (isStored(ref) ? ref : { source: snapshot(ref.source, folder) }));
    this.#events = Promise.resolve(this.#events)
      .then(async () => send(hasFiles(copied) ? await this.#store(copied, folder, new Set()) : copied))
      .finally(() => hasFiles(copied) && removeFolder(folder));
    // `finish` reports the error.
    this.#events.catch(() => {});
  }

  /** Throws if the attempt's result cannot be trusted or its events were not stored. */
  async verify(): Promise<void> {
    await this.#events;
    await this.#inputs?.verify();
  }

  /** Returns the result with its files stored. */
  store(result: Encoded, signal: AbortSignal | undefined, isTemporary = false): Promise<Encoded> {
    this.#isTemporary = isTemporary;
    // A result that also names the attempt's folder as text needs the files to stay there.
    return this.#store(result, this.#folder.takeFilesFor(result), this.madeSets, signal);
  }

  /** Files in `ownFolder` are moved. `made` gets the new sets. */
  #store(value: Encoded, ownFolder: string | undefined, made: Set<string>, signal?: AbortSignal): Promise<Encoded> {
    return withStoredFiles(value, async (sources) => {
      const stored = new Map<string, StoredFile>();
      const outputs: SetMember[] = [];
      await forEachLimited(sources, filesAtOnce, async (source, index) => {
        const mayMove = !!ownFolder && isInside(ownFolder, source);
        const received = mayMove ? undefined : await this.#inputs?.find(source);
        if (received) stored.set(source, received);
        else if (mayMove || this.#isWrittenByTask(source)) outputs[index] = { source, mayMove, ownFolder };
        else stored.set(source, await this.#files.storeInput(source));
      });
      for (const [source, file] of await this.#files.storeOutputs(outputs.flat(), signal, this.#isTemporary)) {
        stored.set(source, file);
        made.add(file.set);
      }
      return stored;
    });
  }

  /** A file system's clock lags behind the system's by up to a tick. A wrong answer only costs space. */
  #isWrittenByTask(path: string): boolean {
    return (lstatSync(path, { throwIfNoEntry: false })?.ctimeMs ?? 0) >= this.#startedAt - 10;
  }

  /** `isResultUsed` is false if the attempt ends without its result, whose files are then deleted. */
  close(isResultUsed: boolean): void {
    this.#inputs?.close();
    if (isResultUsed) return;
    for (const set of this.madeSets) this.#files.delete(set).catch(() => {});
    this.madeSets.clear();
  }
}

/** It is the same for equal values and files, in whichever sets the files are. */
function stableKeyOf(stepName: string, args: readonly Encoded[]): string {
  const hash = createHash("sha256").update(stepName);
  for (const arg of args)
    hash.update(mapFiles(arg, (ref) => (isStored(ref) ? { source: ref.name + ref.digest } : ref)));
  return hash.digest("hex").slice(0, 32);
}

/** A path that leaves the folder through a symbolic link is not inside. */
function isInside(folder: string, path: string): boolean {
  if (dirname(path) === folder) return true;
  try {
    return path.startsWith(`${folder}/`) && realpathSync(dirname(path)).startsWith(`${realpathSync(folder)}/`);
  } catch {
    return false;
  }
}

function snapshot(source: string, folder: string): string {
  const copy = join(folder, randomId(), basename(source));
  try {
    makeAttemptFolder(dirname(copy));
    cpSync(source, copy, { recursive: true, dereference: true });
    return copy;
  } catch (error) {
    removeFolder(dirname(copy));
    throw fileError(`store the file ${source}`, error);
  }
}
