// An optimization strategy that does what a file says, so that one warm cluster can try many.
import { readFileSync } from "node:fs";
import type { OptimizationStrategy, Split } from "flyball";
import { builtInStrategies, fixedStrategy } from "../../src/controller/builtin.ts";

export interface Steering {
  /** A new id starts the strategy with no memory. */
  id: number;
  strategy: "model" | "balance" | Split;
}

export const inFlightMax = 64;

const steer: OptimizationStrategy<{ id: number; inner: unknown }> = {
  optimize(load, current, memory) {
    const { id, strategy } = JSON.parse(readFileSync(process.env.STEERING!, "utf8")) as Steering;
    const chosen =
      typeof strategy === "string" ? builtInStrategies.optimization[strategy]! : fixedStrategy(strategy, inFlightMax);
    const { target, memory: inner } = chosen.optimize(load, current, memory?.id === id ? memory.inner : undefined);
    return { target, memory: { id, inner } };
  },
};

export default steer;
