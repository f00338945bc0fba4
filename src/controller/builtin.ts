// Lists the controller's strategies that come with Flyball, and defines the strategy `fixed`. node/tuning.ts looks them
// up by the names that the user gives, and `decideRoles` uses the defaults. A strategy is a replaceable part of the
// decision on roles: `information` measures the load, `optimization` chooses the count of each role, and `selection`
// chooses the nodes that change.
import { balanceStrategy } from "./balance.ts";
import { measuredStrategy } from "./information.ts";
import { modelStrategy } from "./model.ts";
import { cheapestStrategy } from "./selection.ts";
import type { OptimizationStrategy, Split, Strategies } from "./strategies.ts";

export const defaultStrategies: Strategies = {
  information: measuredStrategy,
  optimization: modelStrategy,
  selection: cheapestStrategy,
};

/**
 * Returns the strategy `fixed`, which keeps the numbers of navigators and of slots for tasks (`dispatchers`) in
 * `split`. Without `split`, every slot runs tasks and one node also navigates. `inFlight` fixes how many tasks each
 * node runs at once.
 */
export function fixedStrategy(split: Split | undefined, inFlight?: number): OptimizationStrategy {
  const reason = split ? `the split is fixed at ${split.navigators}:${split.dispatchers}` : "the roles are fixed";
  return {
    optimize: ({ slots }) => ({
      target: {
        ...(split ?? { navigators: 1, dispatchers: slots }),
        // With a split, a navigator has a slot to itself.
        exclusive: !!split,
        // A slot is freed by killing its tasks, if they are safe to kill.
        kill: true,
        // The counts hold even if some workflow is then left with no node that runs its tasks.
        pinned: true,
        inFlight,
        reasons: { navigators: reason, dispatchers: reason },
      },
    }),
  };
}

export const builtInStrategies: { [Kind in keyof Strategies]: Record<string, Strategies[Kind]> } = {
  information: { measured: measuredStrategy },
  optimization: { model: modelStrategy, balance: balanceStrategy },
  selection: { cheapest: cheapestStrategy },
};
