// Tasks that ignore their timeout, beside long tasks. A worker with such a task can only be killed once its long tasks
// have ended. The workflow has a file of its own, because the table below is loaded into every worker.
import { setTimeout as sleep } from "node:timers/promises";
import { workflow } from "flyball";

const table = Buffer.alloc(80e6, 1);

export default workflow("timeouts", (flow) => {
  const indexes = (name: string, count: number) => flow.task(name, {}, () => [...Array(count).keys()]);
  // The rates spread the starts of both kinds over five seconds.
  flow.map("long", indexes("longs", 20), {}, (index) => sleep(6000, table[index]), {
    limit: { name: "long", rate: "4/s" },
  });
  return flow.map("stuck", indexes("stucks", 15), {}, () => sleep(60_000), {
    limit: { name: "stuck", rate: "3/s" },
    timeout: "200ms",
    fallback: () => undefined,
  });
});
