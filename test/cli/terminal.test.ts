import { expect, it } from "vitest";
import { table } from "../../src/cli/terminal.ts";
import { cutToWidth } from "../../src/cli/text-width.ts";

it("aligns columns by the width that text has in a terminal", () => {
  const rows = ["tasks", "注文", "cafe\u0301", "🚀"].map((name, i) => [String(10 ** i), name, "done"]);
  expect(table(rows, 1).split("\n")).toEqual([
    "   1  tasks  done",
    "  10  注文   done",
    " 100  cafe\u0301   done",
    "1000  🚀     done",
  ]);
});

it("shows only the first line of a cell, with its control characters escaped", () => {
  expect(table([["a\u001b[2J\nb", "c"]])).toBe("a\\x1b[2J …  c");
});

it("cuts text to a width without splitting a character", () => {
  const texts = ["running", "注文を送る", "ab🚀🚀", "cafe\u0301s!", "né"];
  expect(texts.map((text) => cutToWidth(text, 5))).toEqual(["runni", "注文", "ab🚀", "cafe\u0301s", "né"]);
});
