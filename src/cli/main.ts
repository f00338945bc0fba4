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
  process.exit(error.code === "EPIPE" ? 141 : 1);
});
process.stderr.on("error", () => {});
// `nohup` makes a program ignore SIGHUP, and Node undoes that as it starts. What remains of `nohup` is that no output
// goes to a terminal, and then the loss of the terminal is no reason to stop.
if (!process.stdout.isTTY && !process.stderr.isTTY) process.on("SIGHUP", () => {});

try {
  await buildProgram().parseAsync();
} catch (error) {
  if (error instanceof FlyballError) notice(error.message, "error");
  else if (!(error instanceof CommanderError)) throw error;
  process.exitCode = error instanceof CommanderError ? error.exitCode && 2 : error instanceof InputError ? 2 : 1;
}

// Workers and connections may be left after an error. They end with this process, once its output has left it.
await Promise.all(
  [process.stdout, process.stderr].map((stream) => new Promise((resolve) => stream.write("", resolve))),
);
process.exit();
