// Finds the text in a task's input or in a command's arguments that may be the path of a file. It touches no disk.
import { basename } from "node:path";
import { isFile } from "../../values/file.ts";

/** Linux takes no longer path. */
const pathCharsMax = 4095;

/** Text of only dots and slashes is far more often a separator or a pattern than a folder that the task reads. */
function mayBePath(text: string): boolean {
  return text.length <= pathCharsMax && !/^[./]*$|[\0\n]|^\/(dev|proc|sys)(\/|$)/.test(text);
}

export function pathsInValue(value: unknown, found = new Set<string>()): Set<string> {
  if (typeof value === "string") {
    if (mayBePath(value)) found.add(value);
  } else if (typeof value === "object" && value !== null && !ArrayBuffer.isView(value) && !isFile(value)) {
    const parts = value instanceof Map || value instanceof Set ? [...value] : Object.values(value);
    for (const part of parts) pathsInValue(part, found);
  }
  return found;
}

export interface CommandWords {
  /** The words that may be paths, and those of them that the command is known to write. */
  paths: Set<string>;
  outputs: Set<string>;
  /** The words that may name a program on the `PATH`. */
  programs: Set<string>;
}

const shells = /^(ba|da|z|k|a)?sh$/;
/** These programs run another one, which their arguments name. */
const launchers = /^(env|nice|nohup|time|timeout|xargs|stdbuf|taskset|ionice|exec)$/;
const outputFlag = /^(-o|--out(put|file|put-file)?|>|tee)$/;
/** A word of a shell's script: an operator, or text that may have quoted parts. */
const shellWord = /[<>|&;()`\n]+|(?:"[^"]*"|'[^']*'|[^\s<>|&;()`"'])+/g;

export function wordsOfCommand(argvs: readonly (readonly string[])[]): CommandWords {
  const words: CommandWords = { paths: new Set(), outputs: new Set(), programs: new Set() };
  for (const argv of argvs) addProgram(words, argv);
  return words;
}

function addProgram(words: CommandWords, argv: readonly string[]): void {
  const [program, ...args] = argv;
  if (!program) return;
  words.programs.add(program);
  const name = basename(program);
  if (launchers.test(name)) {
    const start = args.findIndex((word) => !/^-|=|^\d/.test(word));
    if (start >= 0) return addProgram(words, args.slice(start));
  }
  args.forEach((word, index) => {
    const before = argv[index]!;
    if (shells.test(name) && /^-\w*c$/.test(before)) return addScript(words, word);
    // A file that is only appended to is a log, and changes with every run.
    if (before === ">>" || (name === "tee" && before === "-a")) return;
    const at = word.indexOf("=");
    addPath(words, word, outputFlag.test(before));
    if (at > 0) addPath(words, word.slice(at + 1), outputFlag.test(word.slice(0, at)));
  });
}

function addPath({ paths, outputs }: CommandWords, word: string, isOutput: boolean): void {
  if (!mayBePath(word)) return;
  paths.add(word);
  if (isOutput) outputs.add(word);
}

function addScript(words: CommandWords, script: string): void {
  let command: string[] = [];
  for (const [word] of `${script};`.matchAll(shellWord)) {
    if (!/^[<>|&;()`\n]/.test(word)) command.push(word.replace(/["']/g, ""));
    else if (/[<>]$/.test(word)) command.push(word.endsWith(">>") ? ">>" : word.at(-1)!);
    else {
      addProgram(words, command);
      command = [];
    }
  }
}
