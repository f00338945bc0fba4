import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts", "examples/**/*.test.ts"],
    globalSetup: "test/support/setup.ts",
    // The built package is tested as users get it.
    server: { deps: { external: [/\/dist\//] } },
    // Most tests wait on real processes, so more files than cores run at once.
    maxWorkers: 4,
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
