import { expect, test } from "vitest";
import { z } from "zod";
import { decode, encode } from "../../src/values/codec.ts";
import { describeSchema } from "../../src/values/description/describe.ts";
import { fingerprint, hasFingerprint } from "../../src/values/fingerprint.ts";
import { validate } from "../../src/values/schema.ts";
import { losesFields, storedInput, withoutStrippedFields } from "../../src/values/stored-input.ts";

const user = z.object({ name: z.string(), age: z.number().default(0) });

/** What is stored of an input. `fingerprint` is true if there is one and it matches the input. */
function stored(schema, given, hasCode) {
  const checked = hasCode ? encode(schema.parse(given)) : undefined;
  const result = storedInput(schema && describeSchema(schema), encode(given), checked);
  return {
    input: result.input && decode(result.input),
    given: result.given && decode(result.given),
    fingerprint: result.fingerprint && hasFingerprint(given, result.fingerprint),
  };
}

test.each([
  ["has no schema", undefined, { a: 1 }, false, { input: { a: 1 } }],
  ["its schema leaves unchanged", user, { name: "a", age: 1 }, true, { input: { name: "a", age: 1 } }],
  ["gains a default", user, { name: "a" }, true, { input: { name: "a", age: 0 }, given: { name: "a" } }],
  ["loses a field", user, { name: "a", password: "p" }, true, { input: { name: "a", age: 0 }, fingerprint: true }],
  ["has no fields", z.string().trim(), " a", true, { input: "a", given: " a" }],
  ["is unchecked", user, { name: "a" }, false, { given: { name: "a" }, fingerprint: true }],
  [
    "is unchecked and will lose a field",
    user,
    { name: "a", password: "p" },
    false,
    { given: { name: "a" }, fingerprint: true },
  ],
])("what is stored of an input that %s", (_, schema, given, hasCode, expected) => {
  expect(stored(schema, given, hasCode)).toEqual(expected);
});

test.each([
  [{ a: [{ b: 1, c: 2 }] }, { a: [{ b: 1 }] }, true],
  [{ a: { b: 1 } }, { a: "text" }, true],
  [{ toString: 1 }, {}, true],
  [new Map([["k", { a: 1 }]]), new Map([["k", {}]]), true],
  [new Set([1]), new Set([1]), false],
  [{ a: undefined, at: new Date(0), bytes: Buffer.of(1) }, { at: 0, bytes: "" }, false],
])("whether an output has lost a field of its input: %#", (given, checked, isLost) => {
  expect(losesFields(given, checked)).toBe(isLost);
});

test.each([
  ["the description rules out", user, { name: "a", x: 1 }, { name: "a" }],
  ["a transform drops unread", z.array(z.any().transform(({ a }) => ({ a }))), [{ a: 1, x: 1 }], [{ a: 1 }]],
  ["a transform reads", z.any().transform(({ a, x }) => ({ a: a + x })), { a: 1, x: 1 }, { a: 1, x: 1 }],
  ["belong to an invalid input", z.looseObject({ a: z.string() }), { a: 1, x: 1 }, { a: 1, x: 1 }],
  ["an async schema drops", z.any().transform(async ({ a }) => ({ a })), { a: 1, x: 1 }, { a: 1, x: 1 }],
])("a schedule's input, with fields that %s", (_, schema, given, kept) => {
  expect(withoutStrippedFields(schema, describeSchema(schema), given)).toEqual(kept);
});

test("a fingerprint ignores the order of keys and members, but no other difference", () => {
  const value = (order) => ({
    ...Object.fromEntries(order.map((key) => [key, null])),
    list: [new Set(order), new Map(order.map((key) => [key, { at: new Date(0) }])), Buffer.of(1)],
  });
  const print = fingerprint(value(["a", "b"]));
  expect(hasFingerprint(value(["b", "a"]), print)).toBe(true);
  expect(fingerprint(value(["a", "b"]))).not.toBe(print);
  const others = [[1, 2], [2, 1], new Set([1, 2]), new Date(0), new Date(1), Buffer.of(1), Buffer.of(2), {}, 1, "1"];
  expect(new Set(others.map((other) => fingerprint(other, "salt"))).size).toBe(others.length);
  expect(fingerprint({ b: [1n], a: new Set([2, 1]) }, "salt")).toBe("salt:_io8p_ACC2bVAG5eS65b2w");
});

test("a schema gives its output, or an error with the paths of the first five issues", async () => {
  expect(await validate(user, { name: "a" }, "it")).toEqual({ name: "a", age: 0 });
  const issues = [{ message: "bad" }, ...[0, 1, 2, 3, 4, 5].map((n) => ({ path: [{ key: "a" }, n], message: "no" }))];
  await expect(validate({ "~standard": { validate: async () => ({ issues }) } }, 1, "it")).rejects.toThrow(
    "it does not fit its schema: bad; a[0]: no; a[1]: no; a[2]: no; a[3]: no; and 2 more",
  );
});
