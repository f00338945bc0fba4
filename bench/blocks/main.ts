// Measures loops, `each`, events and views. docs/benchmarks.md has the results.
// Usage: npm run bench:blocks [-- SECTION…]
import { runSections } from "../race/harness.ts";
import { long, stragglers } from "./each.ts";
import { benchEvents } from "./events.ts";
import { age, dbos, keep, many } from "./loops.ts";
import { views } from "./views.ts";

await runSections({ age, keep, dbos, many, stragglers, long, events: benchEvents, views });
