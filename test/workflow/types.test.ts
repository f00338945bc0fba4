import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { project } from "../support/project.ts";
import { typeErrors } from "../support/typecheck.ts";

test("types flow from input to output with no annotation, and misuse does not compile", () => {
  const p = project();
  const copy = (name) => p.write(`${name}.mts`, readFileSync(join(import.meta.dirname, `${name}.check.ts`)));
  expect(typeErrors([copy("types"), copy("files")])).toEqual([]);
});
