// Starts one program for `pipeline.ts`, in a process group of its own.
import type { SpawnOptions } from "node:child_process";
import type { Readable, Writable } from "node:stream";
import { killGroup, signalGroup, spawnGroup } from "../reaper.ts";
import type { Program } from "./exit-status.ts";

export interface ProgramExit {
  exitCode: number | null;
  signal: NodeJS.Signals | null;
}

export interface RunningProgram {
  /** These are the sockets that Node makes where there are no real pipes. */
  stdin?: Writable | null;
  stdout?: Readable | null;
  stderr?: Readable | null;
  exited: Promise<ProgramExit>;
  signalGroup(signal: NodeJS.Signals): void;
  /** Kills whatever is left of the group and forgets it. */
  killGroup(): void;
}

/** The running program, or the reason why it did not start. */
export type StartResult = RunningProgram | NodeJS.ErrnoException;

/** Node throws some of the reasons for which a program does not start, and emits others. */
export async function spawnProgram({ argv, env }: Program, options: SpawnOptions): Promise<StartResult> {
  try {
    const child = spawnGroup(argv[0]!, argv.slice(1), { ...options, env });
    if (child.pid === undefined) return await new Promise((resolve) => child.once("error", resolve));
    return {
      stdin: child.stdin,
      stdout: child.stdout,
      stderr: child.stderr,
      exited: new Promise((resolve) => child.once("exit", (exitCode, signal) => resolve({ exitCode, signal }))),
      signalGroup: (signal) => signalGroup(child, signal),
      killGroup: () => killGroup(child),
    };
  } catch (error) {
    return error as NodeJS.ErrnoException;
  }
}
