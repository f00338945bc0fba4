// Runs a `command` task: it checks what the task asks for, has pipeline.ts run the programs, and decodes their output.
// When the command fails or is stopped, its stdout goes into the attempt's log.
import { existsSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { messageOf } from "../../values/errors.ts";
import { parseExactJson } from "../../values/json.ts";
import { limits } from "../../values/limits.ts";
import { withoutSecrets, type SecretFilter } from "../../values/secrets.ts";
import { badValue } from "../../values/units.ts";
import type { CommandSpec, OkExitCodes, Stdout } from "../../workflow/actions.ts";
import { checkKeys } from "../../workflow/options.ts";
import { CommandOutput } from "./command-output.ts";
import { commandError, type Program } from "./exit-status.ts";
import { runPipeline } from "./pipeline.ts";
import { withUnknownOutcome } from "../unknown-outcome.ts";

export interface CommandOptions {
  stdout: Stdout;
  okExitCodes: OkExitCodes;
}

export interface CommandContext {
  signal: AbortSignal;
  hasTimeout: boolean;
  /** The filter that `log` applies to each line. */
  secrets: SecretFilter;
  dir: () => string;
  log: (source: "stdout" | "stderr" | "log", text: string) => void;
}

export async function runCommand(
  spec: CommandSpec,
  options: CommandOptions,
  context: CommandContext,
): Promise<unknown> {
  const programs = toPrograms(spec, options, context.hasTimeout);
  const [{ stdin, cwd }, { signal, secrets }] = [spec, context];
  // A program or its server may print a URL's token without the rest of the URL.
  secrets.learn([...programs.flatMap(({ argv }) => argv), ...Object.values(spec.env ?? {})].join(" "));
  const path = options.stdout === "file" ? join(context.dir(), "stdout") : undefined;
  const output = new CommandOutput(path);
  const stderr = (text: string): void => context.log("stderr", text);
  try {
    const ends = await runPipeline({ programs, stdin, cwd, signal, stderr, output });
    // A program that is told to stop may exit with 0 and half its output.
    signal.throwIfAborted();
    const error = commandError(ends, () => output.excerpt().end.slice(-limits.stderrTailChars));
    if (!error) await output.close();
    if (output.error) throw withUnknownOutcome(output.error);
    if (error) throw error;
    return path ?? decodeOutput(output.bytes, options.stdout);
  } catch (error) {
    await logOutput(output, path, context);
    await output.close();
    if (error instanceof Error && error !== signal.reason) error.message = secrets.hide(error.message);
    throw error;
  }
}

function checkSpec(spec: CommandSpec): (readonly string[])[] {
  const { argv } = checkKeys(spec, ["argv", "stdin", "cwd", "env"], "command");
  const argvs: unknown[] = Array.isArray(argv) && Array.isArray(argv[0]) ? argv : [argv];
  if (
    !argvs.every(
      (command) =>
        Array.isArray(command) && command.length > 0 && command.every((argument) => typeof argument === "string"),
    )
  ) {
    throw badValue("command: argv", 'a list of strings such as ["sort", "-n"], or a list of those', argv);
  }
  if (spec.stdin !== undefined && typeof spec.stdin !== "string" && !(spec.stdin instanceof Uint8Array)) {
    throw badValue("command: stdin", "text or bytes", spec.stdin);
  }
  if (spec.cwd !== undefined && !existsSync(spec.cwd))
    throw new Error(`command: the folder ${spec.cwd} does not exist`);
  return argvs as string[][];
}

function toPrograms(spec: CommandSpec, { stdout, okExitCodes }: CommandOptions, hasTimeout: boolean): Program[] {
  const argvs = checkSpec(spec);
  const env = Object.assign(withoutSecrets(process.env), spec.env);
  // Python holds its output back when that is a pipe, and loses it when it is killed. Writing at once is slower, so it is
  // not asked for where the output may be huge and no timeout can kill the program.
  const isUnbuffered = stdout !== "file" || hasTimeout;
  return argvs.map((argv, index) => {
    const isLast = index === argvs.length - 1;
    return {
      argv,
      env: isLast && isUnbuffered ? { PYTHONUNBUFFERED: "1", ...env } : env,
      okExitCodes: exitCodesFor(argv[0]!, isLast, okExitCodes),
    };
  });
}

function exitCodesFor(program: string, isLast: boolean, given: OkExitCodes): readonly number[] {
  if (Array.isArray(given)) return isLast ? (given as number[]) : [];
  return Object.entries(given).flatMap(([name, codes]) =>
    name === program || name === basename(program) ? (codes as number[]) : [],
  );
}

/** The programs have succeeded, so after an error here the task has had its effect and has no result. */
function decodeOutput(bytes: Buffer, format: Stdout): unknown {
  if (format === "bytes") return bytes;
  let text: string;
  try {
    text = new TextDecoder("utf-8", { fatal: true, ignoreBOM: format === "text" }).decode(bytes);
  } catch {
    throw withUnknownOutcome(
      new Error('the command\'s output is not valid UTF-8 text; to get its bytes, use stdout: "bytes" or "file"'),
    );
  }
  try {
    return format === "text" ? text : parseExactJson(text);
  } catch (error) {
    throw withUnknownOutcome(new Error(`the command's output is not JSON: ${messageOf(error)}`));
  }
}

/** Logs the output. If it is too long for the log, or binary, it is kept in the attempt's folder as well. */
async function logOutput(output: CommandOutput, path: string | undefined, context: CommandContext): Promise<void> {
  const wasStopped = (context.signal.reason as Error | undefined)?.name === "AbortError";
  const { start, end, isWhole } = output.excerpt();
  const logLines = (text: string): void =>
    context.log("stdout", text === "" || text.endsWith("\n") ? text : `${text}\n`);
  logLines(start);
  if (!isWhole) {
    // The folder of an attempt that a cancel or a shutdown has stopped is removed.
    const location = wasStopped ? "" : await saveOutput(output, path, context);
    context.log("log", `[stdout is too long for the log, or is not text${location}]\n`);
  }
  logLines(end);
}

/** Gives the words that say where the output is. */
async function saveOutput(output: CommandOutput, path: string | undefined, context: CommandContext): Promise<string> {
  try {
    const file = path ?? join(context.dir(), "stdout");
    if (path === undefined) await writeFile(file, output.bytes, { flag: "wx" });
    return `; all of it is in ${file}`;
  } catch (error) {
    return `; it cannot be kept: ${messageOf(error)}`;
  }
}
