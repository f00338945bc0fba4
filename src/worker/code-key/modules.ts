// Hashes the modules that a function loads while it runs, with `import()` or `require`. Such a module may not have run
// yet, so it has no values to read. Its whole syntax tree counts instead, with all that it imports.
import { existsSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { basename, dirname, resolve } from "node:path";
import type { Node, Program } from "oxc-parser";
import { memoize } from "../../values/memoize.ts";
import { digest } from "../../values/names.ts";
import { isCode, Resolver } from "../loader/resolver.ts";
import type { CodeSnapshot } from "../loader/snapshot.ts";
import { forEachChild } from "../loader/syntax.ts";
import type { ProjectFolder } from "./origin.ts";
import { packagePiece } from "./packages.ts";
import { analyse, parseProgram, type ParsedCode } from "./parsed-code.ts";
import { leaf, unknownPiece, type Link, type Piece } from "./piece.ts";
import type { LoadRequest } from "./references.ts";

export class ModuleReader {
  readonly #project: ProjectFolder;
  /** The code that the worker runs, which may be older than the files. It is empty if the loader is not in use. */
  readonly #modules: CodeSnapshot["modules"];
  readonly #environment: (name?: string) => Piece;
  #resolver: Resolver | undefined;
  readonly #pieceOf = memoize((path: string) => this.#read(path));

  constructor(project: ProjectFolder, modules: CodeSnapshot["modules"], environment: (name?: string) => Piece) {
    this.#environment = environment;
    this.#project = project;
    this.#modules = modules;
  }

  /** `parent` is the file that makes the request. */
  link(request: LoadRequest, parent: string): Link {
    return { target: () => this.#follow(request, parent) };
  }

  /** The file that a request loads, if there is one. */
  resolve({ specifier, kind }: LoadRequest, parent: string): string | undefined {
    if (kind !== "url") {
      const known = this.#modules[parent]?.links[kind][specifier];
      return known ?? (this.#resolver ??= new Resolver()).resolve(specifier, parent, kind).path;
    }
    const path = resolve(dirname(parent), specifier);
    return isCode(path) && !path.endsWith(".json") && existsSync(path) ? path : undefined;
  }

  #follow(request: LoadRequest, parent: string): Piece {
    const { specifier, kind } = request;
    if (isBuiltin(specifier)) return leaf(specifier);
    const path = this.resolve(request, parent);
    // Code may try to load a package that is optional. Installing the package then changes the key.
    if (!path && (kind === "url" || /^[@\w][^:]*$/.test(specifier))) return leaf("absent");
    if (!path) return unknownPiece(`imports "${specifier}", which was not there when the workflow was loaded`);
    const origin = this.#project.originOf(path);
    if (origin.kind === "package") return packagePiece(origin.folder);
    return origin.kind === "project" ? this.#pieceOf(path) : leaf(origin.kind);
  }

  #read(path: string): Piece {
    const name = `the module "${basename(path)}"`;
    if (!isCode(path)) return leaf(digest(readFileSync(path, "latin1")), name);
    const module = this.#modules[path];
    const text = module?.code ?? new TextDecoder().decode(readFileSync(path));
    if (path.endsWith(".json")) return leaf(digest(text.replace(/("(?:[^"\\]|\\.)*")|\s+/g, "$1")), name);
    const program = module?.error ? undefined : parseProgram(text, module ? undefined : path);
    if (!program) return unknownPiece("cannot be parsed", name);
    if (readsFilesAtLoad(program)) return unknownPiece("is imported while the task runs, and then reads files", name);

    const specifiers = module?.staticImports ?? importedBy(program);
    const code = analyse(withoutLoaderCode(program));
    const imports = specifiers.map((specifier): LoadRequest => ({ specifier, kind: "import" }));
    const links = [...imports, ...code.requests].map((request) => this.link(request, path));
    links.push(...this.environmentLinks(code));
    const place = code.usesImportMeta ? this.#project.hideIn(path) : "";
    return { name, digest: digest(code.digest, specifiers, place), links, unknown: code.unknown };
  }

  /** The environment variables that code reads, for code whose variables have no values to follow. */
  environmentLinks({ references }: ParsedCode): Link[] {
    return references.flatMap(({ variable, path }) => {
      const names = [variable, ...path];
      const at = names.indexOf("env");
      const readsEnvironment = at === 0 || (at > 0 && names[at - 1] === "process");
      return readsEnvironment ? [{ target: () => this.#environment(names[at + 1]) }] : [];
    });
  }
}

function importedBy({ body }: Program): string[] {
  return body.flatMap((node) => ("source" in node && node.source ? [node.source.value] : []));
}

/** Removes what the loader has added: absolute paths in the import statements, and its stand-in for `import()`. */
function withoutLoaderCode(program: Program): Program {
  const own = program.body.filter((node) => node.type !== "FunctionDeclaration" || node.id?.name !== "__import$");
  const body = own.map((node) => ("source" in node ? { ...node, source: null } : node));
  return { ...program, body } as Program;
}

/** What such a module reads is in no value that the key could hold. */
function readsFilesAtLoad(node: Node): boolean {
  if (node.type.includes("Function")) return false;
  if (node.type === "CallExpression" && /"read(File|dir)(Sync)?"/.test(JSON.stringify(node.callee, skipBigInts)))
    return true;
  let isFound = false;
  forEachChild(node, (child) => (isFound ||= readsFilesAtLoad(child)));
  return isFound;
}

function skipBigInts(_key: string, value: unknown): unknown {
  return typeof value === "bigint" ? undefined : value;
}
