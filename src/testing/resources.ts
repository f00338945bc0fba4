// The resources of one `testRun` or `testStream`. Each is faked, or is set up on first use and closed when the test ends.
import { InputError } from "../values/errors.ts";
import { suggestName } from "../values/names.ts";
import { badValue } from "../values/units.ts";
import { openCopy, type OpenCopy } from "../worker/resources/copy.ts";
import {
  resourcesByName,
  type ResourceDefinition,
  type StepCode,
  type WorkflowDefinition,
} from "../workflow/definition.ts";

export class TestResources {
  /** By the resource's name. */
  readonly #fakes: Map<string, unknown>;
  readonly #copies = new Map<ResourceDefinition, Promise<OpenCopy>>();

  constructor(definitions: WorkflowDefinition[], byName: unknown, typedFakes: [ResourceDefinition, unknown][]) {
    if (byName === null || typeof byName !== "object")
      throw badValue("testRun: resources", "an object with a value for each name", byName);
    const known = resourcesByName(definitions);
    const typed = typedFakes.map(([{ settings }, value]) => [settings.name, value] as const);
    this.#fakes = new Map([...typed, ...Object.entries(byName)]);
    for (const name of this.#fakes.keys())
      if (!known.has(name))
        throw new InputError(`testRun: no task uses a resource "${name}"; ${suggestName(name, [...known.keys()])}`);
  }

  /** A function that is itself a fake gets only faked resources, so that it never waits for a real one. */
  provide(code: StepCode, isFaked: boolean): StepCode {
    if (!code.resources) return code;
    const copyOf: StepCode["copyOf"] = (resource) => {
      const { name } = resource.settings;
      if (isFaked || this.#fakes.has(name)) return { valueFor: () => this.#fakes.get(name) };
      return this.#copies.get(resource) ?? this.#open(resource);
    };
    return { ...code, copyOf };
  }

  async close(): Promise<void> {
    const opened = await Promise.allSettled(this.#copies.values());
    for (const result of opened) if (result.status === "fulfilled") await result.value.close();
  }

  #open(resource: ResourceDefinition): Promise<OpenCopy> {
    const copy = openCopy(resource);
    this.#copies.set(resource, copy);
    // The task fails with the error, and its next attempt sets the resource up again.
    copy.catch(() => this.#copies.delete(resource));
    return copy;
  }
}
