import { expect, test } from "vitest";
import { pages, read } from "./pages.ts";

// Prettier rewrites a closing marker as seven nested quotes, and may put a marker into a table's cell.
const marker = /^(?:\| )?(?:<{7}|={7}|\|{7}|>{7}|(?:> ){6}>)(?: .*)?$/gm;

test("no page has the markers of a merge conflict", () => {
  const found = [...pages, "CHANGELOG.md"].flatMap((page) =>
    [...read(page).matchAll(marker)].map(([line]) => `${page}: ${line}`),
  );
  expect(found).toEqual([]);
});
