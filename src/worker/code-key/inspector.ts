// Reads what JavaScript hides from a program: a function's file and captured variables, private fields, and the insides
// of promises, proxies and weak maps. It asks V8 through an inspector session in this thread, which opens no port and
// answers at once. No user code runs.
import { Session, type Runtime } from "node:inspector";
import { fileURLToPath } from "node:url";
import type { FunctionPlace } from "./scripts.ts";

/** One scope around a function. V8 keeps only the variables that some function captures. */
export interface CapturedScope {
  /** Such as "Module", "Block" or "Closure (makeTask)". */
  description: string;
  object: Record<string, unknown>;
}

export interface FunctionFacts {
  /** A path, or a name such as "node:fs". It is "" for code made from text, and absent for a native or bound function. */
  script?: string;
  /** From the innermost scope outwards, without the global object. */
  scopes: CapturedScope[];
  /** For a bound function: its target, its `this` and its arguments. */
  bound?: unknown[];
}

type Location = FunctionPlace & { scriptId: string };

/** A quick way to find a function's file, which may fail. */
type ScriptFinder = (fn: object, place: FunctionPlace) => string | undefined;

interface Properties {
  internalProperties?: { name: string; value?: Runtime.RemoteObject }[];
  privateProperties?: { name: string; value?: Runtime.RemoteObject }[];
}

/** The inspector keeps each object that it has described until the object's group is released. */
const objectGroup = "flyball";

export class Inspector {
  readonly #session = new Session();
  /** Values pass between this code and the inspector through this object, which both can name. */
  readonly #mailbox: { value?: unknown } = {};
  readonly #mailboxId: string;
  /** The path or name of each script by its id, as far as they are known. */
  readonly #scripts = new Map<string, string>();
  readonly #findScript: ScriptFinder;

  constructor(findScript: ScriptFinder) {
    this.#findScript = findScript;
    this.#session.connect();
    this.#session.on("Debugger.scriptParsed", ({ params: { scriptId, url } }) => {
      this.#scripts.set(scriptId, url.startsWith("file:///") ? fileURLToPath(url) : url);
    });
    Reflect.set(globalThis, "flyball$mailbox", this.#mailbox);
    this.#mailboxId = this.#post<Runtime.EvaluateReturnType>("Runtime.evaluate", {
      expression: "flyball$mailbox",
    }).result.objectId!;
    Reflect.deleteProperty(globalThis, "flyball$mailbox");
  }

  /** Records the file of a known function, so that the debugger is not needed for the others in that file. */
  noteScript(fn: object, path: string): void {
    this.#scripts.set(locationIn(this.#slotsOf(fn))!.scriptId, path);
  }

  functionFacts(fn: object): FunctionFacts {
    const slots = this.#slotsOf(fn);
    if (slots.has("[[TargetFunction]]")) {
      const read = (name: string): unknown => this.#fetch(slots.get(name));
      const args = Array.from(read("[[BoundArgs]]") as ArrayLike<unknown>);
      return { scopes: [], bound: [read("[[TargetFunction]]"), read("[[BoundThis]]"), ...args] };
    }
    const location = locationIn(slots);
    if (!location) return { scopes: [] };
    const scopes = Array.from((this.#fetch(slots.get("[[Scopes]]")) ?? []) as ArrayLike<CapturedScope>);
    return {
      script: this.#scriptOf(fn, location),
      scopes: scopes.filter(({ description }) => description !== "Global"),
    };
  }

  /** Reads internal slots by their names, such as "[[PromiseState]]". */
  slots(object: object, ...names: string[]): unknown[] {
    const slots = this.#slotsOf(object);
    return names.map((name) => this.#fetch(slots.get(name)));
  }

  privateFields(object: object): [name: string, value: unknown][] {
    const { privateProperties = [] } = this.#propertiesOf(object);
    return privateProperties.flatMap(({ name, value }) => (value ? [[name, this.#fetch(value)]] : []));
  }

  /** Lets the objects that were read be collected as garbage. */
  release(): void {
    this.#mailbox.value = undefined;
    this.#post("Runtime.releaseObjectGroup", { objectGroup });
  }

  #scriptOf(fn: object, location: Location): string {
    const { scriptId } = location;
    const found = this.#scripts.get(scriptId) ?? this.#findScript(fn, location);
    if (found === undefined) {
      // The debugger announces every script when it is enabled. It is disabled at once, so that it slows no task.
      this.#post("Debugger.enable");
      this.#post("Debugger.disable");
    }
    const script = found ?? this.#scripts.get(scriptId) ?? "";
    this.#scripts.set(scriptId, script);
    return script;
  }

  #slotsOf(object: object): Map<string, Runtime.RemoteObject | undefined> {
    return new Map(this.#propertiesOf(object).internalProperties?.map(({ name, value }) => [name, value]));
  }

  #propertiesOf(object: object): Properties {
    this.#mailbox.value = object;
    const { objectId } = this.#callOnMailbox("function () { return this.value; }");
    return this.#post("Runtime.getProperties", { objectId, ownProperties: true, nonIndexedPropertiesOnly: true });
  }

  /** Turns the inspector's description of a value into the value itself. */
  #fetch(remote: Runtime.RemoteObject | undefined): unknown {
    const { objectId, unserializableValue } = remote ?? {};
    if (objectId === undefined && unserializableValue === undefined) return remote?.value;
    this.#callOnMailbox("function (value) { this.value = value; }", [{ objectId, unserializableValue }]);
    return this.#mailbox.value;
  }

  #callOnMailbox(functionDeclaration: string, args: Runtime.CallArgument[] = []): Runtime.RemoteObject {
    const call = { objectId: this.#mailboxId, functionDeclaration, arguments: args, objectGroup };
    return this.#post<Runtime.CallFunctionOnReturnType>("Runtime.callFunctionOn", call).result;
  }

  #post<Result>(method: string, params: object = {}): Result {
    let answer: { error: Error | null; result?: object } | undefined;
    this.#session.post(method, params, (error, result) => (answer = { error, result }));
    if (!answer || answer.error) throw answer?.error ?? new Error(`the inspector did not answer ${method}`);
    return answer.result as Result;
  }
}

function locationIn(slots: Map<string, Runtime.RemoteObject | undefined>): Location | undefined {
  return slots.get("[[FunctionLocation]]")?.value as Location | undefined;
}
