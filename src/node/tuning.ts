import { builtInStrategies, defaultStrategies, fixedStrategy } from "../controller/builtin.ts";
import type { Split, Strategies } from "../controller/strategies.ts";
import { InputError } from "../values/errors.ts";
import { strategyNames } from "../values/strategy-names.ts";
import { badValue, parseBytes } from "../values/units.ts";
import { checkKeys, optional, checkInteger } from "../workflow/options.ts";

type StrategyChoice<Kind extends keyof Strategies> = (typeof strategyNames)[Kind][number] | Strategies[Kind];

/** None of these is needed. The strategies that count are those of the node that is the controller. */
export interface TuningOptions {
  information?: StrategyChoice<"information">;
  optimization?: StrategyChoice<"optimization">;
  selection?: StrategyChoice<"selection">;
  /** For `fixed`, which either of them implies: the roles, and the tasks that each node has in flight. */
  split?: Split;
  inFlight?: number;
  /** The most that this node has in flight. Admission decides below it. */
  maxInFlight?: number;
  /** The most at-most-once tasks that this node has in flight, and so the most that its crash puts in doubt. Default 16. */
  maxInDoubt?: number;
  /** The most that this node's tasks may take together, such as "2GB". Default: what the machine has free. */
  memory?: number | string;
}

export interface Tuning {
  strategies: Strategies;
  inFlightMax?: number;
  inDoubtMax?: number;
  memoryBytes?: number;
}

export const tuningKeys = [
  "information",
  "optimization",
  "selection",
  "split",
  "inFlight",
  "maxInFlight",
  "maxInDoubt",
  "memory",
];

const strategyMethods = { information: "measure", optimization: "optimize", selection: "cost" } as const;

/** `name` gives an option's name as the user wrote it. */
export function readTuning(options: TuningOptions, name: (key: string) => string): Tuning {
  const count = (value: unknown, key: string): number => checkInteger(value, 1, name(key));
  const split = optional(options.split, (value) => {
    const { navigators, dispatchers } = checkKeys(value, ["navigators", "dispatchers"], name("split"));
    return { navigators: count(navigators, "split.navigators"), dispatchers: count(dispatchers, "split.dispatchers") };
  });
  const inFlight = optional(options.inFlight, (value) => count(value, "inFlight"));
  const pinned = !!(split ?? inFlight);
  const { optimization = pinned ? "fixed" : undefined } = options;
  const pins = `${name("split")} or ${name("inFlight")}`;
  if (optimization === "fixed" && !pinned) throw new InputError(`${name("optimization")} "fixed" needs ${pins}`);
  if (optimization !== "fixed" && pinned)
    throw new InputError(`with ${pins}, ${name("optimization")} can only be "fixed"`);

  const choose = <Kind extends keyof Strategies>(kind: Kind, given: unknown): Strategies[Kind] => {
    if (given === undefined) return defaultStrategies[kind];
    const method = strategyMethods[kind];
    const strategy = typeof given === "string" ? builtInStrategies[kind][given] : given;
    if (typeof (strategy as Record<string, unknown> | undefined)?.[method] === "function")
      return strategy as Strategies[Kind];
    const names = strategyNames[kind].map((one) => `"${one}"`).join(", ");
    throw badValue(name(kind), `${names} or a strategy with the method ${method}`, given);
  };
  const memoryBytes = optional(options.memory, (value) => parseBytes(value, name("memory")));
  if (memoryBytes! < 1e6)
    throw badValue(name("memory"), 'a size with its unit, such as "500MB" or "2GiB"', options.memory);
  return {
    strategies: {
      information: choose("information", options.information),
      optimization: pinned ? fixedStrategy(split, inFlight) : choose("optimization", optimization),
      selection: choose("selection", options.selection),
    },
    inFlightMax: optional(options.maxInFlight, (value) => count(value, "maxInFlight")),
    inDoubtMax: optional(options.maxInDoubt, (value) => count(value, "maxInDoubt")),
    memoryBytes,
  };
}
