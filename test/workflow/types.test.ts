import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { project } from "../support/project.ts";
import { typeErrors } from "../support/typecheck.ts";

test("types flow from input to output with no annotation, and misuse does not compile", () => {
  const file = project().write("check.mts", readFileSync(join(import.meta.dirname, "types.check.ts")));
  expect(typeErrors([file])).toEqual([]);
});
