// Looks for misused handles in the workflows that `testRun` gets. A test imports them without Flyball's loader, which
// would have done that, so the check reads the file from which each `workflow(…)` was called.
import { existsSync, realpathSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { InputError } from "../values/errors.ts";
import { memoize } from "../values/memoize.ts";
import { findMisusedHandles } from "../worker/loader/handle-check/interpreter.ts";
import { isCode, Resolver } from "../worker/loader/resolver.ts";
import { readSources } from "../worker/loader/sources.ts";
import type { WorkflowDefinition } from "../workflow/definition.ts";

const resolver = new Resolver();
const sourceOf = memoize((path: string) => readSources([path], resolver, (other) => other !== path).get(path));
const mistakesOf = memoize((path: string) => findMisusedHandles([path], sourceOf));

/** Throws for the first mistake. Other workflows in the same file don't count, and one with no source file is skipped. */
export function checkHandles({ graph, origin }: WorkflowDefinition): void {
  // The first frame is `workflow` itself.
  const caller = origin?.stack?.split("\n").filter((line) => /^\s+at /.test(line))[1] ?? "";
  const [, location, lineText] = /(?:at |\()((?:file:\/\/)?\/.*?)(?:\?.*)?:(\d+):\d+\)?$/.exec(caller) ?? [];
  const given = location?.startsWith("file:") ? fileURLToPath(location) : location;
  if (!given || !isCode(given) || !existsSync(given)) return;
  const [path, line] = [realpathSync(given), Number(lineText)];
  const mistake = mistakesOf(path).find(
    ({ workflow: { name = graph.name, ...call } }) =>
      call.path === path && name === graph.name && line >= call.firstLine && line <= call.lastLine,
  );
  if (mistake) throw new InputError(mistake.message);
}
