// Makes real pipes for the standard streams of commands, on Linux. `pipeline.ts` and `pipe-reader.ts` take them from here. For its standard
// streams, Node gives a child process sockets, but Linux cannot open a socket as /dev/stdin or /dev/stdout. A file
// would be truncated by a redirection to /dev/stdout, and opening a named pipe can block.
//
// Node has no call that makes a pipe, so a shell makes many at a time. This process keeps a handle to each, through
// which it opens the pipe's ends in /proc/self/fd.
import type { StdioOptions } from "node:child_process";
import { once } from "node:events";
import { closeSync, constants, fstatSync, openSync, writeSync } from "node:fs";
import { createInterface } from "node:readline";
import { killGroup, spawnGroup } from "../reaper.ts";

/** Linux's O_PATH, which Node does not name. A descriptor with it counts as neither a reader nor a writer of a pipe. */
const O_PATH = 0o10000000;
/**
 * The number of stages (processes) in the shell's pipeline. More stages give more pipes for each start of a shell, but
 * each spare pipe holds a file descriptor.
 */
const stagesPerShell = 12;
const sparePipesMax = 128;

/** The file descriptors on which each stage of `script` holds a pipe. */
const stageFds = [5, 6, 7, 8, 9];
/**
 * Each stage of the shell's pipeline prints its process id and waits. Its stdin is a pipe. In most shells each
 * here-document (`<<END`) is a pipe too, and costs far less than a process. Descriptors 3 and 4 are the shell's own
 * stdout and stdin, on which a stage prints and waits. The script is constant, so no user's text gets into it.
 */
const script = `
hold() {
  exec 5<&0 6<<END 7<<END 8<<END 9<<END
END
END
END
END
  read -r pid rest </proc/self/stat
  echo "$pid" >&3
  read -r rest <&4
}
exec 3>&1 4<&0
:${" | hold".repeat(stagesPerShell)}
`;

const sparePipes: Pipe[] = [];
let refill: Promise<void> | undefined;

/** A handle to a pipe, which is not itself one of its ends. */
export class Pipe {
  readonly #handle: number;

  constructor(handle: number) {
    this.#handle = handle;
  }

  /**
   * Opens one end. Each end has its own flags, so a program's end blocks although Node makes its own end non-blocking.
   */
  open(end: "read" | "write", flags = 0): number {
    return openSync(
      `/proc/self/fd/${this.#handle}`,
      flags | (end === "read" ? constants.O_RDONLY : constants.O_WRONLY),
    );
  }

  /** Whether any process can still read the pipe. The only test is to write, so this writes a line break. */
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

  /** Keeps the pipe as a spare for another command. The pipe must be unused. */
  putBack(): void {
    if (sparePipes.length < sparePipesMax) sparePipes.push(this);
    else this.close();
  }

  /** Closes the handle. The ends that are open stay open, and no more can be opened. */
  close(): void {
    closeSync(this.#handle);
  }
}

/** The caller must close or put back each pipe. */
export async function takePipes(count: number): Promise<Pipe[]> {
  while (sparePipes.length < count) {
    refill ??= makePipes("/bin/sh")
      .then((made) => void sparePipes.push(...made))
      .finally(() => (refill = undefined));
    await refill;
  }
  return sparePipes.splice(sparePipes.length - count);
}

export async function makePipes(shellPath: string): Promise<Pipe[]> {
  const stdio: StdioOptions = ["pipe", "pipe", "ignore"];
  // The shell gets its own process group, so that `killGroup` ends all its stages.
  const shell = spawnGroup(shellPath, ["-c", script], { argv0: "sh", stdio, cwd: "/", env: {} });
  const handles: number[] = [];
  try {
    await once(shell, "spawn");
    // A shell that cannot start all stages exits, and the stages that did start must not be waited for.
    shell.once("exit", () => killGroup(shell));
    const closed = once(shell, "close");
    const pids: string[] = [];
    for await (const pid of createInterface(shell.stdout!)) if (pids.push(pid) === stagesPerShell) break;
    try {
      for (const path of pids.flatMap((pid) => stageFds.map((fd) => `/proc/${pid}/fd/${fd}`))) {
        handles.push(openSync(path, O_PATH));
        if (!fstatSync(handles.at(-1)!).isFIFO()) closeSync(handles.pop()!);
      }
    } finally {
      // The shell still has the pipes open, so they cannot be used before it has exited.
      shell.stdin!.destroy();
      shell.stdout!.resume();
      await closed;
    }
    if (handles.length === 0) throw new Error(`${shellPath} made no pipes`);
    return handles.map((handle) => new Pipe(handle));
  } catch (error) {
    for (const handle of handles) closeSync(handle);
    throw new Error("cannot make pipes for the command", { cause: error });
  } finally {
    killGroup(shell);
  }
}
