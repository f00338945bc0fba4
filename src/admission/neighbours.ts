// Lets the nodes of one machine see what each has reserved, even if they use different stores. The system shows only
// the memory that is in use, so without this each node would promise the same free memory to its own tasks.
//
// Each busy node keeps one small file in a folder that belongs to the user. There is no lock: `Budget` first writes its
// reservation and then reads the others, so of two nodes that reserve at once, at least one sees the other. If the
// folder cannot be used, the node has no neighbours.
import { randomUUID } from "node:crypto";
import { existsSync, lstatSync, mkdirSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { hasExited, ownIdentity } from "../store/process-identity.ts";
import { readSystemFile } from "../worker/process-stats.ts";
import type { Contender } from "./fair-share.ts";

/** The part of the machine that one node's tasks take. */
export interface Reservation {
  /** The memory that is reserved, the part of it that is no guess, and the memory that is in use. */
  reservedBytes: number;
  knownBytes: number;
  heldBytes: number;
  /** The memory limits that apply to the node: that of the machine, and those of its cgroups. */
  memoryScopes: string[];
  /** Set if tasks wait for memory under the limit `scope`. */
  waiting?: Omit<Contender, "held"> & { scope: string };
  /** The cores that its tasks were measured to use, and whether more tasks wait for cores. */
  cores: number;
  wantsCores: boolean;
  /** Nodes with the same value run on the same cores. */
  coreScope: string;
}

interface Entry extends Reservation {
  at: number;
  process: ReturnType<typeof ownIdentity>;
}

/**
 * A file is written again after `renewMs`, and ignored after `expiryMs`, as when its node is frozen. Shorter times free
 * such a node's share sooner, but take a busy node for a frozen one.
 */
const lifetime = { renewMs: 1000, expiryMs: 5000 };

/** Linux's /dev/shm is preferred, because it is in memory and does not depend on a process's TMPDIR. */
function defaultFolder(): string {
  return join(existsSync("/dev/shm") ? "/dev/shm" : tmpdir(), `flyball-nodes-${process.getuid?.() ?? "user"}`);
}

/** Returns undefined if the text is damaged, or comes from a release that writes other fields. */
export function parseEntry(text: string): Entry | undefined {
  try {
    const entry = JSON.parse(text) as Entry;
    const { at, reservedBytes, knownBytes, heldBytes, cores, waiting, memoryScopes, process } = entry;
    const figures = [
      at,
      reservedBytes,
      knownBytes,
      heldBytes,
      cores,
      ...(waiting ? [waiting.need, waiting.since] : []),
    ];
    const isValid = figures.every((figure) => Number.isFinite(figure) && figure >= 0) && process.pid! > 0;
    return isValid && Array.isArray(memoryScopes) ? entry : undefined;
  } catch {
    return undefined;
  }
}

export class Neighbours {
  readonly #folder: string;
  readonly #name = randomUUID();
  #written = { text: "", at: 0 };
  #isClosed = false;

  constructor(folder = defaultFolder()) {
    this.#folder = folder;
  }

  /** Replaces this node's reservation, or removes it. */
  publish(reservation: Reservation | undefined): void {
    if (this.#isClosed) return;
    const [text, at] = [reservation ? JSON.stringify(reservation) : "", Date.now()];
    if (text === this.#written.text && (!text || Math.abs(at - this.#written.at) < lifetime.renewMs)) return;
    this.#written = { text, at };
    const path = join(this.#folder, this.#name);
    this.#inFolder(() => {
      if (!reservation) return rmSync(path, { force: true });
      // The rename keeps readers from seeing half a file.
      writeFileSync(`${path}.new`, JSON.stringify({ ...reservation, at, process: ownIdentity() } satisfies Entry));
      renameSync(`${path}.new`, path);
    });
  }

  close(): void {
    this.publish(undefined);
    this.#isClosed = true;
  }

  /** The reservations of the other live nodes. The files of dead nodes are removed. */
  read(): Reservation[] {
    const found: Reservation[] = [];
    this.#inFolder(() => {
      for (const name of readdirSync(this.#folder)) {
        if (name === this.#name) continue;
        const path = join(this.#folder, name);
        const entry = name.endsWith(".new") ? undefined : parseEntry(readSystemFile(path));
        const stat = entry ? undefined : lstatSync(path, { throwIfNoEntry: false });
        const at = entry?.at ?? (stat?.isFile() ? stat.mtimeMs : Date.now());
        if (Math.abs(Date.now() - at) > lifetime.expiryMs || (entry && hasExited(entry.process)))
          rmSync(path, { force: true });
        // Another container may share the folder, but its names for cgroups mean other groups.
        else if (entry && entry.process.machine === ownIdentity().machine) found.push(entry);
      }
    });
    return found;
  }

  #inFolder(action: () => void): void {
    try {
      if (!existsSync(this.#folder)) mkdirSync(this.#folder, { mode: 0o700, recursive: true });
      // Another user could have made the folder, or a link with its name.
      const stat = lstatSync(this.#folder);
      const isPrivate = !process.getuid || (stat.uid === process.getuid() && (stat.mode & 0o022) === 0);
      if (stat.isDirectory() && isPrivate) action();
    } catch {
      // The folder is read-only or full, or no file descriptor is free. The node still sees the memory that is in use.
    }
  }
}
