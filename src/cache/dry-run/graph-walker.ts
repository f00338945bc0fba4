// Goes through a workflow's graph for a dry run, in order and one task at a time. It follows blocks and child runs as far
// as their values are known, and asks task-forecaster.ts about each task.
import { chooseCase } from "../../policy/branch.ts";
import { checkList, countParts, gatherResults, partArgument } from "../../policy/map.ts";
import { childRunId } from "../../store/records.ts";
import { decode, encode, UNDEFINED, type Encoded } from "../../values/codec.ts";
import { messageOf } from "../../values/errors.ts";
import { memoize } from "../../values/memoize.ts";
import { validate } from "../../values/schema.ts";
import { blocksLabel, blocksPath, type BlockIndex } from "../../workflow/address.ts";
import type { WorkflowDefinition } from "../../workflow/definition.ts";
import { INPUT, taskLabel, type Ref, type Step } from "../../workflow/graph.ts";
import { cachedNesting } from "../../workflow/outline.ts";
import { firstUnknown, forecastAt, isKnown, resolveForecast, type Forecast, type Unknown } from "./forecast.ts";
import type { TaskForecaster } from "./task-forecaster.ts";

/** A loop whose state stays known may never end. */
const iterationsMax = 1000;

/** `prefix` is the start of the labels of a child run's tasks. */
interface WalkedRun {
  definition: WorkflowDefinition;
  id: string;
  prefix: string;
}

interface Scope {
  run: WalkedRun;
  blocks: readonly BlockIndex[];
  values: Map<number, Forecast>;
  parent?: Scope;
  /** Set if it depends on that step whether the scope runs at all. */
  doubt?: Unknown;
}

function valueIn(scope: Scope, step: number): Forecast {
  return scope.values.get(step) ?? valueIn(scope.parent!, step);
}

/** A scope with the index -1 stands for all elements of an unknown list. */
function prefixOf({ run, blocks }: Scope): string {
  return blocksLabel(run.definition.graph, blocks).replaceAll("[-1]/", "[*]/");
}

export class GraphWalker {
  readonly #tasks: TaskForecaster;
  /** Many handles may point into one large value. */
  readonly #fields = memoize((_value: Forecast) => new Map<Ref, Forecast>());

  constructor(tasks: TaskForecaster) {
    this.#tasks = tasks;
  }

  /** `input` has passed the workflow's schema. */
  walkRun(run: WalkedRun, input: Forecast, doubt?: Unknown): Promise<Forecast> {
    return this.#walkBody({ run, blocks: [], values: new Map([[INPUT, input]]), doubt }, INPUT);
  }

  async #walkBody(scope: Scope, first: number): Promise<Forecast> {
    const { graph, code } = scope.run.definition;
    const { steps, output, key } = cachedNesting(graph).bodyOf[first]!;
    for (const index of steps.slice(1)) {
      const step = graph.steps[index]!;
      const label = scope.run.prefix + prefixOf(scope) + step.name;
      const walk = async (): Promise<Forecast> => {
        if (index !== key) return this.#walkStep(scope, index, label);
        const element = valueIn(scope, first);
        const text = isKnown(element) ? await code[index]!.fn!({ value: decode(element) }) : undefined;
        Object.assign(scope.blocks.at(-1)!, { key: text });
        return UNDEFINED;
      };
      scope.values.set(
        index,
        await walk().catch((error: unknown) => this.#tasks.wouldRun(label, `it would fail: ${messageOf(error)}`)),
      );
    }
    return resolveForecast(output, (ref) => this.#read(scope, ref));
  }

  #read(scope: Scope, ref: Ref): Forecast {
    const value = valueIn(scope, ref.step);
    if (ref.path.length === 0 || scope.values.has(ref.step)) return forecastAt(value, ref.path);
    const fields = this.#fields(value);
    if (!fields.has(ref)) fields.set(ref, forecastAt(value, ref.path));
    return fields.get(ref)!;
  }

  async #walkStep(scope: Scope, index: number, label: string): Promise<Forecast> {
    const step = scope.run.definition.graph.steps[index]!;
    const argument = step.argument && resolveForecast(step.argument, (ref) => this.#read(scope, ref));
    if (step.list) return this.#walkList(scope, index, this.#read(scope, step.list), label);
    switch (step.verb) {
      case "task":
        return this.#walkTask(scope, index, undefined, []);
      case "call":
        return this.#walkCall(scope, step, undefined, argument!, label);
      case "branch":
        return this.#walkBranch(scope, index, argument!);
      case "loop":
        return this.#walkLoop(scope, index, argument!, label);
      case "sleep":
        return UNDEFINED;
      default:
        // A race, a signal and a receive are decided by what happens while the run goes on.
        for (const place of step.bodies?.keys() ?? []) await this.#enter(scope, index, place, UNDEFINED);
        return { cause: label };
    }
  }

