// Decides whether a command failed, from the way that each of its programs ended, and writes the error message.
// `command.ts` and `pipeline.ts` call it.
//
// A command may be a pipeline of several programs. If a signal killed one of them, the command may have had its effect,
// so its error is marked `withUnknownOutcome`.
import { constants } from "node:os";
import { formatBytes, plural } from "../../values/units.ts";
import { withUnknownOutcome } from "../unknown-outcome.ts";

export interface Program {
  argv: readonly string[];
  env: NodeJS.ProcessEnv;
  /** The exit codes other than 0 that count as success. */
  okExitCodes: readonly number[];
}

export interface ProgramEnd extends Program {
  /** The last part of what the program wrote to stderr. */
  stderrTail: string;
  startError?: NodeJS.ErrnoException;
  exitCode?: number | null;
  signal?: NodeJS.Signals | null;
  /** The program ended only because the next program in the pipeline had stopped reading. */
  lostReader?: boolean;
}

const tailLines = 20;
/** Python, Node, Rust, Java, xargs and curl are not killed by SIGPIPE. They print one of these messages instead. */
const brokenPipe = /Broken ?pipe|\bEPIPE\b|terminated by signal 13|^curl: \(23\)/im;

function hasOkExitCode({ exitCode, okExitCodes }: ProgramEnd): boolean {
  return exitCode === 0 || okExitCodes.includes(exitCode!);
}

/** Whether the program failed in the way that programs do when they write to a pipe with no reader. */
export function looksLikeBrokenPipe(end: ProgramEnd): boolean {
  if (end.signal) return end.signal === "SIGPIPE";
  // When a signal kills the last program of a shell script, the script exits with 128 plus the signal's number.
  return !hasOkExitCode(end) && (end.exitCode === 128 + constants.signals.SIGPIPE || brokenPipe.test(end.stderrTail));
}

/** The size of the strings as the system counts it, with a NUL after each. */
function bytesOf(strings: readonly string[]): number {
  return strings.reduce((sum, text) => sum + Buffer.byteLength(text) + 1, 0);
}

function describeTooLong({ argv, env }: ProgramEnd): string {
  const variables = Object.entries(env).map(([name, value = ""]) => `${name}=${value}`);
  const longest = [...argv, ...variables].reduce((max, text) => Math.max(max, Buffer.byteLength(text)), 0);
  return (
    `could not start, because its argument list or environment is too long for the system (E2BIG): ` +
    `${plural(argv.length - 1, "argument")} of ${formatBytes(bytesOf(argv))} and variables of ` +
    `${formatBytes(bytesOf(variables))}, of which the longest has ${formatBytes(longest)}; ` +
    `pass them in stdin or in a file, or split them with xargs`
  );
}

function describeProblem(end: ProgramEnd): string {
  const { startError, signal, exitCode } = end;
  if (!startError) return signal ? `was killed by ${signal}` : `exited with code ${exitCode}`;
  if (startError.code === "ENOENT") return "was not found";
  if (startError.code === "E2BIG") return describeTooLong(end);
  // Node's own message would quote the argument or the variable, which may be a secret.
  if (startError.code === "ERR_INVALID_ARG_VALUE")
    return "could not start, because its name is empty, or an argument or a variable holds a NUL character";
  return `could not start (${startError.code ?? startError.message})`;
}

function describeTail(stream: string, text: string): string {
  const tail = text.trimEnd().split("\n").slice(-tailLines).join("\n");
  return tail && `; its ${stream} ended:\n${tail}`;
}

/**
 * The command's error, if it failed. Many tools explain a failure on stdout, so `stdoutTail` is quoted if stderr is
 * empty.
 */
export function commandError(ends: ProgramEnd[], stdoutTail: () => string): Error | undefined {
  const failed = ends.filter((end) => !hasOkExitCode(end) && !end.lostReader);
  if (failed.length === 0) return undefined;
  const messages = failed.map((end) => {
    const tail =
      describeTail("stderr", end.stderrTail) || (end === ends.at(-1) && describeTail("stdout", stdoutTail()));
    return `${end.argv[0]} ${describeProblem(end)}${tail || ""}`;
  });
  const { exitCode, signal } = failed[0]!;
  const error = Object.assign(new Error(messages.join("\n")), { name: "CommandError", exitCode, signal });
  return failed.some((end) => end.signal) ? withUnknownOutcome(error) : error;
}
