/** A map over as many elements as the input says. */
export const map = (fn, options = "{}") => `export default workflow("w", (flow, input) =>
  flow.map("each", flow.task("list", { input }, ({ input }) => [...Array(input).keys()]), {}, ${fn}, ${options}));`;
