// What a task reaches is a graph of pieces: functions, values, modules and packages. Each piece is read once and is
// shared by all the tasks that reach it. `code-key.ts` walks the graph.

export interface Piece {
  /** A hash of the piece alone, without the pieces that it links to. */
  digest: string;
  /** What a miss calls the piece. Without one, the piece takes the name of the link that led to it. */
  name?: string;
  links: Link[];
  /** How many values, and how many bytes of text and buffers, were read for the piece. */
  size?: { values: number; bytes: number };
  /** Why the piece cannot be hashed, as the end of a sentence about it, such as "runs text as code with eval". */
  unknown?: string;
  paths?: FixedPaths;
  /** The text of an arrow function that uses the `this` around it. V8 does not show that object. */
  arrowWithThis?: { text: string; isInPackage: boolean };
  /** The class whose prototype this is. An instance of the class is the `this` of the arrow functions in its text. */
  prototypeOf?: { text: string; isInPackage: boolean };
}

/** The absolute paths of the files that a piece is known to read and to write when a task runs. */
export interface FixedPaths {
  read: string[];
  written: string[];
}

export interface Link {
  /** Without a name, the target counts as a part of the piece that holds the link. */
  name?: string;
  /** The target is read only when the link is followed, so a cycle or a long chain needs no recursion. */
  target: () => Piece;
}

export function leaf(digest: string, name?: string): Piece {
  return { digest, name, links: [] };
}

export function unknownPiece(unknown: string, name?: string): Piece {
  return { digest: "", name, links: [], unknown };
}

export function isObject(value: unknown): value is object {
  return (typeof value === "object" && value !== null) || typeof value === "function";
}

export function sourceOf(fn: object): string {
  return Function.prototype.toString.call(fn);
}

export function isNative(fn: object): boolean {
  return /^function [^(]*\(\) \{ \[native code\] \}$/.test(sourceOf(fn));
}

/** Reads a property without running a getter. */
export function ownValue(object: object, key: PropertyKey): unknown {
  return Object.getOwnPropertyDescriptor(object, key)?.value;
}

export function nameOf(fn: object): string {
  const name = ownValue(fn, "name");
  return typeof name === "string" ? name : "";
}
