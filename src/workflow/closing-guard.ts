// Guards the values that a task gets for a closing item. A worker calls this when it decodes the task's needs.
import { formatPath, type Path } from "../values/path.ts";
import { ValueError } from "../values/storable.ts";
import { describeLack, holdsKey } from "./closing-steps.ts";
import type { Step } from "./graph.ts";
import { optionRef } from "./keyed.ts";

/** Makes a need that has nothing but the key throw when the function reads more of it, instead of giving undefined. */
export function guardNeeds(window: Step, step: Step, values: Record<string, unknown>): void {
  const key = optionRef(window, "key");
  const guard = (value: unknown, name: string, at: Path, rest: Path): unknown => {
    if (rest.length === 0) return value;
    const fail = (path: Path): never => {
      throw new ValueError(`"${step.name}" needs ${formatPath(name, path)}, ${describeLack(window.name)}`);
    };
    const next = String(rest[0]);
    return new Proxy(value as Record<string, unknown>, {
      get: (target, field) => {
        if (field === next) return guard(target[next], name, [...at, next], rest.slice(1));
        // A promise looks for `then` in the value with which it resolves.
        return field === "then" ? undefined : fail(typeof field === "string" ? [...at, field] : at);
      },
      has: (_, field) => field === next || fail(at),
      ownKeys: () => fail(at),
    });
  };
  for (const [name, ref] of step.needs)
    if (holdsKey(ref, key)) values[name] = guard(values[name], name, [], key!.path.slice(ref.path.length));
}