  #walkTask(scope: Scope, index: number, part: number | undefined, own: Forecast[]): Promise<Forecast> {
    const { definition, id, prefix } = scope.run;
    const [step, code, within] = [definition.graph.steps[index]!, definition.code[index]!, prefixOf(scope)];
    const args = [...step.needs.map(([, ref]) => this.#read(scope, ref)), ...own];
    const label = prefix + within + (part === -1 ? `${step.name}[*]` : taskLabel(step, part));
    const spec = { runId: id, attempt: 1, within };
    return this.#tasks.forecast({
      workflow: definition.graph.name,
      label,
      call: { step, code, part, spec },
      args,
      doubt: scope.doubt,
    });
  }

  async #walkList(scope: Scope, index: number, list: Forecast, label: string): Promise<Forecast> {
    const step = scope.run.definition.graph.steps[index]!;
    const walkPart = (part: number, element: Forecast): Promise<Forecast> => {
      if (step.bodies) return this.#enter(scope, index, part, element, part === -1 ? (list as Unknown) : undefined);
      if (step.child) return this.#walkCall(scope, step, part, element, `${label}[${part === -1 ? "*" : part}]`);
      return this.#walkTask(scope, index, part, [element]);
    };
    const elements = partsOf(step, list);
    if (!elements) {
      await walkPart(-1, { cause: (list as Unknown).cause });
      return { cause: (list as Unknown).cause };
    }
    const results: Forecast[] = [];
    for (const [part, element] of elements.entries()) results.push(await walkPart(part, element));
    const unknown = firstUnknown(results);
    if (!unknown) return gatherResults(step, results as Encoded[]);
    return { cause: unknown.cause, parts: step.batch ? undefined : results };
  }

  #enter(parent: Scope, step: number, index: number, argument: Forecast, doubt = parent.doubt): Promise<Forecast> {
    const { bodies, verb } = parent.run.definition.graph.steps[step]!;
    const first = bodies![verb === "each" || verb === "loop" ? 0 : index]!;
    const blocks = [...parent.blocks, { step, index, scope: 0 }];
    return this.#walkBody({ run: parent.run, blocks, parent, doubt, values: new Map([[first, argument]]) }, first);
  }

  async #walkBranch(scope: Scope, index: number, selector: Forecast): Promise<Forecast> {
    const { graph } = scope.run.definition;
    const step = graph.steps[index]!;
    if (isKnown(selector)) {
      const chosen = chooseCase(graph, step, decode(selector));
      return chosen === undefined ? UNDEFINED : this.#enter(scope, index, chosen, UNDEFINED);
    }
    for (const place of step.bodies!.keys()) await this.#enter(scope, index, place, UNDEFINED, selector);
    return { cause: selector.cause };
  }

  async #walkLoop(scope: Scope, index: number, initial: Forecast, label: string): Promise<Forecast> {
    const { graph, code } = scope.run.definition;
    const { until } = cachedNesting(graph).bodyOf[graph.steps[index]!.bodies![0]!]!;
    let state = initial;
    for (let iteration = 0; iteration < (until === undefined ? 1 : iterationsMax); iteration++) {
      state = await this.#enter(scope, index, iteration, state);
      if (!isKnown(state)) return { cause: state.cause };
      if (until !== undefined && (await code[until]!.fn!({ value: decode(state) }))) return state;
    }
    return { cause: label };
  }

  async #walkCall(
    scope: Scope,
    step: Step,
    part: number | undefined,
    given: Forecast,
    label: string,
  ): Promise<Forecast> {
    const { definition: parent, id } = scope.run;
    const { when } = parent.code[parent.graph.steps.indexOf(step)]!;
    if (when && isKnown(given) && !(await when(decode(given)))) return UNDEFINED;
    const definition = parent.children.find(({ hash }) => hash === step.child!.graph)!;
    const { schema } = definition.code[INPUT]!;
    let input = given;
    if (schema)
      input = isKnown(given) ? encode(await validate(schema, decode(given), "the input")) : { cause: given.cause };
    const run = {
      definition,
      id: childRunId(id, blocksPath(parent.graph, scope.blocks) + step.name, part),
      prefix: `${label}/`,
    };
    return this.walkRun(run, input, scope.doubt ?? (when && firstUnknown([given])));
  }
}

/** The arguments of the step's parts, or undefined if even their number is unknown. */
function partsOf(step: Step, list: Forecast): Forecast[] | undefined {
  if (!isKnown(list)) return Array.isArray(list.parts) && !step.batch ? list.parts : undefined;
  const elements = checkList(step, decode(list));
  return Array.from({ length: countParts(step, elements) }, (_, part) => partArgument(step, elements, part));
}
