// Finds the words of a command that may name a file or a program. It touches no disk.
import { basename } from "node:path";
import { mayBePath } from "../../values/paths-in-text.ts";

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
