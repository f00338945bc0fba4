// Measures bulk retries and lists by tag. docs/benchmarks.md has the results.
// Usage: npm run bench:managing [-- SECTION…]
import { runSections } from "../race/harness.ts";
import { lists } from "./lists.ts";
import { retry } from "./retry.ts";

await runSections({ retry, lists });
