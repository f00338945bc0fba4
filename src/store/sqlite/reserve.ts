// The reserve is a file beside the store that keeps some disk space for later, because SQLite needs free space even to
// delete rows. `Database` keeps it large enough for a checkpoint of the write-ahead log ("the log") and for a prune,
// and shortens it when the disk is full.
import { randomBytes } from "node:crypto";
import { appendFileSync, closeSync, constants, openSync, rmSync, statfsSync, statSync, truncateSync } from "node:fs";
import { dirname } from "node:path";

/** The space for a prune's transactions. With less, a prune takes more and smaller steps. */
const pruneSpace = { bytes: 2 * 2 ** 20, shareOfDiskMax: 1 / 16 };
/** The file grows and shrinks in steps of this size. */
const chunkBytes = 128 * 2 ** 10;
let chunk: Buffer | undefined;

/** Zeros would take no space on a file system that compresses. */
function randomChunk(): Buffer {
  return (chunk ??= randomBytes(chunkBytes));
}

export function isOutOfSpace(error: unknown): boolean {
  const { code } = error as NodeJS.ErrnoException;
  return code === "ENOSPC" || code === "EDQUOT";
}

export class DiskReserve {
  readonly #path: string;
  #pruneBytes: number | undefined;

  constructor(storePath: string) {
    this.#path = `${storePath}-reserve`;
  }

  get bytes(): number {
    return statSync(this.#path, { throwIfNoEntry: false })?.size ?? 0;
  }

  /** The part that only a prune may use. */
  get pruneBytes(): number {
    if (this.#pruneBytes !== undefined) return this.#pruneBytes;
    const { blocks, bsize } = statfsSync(dirname(this.#path));
    // Some file systems report no size.
    const diskBytes = blocks * bsize || Infinity;
    return (this.#pruneBytes = Math.floor(Math.min(pruneSpace.bytes, pruneSpace.shareOfDiskMax * diskBytes)));
  }

  /**
   * Returns false if the disk has too little room. The file then keeps only its old size, or a prune's space if larger.
   */
  growTo(bytes: number): boolean {
    const before = this.bytes;
    try {
      for (let size = before; size < bytes; size += chunkBytes)
        appendFileSync(this.#path, randomChunk(), { mode: 0o600 });
      return true;
    } catch (error) {
      // The store works without a reserve, so a file that another user owns must not stop it.
      if (!isOutOfSpace(error)) return true;
      this.shrinkTo(Math.max(before, Math.min(bytes, this.pruneBytes)));
      return false;
    }
  }

  shrinkTo(bytes: number): void {
    try {
      if (bytes <= 0) rmSync(this.#path, { force: true });
      else if (this.bytes > bytes) truncateSync(this.#path, bytes);
    } catch {
      // Another process has removed the file, or another user owns it.
    }
  }

  /** Gives a little back to the file system. Returns false if there was nothing left to give. */
  releaseSome(): boolean {
    const before = this.bytes;
    this.shrinkTo(before - chunkBytes);
    return this.bytes < before;
  }

  /**
   * Moves all but `keptBytes` to the end of the log, where SQLite ignores the bytes and later writes over them. It goes
   * a chunk at a time, so that a program which is filling the disk has little chance to take the space.
   */
  moveInto(logPath: string, keptBytes: number): void {
    const log = openSync(logPath, constants.O_WRONLY | constants.O_APPEND);
    try {
      while (this.bytes - chunkBytes >= keptBytes && this.releaseSome()) {
        try {
          appendFileSync(log, randomChunk());
        } catch (error) {
          if (!isOutOfSpace(error)) throw error;
        }
      }
    } finally {
      closeSync(log);
    }
  }

  /** Tries a write, because SQLite reports a quota, and some calls that find no room, as a general I/O error. */
  isDiskFull(): boolean {
    const before = this.bytes;
    const isFull = !this.growTo(before + 1);
    this.shrinkTo(before);
    return isFull;
  }
}
