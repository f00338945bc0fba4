#!/usr/bin/env node
import { Command, CommanderError } from "commander";
import { FlyballError, InputError } from "../values/errors.ts";

const program = new Command("flyball").description("A workflow engine that governs itself").exitOverride();

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exit(error.exitCode === 0 ? 0 : 2);
  if (!(error instanceof FlyballError)) throw error;
  console.error(`flyball: ${error.message}`);
  process.exitCode = error instanceof InputError ? 2 : 1;
}
