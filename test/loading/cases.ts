// Small projects whose `main` exports `value`. Flyball must compute the value that `tsc` and Node do.
// The test compares the loader with the values here, and the soak compares those values with the real `tsc`.

export interface Case {
  options?: object;
  files: Record<string, string>;
  value: unknown;
  /** The value in a CommonJS project, if it differs. */
  inCommonJs?: unknown;
  only?: "module" | "commonjs";
  /** Node cannot run what `tsc` makes of it, and Flyball accepts it all the same. */
  lenient?: true;
}

const metadata = `const seen: Record<string, string> = {};
  (Reflect as any).metadata = (key: string, type: any) => (_: object, name: string) => {
    if (key === "design:type") seen[name] = type?.name ?? "undefined"; };
  const column = (_target: object, _key: string) => {};`;
const legacy = { experimentalDecorators: true, emitDecoratorMetadata: true };

export const cases: Record<string, Case> = {
  "standard decorators": {
    files: {
      "main.ts": `const twice = (method: any) => function (this: unknown, n: number) { return 2 * method.call(this, n); };
        const plusOne = () => ({ init: (n: number) => n + 1 });
        class Price { @twice of(n: number) { return n; } @plusOne accessor tax = 1; }
        export const value = [new Price().of(21), new Price().tax];`,
    },
    value: [42, 2],
  },
  "decorator metadata with imported types": {
    options: legacy,
    files: {
      "types.ts": `export enum Role { admin = "admin" } export enum Level { low } export type Id = string;
        export interface Shape { n: number } export class Address {}`,
      "main.ts": `import { Role, Level, Id, Shape, Address } from "./types.js"; ${metadata}
        class Row { @column role!: Role; @column level!: Level; @column id!: Id; @column shape!: Shape;
          @column address!: Address; @column at!: Date; @column tags!: string[]; @column note!: string | null; }
        export const value = Object.values(seen);`,
    },
    value: ["String", "Number", "String", "Object", "Address", "Date", "Array", "Object"],
  },
  "entities that import each other": {
    only: "commonjs",
    options: legacy,
    files: {
      "post.ts": `import { User } from "./main.js"; export class Post { @(() => {}) author!: User; }`,
      "main.ts": `import { Post } from "./post.js"; ${metadata} export class User { @column post!: Post; } export const value = seen;`,
    },
    value: { post: "Post" },
  },
  "class fields on an old target, from a base tsconfig": {
    files: {
      "base.json": `{ /* A comment. */ "compilerOptions": { "target": "ES2020", }, }`,
      "main.ts": `class Model { constructor(row: object) { Object.assign(this, row); } }
        class User extends Model { name!: string; }
        class Tax { doubled = this.rate * 2; constructor(private rate: number) {} }
        export const value = [new User({ name: "Ada" }).name, new Tax(3).doubled];`,
    },
    value: ["Ada", 6],
  },
  "class fields on a new target": {
    files: {
      "main.ts": `class Model { constructor(row: object) { Object.assign(this, row); } }
        class User extends Model { name!: string; declare age: number; }
        const user = new User({ name: "Ada", age: 36 }); export const value = [String(user.name), user.age];`,
    },
    value: ["undefined", 36],
  },
  "useDefineForClassFields turned off": {
    options: { useDefineForClassFields: false },
    files: { "main.ts": `class A { x?: number; y = 1; } export const value = Object.keys(new A());` },
    value: ["y"],
  },
  "enums and namespaces across files": {
    files: {
      "kinds.ts": `export const enum Size { s = 1, m } export enum Word { hi = "hi" }
        export namespace Maths { export const one = 1; } export namespace Maths { export const two = one + 1; }`,
      "ambient.d.ts": `export declare const enum Port { web = 80 }`,
      "plain.ts": `import { Size } from "./kinds.js"; export const size: number = Size.m;`,
      "main.ts": `import { Maths, Word } from "./kinds.js"; import { Port } from "./ambient.js"; import { size } from "./plain.js";
        enum Copy { hi = Word.hi } import two = Maths.two;
        export const value = [size, Object.keys(Copy), two, Port.web];`,
    },
    value: [2, ["hi"], 2, 80],
  },
  "types that are imported and exported like values": {
    files: {
      "types.ts": `export interface Shape {} export type Id = string; export const n = 1;`,
      "unused.ts": `export class Only {} throw new Error("an import of a type must not run its file");`,
      "all.ts": `export { Shape, n } from "./types.js"; import { Id } from "./types.js"; export { Id };`,
      "main.ts": `import * as all from "./all.js"; import { Only } from "./unused.js"; import type { Id } from "./all.js";
        let only: Only | Id | undefined; export const value = Object.keys(all);`,
    },
    value: ["n"],
  },
  using: {
    files: {
      "main.ts": `const seen: string[] = [];
        { using file = { [Symbol.dispose]() { seen.push("closed"); } }; seen.push("used"); } export const value = seen;`,
    },
    value: ["used", "closed"],
  },
  "JSX with a factory": {
    options: { jsx: "react", jsxFactory: "h" },
    files: {
      "view.tsx": `const h = (tag: string, _: unknown, ...kids: string[]) => tag + ":" + kids; export default <b>hi</b>;`,
      "main.ts": `export { default as value } from "./view.js";`,
    },
    value: "b:hi",
  },
  "JSX with a runtime": {
    options: { jsx: "react-jsx", jsxImportSource: "views" },
    files: {
      "node_modules/views/package.json": `{ "exports": { "./jsx-runtime": "./runtime.js" } }`,
      "node_modules/views/runtime.js": `exports.jsx = (tag, { children }) => [tag, children];`,
      "view.tsx": `export const value = <i>hi</i>;`,
      "main.ts": `export * from "./view.js";`,
    },
    value: ["i", "hi"],
  },
  "a cycle, live bindings and the order of imports": {
    files: {
      "log.ts": `export const order: string[] = []; export let count = 0; export const bump = () => ++count;`,
      "a.ts": `import { order } from "./log.js"; import { b } from "./b.js"; order.push("a"); export const a = () => b();`,
      "b.ts": `import { order } from "./log.js"; import { a } from "./a.js"; order.push("b"); export const b = () => typeof a;`,
      "main.ts": `import { order, count, bump } from "./log.js"; order.push("main"); import { a } from "./a.js";
        bump(); export const value = [order, a(), count];`,
    },
    value: [["b", "a", "main"], "function", 1],
    inCommonJs: [["main", "b", "a"], "function", 1],
  },
  "a file that must run before a package": {
    files: {
      "node_modules/reader/index.js": `exports.seen = globalThis.setting;`,
      "setup.ts": `(globalThis as any).setting = "set"; export {};`,
      "last.ts": `export const last = 1;`,
      "main.ts": `import "./setup.js"; import { seen } from "reader"; import { last } from "./last.js"; export const value = [seen, last];`,
    },
    value: ["set", 1],
  },
  "CommonJS packages": {
    files: {
      "node_modules/plain/index.js": `module.exports = () => "called"; module.exports.named = 1;`,
      "node_modules/compiled/index.js": `Object.defineProperty(exports, "__esModule", { value: true }); exports.default = "inner";`,
      "node_modules/dual/package.json": `{ "exports": { "import": "./a.mjs", "require": "./a.cjs" } }`,
      "node_modules/dual/a.mjs": `export const kind = "import";`,
      "node_modules/dual/a.cjs": `exports.kind = "require";`,
      "main.ts": `import plain, { named } from "plain"; import compiled from "compiled"; import { kind } from "dual";
        import required = require("plain"); export const value = [plain(), named, typeof compiled, kind, required === plain];`,
    },
    value: ["called", 1, "object", "import", true],
    inCommonJs: ["called", 1, "string", "require", true],
  },
  "one instance through .mts, .cts, import() and require": {
    files: {
      "state.ts": `export const state = {};`,
      "old.cts": `import { state } from "./state.js"; export = { state };`,
      "new.mts": `export { state } from "./state.js";`,
      "main.ts": `import { state } from "./state.js"; import old from "./old.cjs";
        export const value = Promise.all([import("./new.mjs"), import("./state.js")]).then((all) =>
          [...all, old].map((other) => other.state === state));`,
    },
    value: [true, true, true],
  },
  "top-level await and concurrent imports": {
    only: "module",
    files: {
      "slow.ts": `await new Promise((done) => setTimeout(done, 20)); export const rate: number = 2;`,
      "main.ts": `const all = await Promise.all([1, 2].map(() => import("./slow.js"))); export const value = all.map(({ rate }) => rate);`,
    },
    value: [2, 2],
  },
  "a package with top-level await": {
    only: "module",
    files: {
      "node_modules/slow/package.json": `{ "type": "module", "main": "index.js" }`,
      "node_modules/slow/index.js": `export const n = await 5;`,
      "main.ts": `export { n as value } from "slow";`,
    },
    value: 5,
  },
  "a module that throws while it loads": {
    files: {
      "bad.ts": `export const n = 1; throw new Error("no setting");`,
      "main.ts": `const load = () => import("./bad.js").catch((error) => error.message);
        export const value = load().then(async (first) => [first, await load()]);`,
    },
    value: ["no setting", "no setting"],
  },
  "computed imports": {
    files: {
      "plugins/a.ts": `export const name: string = "a";`,
      "hidden.ts": `export const name: string = "hidden";`,
      "main.ts": `const [a, path] = ["a", "./hidden.js"];
        export const value = Promise.all([import(\`./plugins/\${a}.js\`), import(path)]).then((all) => all.map(({ name }) => name));`,
    },
    value: ["a", "hidden"],
  },
  "JSON with an attribute, and import.meta": {
    only: "module",
    files: {
      "data.json": `{ "n": 1 }`,
      "main.ts": `import data from "./data.json" with { type: "json" };
        const again = await import("./data.json", { with: { type: "json" } });
        export const value = [data.n, again.default === data, /\\/main\\.[jt]s$/.test(import.meta.url), typeof require];`,
    },
    value: [1, true, true, "undefined"],
  },
  "paths, baseUrl and the imports of package.json": {
    lenient: true,
    options: { baseUrl: ".", paths: { "@/*": ["none/*", "lib/*"], "@/exact": ["lib/b.ts"] } },
    files: {
      "lib/a.ts": `export const a = "a";`,
      "lib/b.ts": `export const b = "b";`,
      "main.ts": `import { a } from "@/a"; import { b } from "@/exact"; import * as base from "lib/a"; import * as own from "#lib/b.js";
        export const value = [a, b, base.a, own.b];`,
    },
    value: ["a", "b", "a", "b"],
  },
  "specifiers without extensions, folders and plain JSON": {
    lenient: true,
    files: {
      "node_modules/deep/part.js": `exports.part = "part";`,
      "folder/index.ts": `export const folder = "folder";`,
      "stale.ts": `export const stale = false;`,
      "stale.js": `throw new Error("the output of an old build");`,
      "data.json": `{ "n": 1 }`,
      "main.ts": `import { folder } from "./folder"; import { stale } from "./stale.js"; import data, { n } from "./data.json";
        import { part } from "deep/part"; export const value = [folder, stale, data.n, n, part];`,
    },
    value: ["folder", false, 1, 1, "part"],
  },
  "require and __dirname beside import": {
    lenient: true,
    files: {
      "inner.ts": `export const inner: number = 2;`,
      "helper.ts": `import { inner } from "./inner"; export const helper = inner + 1;`,
      "old.ts": `const n: number = 4; module.exports = { n };`,
      "main.ts": `import { basename } from "node:path"; declare const require: any;
        export const value = [require("./helper").helper, require("./old").n, __filename === __dirname + "/main.ts", basename(require.resolve("./inner"))];`,
    },
    value: [3, 4, true, "inner.ts"],
  },
  "require of files that import each other": {
    only: "module",
    lenient: true,
    files: {
      "a.ts": `import { b } from "./b"; export const a = (): number => b;`,
      "b.ts": `import { a } from "./a"; export const b = 2, other = () => a;`,
      "main.ts": `const { __dirname } = { __dirname: "own" }; export const value = [require("./a").a(), __dirname];`,
    },
    value: [2, "own"],
  },
  "await and import.meta in any project": {
    lenient: true,
    files: {
      "slow.ts": `export const n: number = await 3;`,
      "user.ts": `import { n } from "./slow"; export const twice = 2 * n;`,
      "lazy.ts": `export const load = () => import("./user");`,
      "meta.ts": `export const name = import.meta.url.split("/").at(-1);`,
      "main.ts": `import { load } from "./lazy"; import { name } from "./meta"; export const value = load().then(({ twice }) => [twice, name]);`,
    },
    value: [6, "meta.ts"],
  },
  "named imports that Node cannot see in a CommonJS file": {
    lenient: true,
    files: {
      "node_modules/built/index.js": `Object.assign(exports, { chunk: 1 });`,
      "table.cjs": `module.exports = { a: 1, b: [2] };`,
      "main.ts": `import { chunk } from "built"; import all, { b } from "./table.cjs"; export const value = await [chunk, all.a, b];`,
    },
    value: [1, 1, [2]],
  },
  "imports keep their meaning in a CommonJS project's file that awaits": {
    only: "commonjs",
    lenient: true,
    files: {
      "node_modules/built/index.js": `Object.assign(exports, { chunk: 1 });`,
      "node_modules/compiled/index.js": `exports.__esModule = true; exports.default = "inner";`,
      "own.ts": `export default "own";`,
      "main.ts": `import whole, * as all from "built"; import inner from "compiled"; import own from "./own";
        export const value = await [all.chunk, whole.chunk, inner, own];`,
    },
    value: [1, 1, "inner", "own"],
  },
  "every ordinary form of import and export, with no semicolons": {
    files: {
      "lib.ts": `#!/usr/bin/env node
        export interface Shape { n: number }
        export function self(this: unknown): string
        export function self(this: unknown) { return typeof this }
        export const seen: string[] = []
        export const push = (text: any) => seen.push(String(text))
        export class Box { static n = seen.length }
        export default function name() { return "name" }`,
      "all.ts": `export * from "./lib.js"\nexport { default as named, type Shape } from "./lib.js"\nexport default (1 + 1)`,
      "main.ts": `import two, { self, seen, push, Box, named, Shape } from "./all.js"
        import * as lib from "./lib.js"
        const shape: Shape = { n: two }
        push(self())
        if (shape.n === 0) push("never")
        push\`tag\`
        class Big extends Box { seen = 1 }
        const { missing = two } = {} as { missing?: typeof two }
        export const value = [{ seen }, lib.default(), named(), new Big().seen, new lib.Box() instanceof Box, missing]`,
    },
    value: [{ seen: ["undefined", "tag"] }, "name", "name", 1, true, 2],
  },
  "names that hide an import or an export": {
    files: {
      "lib.ts": `export const n = 1; export const twice = (n: number) => 2 * n;`,
      "caught.ts": `import { n } from "./lib.js"; export function caught() { try { throw n + 1; } catch (n) { return n; } }`,
      "main.ts": `import { n, twice } from "./lib.js"; import { caught } from "./caught.js";
        export const value = [n, twice(5), caught(), [{ n: 7 }].map(({ n }) => n)];`,
    },
    value: [1, 10, 2, [7]],
  },
  "a thread and a forked process": {
    files: {
      "twice.ts": `export const twice = (n: number) => 2 * n;`,
      "thread.ts": `import { parentPort, workerData } from "node:worker_threads"; import { twice } from "./twice.js";
        parentPort!.postMessage(twice(workerData as number));`,
      "forked.cts": `const isMain: boolean = require.main === module;
        process.once("message", (text) => process.send!([text, isMain, process.argv.slice(2)]));`,
      "main.ts": `import { Worker } from "node:worker_threads"; import { fork } from "node:child_process"; import { once } from "node:events";
        import folder from "./folder.cjs";
        const thread = new Worker(folder + "/thread.js", { workerData: 21 }), child = fork("forked.cjs", ["a"], { cwd: folder });
        child.send("early");
        export const value = Promise.all([once(thread, "message"), once(child, "message")]).then((all) => all.map(([first]) => first));`,
      "folder.cts": `export = __dirname;`,
    },
    only: "module",
    value: [42, ["early", true, ["a"]]],
  },
  "source lines in stacks": {
    lenient: true,
    files: {
      "plain.ts": `interface A {\n}\n\nexport const plain = (): Error => new Error();`,
      "main.ts": `import { plain } from "./plain.js";\nenum E {\n a }\n\nconst own = new Error();
        export const value = [plain(), own].map(({ stack }) => /(\\w+\\.ts:\\d+):\\d+/.exec(stack)[1]);`,
    },
    value: ["plain.ts:4", "main.ts:5"],
  },
};

export const flavours = {
  esm: { type: "module", module: "nodenext" },
  "commonjs by node's rules": { type: "commonjs", module: "nodenext" },
  commonjs: { type: undefined, module: "commonjs" },
};

/** The cases that apply to a kind of project, each with all its files and the value to expect. */
export function projectsOf({ type, module }: { type?: string; module: string }) {
  const kind = type === "module" ? "module" : "commonjs";
  return Object.entries(cases)
    .filter(([, { only }]) => !only || only === kind)
    .map(([name, { options, files, value, inCommonJs = value, lenient }]) => ({
      name,
      lenient,
      value: kind === "module" ? value : inCommonJs,
      files: {
        "package.json": JSON.stringify({ type, imports: { "#lib/*": "./lib/*" } }),
        "base.json": `{ "compilerOptions": { "target": "ES2022" } }`,
        "tsconfig.json": JSON.stringify({ extends: "./base", compilerOptions: { module, ...options } }),
        ...files,
      },
    }));
}
