import { defineConfig } from "vitest/config";
import tests from "../vitest.config.js";

export default defineConfig({
  test: { ...tests.test, include: ["soak/*.soak.ts"], maxWorkers: 1, testTimeout: 3_600_000 },
});
