import { expect, test } from "vitest";
import { checkIsPath, describeStore } from "../../src/store/location.ts";
import {
  formatBytes,
  formatCappedCount,
  formatDuration,
  formatRate,
  parseBytes,
  parseDuration,
  parseRate,
  plural,
} from "../../src/values/units.ts";

test.each([
  ["250ms", 250],
  ["1.5s", 1500],
  ["1h30m", 5_400_000],
  ["2 Days", 172_800_000],
  [40, 40],
])("the duration %s", (text, ms) => expect(parseDuration(text, "it")).toBe(ms));

test.each(["", "30", "soon", "5 parsecs", "-1s", "1s later", -1, NaN, "1e9w", null])("%s is no duration", (text) => {
  expect(() => parseDuration(text, "timeout")).toThrow(/^timeout must be a duration such as/);
});

test("rates and sizes", () => {
  expect(["30/s", "120/min", "5/10s"].map((text) => parseRate(text, "it"))).toEqual([30, 2, 0.5]);
  for (const text of ["30", "0/s", "1/0s", "fast"])
    expect(() => parseRate(text, "rate")).toThrow("rate must be a rate");
  expect(["500MB", "2GiB", 1024, "1.5 kb"].map((text) => parseBytes(text, "it"))).toEqual([5e8, 2 ** 31, 1024, 1500]);
  for (const text of ["lots", "0.1", "9".repeat(400), `1${" ".repeat(1e6)}x`])
    expect(() => parseBytes(text, "memory")).toThrow("memory must be a size");
});

test.each([
  ["postgres://ann:secret@db:5432/app", "postgres://ann@db:5432/app"],
  ["postgres://ann:se#c/r?e@t@db/app?schema=s", "postgres://ann@db/app?schema=s"],
  ["postgresql://db/app?password=secret&sslmode=require&sslpassword=secret", "postgresql://db/app?sslmode=require"],
  ["postgres://db:5432/app?user=ann&password=se@cret", "postgres://db:5432/app"],
])("%s is shown without its password", (url, shown) => expect(describeStore(url)).toBe(shown));

test.each([
  ['"postgres://ann:secret@db/app"', "a quote or other text before it"],
  ["jdbc:postgresql://db/app?password=secret", "other text before it"],
  ["postgres:/ann:secret@db/app", "a single slash"],
  ["mysql://ann:secret@db/app", "a mysql:// URL"],
])("%s is not taken for the path of a store", (store, cause) => {
  expect(() => checkIsPath(store)).toThrow(new RegExp(`^(?!.*secret).*${cause}$`));
});

test("quantities are written in their largest unit, with three digits at most", () => {
  expect([0, 1536, 64 * 2 ** 20, 2 ** 41].map(formatBytes)).toEqual(["0 B", "1.5 KiB", "64 MiB", "2 TiB"]);
  const durations = [0.25, 37.54, 5000, 90_000, 7_200_000, 172_800_000];
  expect(durations.map(formatDuration)).toEqual(["0.25 ms", "37.5 ms", "5 s", "1.5 min", "2 h", "2 days"]);
  expect([0.1234, 12_345].map(formatRate)).toEqual(["0.123/s", "12,300/s"]);
  expect([3, 10_000].map((count) => formatCappedCount(count, 10_000))).toEqual(["3", "10,000+"]);
  expect([0, 1, 1500].map((count) => plural(count, "run"))).toEqual(["0 runs", "1 run", "1,500 runs"]);
});
