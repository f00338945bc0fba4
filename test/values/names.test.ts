import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { groupBy } from "../../src/values/group-by.ts";
import { memoize } from "../../src/values/memoize.ts";
import { checkId, checkName, digest, digestNumber, hash32, newSalt, suggestName } from "../../src/values/names.ts";

test("the hashes in stored ids and shards are those of 0.1.0", () => {
  const sha = createHash("sha256").update('["w",1]').digest("hex");
  expect([digest("w", 1), digestNumber("w", 1)]).toEqual([sha.slice(0, 32), parseInt(sha.slice(0, 13), 16)]);
  expect(["", "run-1", "é😀"].map(hash32)).toEqual([1572119809, 2207610624, 147240120]);
});

test("salts differ, and hold no colon, which ends the salt in a fingerprint", () => {
  const salts = new Set(Array.from({ length: 100 }, newSalt));
  expect([...salts].filter((salt) => /^[\da-f-]{17}$/.test(salt))).toHaveLength(100);
});

test("names and ids may have any printable text up to their limits", () => {
  for (const name of ["a b/é😀", "x".repeat(100)]) expect(checkName(name, "a name")).toBe(name);
  expect(checkId("x".repeat(200))).toHaveLength(200);
  expect(() => checkId("x".repeat(201))).toThrow("an id must be text of 1 to 200 characters");
  for (const name of ["", " ", "a~b", "a\nb", "\ud800", "x".repeat(101), 1])
    expect(() => checkName(name, "a name")).toThrow("a name must be text of 1 to 100 characters");
});

test.each([
  ["retrys", ["timeout", "retries"], 'did you mean "retries"?'],
  ["TIMEOUT", ["timeouts", "timeout"], 'did you mean "timeout"?'],
  ["colour", ["timeout", "retries"], "there are: timeout, retries"],
  ["any", [], "there are none"],
])("the suggestion for %j among %j", (name, known, text) => expect(suggestName(name, known)).toBe(text));

test("groups keep the order of their items", () => {
  expect([...groupBy([1, 2, 3], (n) => n % 2)]).toEqual([
    [1, [1, 3]],
    [0, [2]],
  ]);
});

test("a memoized function runs once for each key, also if its result is undefined", () => {
  const calls = [];
  const lookUp = memoize((key) => void calls.push(key));
  expect([["a", "b", "a"].map((key) => lookUp(key)), calls]).toEqual([
    [undefined, undefined, undefined],
    ["a", "b"],
  ]);
});
