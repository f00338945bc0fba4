/** A map over as many elements as the input says. */
export const map = (fn, options = "{}") => `export default workflow("w", (flow, input) =>
  flow.map("each", flow.task("list", { input }, ({ input }) => [...Array(input).keys()]), {}, ${fn}, ${options}));`;

/** The most tasks that were between a "+" and a "-" of the journal at once. */
export function widest(journal) {
  let open = 0;
  return Math.max(...journal.map((line) => (open += line.startsWith("+") ? 1 : line.startsWith("-") ? -1 : 0)));
}
