import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { root } from "../support/project.ts";

const heapMiB = 256;
const hangMs = 60_000;

/** Runs the fuzzer in a process of its own, since nothing else can stop a regular expression or limit the heap. */
export async function expectSoundReaders(firstSeed: number, count: number, names: string[]) {
  const program = [join(root, "node_modules/.bin/jiti"), join(import.meta.dirname, "main.ts")];
  const child = spawn(process.execPath, [
    `--max-old-space-size=${heapMiB}`,
    ...program,
    `${firstSeed}`,
    `${count}`,
    ...names,
  ]);
  const watchdog = setTimeout(() => child.kill("SIGKILL"), hangMs);
  onTestFinished(() => void child.kill("SIGKILL"));
  let [cases, faults] = ["", ""];
  child.stdout.setEncoding("utf8").on("data", (text) => {
    cases = (cases + text).slice(-200);
    watchdog.refresh();
  });
  child.stderr.setEncoding("utf8").on("data", (text) => (faults += text));
  const [code] = await once(child, "close");
  clearTimeout(watchdog);
  expect({ code, faults, lastCase: cases.trimEnd().split("\n").at(-1) }).toEqual({
    code: 0,
    faults: "",
    lastCase: `${names.at(-1)} ${firstSeed + count - 1}`,
  });
}
