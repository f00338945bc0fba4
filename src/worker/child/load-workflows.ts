// Loads the workflow files in a worker, finds the workflows that they export, and explains a file that does not load.
// `main.ts` calls it when the worker starts.
import { relative } from "node:path";
import { fileURLToPath } from "node:url";
import { decode } from "../../values/codec.ts";
import { InputError } from "../../values/errors.ts";
import { toFailure } from "../../values/failure.ts";
import { validate } from "../../values/schema.ts";
import { definitionOf, withDescendants, type WorkflowDefinition } from "../../workflow/definition.ts";
import { INPUT } from "../../workflow/graph.ts";
import { scheduledInput } from "../../workflow/schedule.ts";
import { addCodeKeys } from "../cache/code-keys.ts";
import { installLoader } from "../loader/loader.ts";
import { importerSuffix } from "../loader/require-hooks.ts";
import { codeDigest, type CodeSnapshot } from "../loader/snapshot.ts";
import type { Catalog } from "../protocol.ts";

export interface LoadedWorkflows {
  /** The workflows that the files export, and all that those call. */
  definitions: WorkflowDefinition[];
  /** The description of these workflows that is sent to the node. */
  catalog: Catalog;
  /** The compiled code of the files and of all that they import, which the node hands to later workers. */
  snapshot: CodeSnapshot;
}

/**
 * Runs the files, from the snapshot if one is given and otherwise as they are on disk. An error gets the `paths` of the
 * files that were read, for `flyball node --watch`.
 */
export async function loadWorkflows(files: readonly string[], snapshot?: CodeSnapshot): Promise<LoadedWorkflows> {
  const loader = installLoader(snapshot);
  return loadWith(loader, files).catch((error: Error) => {
    throw Object.assign(error, { paths: Object.keys(loader.snapshot.modules) });
  });
}

async function loadWith(loader: ReturnType<typeof installLoader>, files: readonly string[]): Promise<LoadedWorkflows> {
  loader.add(files);
  const exports: Catalog["exports"] = [];
  const roots: WorkflowDefinition[] = [];
  const codeDigests: Record<string, string> = {};
  const entries = new Map<WorkflowDefinition, string>();
  for (const file of files) {
    // The entry is the file's real path, without symbolic links.
    const entry = loader.snapshot.entries[file]!;
    const module = await loader.import(file).catch((error: unknown) => {
      throw new InputError(explainLoadError(entry, error));
    });
    const found = findWorkflows(module);
    if (found.length === 0)
      throw new InputError(`${displayPath(file)} exports no workflow; end it with \`export default workflow(…)\``);
    // The digest is a hash of all the code that the file can reach.
    const digest = codeDigest(loader.snapshot, entry);
    for (const [definition, isDefault] of found) {
      // A workflow that no file exports, and that is only called by another, has the digest of the first file that
      // calls it.
      for (const { hash } of withDescendants([definition])) codeDigests[hash] ??= digest;
      codeDigests[definition.hash] = digest;
      for (const one of withDescendants([definition])) if (!entries.has(one)) entries.set(one, entry);
      await checkSchedule(definition, file);
      roots.push(definition);
      exports.push({ file, hash: definition.hash, isDefault });
    }
  }
  const definitions = withDescendants(roots);
  const graphs = definitions.map(({ hash, graph }) => ({ hash, graph }));
  const codeParts = await addCodeKeys(definitions, entries);
  return { definitions, catalog: { graphs, exports, codeDigests, codeParts }, snapshot: loader.snapshot };
}

/** A scheduled input that does not fit its schema is refused at load, and not when the schedule first fires. */
async function checkSchedule({ graph, code }: WorkflowDefinition, file: string): Promise<void> {
  const { schema } = code[INPUT]!;
  if (!schema || !graph.schedule) return;
  const label = `${displayPath(file)}: the scheduled input of "${graph.name}"`;
  await validate(schema, decode(scheduledInput(graph.schedule)), label);
}

/** In CommonJS the workflow may be `module.exports` itself, and a default export may be `module.exports.default`. */
function findWorkflows(module: unknown, isDefault = true, depth = 0): [WorkflowDefinition, boolean][] {
  const definition = definitionOf(module);
  if (definition) return [[definition, isDefault]];
  if (!isDefault || depth > 1 || module === null || typeof module !== "object") return [];
  return Object.entries(module).flatMap(([name, value]) => findWorkflows(value, name === "default", depth + 1));
}

function displayPath(path: string): string {
  const relativePath = relative(process.cwd(), path);
  return relativePath.startsWith("..") ? path : relativePath;
}

/** Returns one message that starts with the file and line at fault. */
function explainLoadError(entry: string, error: unknown): string {
  const { name, message, stack = "" } = toFailure(error);
  // The loader's own errors, for bad syntax or a misused handle, begin with their file and line.
  const located = (name === "SyntaxError" || name === "InputError") && /^(\/.*?):(\d+): ([^]*)/.exec(message);
  if (located)
    return `${displayPath(located[1]!)}:${located[2]}: ${name === "SyntaxError" ? "syntax error: " : ""}${located[3]}`;
  // The importer may be a module that the loader generated, whose name is the real file's name plus `importerSuffix`.
  const missing = /^Cannot find (?:module|package) '(.*)' imported from (.*)/.exec(message);
  if (missing)
    return `${displayPath(missing[2]!.split(importerSuffix)[0]!)}: Cannot find module '${displayPath(missing[1]!)}'`;

  // When an import names something that is not exported, Node starts the stack with the file and line. That line is
  // that of the compiled code, so only the file is taken.
  const header = /^(file:\/\/\/.*):\d+\n/.exec(error instanceof Error ? String(error.stack) : "");
  const frames = [...stack.matchAll(/((?:file:\/\/)?\/[^()\n]*?):(\d+):\d+\)?$/gm)];
  const [, location = entry, line] = header ?? frames.find(([, path]) => !path!.includes("/node_modules/")) ?? [];
  const path = location.startsWith("file:") ? fileURLToPath(location) : location;
  const kind = name === "InputError" || name === "Error" ? "" : `${name}: `;
  const text = message
    .replace(/\nRequire stack:[^]*/, "")
    .replace(/(?<=module ')file:[^']*/, (url) => displayPath(fileURLToPath(url)));
  return `${displayPath(path)}${line ? `:${line}` : ""}: ${kind}${text}${adviceFor(message)}`;
}

function adviceFor(message: string): string {
  return /^Cannot access '.*' before initialization/.test(message)
    ? ". If files import each other, use the name only inside a function. If it is the type of a decorated member, import it with `import type`"
    : "";
}
