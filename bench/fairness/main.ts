// Measures priorities and tenants. docs/benchmarks.md has the results.
// Usage: [ONLY=PATTERN] npm run bench:fairness [-- SECTION…]
import { runSections } from "../race/harness.ts";
import { latency } from "./latency.ts";
import { shares } from "./shares.ts";
import { throughput } from "./throughput.ts";

await runSections({ latency, shares, throughput });
