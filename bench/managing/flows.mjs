// The workflow of retry.ts. Its second task fails until the file that the input names exists.
import { existsSync } from "node:fs";
import { Fatal, workflow } from "flyball";

export default workflow("order", (flow, input) => {
  const price = flow.task("price", {}, () => 1250);
  return flow.task("charge", { input, price }, ({ input, price }) => {
    if (!existsSync(input)) throw new Fatal("the gateway is down");
    return price;
  });
});
