// Puts the environment variables that a task's code reads into its key.
import { digest } from "../../values/names.ts";
import type { ProjectFolder } from "./origin.ts";
import { leaf, type Piece } from "./piece.ts";

/** A shell, npm or Flyball sets these for each process, and they configure no task. */
const incidentalNames = /^(_|PWD|OLDPWD|SHLVL|INIT_CWD|npm_.*|NODE_CHANNEL_.*|FLYBALL_.*)$/;

/** Without a name, the code may read any variable, as `process.env[name]` and `{ ...process.env }` do. */
export function environmentPiece(name: string | undefined, project: ProjectFolder): Piece {
  const read = (one: string): unknown[] => [one, process.env[one] && project.hideIn(process.env[one])];
  // In `process.env.hasOwnProperty(name)` the property is a method, and not a variable.
  if (name !== undefined && !(name in Object.prototype))
    return leaf(digest(read(name)), `the environment variable "${name}"`);
  const names = Object.keys(process.env).filter((one) => !incidentalNames.test(one));
  return leaf(digest(names.sort().map(read)), "the environment");
}
