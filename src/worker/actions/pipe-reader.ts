// Reads what a program writes to its stdout or stderr, from a real pipe. `pipeline.ts` takes the readers from here.
//
// A Node stream costs a good part of a trivial command. So a reader may leave the output in the pipe for a moment. If the
// program ends by then, the reader takes it all with plain reads, and the open pipe serves the next command.
import { EventEmitter } from "node:events";
import { closeSync, constants, openSync, readSync } from "node:fs";
import { Socket } from "node:net";
import { takePipes } from "./pipes.ts";

/** The part of a readable stream that a command needs. It emits "data" and "close". */
export interface ProgramOutput extends Pick<EventEmitter, "on" | "once"> {
  readonly destroyed: boolean;
  pause(): void;
  resume(): void;
  destroy(): void;
}

const readFlags = constants.O_RDONLY | constants.O_NONBLOCK;
const spareFdsMax = 128;
/**
 * The reading ends of pipes whose output has ended. Only then is it certain that no process still writes to a pipe, not
 * even one that has left its process group.
 */
const spareFds: number[] = [];
/** A pipe holds this much, unless a program has made it larger. */
const buffer = Buffer.allocUnsafe(64 * 1024);

function keepSpare(fd: number): void {
  if (spareFds.length < spareFdsMax) spareFds.push(fd);
  else closeSync(fd);
}

export class PipeReader extends EventEmitter implements ProgramOutput {
  /** The reading end. A writing end can be opened through its name in /proc. */
  readonly fd: number;
  destroyed = false;
  #socket: Socket | undefined;
  #isPaused = false;

  constructor(fd: number) {
    super();
    this.fd = fd;
  }

  /** Opens a writing end, which blocks although the reading end does not. */
  openWriter(): number {
    return openSync(`/proc/self/fd/${this.fd}`, constants.O_WRONLY);
  }

  /** Reads the output as it comes. The program must have its end by now, or the output would seem to have ended. */
  stream(): void {
    if (this.#socket || this.destroyed) return;
    const socket = (this.#socket = new Socket({ fd: this.fd, readable: true, writable: false }));
    socket.on("data", (chunk) => this.emit("data", chunk)).once("close", () => this.#onClose());
    socket.once("end", () => {
      try {
        if (!socket.destroyed) keepSpare(openSync(`/proc/self/fd/${this.fd}`, readFlags));
      } catch {
        // This process has run out of file descriptors, so the pipe is not kept.
      }
    });
    if (this.#isPaused) socket.pause();
  }

  /** Reads what a program that has ended left in the pipe. If more may come, the reader goes on as a stream. */
  readRest(): void {
    for (let reads = 0; reads < 2 && !this.#socket && !this.destroyed; reads++) {
      const bytes = this.#tryRead();
      if (bytes === undefined) break;
      if (bytes > 0) this.emit("data", Buffer.from(buffer.subarray(0, bytes)));
      else {
        keepSpare(this.fd);
        this.#onClose();
      }
    }
    this.stream();
  }

  pause(): void {
    this.#isPaused = true;
    this.#socket?.pause();
  }

  resume(): void {
    this.#isPaused = false;
    this.#socket?.resume();
  }

  destroy(): void {
    if (this.#socket) return void this.#socket.destroy();
    if (this.destroyed) return;
    closeSync(this.fd);
    this.#onClose();
  }

  /** Returns undefined if the pipe is empty and a process still holds it open. */
  #tryRead(): number | undefined {
    try {
      return readSync(this.fd, buffer);
    } catch {
      return undefined;
    }
  }

  #onClose(): void {
    this.destroyed = true;
    this.emit("close");
  }
}

/** The caller must destroy each reader. */
export async function takeReaders(count: number): Promise<PipeReader[]> {
  const fds = spareFds.splice(-count);
  try {
    while (fds.length < count) {
      const [pipe] = await takePipes(1);
      try {
        fds.push(pipe!.open("read", constants.O_NONBLOCK));
      } finally {
        pipe!.close();
      }
    }
  } catch (error) {
    fds.forEach(keepSpare);
    throw error;
  }
  return fds.map((fd) => new PipeReader(fd));
}
