// The names of the controller's built-in strategies. They are apart from the controller, so that the command line's
// help and the public API can list them without loading it.

/** The first name of each kind is the default. */
export const strategyNames = {
  information: ["measured"],
  optimization: ["model", "balance", "fixed"],
  selection: ["cheapest"],
} as const;
