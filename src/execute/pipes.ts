// Real pipes for the standard streams of commands, on Linux. Node gives a child process sockets, and Linux cannot open a
// socket as /dev/stdin or /dev/stdout. A file would be truncated by `> /dev/stdout`, and opening a named pipe can block.
//
// Node has no call that makes a pipe, so a shell makes them in batches. This process keeps a handle to each, through which
// it opens the pipe's ends in /proc/self/fd.
import { once } from "node:events";
import { closeSync, constants, fstatSync, openSync, writeSync } from "node:fs";
import { createInterface } from "node:readline";
import { endGroup, spawnGuarded } from "./guard.ts";

/** Linux's O_PATH, which Node does not name. A descriptor with it counts as neither a reader nor a writer of a pipe. */
const O_PATH = 0o10000000;
/** A larger batch spreads the cost of starting the shell, and each spare pipe holds one descriptor. */
const stagesPerBatch = 12;
const spareMax = 128;

/**
 * Each stage of the shell's pipeline prints its process id and waits. Its stdin is a pipe, and in most shells so is each
 * here-document, which costs far less than a process does. The script is constant: no text of a user gets into it.
 */
const stageFds = [0, 5, 6, 7, 8, 9];
const script = `
hold() {
  exec 5<<END 6<<END 7<<END 8<<END 9<<END
END
END
END
END
END
  read -r pid rest </proc/self/stat
  echo "$pid" >&3
  read -r rest <&4
}
exec 3>&1 4<&0
:${" | hold".repeat(stagesPerBatch)}
`;

const spare: Pipe[] = [];
let making: Promise<void> | undefined;

/** A pipe of which no end is open yet. */
export class Pipe {
  readonly #handle: number;

  constructor(handle: number) {
    this.#handle = handle;
  }

  /** Each end has flags of its own, so a program's end blocks although Node makes its own non-blocking. */
  open(end: "read" | "write"): number {
    return openSync(`/proc/self/fd/${this.#handle}`, end === "read" ? constants.O_RDONLY : constants.O_WRONLY);
  }

  /** Whether any process can still read the pipe. The only way to ask is to write, so a reader gets a line break. */
  hasReader(): boolean {
    const fd = openSync(`/proc/self/fd/${this.#handle}`, constants.O_WRONLY | constants.O_NONBLOCK);
    try {
      return writeSync(fd, "\n") > 0;
    } catch (error) {
      return (error as NodeJS.ErrnoException).code !== "EPIPE";
    } finally {
      closeSync(fd);
    }
  }

  /** A pipe is `reusable` only if it is empty and no other process can still have an end of it. */
  release(reusable: boolean): void {
    if (reusable && spare.length < spareMax) spare.push(this);
    else closeSync(this.#handle);
  }
}

/** The caller releases each pipe. */
export async function takePipes(count: number): Promise<Pipe[]> {
  while (spare.length < count) await (making ??= makePipes().finally(() => (making = undefined)));
  return spare.splice(-count);
}

async function makePipes(): Promise<void> {
  const shell = spawnGuarded("/bin/sh", ["-c", script], { stdio: ["pipe", "pipe", "ignore"], cwd: "/", env: {} });
  const handles: number[] = [];
  try {
    await once(shell, "spawn");
    // A shell that cannot start all stages exits, and the stages that did start must not be waited for.
    shell.once("exit", () => endGroup(shell));
    const closed = once(shell, "close");
    const pids: string[] = [];
    for await (const pid of createInterface(shell.stdout!)) if (pids.push(pid) === stagesPerBatch) break;
    try {
      for (const pid of pids) {
        for (const fd of stageFds) {
          handles.push(openSync(`/proc/${pid}/fd/${fd}`, O_PATH));
          if (!fstatSync(handles.at(-1)!).isFIFO()) closeSync(handles.pop()!);
        }
      }
    } finally {
      // The shell still has the pipes open, so they cannot be used before it has exited.
      shell.stdin!.destroy();
      shell.stdout!.resume();
      await closed;
    }
    if (handles.length === 0) throw new Error("/bin/sh made none");
    spare.push(...handles.map((handle) => new Pipe(handle)));
  } catch (error) {
    for (const handle of handles) closeSync(handle);
    throw new Error("cannot make pipes for the command", { cause: error });
  } finally {
    endGroup(shell);
  }
}
