import { balance } from "./balance.ts";
import { measured } from "./information.ts";
import { model } from "./model.ts";
import { cheapest } from "./selection.ts";
import type { OptimizationStrategy, Split, Strategies } from "./strategies.ts";

export const defaultStrategies: Strategies = { information: measured, optimization: model, selection: cheapest };

/** Without a split, every slot dispatches and one node also navigates. */
export function fixed(split: Split | undefined, inFlight?: number): OptimizationStrategy {
  const reason = split ? `the split is fixed at ${split.navigators}:${split.dispatchers}` : "the roles are fixed";
  return {
    optimize: ({ slots }) => ({
      target: {
        ...(split ?? { navigators: 1, dispatchers: slots }),
        exclusive: !!split,
        kill: true,
        pinned: true,
        inFlight,
        reasons: { navigators: reason, dispatchers: reason },
      },
    }),
  };
}

export const builtIn: { [Kind in keyof Strategies]: Record<string, Strategies[Kind]> } = {
  information: { measured },
  optimization: { model, balance },
  selection: { cheapest },
};
