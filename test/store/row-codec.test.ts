import { expect, test } from "vitest";
import { decodeAddress, encodeAddress } from "../../src/store/row-codec.ts";
import { addressKey, addressLabel, taskAddress, undoOf, withPart, workOf } from "../../src/workflow/address.ts";

const list = { step: 0, path: [] };
const graph = {
  steps: [
    { name: "input", verb: "input" },
    { name: "charge", verb: "task" },
    { name: "resize", verb: "map", list, batch: 10 },
    { name: "approve", verb: "signal" },
    { name: "pages", verb: "loop" },
  ],
};

// The numbers are those that 0.1.0 stored.
const cases = [
  ["work", 0, undefined, 0, -1],
  ["work", 1, undefined, 1, -1],
  ["work", 2, 0, 2, 0],
  ["work", 3, undefined, 3, -1],
  ["undo", 1, undefined, -1, -1],
  ["undo", 2, 0, -2, 0],
  ["given", 0, undefined, 0, 0],
  ["given", 3, undefined, 3, 0],
  ["output", 0, undefined, 0, -2],
  ["argument", 1, undefined, 1, -2],
  ["argument", 2, 0, 2, -3],
  ["argument", 2, 5, 2, -8],
];

test.each(cases)("%s of step %i, part %s, is stored as (%i, %i)", (kind, step, part, storedStep, storedPart) => {
  const address = taskAddress(7, step, part, kind);
  const row = { run: 7, step: storedStep, part: storedPart };
  expect(encodeAddress(address)).toEqual(row);
  expect(decodeAddress(7, row, graph)).toStrictEqual(address);
});

const inBlock = (index) => taskAddress(7, 2, 3, "work", [{ step: 4, index, scope: index + 1 }]);

test("blocks are part of an address's key and label", () => {
  const others = cases.map(([kind, step, part]) => taskAddress(7, step, part, kind));
  const addresses = [inBlock(0), inBlock(1), taskAddress(7, 2, 3), taskAddress(8, 2, 3), ...others];
  expect(new Set(addresses.map(addressKey)).size).toBe(addresses.length);
  expect(addressKey(withPart(workOf(undoOf(inBlock(1))), 3))).toBe(addressKey(inBlock(1)));
  expect(addressLabel(graph, inBlock(1))).toBe("pages[1]/resize[30]");
});

test("a task inside a block has its scope's number in the column step", () => {
  for (const address of [inBlock(1), undoOf(inBlock(1))]) {
    const row = encodeAddress(address);
    expect(Math.abs(row.step)).toBe(2 * 16_384 + 2);
    expect(decodeAddress(7, row, graph, address.blocks)).toStrictEqual(address);
  }
});
