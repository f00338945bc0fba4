// Collects the places where interpreter.ts has seen a handle used as if it were its value, and decides which of them
// are mistakes. That must wait until all code has been read, because a later line may show that a handle is optional.
import type { Node } from "oxc-parser";
import { excerpt } from "../../../values/errors.ts";
import type { SourceFile } from "../sources.ts";
import { fieldOf, type Carrier, type Scope, type Value, type WorkflowCall } from "./values.ts";

/** "test" asks whether the value is true or present, "fields" lists all its fields, and "field" reads one. */
export type Misuse = { kind: "test" | "comparison" | "fields" } | { kind: "field"; name: string };

interface Suspect {
  misuse: Misuse;
  /** The expression whose value is the handle. */
  node: Node;
  file: SourceFile;
  carriers: Carrier[];
  workflow: WorkflowCall;
}

export interface Mistake {
  /** The call of `workflow` whose body leads to the mistake, which may be in another file. */
  workflow: { path: string; name: string | undefined; firstLine: number; lastLine: number };
  /** It begins with the mistake's file and line. */
  message: string;
}

export class Suspects {
  readonly #suspects: Suspect[] = [];
  /** For each parameter, the arguments of all the calls that were seen. */
  readonly #arguments = new Map<Node, Value[]>();
  /** The names that may be read from a handle. A program adds one by assigning it to a handle. */
  readonly #ownFields = new Set(["get", "then", ...Object.getOwnPropertyNames(Object.prototype)]);

  /** Does nothing unless the value is a handle. */
  add(value: Value, misuse: Misuse, node: Node, { file, workflow }: Scope): void {
    if (value.kind === "handle" && workflow)
      this.#suspects.push({ misuse, node, file, workflow, carriers: value.carriers });
  }

  addArgument(parameter: Node, value: Value): void {
    if (!this.#arguments.has(parameter)) this.#arguments.set(parameter, []);
    this.#arguments.get(parameter)!.push(value);
  }

  addAssignedField(object: Value, name: string): void {
    // An unknown object may be a handle too, but that would excuse most of the names in a program.
    if (object.kind === "handle") this.#ownFields.add(name);
  }

  mistakes(): Mistake[] {
    return this.#suspects.filter((suspect) => this.#isMistake(suspect)).map(toMistake);
  }

  #isMistake({ misuse, carriers }: Suspect): boolean {
    if (carriers.some((carrier) => carrier.isPolymorphic || this.#mayBeAbsent(carrier))) return false;
    if (misuse.kind === "field") return !this.#ownFields.has(misuse.name);
    // A helper that tests a handle and also uses it may only be asking whether it was given one.
    return !carriers.some(({ isUsed }) => isUsed) || carriers.some(({ isTypedAsValue }) => isTypedAsValue);
  }

  /** Whether another call may pass something else. A literal doesn't count: it shows that the helper wants a value. */
  #mayBeAbsent({ parameter }: Carrier): boolean {
    const others =
      parameter && this.#arguments.get(parameter.node)!.map((value) => parameter.path.reduce(fieldOf, value));
    return !!others?.some(({ kind }) => kind !== "handle" && kind !== "literal");
  }
}

function lineAt({ text }: SourceFile, offset: number): number {
  return text.slice(0, offset).split("\n").length;
}

function explain(misuse: Misuse): string {
  const branch =
    "To choose steps by its value, use flow.branch. To compute with the value, name the handle in a task's needs";
  if (misuse.kind === "test") return `so this test always has the same result. ${branch}`;
  if (misuse.kind === "comparison") return `so it never equals a value. ${branch}`;
  if (misuse.kind !== "field")
    return "so it has no fields to list. Name the handle in a task's needs, and use the value there";
  const key = /^\d+$/.test(misuse.name) ? misuse.name : JSON.stringify(excerpt(misuse.name));
  return `so its field ${key} is undefined. Use .get(${key}) for a handle to the field, and flow.branch to choose steps by its value`;
}

function toMistake({ misuse, node, file, workflow }: Suspect): Mistake {
  const code = excerpt(file.text.slice(node.start, node.end).replace(/[\s\p{Cc}]+/gu, " "), 60);
  const [firstLine, lastLine] = [lineAt(workflow.file, workflow.node.start), lineAt(workflow.file, workflow.node.end)];
  return {
    workflow: { path: workflow.file.path, name: workflow.name, firstLine, lastLine },
    message: `${file.path}:${lineAt(file, node.start)}: \`${code}\` is a handle, which has no value while the graph is built, ${explain(misuse)}`,
  };
}
