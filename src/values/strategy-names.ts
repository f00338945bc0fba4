// The names of the controller's built-in strategies. They are kept apart from the controller, so that src/index.ts can
// export them without loading it. node/tuning.ts also uses them.

/** The first name of each kind is the default. */
export const strategyNames = {
  information: ["measured"],
  optimization: ["model", "balance", "fixed"],
  selection: ["cheapest"],
} as const;
