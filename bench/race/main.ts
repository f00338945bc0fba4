// Measures durable runs, against other engines and under hard conditions. docs/benchmarks.md has the results.
// Usage: npm run bench [-- SECTION…]
import { backlog, handover, healing, idle } from "./cluster.ts";
import { memory, scale, slow, without } from "./conditions.ts";
import { cpu, postgres, sqlite, startUp } from "./peers.ts";
import { sleepers, timers } from "./waiting.ts";

const sections: Record<string, () => Promise<void>> = {
  sqlite,
  postgres,
  scale,
  memory,
  slow,
  without,
  cpu,
  "start-up": startUp,
  healing,
  handover,
  idle,
  backlog,
  timers,
  sleepers,
};

const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(sections);
for (const name of chosen) {
  if (!sections[name]) throw new Error(`there is no section "${name}"; there are: ${Object.keys(sections).join(", ")}`);
  await sections[name]();
}
