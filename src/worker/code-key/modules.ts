// Hashes the modules that a function loads while it runs, with `import()` or `require`. Such a module may not have run
// yet, so it has no values to read. Its whole syntax tree counts instead, with all that it imports. The statements
// that configure a package are hashed in the same way.
import { existsSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { basename, dirname, resolve } from "node:path";
import type { Node, Program } from "oxc-parser";
import { memoize } from "../../values/memoize.ts";
import { digest } from "../../values/names.ts";
import { namesIn } from "../loader/handle-check/scopes.ts";
import { isCode, Resolver } from "../loader/resolver.ts";
import type { CodeSnapshot, CompiledModule } from "../loader/snapshot.ts";
import { forEachChild } from "../loader/syntax.ts";
import type { ProjectFolder } from "./origin.ts";
import { findPackage, packagePiece } from "./packages.ts";
import { analyse, parseProgram } from "./parsed-code.ts";
import { leaf, unknownPiece, type Link, type Piece } from "./piece.ts";
import { lastNameOf, type LoadRequest } from "./references.ts";
import { findSetUps, type SetUp } from "./set-up.ts";

export class ModuleReader {
  readonly #project: ProjectFolder;
  /** The code that the worker runs, which may be older than the files. It is empty if the loader is not in use. */
  readonly #modules: CodeSnapshot["modules"];
  readonly #environment: (name?: string) => Piece;
  #resolver: Resolver | undefined;
  readonly #moduleOf = memoize((path: string) => this.#readModule(path));
  readonly #packageOf = memoize((folder: string) => this.#readPackage(folder));

  constructor(project: ProjectFolder, modules: CodeSnapshot["modules"], environment: (name?: string) => Piece) {
    this.#environment = environment;
    this.#project = project;
    this.#modules = modules;
  }

  /** `parent` is the file that makes the request. */
  link(request: LoadRequest, parent: string): Link {
    return { target: () => this.#follow(request, parent) };
  }

  /** `folder` is that of an installed package. */
  packageLink(folder: string): Link {
    return { target: () => this.#packageOf(folder) };
  }

  /** The file that a request loads, if there is one. */
  #resolve({ specifier, kind }: LoadRequest, parent: string): string | undefined {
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
    const path = this.#resolve(request, parent);
    // Code may try to load a package that is optional. Installing the package then changes the key.
    if (!path && (kind === "url" || isPackageName(specifier))) return leaf("absent");
    if (!path) return unknownPiece(`imports "${specifier}", which was not there when the workflow was loaded`);
    const origin = this.#project.originOf(path);
    if (origin.kind === "package") return this.#packageOf(origin.folder);
    return origin.kind === "project" ? this.#moduleOf(path) : leaf(origin.kind);
  }

  #readModule(path: string): Piece {
    const name = `the module "${basename(path)}"`;
    if (!isCode(path)) return leaf(digest(readFileSync(path, "latin1")), name);
    const module = this.#modules[path];
    const text = module?.code ?? new TextDecoder().decode(readFileSync(path));
    if (path.endsWith(".json")) return leaf(digest(text.replace(/("(?:[^"\\]|\\.)*")|\s+/g, "$1")), name);
    const program = module?.error ? undefined : parseProgram(text, module ? undefined : path);
    if (!program) return unknownPiece("cannot be parsed", name);
    const specifiers = module?.staticImports ?? importedBy(program);
    const imports = specifiers.map((specifier): LoadRequest => ({ specifier, kind: "import" }));
    return { ...this.#readCode(withoutLoaderCode(program), imports, path), name };
  }

  /** A package, with the statements anywhere in the project that configure it. */
  #readPackage(folder: string): Piece {
    const piece = packagePiece(folder);
    const links = Object.keys(this.#modules)
      .sort()
      .flatMap((path) => setUpsIn(this.#modules[path]!).map((setUp) => ({ ...setUp, path })))
      .filter(({ specifier, path }) => findPackage(packageNameOf(specifier), dirname(path)) === folder)
      .map(({ specifier, nodes, imports, path }): Link => {
        const code = this.#readCode({ type: "Program", body: nodes } as Program, imports, path);
        const setUp = { ...code, digest: digest(code.digest, specifier), name: `the set-up of ${piece.name}` };
        return { target: () => setUp };
      });
    return { ...piece, links: [...piece.links, ...links] };
  }

  /** Hashes code whose variables have no values to follow. `path` is its file. */
  #readCode(program: Program, imports: LoadRequest[], path: string): Piece {
    if (readsFilesAtLoad(program)) return unknownPiece("reads a file into a value that the key cannot hold");
    const code = analyse(program);
    const requests = [...imports, ...code.requests];
    const importsProcess = requests.some(({ specifier }) => /^(node:)?process$/.test(specifier));
    const links = requests.map((request) => this.link(request, path));
    for (const { variable, path: properties } of code.references) {
      const names = [variable, ...properties];
      const at = names.indexOf("env");
      if (at >= 0 && (importsProcess || names[at - 1] === "process"))
        links.push({ target: () => this.#environment(names[at + 1]) });
    }
    const place = code.usesImportMeta ? this.#project.hideIn(path) : "";
    const specifiers = imports.map(({ specifier }) => specifier);
    return { digest: digest(code.digest, specifiers, place), links, unknown: code.unknown };
  }
}

const setUpsIn = memoize(({ code, format, error, links, staticImports }: CompiledModule): SetUp[] => {
  const specifiers = Object.keys({ ...links.import, ...links.require });
  const mayConfigure = format !== "json" && !error && specifiers.some(isPackageName);
  const program = mayConfigure ? parseProgram(code) : undefined;
  return program ? findSetUps(program, staticImports).filter(({ specifier }) => isPackageName(specifier)) : [];
});

function isPackageName(specifier: string): boolean {
  return /^[@\w][^:]*$/.test(specifier) && !isBuiltin(specifier) && specifier !== "flyball";
}

function packageNameOf(specifier: string): string {
  return specifier.split("/", specifier.startsWith("@") ? 2 : 1).join("/");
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

/** Whether the code reads a file or a folder as it loads, by itself or through a function that it declares. */
function readsFilesAtLoad(program: Program): boolean {
  const functions = new Map<string, Node>();
  const calledNames = new Set<string>();
  const visit = (node: Node): void => {
    const fn = node.type === "VariableDeclarator" ? node.init : node;
    if (fn?.type.includes("Function")) return void functions.set(namesIn(node)[0] ?? "", fn);
    if (node.type === "CallExpression") {
      if (node.callee.type.includes("Function")) forEachChild(node.callee, visit);
      else calledNames.add(lastNameOf(node.callee));
    }
    forEachChild(node, visit);
  };
  visit(program);
  for (const name of calledNames) if (name && functions.has(name)) forEachChild(functions.get(name)!, visit);
  return [...calledNames].some((name) => /^read(File|dir)(Sync)?$/.test(name));
}
