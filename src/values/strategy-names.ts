/** The built-in strategies. The first of each kind is the default. */
export const strategyNames = {
  information: ["measured"],
  optimization: ["model", "balance", "fixed"],
  selection: ["cheapest"],
} as const;
