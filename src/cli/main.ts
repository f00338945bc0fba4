#!/usr/bin/env node
// The entry point of the `flyball` command. It runs the command that program.ts picks, and turns an error into one
// message and an exit code.
import { CommanderError } from "commander";
import { FlyballError, InputError } from "../values/errors.ts";
import { buildProgram } from "./program.ts";
import { notice } from "./terminal.ts";

// A reader that closes the pipe early, such as `head`, is not an error. Whatever was running can be resumed.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") notice(`cannot write the output: ${error.message}`);
  // 141 is the exit code of a process that SIGPIPE has ended.
  process.exit(error.code === "EPIPE" ? 141 : 1);
});
process.stderr.on("error", () => {});
// `nohup` makes a program ignore SIGHUP, but Node resets that setting when it starts. `nohup` also redirects the output,
// so SIGHUP is ignored here whenever no output goes to a terminal.
if (!process.stdout.isTTY && !process.stderr.isTTY) process.on("SIGHUP", () => {});

try {
  await buildProgram().parseAsync();
} catch (error) {
  if (error instanceof FlyballError) notice(error.message, "error");
  else if (!(error instanceof CommanderError)) throw error;
  // Bad usage and bad input exit with 2. Commander also throws after --help and --version, with the code 0.
  process.exitCode = error instanceof CommanderError ? error.exitCode && 2 : error instanceof InputError ? 2 : 1;
}

// Workers and connections may still be open after an error, so the process is ended here, once its output is written.
await Promise.all(
  [process.stdout, process.stderr].map((stream) => new Promise((resolve) => stream.write("", resolve))),
);
process.exit();
