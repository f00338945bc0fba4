// A map of cached functions that do nothing, so that a second run measures only the look-ups.
import { workflow } from "flyball";

export default workflow("hits", (flow, count) => {
  const list = flow.task("list", { count }, ({ count }) => [...Array(count).keys()]);
  flow.map("double", list, {}, (number) => 2 * number, { cache: true });
});
