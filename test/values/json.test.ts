import { expect, test } from "vitest";
import { parseExactJson, parseJson } from "../../src/values/json.ts";

test.each([
  ["9007199254740991", 9007199254740991],
  ["9007199254740992", 9007199254740992n],
  ["[-9007199254740993,\n12345678901234567890123]", [-9007199254740993n, 12345678901234567890123n]],
  ["[0.12345678901234567, 1234567890123456789.5, 1e21, 1e-400]", [0.12345678901234566, 1234567890123456800, 1e21, 0]],
  [
    String.raw`["a\": 12345678901234567890", "\\", 12345678901234567890]`,
    ['a": 12345678901234567890', "\\", 12345678901234567890n],
  ],
])("%s is read exactly", (text, value) => {
  expect(parseExactJson(text)).toEqual(value);
});

test("long integers change nothing else about JSON", () => {
  const value = parseExactJson(`{"__proto__":12345678901234567890,"text":"${"\\n".repeat(3_000_000)}"}`);
  expect(Object.entries(value)[0]).toEqual(["__proto__", 12345678901234567890n]);
  for (const text of ["{12345678901234567890:1}", "012345678901234567890"])
    expect(() => parseExactJson(text)).toThrow(SyntaxError);
  expect(() => parseExactJson("[1e999]")).toThrow("the number 1e999 is too large");
});

test("a user's JSON is refused if it is invalid, or if an integer would lose digits", () => {
  const safe = '["12345678901234567890", 9007199254740991, 10000000000000000, 0.12345678901234567]';
  expect(parseJson(safe, "it")).toEqual(["12345678901234567890", 9007199254740991, 1e16, 0.12345678901234566]);
  expect(parseJson("1", "it")).toBe(1);
  expect(() => parseJson('{"id": -9007199254740993}', "it")).toThrow(
    "it has the number -9007199254740993, which would lose digits; write it in quotes",
  );
  expect(() => parseJson('{\n"a": 1,\n}', "it")).toThrow(/^it is not valid JSON, on line 3: /);
  expect(() => parseJson("{a}", "it")).toThrow(/^it is not valid JSON: /);
  expect(() => parseJson("[\nnope]", "it")).toThrow(/^it is not valid JSON[^\n]*$/);
});
