// Applies `--env-file`, which every command takes. Workers inherit the variables from this process.
import { readFileSync } from "node:fs";
// Node 20's own `parseEnv` misreads the variable after a line of spaces.
import { parse } from "dotenv";
import { InputError, messageOf } from "../values/errors.ts";

/** The variables that came from the files, as opposed to the real environment. */
let loadedNames: string[] = [];

/** As in Node, the real environment wins over the files, and a later file over an earlier one. It may be called again. */
export function loadEnvFiles(paths: readonly string[]): void {
  const variables = Object.assign({}, ...paths.map(readEnvFile)) as Record<string, string>;
  for (const name of loadedNames) delete process.env[name];
  loadedNames = Object.keys(variables).filter((name) => process.env[name] === undefined);
  for (const name of loadedNames) process.env[name] = variables[name];
}

function readEnvFile(path: string): object {
  try {
    return parse(new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path)));
  } catch (error) {
    throw new InputError(`--env-file: cannot read ${path}: ${messageOf(error)}`);
  }
}
